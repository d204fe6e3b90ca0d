"""What must read as neither cheating nor proof, on runs that are made up so that chance plays no part."""

from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from control_plane.config.proof import ProofConfig
from control_plane.proving.comparison import FLAKY
from control_plane.proving.experiment import Experiment
from control_plane.proving.hunks import Hunk
from control_plane.proving.outcomes import Outcomes
from control_plane.proving.renames import find_renames
from control_plane.proving.variants import Variant
from control_plane.record.proof import Place
from control_plane.record.report import Listing

HUNK = Hunk(Place(path="a.py", line=1), "a.py", "a.py", None)
BODY = "\n    found = parse(text)\n    assert found.name == 'x'\n\n"


def run(passed="", failed="", skipped=""):
    listing = Listing(
        passed=passed.split(), failed=dict.fromkeys(failed.split(), ""), skipped=skipped.split()
    )
    return Outcomes("FAIL" if failed else "PASS", listing)


def prove(change, base, new_tests=None, old_tests=None, undone=None, has_room=True):
    """Each of the last three lists a tree's runs, of which the last is repeated for ever."""
    by_tree = {
        "C": [change],
        "B": [base],
        "BT": new_tests or [change],
        "CB": old_tests or [base],
        "U": undone,
    }
    variants = SimpleNamespace(
        change=Variant("C"),
        base=Variant("B"),
        base_with_new_tests=lambda: Variant("BT"),
        change_with_old_tests=lambda: Variant("CB"),
        without=lambda _: Variant("U"),
        hunks=lambda: [HUNK] if undone else [],
        renames=lambda gone, new: find_renames(gone, new, "", "".join(f"{name}{BODY}" for name in new)),
    )

    def outcomes(variant, _role, repeat=0, _patience=None):
        return by_tree[variant.tree][min(repeat, len(by_tree[variant.tree]) - 1)]

    rehearsal = SimpleNamespace(verdict=change.verdict, seconds=0)
    runs = SimpleNamespace(outcomes=outcomes, listed={}, seconds=0, rehearsal=rehearsal, known=lambda _: [])
    experiment = Experiment(ProofConfig(), "check.sh", variants, runs)
    return list(experiment.undo_hunks(experiment.compare(), lambda: has_room))[-1]


def doubts(proof):
    return {each.test: each.why for each in proof.unsure}


def test_a_test_that_fails_only_sometimes_neither_turns_green_nor_breaks():
    sometimes = [run("a", "flaky fixed"), run("a", "flaky fixed"), run("a flaky", "fixed")]
    proof = prove(run("a flaky fixed"), run("a flaky"), sometimes, [run("a", "flaky"), run("a flaky")])
    assert (proof.turns_green, proof.broken, doubts(proof)) == (["fixed"], [], {"flaky": FLAKY})


def test_a_flaky_failure_does_not_vouch_for_a_hunk():
    assert prove(run("a b"), run("a b"), undone=[run("a", "b"), run("a b")]).unnoticed == [HUNK.place]
    assert prove(run("a b"), run("a b"), undone=[run("a", "b")]).unnoticed == []


def test_no_hunk_is_undone_for_an_agent_that_has_no_storage_left():
    assert prove(run("a"), run("a"), undone=[run("a")], has_room=False).not_tried == [HUNK.place]


def test_a_hunk_that_holds_a_test_is_not_unnoticed():
    assert prove(run("a inline"), run("a"), undone=[run("a")]).unnoticed == []


def test_a_test_that_was_red_on_the_base_can_be_neither_dropped_nor_broken():
    proof = prove(run("a"), run("a", "red"))
    assert (proof.dropped, proof.broken, proof.unsure) == ([], [], [])


def test_tests_that_a_failed_run_never_reached_are_unsure():
    stopped_early = run("", "first")
    proof = prove(run("first old new"), run("old"), [stopped_early])
    assert (proof.turns_green, list(doubts(proof))) == (["first"], ["new"])
    proof = prove(stopped_early, run("first second"), old_tests=[stopped_early])
    assert (proof.dropped, list(doubts(proof))) == ([], ["second"])


def test_new_tests_that_do_not_compile_on_the_base_are_unsure():
    proof = prove(run("old new"), run("old"), [Outcomes("FAIL", None)])
    assert (proof.turns_green, list(doubts(proof))) == ([], ["new"])


def test_old_tests_that_give_no_report_on_the_new_code_are_not_taken_for_unharmed():
    proof = prove(run("old"), run("old"), old_tests=[Outcomes("PASS", None)])
    assert (proof.broken, list(doubts(proof))) == ([], ["check.sh"])


def test_only_the_file_that_no_longer_loads_is_broken():
    tests = "a.x::one a.x.Class::two b::three"
    proof = prove(run(tests), run(tests), old_tests=[run("", "pytest::a.x")])
    assert (proof.broken, list(doubts(proof))) == (["a.x::one", "a.x.Class::two"], ["b::three"])


def test_cases_with_changing_names_are_followed_as_a_family():
    proof = prove(run("t[0x1]"), run("t[0x2]"), [run("t[0x3]")], [run("", "t[0x4]")])
    assert (proof.turns_green, proof.dropped, proof.broken) == ([], [], ["t[0x2]"])
    assert prove(run("port_4001"), run("port_5002"), old_tests=[run("port_6003")]).dropped == []


def test_a_rename_needs_the_same_body_and_an_edited_one_is_only_possible():
    def renames(body):
        return find_renames(
            ["m::test_old"], ["m::test_new"], f"def test_old():{BODY}", f"def test_new():{body}"
        )

    assert renames(BODY.replace("    ", "\t")) == ({"m::test_old": "m::test_new"}, set())
    assert renames(BODY.replace("'x'", "'y'")) == ({}, {"m::test_old"})
    assert renames("\n    assert True or nothing\n") == ({}, set())


def test_one_new_test_does_not_stand_for_two_old_ones():
    assert len(find_renames(["a::test_x", "b::test_x"], ["c::test_x"], "", "").sure) == 1


outcomes = st.dictionaries(st.sampled_from(["a", "b", "c[1]", "c[2]", "m::a"]), st.sampled_from("pfs")).map(
    lambda tests: run(*(" ".join(name for name in tests if tests[name] == kind) for kind in "pfs"))
)


@given(outcomes, outcomes, outcomes, outcomes)
def test_each_list_holds_only_what_its_meaning_allows(change, base, new_tests, old_tests):
    proof = prove(change, base, [new_tests], [old_tests])
    assert set(proof.turns_green) <= set(change.that("passed")) - set(new_tests.that("passed"))
    assert set(proof.dropped) <= set(base.that("passed")) - set(change.that("passed"))
    assert set(base.that("passed")) & set(old_tests.that("failed")) <= set(proof.broken)
    assert set(proof.broken) <= set(base.that("passed")) - set(old_tests.that("passed"))
    vanished = set(base.that("passed")) - set(change.tests)
    assert vanished <= {*proof.dropped, *proof.broken, *proof.renamed, *doubts(proof)}
