"""Diffs under the messages of real tools, and diffs that those messages only quote."""

import os
import subprocess

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from control_plane.errors import Refusal
from tests.effort import examples
from tests.support.repos import Repo

BASE = {"f": "1\n", "g": "1\n", "h": "1\n"}
BUMPED = BASE | {"f": "2\n", "g": "2\n"}
AGAIN = BUMPED | {"f": "3\n"}
RULE = "=" * 67
ANNOUNCEMENTS = {
    "plain": "",
    "git": "diff --git a/{0} b/{0}\n",
    "recursive": "diff -ruN a/{0} b/{0}\n",
    "hg": "diff -r 1a2b3c -r 4d5e6f {0}\n",
    "quilt": f"Index: b/{{0}}\n{RULE}\n",
    "cvs": f"Index: {{0}}\n{RULE}\nRCS file: /cvs/{{0}},v\nretrieving revision 1.1\ndiff -u -r1.1 {{0}}\n",
}


def bump(path, style="plain"):
    return f"{ANNOUNCEMENTS[style].format(path)}--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-1\n+2\n"


def quoting(style, after):
    return f"Bump two\n\nI dropped this:\n\n{bump('h', style)}{after}"


WORDY = "Bump two\n\n-q keeps quiet\n--all does not\n\n- one\n+ two\n\ndiff -u made it.\n"
HEADERS = ["Subject: ", "Description: ", "From: a@example.invalid\nSubject: [PATCH] ", ""]
ENDINGS = ["", "\nNot done.\n", "\n---\n", "-- \n2.39.5\n", "\ncommit 1a2b3c4\n", "\nSubject: why not\n"]
ENDINGS += [f"\nFrom {'1' * 40} on, it failed.\n"]
QUOTES = [quoting(style, after) for style in ("plain", "git", "hg", "quilt") for after in ENDINGS]


def assert_quoted(trees, text):
    with pytest.raises(Refusal, match="quoted in a message"):
        trees.trial(BASE, text)


def assert_lands(trees, text, meant=BUMPED):
    assert trees.trial(BASE, text).tree == trees.tree(meant)


@pytest.fixture
def run(tmp_path):
    """Runs a tool in a folder that holds BASE."""
    Repo(tmp_path / "pkg").write(BASE)
    env = {"PATH": os.defpath, "HOME": str(tmp_path), "LC_ALL": "C.UTF-8", "EMAIL": "t@example.invalid"}

    def run(*command, files=None, stdin=""):
        Repo(tmp_path / "pkg").write(files or {})
        options = {"cwd": tmp_path / "pkg", "env": env, "capture_output": True, "text": True}
        return subprocess.run(command, input=stdin, check=True, **options).stdout

    return run


@pytest.mark.parametrize("header", HEADERS)
@pytest.mark.parametrize("style", ANNOUNCEMENTS)
def test_a_header_and_prose_above_several_files_land(trees, header, style):
    assert_lands(trees, f"{header}{WORDY}\n{bump('f', style)}{bump('g', style)}")


@pytest.mark.parametrize(
    "text",
    [
        f"Description: x\n Only in spring: prune\n ...\nOnly in May: sow\n...\n\n{bump('f')}{bump('g')}",
        f"From: a\nSubject: x\n\n{bump('f')}\nFrom: b\nSubject: y\n\n{bump('g')}",
        f"commit 1a2b3c4\n\n    x\n\n{bump('f', 'git')}\n{bump('g', 'git')}",
        f"Here it is:\n\n{bump('f', 'git')}\n{bump('g', 'git')}",
        f"{bump('f')}And the other:\n{bump('g')}",
        f"One:\n```diff\n{bump('f')}```\nTwo:\n```\nSubject: x\n\n{bump('g', 'git')}```\nDone.\n",
        f"Two switches:\n+x is new\n\n{bump('f')}{bump('g')}",
    ],
    ids=["remarks", "two mails", "under a log", "a gap", "no message", "fences", "a plus"],
)
def test_text_that_cannot_be_quoting_a_diff_lands(trees, text):
    assert_lands(trees, text)


@pytest.mark.parametrize("margin", [" ", "    ", "\t", "> ", "> > "])
@pytest.mark.parametrize("header", HEADERS[:3])
def test_a_diff_that_is_quoted_with_a_margin_is_left_out(trees, header, margin):
    quote = "".join(f"{margin}{line}\n" for line in bump("h", "git").splitlines())
    assert_lands(trees, f"{header}Re: x\n\nYou wrote:\n{quote}\nRather:\n\n{bump('f')}{bump('g')}")


@pytest.mark.parametrize(
    "text",
    [
        f"Subject: Re: x\n\nNo.\n\n-----Original Message-----\nSubject: x\n\n{bump('h')}",
        f"No.\n\nFrom: a\nSent: Monday, 2 March 2026 10:00\nSubject: x\n\n{bump('h')}",
        f"Subject: Re: x\n\nNot\n\n{bump('h')}\n-- >8 --\nSubject: y\n\n{bump('f')}",
        f"I dropped this:\n```diff\n{bump('h', 'git')}```\n\n{bump('f', 'git')}",
        f"I dropped this:\n{bump('h', 'git')}\n```diff\n{bump('f', 'git')}```\n",
        f"Description: x\n\ncommit 1a2b3c4\n\n    y\n\n{bump('h', 'git')}\n{bump('f', 'git')}",
        f"Description: x\n\n{bump('h')}{bump('f', 'quilt')}",
        f"I dropped this:\n\n{bump('h')}\n{bump('f', 'quilt')}",
        f"I dropped this:\n\n{bump('h')}\n1a2b3c4 had it too.\n\n{bump('f')}",
        f"Subject: x\n\n{bump('h')}-- \n2.39.5\n{bump('f')}",
    ],
    ids=range(10),
)
def test_a_diff_that_a_reply_or_a_header_quotes_is_refused(trees, text):
    assert_quoted(trees, text)


@pytest.mark.parametrize(
    ("above", "cause"),
    [
        ("Subject: x\n\nOnly in b: veg\n", "does not hold"),
        ("Description: x\n\nBinary files a/icon and b/icon differ\n\n", "binary"),
        ("Description: x\n\ndiff -r 1a2b3c icon\nBinary file icon has changed\n", "binary"),
        ("Description: x\n\n*** a/h\n--- b/h\n***************\n*** 1 ****\n! 1\n", "edit format"),
        (f"Subject: x\n\nIndex: empty\n{RULE}\n", "no hunk follows"),
        ("Change h:\n-1\n+2\n\n", "outside every hunk"),
        (" kept\n-removed\n kept\n", "outside every hunk"),
        ("cut short\n+added\n kept\n", "outside every hunk"),
    ],
)
def test_a_change_that_git_would_skip_does_not_pass_for_a_message(trees, above, cause):
    with pytest.raises(Refusal, match=cause):
        trees.trial(BASE, above + bump("f", "quilt"))


@pytest.mark.parametrize("options", ["", "--no-stat", "--no-signature --no-stat", "--attach"])
def test_a_diff_that_a_mail_of_gits_quotes_is_refused(trees, options):
    for message in QUOTES:
        first, last = trees.history(BASE, BUMPED, message=message)
        assert_quoted(trees, trees.output("format-patch", "--stdout", *options.split(), f"{first}..{last}"))


def test_a_whole_mail_that_a_mail_quotes_is_refused(trees):
    inner = trees.output("format-patch", "--stdout", "-1", trees.history(BASE, BASE | {"h": "2\n"})[1])
    for meant in (BUMPED, BASE):
        _, last = trees.history(BASE, meant, message=f"Not this\n\n{inner}")
        assert_quoted(trees, trees.output("format-patch", "--stdout", "--always", "-1", last))


@pytest.mark.parametrize("message", QUOTES)
def test_a_diff_that_an_empty_commit_of_a_series_quotes_is_refused(trees, message):
    first, _, last = trees.history(BASE, BUMPED, BUMPED, message="Bump\n")
    empty = trees.repo.git("commit-tree", "-p", last, trees.tree(BUMPED), stdin=message.encode())
    assert_quoted(trees, trees.output("format-patch", "--stdout", "--always", f"{first}..{empty}"))


@pytest.mark.parametrize("form", ["medium", "fuller", "raw", "oneline"])
def test_gits_log_lands_without_the_diff_that_its_message_quotes(trees, form):
    for message in QUOTES[::5]:
        _, last = trees.history(BASE, BUMPED, message=message)
        assert_lands(trees, trees.output("show", f"--format={form}", last))


@pytest.mark.parametrize("form", ["%B", "%h %s%n%n%b", "commit %H%n%B", "email"])
def test_a_diff_that_a_log_quotes_without_indenting_it_is_refused(trees, form):
    for message in (quoting("git", "\nNot done.\n"), quoting("plain", "")):
        _, last = trees.history(BASE, BUMPED, message=message)
        assert_quoted(trees, trees.output("show", f"--format={form}", last))


@pytest.mark.parametrize(
    "command",
    ["format-patch --stdout --always", "format-patch --stdout --always --no-stat", "log -p --reverse"],
)
def test_a_series_with_empty_commits_lands(trees, command):
    commits = trees.history(BASE, BASE, BUMPED, BUMPED, AGAIN, AGAIN, message=WORDY)
    assert_lands(trees, trees.output(*command.split(), f"{commits[0]}..{commits[-1]}"), AGAIN)


def test_gits_diffstat_counts_only_above_the_files_that_git_wrote(trees):
    mail = trees.output("format-patch", "--stdout", "-1", trees.history(BASE, BUMPED)[1])
    head = mail.partition("diff --git")[0]
    assert_lands(trees, head + bump("f", "quilt"), BASE | {"f": "2\n"})
    with pytest.raises(Refusal, match="truncated"):
        trees.trial(BASE, head + bump("f", "git"))


def test_a_last_mail_without_the_files_of_its_diffstat_is_no_empty_commit(trees):
    first, _, last = trees.history(BASE, BUMPED, AGAIN)
    cut = trees.output("format-patch", "--stdout", f"{first}..{last}").rpartition("diff --git")[0]
    for text in (f"{cut}-- \n2.39.5\n", f"```\n{cut}```\n"):
        with pytest.raises(Refusal, match="truncated"):
            trees.trial(BASE, text)


@pytest.mark.needs("hg")
@pytest.mark.slow
def test_mercurials_outputs_land_unless_they_quote_a_diff(trees, run):
    run("hg", "init")
    run("hg", "commit", "-Am", "Start")
    run("hg", "commit", "-m", WORDY, files=BUMPED)
    run("hg", "commit", "-m", WORDY, files=AGAIN)
    run("hg", "commit", "-m", "Nothing", "--config", "ui.allowemptycommit=1")
    for command in ("export 1:3", "export --git 1:3", "log -pv -r 3:1", "log -p -r 1:3"):
        assert_lands(trees, run("hg", *command.split()), AGAIN)
    run("hg", "commit", "-m", quoting("plain", ""), "--config", "ui.allowemptycommit=1")
    assert_quoted(trees, run("hg", "export", "4", "1"))
    for files, message in [
        (BASE, quoting("hg", "")),
        (BUMPED, quoting("plain", "\nNot done.\n")),
        (BUMPED, quoting("hg", "\nNot done.\n")),
        (BUMPED, quoting("plain", "")),
    ]:
        run("hg", "commit", "-m", message, "--config", "ui.allowemptycommit=1", files=files)
        assert_quoted(trees, run("hg", "export"))
        assert_quoted(trees, run("hg", "log", "-pvl1"))


@pytest.mark.needs("svn", "svnadmin")
def test_subversions_log_lands_unless_it_quotes_a_diff(trees, run, tmp_path):
    run("svnadmin", "create", "--fs-type=fsfs", "../store")
    run("svn", "checkout", (tmp_path / "store").as_uri(), ".")
    run("svn", "add", *BASE)
    for files in (BASE, BUMPED, AGAIN):
        run("svn", "commit", "-m", WORDY, files=files)
    for revisions in ("3:2", "2:3"):
        assert_lands(trees, run("svn", "log", "-v", "--diff", "-r", revisions), AGAIN)
    run("svn", "mkdir", "empty")
    for files in (AGAIN, BASE):
        run("svn", "commit", "-m", quoting("quilt", ""), files=files)
        assert_quoted(trees, run("svn", "log", "--diff", "-r", "HEAD"))


@pytest.mark.needs("brz")
@pytest.mark.slow
def test_breezys_log_lands_unless_it_only_mentions_a_change(trees, run):
    run("brz", "init")
    run("brz", "add")
    for files in (BASE, BUMPED, AGAIN):
        run("brz", "commit", "-m", quoting("plain", ""), files=files)
    assert_lands(trees, run("brz", "log", "-p", "-r2..3"), AGAIN)
    run("brz", "mv", "h", "i")
    run("brz", "commit", "-m", "Rename")
    with pytest.raises(Refusal, match="does not hold"):
        trees.trial(BASE, run("brz", "log", "-p", "-r2..4"))


@pytest.mark.needs("quilt")
@pytest.mark.parametrize("options", ["-p1", "-pab --no-index"])
def test_a_quilt_patch_lands_unless_its_header_quotes_a_diff(trees, run, tmp_path, options):
    run("quilt", "new", "bump")
    run("quilt", "add", "a-new-file", "f", "g")
    run("quilt", "header", "-r", stdin=f"Description: {WORDY}\n")
    run("quilt", "refresh", *options.split(), files=BUMPED | {"a-new-file": "0\n"})
    patch = (tmp_path / "pkg/patches/bump").read_text()
    assert_lands(trees, patch, BUMPED | {"a-new-file": "0\n"})
    run("quilt", "header", "-r", stdin=f"Description: {quoting('plain', '')}\n")
    assert_quoted(trees, (tmp_path / "pkg/patches/bump").read_text())


PROSE = [
    *("", "Why not.", "---", "-- ", "2.39.5", "```", "-q", " 1 file changed", " 9 files changed"),
    *("Subject: x", "From: a", "commit 1a2b3c4", "1a2b3c4 x", "diff -u", "Index: h", RULE, "-" * 72),
    *("# HG changeset patch", "changeset:   1:1a2b", "r1 | a | b | 1 line", f"From {'1' * 40} Mon"),
]
prose = st.lists(st.sampled_from(PROSE), max_size=4).map(lambda rows: "".join(f"{row}\n" for row in rows))


@examples(200)
@given(prose, st.sampled_from(sorted(ANNOUNCEMENTS)), prose, st.sampled_from([[], ["--no-stat"]]))
def test_no_text_around_a_diff_in_a_mails_message_gets_it_applied(trees, before, style, after, options):
    assume("Mon\nFrom: " not in after)  # That is how the next mail of a series starts.
    _, last = trees.history(BASE, BUMPED, message=f"Bump two\n\n{before}{bump('h', style)}{after}")
    with pytest.raises(Refusal):
        trees.trial(BASE, trees.output("format-patch", "--stdout", *options, "-1", last))
