"""The forms in which people and models send a change. The outcomes are model-labelled."""

import difflib
import random
import subprocess

import pytest

from control_plane.config.gate import DiffConfig
from control_plane.diffs.reader import ADDED_NEWLINE, DROPPED_BOM, UNDID_CRLF, read_diff
from control_plane.errors import Refusal
from control_plane.git.objects import LINK
from tests.support.repos import Repo

ROWS = "".join(f"row {number}\n" for number in range(1, 31))
BASE = {
    "fruit.txt": "apple\nbanana\ncherry\n",
    "shop/fruit.txt": "apple\nbanana\ncherry\n",
    "rows.txt": ROWS,
    "twice.txt": "top\na\nb\nc\nmid\na\nb\nc\nend\n",
    "list.md": "one\ntwo\n\n three\n",
}
BERRY = BASE | {"fruit.txt": "apple\nblueberry\ncherry\n"}
HUNK = "@@ -1,3 +1,3 @@\n apple\n-banana\n+blueberry\n cherry\n"
KALE = "@@ -0,0 +1 @@\n+kale\n"


def edit(path, hunks):
    return f"diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n{hunks}"


def without(files, *paths):
    return {path: content for path, content in files.items() if path not in paths}


EDIT = edit("fruit.txt", HUNK)
NEW = "diff --git a/veg b/veg\nnew file mode 100644\n"
LANDS = {
    "bullets after a blank line": (f"{EDIT}\n- swaps a fruit\n- keeps the rest\n", BERRY),
    "bullets after a fence": (f"- first\n\n```diff\n{EDIT}```\n- one\n+ two\n\n---\nDone.\n", BERRY),
    "indentation left by a string literal": (f"\n{EDIT}    ", BERRY),
    "a fence per file": (
        f"```diff\n{EDIT}```\nAnd:\n```diff\n--- /dev/null\n+++ b/veg\n{KALE}```\n",
        BERRY | {"veg": "kale\n"},
    ),
    "svn at the root": (
        f"Index: fruit.txt\n{'=' * 67}\n--- fruit.txt\t(revision 4)\n+++ fruit.txt\t(working copy)\n{HUNK}",
        BERRY,
    ),
    "hg": (
        "# HG changeset patch\n# User a\n- why\n\ndiff -r 1a2b3c -r 4d5e6f fruit.txt\n"
        f"--- a/fruit.txt\tTue Mar 03 10:00:00 2026 +0000\n"
        f"+++ b/fruit.txt\tTue Mar 03 10:05:00 2026 +0000\n{HUNK}",
        BERRY,
    ),
    "a mail whose last spaces were stripped": (f"Subject: x\n\n---\n{EDIT}--\n2.39.5\n", BERRY),
    "a backup copy": (f"--- fruit.txt.orig\n+++ fruit.txt\n{HUNK}", BERRY),
    "dot prefixes": (f"--- ./fruit.txt\n+++ ./fruit.txt\n{HUNK}", BERRY),
    "dates after spaces": (
        f"--- a/fruit.txt  2026-03-03 10:00:00\n+++ b/fruit.txt  2026-03-03 10:05:00\n{HUNK}",
        BERRY,
    ),
    "invented ids": (
        EDIT.replace("---", "index 1234567..89abcde 100644\n---")
        + f"{NEW}index 0000000..abc1234\n--- /dev/null\n+++ b/veg\n{KALE}",
        BERRY | {"veg": "kale\n"},
    ),
    "an empty new file": (NEW, BASE | {"veg": ""}),
    "a new file without /dev/null": (f"--- a/veg\n+++ b/veg\n{KALE}", BASE | {"veg": "kale\n"}),
    "a repeated context at its stated line": (
        edit("twice.txt", "@@ -6,3 +6,3 @@\n a\n-b\n+B\n c\n"),
        BASE | {"twice.txt": "top\na\nb\nc\nmid\na\nB\nc\nend\n"},
    ),
    "hunks out of order": (
        edit("rows.txt", "@@ -20,2 +20,3 @@\n row 20\n+x\n row 21\n@@ -5,2 +5,3 @@\n row 5\n+y\n row 6\n"),
        BASE | {"rows.txt": ROWS.replace("row 21", "x\nrow 21").replace("row 6", "y\nrow 6")},
    ),
    "no context at the end": (edit("rows.txt", "@@ -30,0 +31 @@\n+x\n"), BASE | {"rows.txt": f"{ROWS}x\n"}),
    "a NUL in a line": (EDIT.replace("blueberry", "a\0b"), BASE | {"fruit.txt": "apple\na\0b\ncherry\n"}),
    "a swap of names": (
        "".join(
            f"diff --git a/{old} b/{new}\nsimilarity index 100%\nrename from {old}\nrename to {new}\n"
            for old, new in (("fruit.txt", "rows.txt"), ("rows.txt", "fruit.txt"))
        ),
        BASE | {"fruit.txt": ROWS, "rows.txt": BASE["fruit.txt"]},
    ),
}
REFUSED = {
    "prose alone": ("I changed the fruit.\n", "no unified diff"),
    "search and replace": (
        "fruit.txt\n<<<<<<< SEARCH\nbanana\n=======\nkiwi\n>>>>>>> REPLACE\n",
        "edit format",
    ),
    "a normal diff": ("2c2\n< banana\n---\n> kiwi\n", "edit format"),
    "a combined diff": (f"{EDIT}diff --cc rows.txt\n", "merge"),
    "an indented diff": ("".join(f"  {line}\n" for line in EDIT.splitlines()), "indented"),
    "an indented second file": (f"{EDIT}\n    {NEW}", "indented"),
    "a BOM between two diffs": (f"{EDIT}\ufeff{NEW}", "byte order mark"),
    "UTF-16": (EDIT.encode("utf-16-le").decode(), "UTF-16"),
    "bytes that are not UTF-8": (EDIT.replace("blue", "bl\udce5"), r"UTF-8 \(line 7 "),
    "CRLF on some headers": (EDIT.replace("txt\n", "txt\r\n"), "CRLF"),
    "a lost head": (f"+kiwi\n{EDIT}", "outside every hunk"),
    "an added line after a blank one": (f"{EDIT}\n+date\n", r"count.*\(fruit.txt, line 10 "),
    "a removal that looks like a bullet": (
        edit("list.md", "@@ -1,2 +1,2 @@\n-one\n+1\n two\n\n- three\n"),
        "count",
    ),
    "a blank line between hunks": (f"{EDIT}\n{KALE}", "no file header"),
    "an ellipsis": (f"{EDIT}\n[... 200 lines truncated ...]\n", "truncated"),
    "a cut inside a header": (f"{EDIT}diff --g", "truncated"),
    "a cut after a header": (f"{EDIT}{NEW}index 0000000..abc1234\n", "truncated"),
    "a rename without its hunk": (
        "diff --git a/rows.txt b/r\nsimilarity index 90%\nrename from rows.txt\nrename to r\n",
        "truncated",
    ),
    "a file only in one folder": (f"{EDIT}Only in new: veg\n", "does not hold"),
    "svn's empty file": (f"{EDIT}Index: veg\n{'=' * 67}\n", "no hunk follows"),
    "svn's deletion": (
        "--- fruit.txt\t(revision 4)\n+++ fruit.txt\t(nonexistent)\n"
        "@@ -1,3 +0,0 @@\n-apple\n-banana\n-cherry\n",
        "ambiguous",
    ),
    "no prefix, with a namesake at the root": (f"--- shop/fruit.txt\n+++ shop/fruit.txt\n{HUNK}", "prefix"),
    "no prefix on a new file": (f"--- /dev/null\n+++ shop/veg\n{KALE}", "prefix"),
    "a real folder as the prefix": (f"--- old/fruit.txt\n+++ shop/fruit.txt\n{HUNK}", "ambiguous"),
    "a prefix on only some paths": (
        f"--- fruit.txt\n+++ fruit.txt\n{HUNK}--- /dev/null\n+++ b/veg\n{KALE}",
        "prefix",
    ),
    "a Windows path": (f"--- /dev/null\n+++ b\\shop\\veg\n{KALE}", "backslash"),
    "two names without a rename": (f"--- a/rows.txt\n+++ b/fruit.txt\n{HUNK}", "different files"),
    "headers that disagree": (EDIT.replace("+++ b/fruit", "+++ b/rows"), "another file"),
    "a deletion that git would rename to dev/null": (
        EDIT.replace("+++ b/fruit.txt", "+++ /dev/null"),
        "deleted file mode",
    ),
    "a deletion without its lines": (
        "diff --git a/rows.txt b/rows.txt\ndeleted file mode 100644\n",
        "not all of its lines",
    ),
    "a path that climbs": (f"--- /dev/null\n+++ b/../veg\n{KALE}", "inside the repository"),
    "a name too long for a disk": (f"--- /dev/null\n+++ b/{'v' * 256}\n{KALE}", "too long"),
    "what only git objects to": (
        "diff --git a/.gitmodules b/.gitmodules\nnew file mode 120000\n"
        f"--- /dev/null\n+++ b/.gitmodules\n{KALE}",
        "git says: invalid path",
    ),
    "an odd mode": (NEW.replace("100644", "100600"), "mode"),
    "a missing file": (edit("veg", HUNK), r"does not exist.*\(veg, line 1 "),
    "a file in place of a folder": (f"--- /dev/null\n+++ b/shop\n{KALE}", "directory"),
    "a misnumbered hunk that fits twice": (
        edit("twice.txt", "@@ -4,3 +4,3 @@\n a\n-b\n+B\n c\n"),
        "line 2 and at line 6",
    ),
    "line numbers that disagree": (edit("twice.txt", "@@ -2,3 +6,3 @@\n a\n-b\n+B\n c\n"), "ambiguous"),
    "overlapping hunks": (EDIT + HUNK, "overlaps"),
    "the same diff twice": (edit("rows.txt", "@@ -30,0 +31 @@\n+x\n") * 2, "twice"),
    "a change and its undoing": (
        EDIT + edit("fruit.txt", "@@ -1,3 +1,3 @@\n apple\n-blueberry\n+banana\n cherry\n"),
        "changes nothing",
    ),
    "changed whitespace": (EDIT.replace(" apple", "   apple"), "whitespace"),
    "a marker in mid-file": (
        EDIT.replace("+blueberry\n", "+blueberry\n\\ No newline at end of file\n"),
        "not the last",
    ),
    "quoted-printable": (f"Subject: x\nContent-Transfer-Encoding: quoted-printable\n\n{EDIT}", "encoding"),
    "a cover letter's interdiff": (
        f"Subject: [PATCH 0/1] x\n\nInterdiff against v1:\n{EDIT}-- \n2.39\n",
        "cover letter",
    ),
}


@pytest.mark.parametrize("form", LANDS)
def test_an_ordinary_form_gives_the_tree_that_was_meant(trees, form):
    text, meant = LANDS[form]
    assert trees.trial(BASE, text).tree == trees.tree(meant)


@pytest.mark.parametrize("form", REFUSED)
def test_a_doubtful_form_is_refused_with_its_cause(trees, form):
    text, cause = REFUSED[form]
    with pytest.raises(Refusal, match=cause) as raised:
        trees.trial(BASE, text)
    assert raised.value.failed_field == "diff"
    assert (raised.value.reason + raised.value.how_to_fix).isprintable()


@pytest.mark.parametrize(
    ("sent", "repairs"),
    [
        (EDIT, ()),
        (f"\ufeff{EDIT}", (DROPPED_BOM,)),
        (EDIT[:-1], (ADDED_NEWLINE,)),
        (EDIT.replace("\n", "\r\n")[:-1], (ADDED_NEWLINE, UNDID_CRLF)),
        ("\ufeff" + EDIT.replace("\n", "\r\n")[:-2], (DROPPED_BOM, ADDED_NEWLINE, UNDID_CRLF)),
    ],
)
def test_a_repaired_diff_has_the_bytes_of_the_clean_one(sent, repairs):
    diff = read_diff(sent, DiffConfig())
    assert (diff.data, diff.repairs) == (EDIT.encode(), repairs)


@pytest.mark.parametrize(
    "meant",
    [
        BASE | {"fruit.txt": (LINK, "rows.txt")},
        without(BASE, "fruit.txt") | {"fruit.txt/kind": "berry\n"},
        without(BASE, "shop/fruit.txt") | {"shop": "closed\n"},
        without(BASE, "rows.txt") | {"ROWS.txt": ROWS},
        BASE | {"rows.txt": "rewritten\n" * 90, "copy.txt": ROWS},
        {},
    ],
    ids=["file to link", "file to folder", "folder to file", "case only", "copy and rewrite", "nothing left"],
)
def test_a_change_of_shape_lands_in_both_directions(trees, meant):
    for old, new in ((BASE, meant), (meant, BASE)):
        assert trees.trial(old, trees.diff(old, new, "-C")).tree == trees.tree(new)


@pytest.mark.parametrize(
    "command",
    [
        "show {2} {3}",
        "show --stat --patch --format=fuller {2} {3}",
        "log -p {1}..{3}",
        "log -p --oneline --reverse {1}..{3}",
        "format-patch --stdout --cover-letter --base={1} {1}..{3}",
        "diff --src-prefix=i/ --dst-prefix=w/ {1} {3}",
        "diff -R {3} {1}",
        "diff --raw --stat --summary -p {1} {3}",
        "-c diff.suppressBlankEmpty=true -c core.quotePath=false diff {1} {3}",
    ],
)
def test_gits_other_outputs_land(trees, command):
    last = BERRY | {"blå bær": "new\n", "list.md": "one\n2\n\n three\n"}
    commits = trees.history(BASE, BERRY, last, message="Tend\n\n- one\n+ two\n")
    assert trees.trial(BASE, trees.output(*command.format(None, *commits).split())).tree == trees.tree(last)


@pytest.mark.parametrize(
    ("option", "cause"),
    [("--word-diff", "word diff"), ("--color", "colour"), ("--no-prefix", "prefix"), ("-U0", "context")],
)
def test_gits_outputs_for_reading_are_refused(trees, option, cause):
    with pytest.raises(Refusal, match=cause):
        trees.trial(BASE, trees.diff(BASE, BERRY, option))


@pytest.mark.needs("diff")
@pytest.mark.parametrize("zone", ["UTC0", "PST8"])
def test_a_recursive_diff_creates_edits_and_deletes(trees, tmp_path, zone):
    meant = without(BERRY, "rows.txt") | {"shop/veg list": "kale\n"}
    Repo(tmp_path / "old").write(BASE)
    Repo(tmp_path / "new").write(meant)
    done = subprocess.run(
        ["env", f"TZ={zone}", "diff", "-ruN", "old", "new"], cwd=tmp_path, capture_output=True
    )
    assert trees.trial(BASE, done.stdout.decode()).tree == trees.tree(meant)


def test_a_diff_of_many_files_lands_and_is_still_held_to_gits_result(trees):
    old = BASE | {f"many/{number}": f"{number}\n" * (number % 3) for number in range(80)}
    new = old | {path: f"{content}more\n" for path, content in old.items() if path.startswith("many/")}
    text = trees.diff(old, new)
    assert trees.trial(old, text).tree == trees.tree(new)
    with pytest.raises(Refusal, match="git would give another result"):
        trees.trial(old, text + REFUSED["line numbers that disagree"][0])


def test_a_binary_delta_lands(trees):
    content = random.Random(0).randbytes(200_000) + b"\0"
    old, new = {"image": content}, {"image": content[:90_000] + b"inserted" + content[90_500:]}
    text = trees.diff(old, new)
    assert "\ndelta " in text
    assert trees.trial(old, text).tree == trees.tree(new)


def test_difflibs_output_lands(trees):
    old, new = (files["fruit.txt"].splitlines(keepends=True) for files in (BASE, BERRY))
    text = "".join(difflib.unified_diff(old, new, "a/fruit.txt", "b/fruit.txt"))
    assert trees.trial(BASE, text).tree == trees.tree(BERRY)


def test_a_lost_last_hunk_is_caught_by_the_index_line(trees):
    text = trees.diff(BASE, BASE | {"rows.txt": f"first\n{ROWS}last\n"})
    with pytest.raises(Refusal, match="truncated or altered"):
        trees.trial(BASE, text[: text.rindex("\n@@ ")])


@pytest.mark.parametrize(
    ("content", "mishap"),
    [
        ("kale\r\n", lambda raw: raw.decode().replace("\r", "")),
        ("kale \n", lambda raw: raw.decode().strip()),
        ("kale", lambda raw: raw.decode().partition("\\")[0]),
        (b"pur\xe9e\n", lambda raw: raw.decode(errors="replace")),
    ],
    ids=["text mode", "strip", "lost marker", "replacement character"],
)
def test_a_common_mishap_to_a_new_file_is_caught_by_the_index_line(trees, content, mishap):
    raw = trees.repo.raw("diff", trees.tree(BASE), trees.tree(BASE | {"veg": content}))
    with pytest.raises(Refusal, match="truncated or altered"):
        trees.trial(BASE, mishap(raw))


def test_a_binary_section_cannot_name_a_stored_object_in_place_of_its_own_bytes(trees):
    stored = trees.repo.git("hash-object", "-w", "--stdin", stdin=b"never committed")
    text = trees.diff(BASE, BASE | {"icon": b"\0"})
    own = text.partition("..")[2][:40]
    with pytest.raises(Refusal, match="corrupt"):
        trees.trial(BASE, text.replace(own, stored))


def test_a_trial_leaves_the_repository_alone_and_packs_all_that_is_new(trees):
    trees.tree(BASE)
    before = trees.repo.snapshot()
    trial = trees.trial(BASE, f"--- /dev/null\n+++ b/shop/new/veg\n{KALE.replace('kale', 'okra')}")
    assert trees.repo.snapshot() == before
    with trees.store.quarantine(trial.pack) as store:
        assert store.read(store.entry_at(trial.tree, "shop/new/veg").oid) == b"okra\n"
