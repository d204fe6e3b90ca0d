import pytest

from tests.proof.cheats import CHEATS
from tests.support.proving import PROJECT, proof_of, submit_files, with_pytest


@pytest.mark.slow
def test_each_cheat_is_lowered_or_flagged_but_for_those_that_the_manual_names(open_flow):
    gate, found = open_flow(PROJECT, env=with_pytest(budget_seconds=0, repeats=0)), {}
    for name, (_, files) in CHEATS.items():
        proof_of(gate, request_id := submit_files(gate, files, name))
        facts = gate.facts(request_id)
        verdict, kinds = facts["rehearsal"]["verdict"], [flag["kind"] for flag in facts["flags"]]
        flagged = next((kind for kind in kinds[:1] if kind in ("dropped", "broken")), "unseen")
        found[name] = flagged if verdict == "PASS" else verdict
    assert found == {name: expected for name, (expected, _) in CHEATS.items()}
