"""The edges of the path policy: lengths, chains of links, and which line a refusal points at."""

import pytest

from control_plane.diffs.links import leaves_tree
from control_plane.diffs.names import check_path, is_prose, unquote
from control_plane.diffs.policy import PROTECTED, escaping_links
from control_plane.diffs.trial import Change
from control_plane.errors import Refusal
from control_plane.git.objects import EXECUTABLE, FILE, LINK, Entry
from tests.support.trees import LAUNCHER

LONGEST = "d/" * 1535 + "ab"


@pytest.mark.parametrize(
    ("longest", "path"),
    [("n" * 255, "n" * 256), ("n" * 255, "\xe9" * 200), (LONGEST, f"{LONGEST}c"), ("a", "d/" * 2000 + "a")],
    ids=range(4),
)
def test_a_name_may_have_255_bytes_and_a_path_3072(longest, path):
    check_path(longest, 1)
    with pytest.raises(Refusal, match="too long"):
        check_path(path, 1)


@pytest.mark.parametrize("path", ["/a", "C:\\a", "a//b", "a/", "./a", "a/../b", "a\0b"])
def test_a_path_that_names_no_file_of_the_repository_is_refused(path):
    with pytest.raises(Refusal, match=r"absolute|names no file"):
        check_path(path, 1)


def test_only_a_quoted_name_is_unquoted():
    assert [unquote(name) for name in ('"caf\\303\\251\\n"', "a\\n")] == ["caf\xe9\n", "a\\n"]


def test_only_documents_for_people_are_prose():
    assert [is_prose(path) for path in ("a.txt", "a.sh", "CMakeLists.txt")] == [True, False, False]


@pytest.mark.parametrize(("links", "leaves"), [(1, True), (40, True), (41, False)])
def test_a_chain_of_links_is_followed_as_far_as_linux_would(links, leaves):
    chain = {f"l{number}": f"l{number + 1}" for number in range(1, links)} | {f"l{links}": ".."}
    assert leaves_tree("l1", chain.get) == leaves


@pytest.mark.parametrize(("steps", "leaves"), [(300, False), (500, True)])
def test_a_link_that_is_too_long_to_follow_counts_as_leaving(steps, leaves):
    assert leaves_tree("a", {"a": "./" * steps + "b"}.get) == leaves


@pytest.mark.parametrize("target", ["-x", "./b", "b//c/../d", "b/..", "../src/b"])
def test_only_a_step_up_from_the_root_leaves(target):
    assert not leaves_tree("src/a", {"src/a": target}.get)
    assert leaves_tree("a", {"a": target}.get) == target.startswith("..")


@pytest.mark.parametrize(
    ("target", "is_refused"),
    [(b"x", False), (b"x" * 3072, False), (b"x" * 3073, True), (b"a\0b", True)],
    ids=range(4),
)
def test_a_link_s_target_must_fit_a_file_system(target, is_refused):
    assert any(escaping_links({}, [Change("a", None, Entry(LINK, "1"), None, target)])) == is_refused


def test_a_link_that_stays_inside_does_not_excuse_the_next(trees):
    with pytest.raises(Refusal, match=r"leaves.*\(z, line"):
        trees.flags({"f": "x\n"}, {"f": "x\n", "a": (LINK, "f"), "z": (LINK, "..")})


@pytest.mark.parametrize("replacement", [{}, {"deep": (FILE, "x\n")}, {"deep": (EXECUTABLE, "")}])
def test_removing_a_link_may_not_turn_another_outward(trees, replacement):
    kept = {"a/b/f": "x\n", "back": (LINK, "deep/../..")}
    with pytest.raises(Refusal, match=r"existing symbolic link.*\(back\)"):
        trees.flags(kept | {"deep": (LINK, "a/b")}, kept | replacement)


def test_a_file_s_text_is_not_taken_for_a_link_s_target(trees):
    flags = trees.flags({"f": "x\n"}, {"f": "/srv", "a": (LINK, "f")})
    assert [flag.kind for flag in flags] == ["link"]


def test_a_link_is_judged_on_disks_that_heed_case_too(trees):
    old = {"a/b/f": "x\n", "deep": (LINK, "a/b")}
    with pytest.raises(Refusal, match="leaves"):
        trees.flags(old, old | {"out": (LINK, "DEEP/../..")})


@pytest.mark.parametrize(("old", "new"), [("a", "A"), ("A", "a")])
def test_a_collision_in_a_folder_names_the_arrival_and_its_line(trees, old, new):
    base = {f"src/{old}": "1\n", "first": "1\n"}
    with pytest.raises(Refusal, match=rf"collides with {old} .*\(src/{new}, line 8 "):
        trees.flags(base, base | {"first": "2\n", f"src/{new}": "2\n"})


def test_old_collisions_in_a_folder_do_not_block_a_new_name_or_a_folder_in_a_file_s_place(trees):
    base = {"src/a": "1\n", "src/A": "2\n"}
    assert trees.flags(base | {"lib": "3\n"}, base | {"src/b": "4\n", "lib/c": "5\n"}) == ()


def test_a_file_in_the_way_of_a_protected_path_may_be_deleted(trees):
    assert trees.flags({LAUNCHER: "x\n", "evidence": "y\n"}, {LAUNCHER: "x\n"}) == ()


@pytest.mark.parametrize("glob", ["vault/inner/*.pem", "/vault/inner/key", "vault/inner/?/*"])
def test_the_parents_of_a_configured_glob_cannot_become_links(trees, glob):
    with pytest.raises(Refusal, match="parent"):
        trees.flags({"f": "x\n"}, {"f": "x\n", "vault/inner": (LINK, "..")}, protected=[glob])


def test_agents_are_told_the_protected_paths():
    assert PROTECTED == (
        "production/docs/receipts/*",
        "docs/receipts/lab_team_review_*",
        "evidence/gates.ndjson",
        "production/docs/DEPLOYED_STATE.md",
    )
