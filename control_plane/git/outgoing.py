"""Some commits, as the one diff and the messages that propose them."""

from contextlib import closing, suppress
from itertools import dropwhile
from pathlib import Path

from control_plane.git.objects import message_of
from control_plane.git.store import ObjectStore

_MOST_MESSAGES = 200
_MOST_GAINED = 1000
_NEXT_FILE = b"\ndiff --git "


def fork_point(store: ObjectStore, commit: str, tip: str, shallow: Path) -> str | None:
    done = store.git.attempt("merge-base", commit, tip, env={"GIT_SHALLOW_FILE": str(shallow)})
    return done.stdout.decode().strip() or None


def messages_since(store: ObjectStore, base: str, commit: str, tip: str, shallow: Path) -> list[str]:
    """Oldest first. A merge's own message says nothing about the change.

    Nor does that of a commit which the branch has gained meanwhile, under another id.
    """

    def rev_list(*asked: str) -> str:
        return store.git.line("rev-list", *asked, env={"GIT_SHALLOW_FILE": str(shallow)})

    commits = rev_list("--reverse", "--topo-order", "--no-merges", commit, f"^{base}").split() or [commit]
    messages = [message_of(store.read(each)) for each in commits[:_MOST_MESSAGES]]
    if len(messages) == 1:
        return messages
    gained = rev_list(f"--max-count={_MOST_GAINED}", "--format=%x00%B", tip, f"^{commits[0]}")
    # A merged push has its first commit's subject as its own, and the others' in a list.
    subjects = {line[1:].strip() for line in gained.split("\n") if line.startswith(("\0", "* "))}
    return list(dropwhile(lambda message: _subject(message) in subjects, messages)) or messages


def _subject(message: str) -> str:
    return " ".join(message.partition("\n\n")[0].split())


def heading_for(branch: str | None, own_branch: str | None) -> str:
    """A tag comes from the diff's bytes, so without this a backport would find its tag taken."""
    return "" if branch in (None, own_branch) else f"For {branch}\n\n"


def diff_as_text(store: ObjectStore, old_tree: str, new_tree: str, limit: int) -> str:
    """In UTF-8, so a file in any other encoding goes as binary. Past `limit` bytes it may be cut short."""

    def diff(*options: str, attributes: Path | None = None) -> bytes:
        settings = {"core.quotePath": "true"} | (
            {"core.attributesFile": str(attributes)} if attributes else {}
        )
        output = b""
        asked = ("-p", "--binary", "--full-index", *options, old_tree, new_tree)
        with closing(store.git_with(settings).stream("diff-tree", *asked)) as pieces:
            while len(output) <= limit and (piece := next(pieces, None)):
                output += piece
        return output

    plain = diff("-M")
    if len(plain) > limit or _is_utf8(plain):
        return plain.decode(errors="replace")
    as_text = diff("-M100%")  # How alike two files are depends on whether they count as binary.
    if len(as_text) > limit:
        return as_text.decode(errors="replace")
    all_binary = store.objects.with_name("all-binary")
    all_binary.write_text("* -diff\n")
    limit *= 8  # The other files come as binary too, though only their text is used.
    as_binary = diff("-M100%", attributes=all_binary)
    if len(as_binary) > limit:
        return as_binary.decode()
    pairs = zip(as_text.split(_NEXT_FILE), as_binary.split(_NEXT_FILE), strict=True)
    return _NEXT_FILE.join(text if _is_utf8(text) else binary for text, binary in pairs).decode()


def _is_utf8(data: bytes) -> bool:
    with suppress(UnicodeDecodeError):
        data.decode()
        return True
    return False
