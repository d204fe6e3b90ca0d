"""Offline verification of one entry. `_BY_KIND` lists what is checked, and each step is one function."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from control_plane.errors import GateError, describe
from control_plane.record import landing_steps, merge_steps
from control_plane.record.case import Case, Lacking, expect
from control_plane.record.format1 import ATTESTATION, LandingV1
from control_plane.record.format2 import Gap, LandingV2, Merge
from control_plane.record.signing import signer_of
from control_plane.text import sha256


class Step(NamedTuple):
    name: str
    check: Callable[[Case], str]
    needs_only_the_entry: bool = False


class StepResult(NamedTuple):
    number: int
    step: str
    status: Literal["ok", "failed", "not done"]
    detail: str


def signature(case: Case) -> str:
    return f"signed by the key {signer_of(case.attestation, case.keys)[:16]}"


def statement(case: Case) -> str:
    facts = case.facts
    if case.name is not None:  # Even an empty one: the walk of the chain goes by an entry's name.
        expect("The attested tag", facts.name, case.name)
    if isinstance(facts, Gap):
        return f"the gate's operator noted the loss of {len(facts.lost)} entries"
    return merge_steps.statement(facts) if isinstance(facts, Merge) else landing_steps.statement(facts)


def evidence_hashes(case: Case) -> str:
    entry, hashes = case.entry, case.facts.entry_hashes()
    for name, digest in hashes.items():
        expect(f"The SHA-256 of {name}", sha256(entry.file(name)), digest)
    return f"these match: {', '.join(hashes)}"


def chain_link(case: Case) -> str:
    entry, facts = case.entry, case.facts
    if entry.parents != facts.entry_parents():
        raise GateError(
            f"The entry's parents are {' and '.join(entry.parents) or 'none'}, "
            f"but should be {' and '.join(facts.entry_parents()) or 'none'}.",
            "An entry was dropped, reordered or rewritten. Do not trust this chain.",
        )
    files = sorted([*facts.entry_hashes(), ATTESTATION])
    expect("The entry's list of files", sorted(entry.store.entries(entry.tree)), files)
    return f"follows {facts.previous_evidence[:12]}" if facts.previous_evidence else "the first entry"


SIGNATURE, _STATEMENT = Step("signature", signature, True), Step("statement", statement, True)
_HASHES, _CHAIN = Step("evidence hashes", evidence_hashes, True), Step("chain", chain_link, True)
_COPIES = Step("working copies", landing_steps.working_copies)
_LANDING = (
    Step("tag and parent", landing_steps.tag_and_parent),
    Step("tree", landing_steps.tree),
    Step("file hashes", landing_steps.file_hashes),
    _HASHES,
    Step("verdict", landing_steps.verdict, True),
    _CHAIN,
    _COPIES,
)
_BY_KIND = {
    LandingV1: _LANDING,
    LandingV2: _LANDING,
    Merge: (Step("commits", merge_steps.commits), _HASHES, Step("runs", merge_steps.runs, True), _CHAIN),
    Gap: (_HASHES, _CHAIN, _COPIES),
}


def steps_for(case: Case) -> Iterator[Step]:
    """Lazily, since an entry's kind is known only once its statement has been read."""
    yield from (SIGNATURE, _STATEMENT)
    yield from (steps := _BY_KIND[type(case.facts)])
    if case.replayer and steps is _LANDING:
        yield Step("replay", landing_steps.replay)


def walk_steps(case: Case) -> Iterator[StepResult]:
    """Stops at the first that fails."""
    for number, step in enumerate(steps_for(case), start=1):
        try:
            yield StepResult(number, step.name, "ok", step.check(case))
        except Lacking as lacking:
            yield StepResult(number, step.name, "not done", str(lacking))
        except GateError as error:
            yield StepResult(number, step.name, "failed", describe(error))
            return
