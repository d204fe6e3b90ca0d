"""Names whose meaning depends on the tree. The outcomes are model-labelled."""

import pytest

from control_plane.errors import Refusal

BUMP, NEW = "@@ -1 +1 @@\n-1\n+2\n", "@@ -0,0 +1 @@\n+2\n"
ONE, TWO, OTHER = "1\n", "2\n", "other\n"


def plain(old, new, hunk=BUMP):
    return f"--- {old}\n+++ {new}\n{hunk}"


def by_git(old, new):
    return f"diff --git {old} {new}\n{plain(old, new)}"


# The diff, the base, and the files that it must write.
ONE_READING = {
    "the folder lacks the file": (plain("lib.orig/u", "lib/u"), {"u": ONE, "lib/v": ONE}, ["u"]),
    "the folder's file has other lines": (plain("lib.orig/u", "lib/u"), {"u": ONE, "lib/u": OTHER}, ["u"]),
    "the old prefix": (plain("lib/u", "pkg/u"), {"u": ONE, "lib/v": ONE}, ["u"]),
    "git's header": (by_git("lib/u", "pkg/u"), {"u": ONE, "lib/u": OTHER, "pkg/v": ONE}, ["u"]),
    "one prefix on both sides": (plain("pkg/u", "pkg/u"), {"u": ONE}, ["u"]),
    "another file settles it": (
        plain("lib.orig/u", "lib/u") + plain("lib.orig/v", "lib/v"),
        {"u": ONE, "v": ONE, "lib/u": ONE},
        ["u", "v"],
    ),
    "a later file settles a new one": (
        plain("/dev/null", "lib/n", NEW) + plain("lib.orig/u", "lib/u"),
        {"u": ONE, "lib/v": ONE},
        ["n", "u"],
    ),
    "a new file under two prefixes": (plain("pkg.orig/n", "pkg/n", NEW), {"u": ONE}, ["n"]),
    "a new file under a/": (plain("/dev/null", "a/n", NEW), {"u": ONE}, ["n"]),
    "a/ and b/ are always prefixes": (plain("a/u", "b/u"), {"u": ONE, "a/u": ONE, "b/u": ONE}, ["u"]),
    "the author's copy": (plain("pkg/u.before-fix", "pkg/u"), {"u": ONE}, ["u"]),
    "a space in a known name": (plain("a/u v", "b/u v"), {"u v": ONE}, ["u v"]),
}
TWO_READINGS = {
    "the new prefix": (plain("lib.orig/u", "lib/u"), {"u": ONE, "lib/u": ONE}, "ambiguous"),
    "the old prefix": (plain("lib/u", "pkg/u"), {"u": ONE, "lib/u": ONE}, "ambiguous"),
    "git's header": (by_git("lib/u", "pkg/u"), {"u": ONE, "lib/u": ONE}, "ambiguous"),
    "at another line": (plain("lib/u", "pkg/u"), {"u": ONE, "lib/u": OTHER + ONE}, "ambiguous"),
    "a stale diff without prefixes": (plain("lib/u", "lib/u"), {"u": ONE, "lib/u": OTHER}, "no prefix"),
    "a new file in a folder": (plain("lib.orig/n", "lib/n", NEW), {"lib/u": ONE}, "ambiguous"),
    "a new file in a new folder": (plain("/dev/null", "pkg/n", NEW), {"u": ONE}, "ambiguous"),
    "a new file beside another prefix": (
        plain("a/u", "b/u") + plain("/dev/null", "pkg/n", NEW),
        {"u": ONE},
        "ambiguous",
    ),
    "a new file that is then edited": (
        plain("/dev/null", "pkg/n", "@@ -0,0 +1 @@\n+1\n") + plain("pkg/n", "pkg/n"),
        {"u": ONE},
        "ambiguous",
    ),
    "a copy that the tree has": (plain("a/u.in", "b/u"), {"u": ONE, "u.in": ONE}, "different files"),
    "a copy in a folder": (plain("lib/v", "pkg/u"), {"u": ONE, "lib/v": ONE}, "different files"),
    "a copy that the diff makes": (
        plain("/dev/null", "b/v", NEW) + plain("a/v", "b/u"),
        {"u": ONE},
        "different files",
    ),
    "a longer new name": (plain("a/u", "b/u.yml"), {"u": ONE}, "different files"),
    "two names for a deletion": (
        plain("a/v", "b/u\t1970-01-01 00:00:00 +0000", "@@ -1 +0,0 @@\n-1\n"),
        {"u": ONE},
        "different files",
    ),
    "a copy by a roundabout name": (plain("a/./v", "b/u"), {"u": ONE, "v": ONE}, "names no file"),
    "two names for a new file": (plain("a/m", "b/n", NEW), {"u": ONE}, "different files"),
    "a space in a new name": (plain("/dev/null", "b/n (new file)", NEW), {"u": ONE}, "first space"),
}


@pytest.mark.parametrize("name", ONE_READING)
def test_a_name_with_one_reading_lands(trees, name):
    text, base, written = ONE_READING[name]
    assert trees.trial(base, text).tree == trees.tree(base | dict.fromkeys(written, TWO))


@pytest.mark.parametrize("name", TWO_READINGS)
def test_a_name_with_two_readings_is_refused(trees, name):
    text, base, cause = TWO_READINGS[name]
    with pytest.raises(Refusal, match=cause):
        trees.trial(base, text)


@pytest.mark.parametrize("name", ["b/n m\t", '"b/n m"', "b/n m\t2026-03-03 10:00:00"])
def test_a_new_name_with_a_space_lands_once_its_end_is_marked(trees, name):
    assert trees.trial({}, plain("/dev/null", name, NEW)).tree == trees.tree({"n m": TWO})


def test_a_namesake_too_large_to_read_counts_as_a_second_reading(trees):
    with pytest.raises(Refusal, match="ambiguous"):
        trees.trial({"u": ONE, "lib/u": OTHER * 9}, plain("lib/u", "pkg/u"), max_touched_bytes=20)
