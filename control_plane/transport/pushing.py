"""A push, read as a proposal. Its objects stay in a quarantine, and only its diff leaves."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from control_plane.checks.proposal import Proposal, default_papers
from control_plane.checks.titles import message_of_commits
from control_plane.config.gate import DiffConfig
from control_plane.config.load import Config
from control_plane.diffs.reader import read_diff
from control_plane.errors import Refusal
from control_plane.git import outgoing
from control_plane.git.door import GitError, MissingObject
from control_plane.git.objects import SUBMODULE, header_values
from control_plane.git.reader import TooManyFolders
from control_plane.git.serving import ServedRefs
from control_plane.git.store import ObjectStore
from control_plane.text import decode, encode, one_line, visible
from control_plane.transport.pack_limits import require_within_limits, too_large
from control_plane.transport.packets import DATA, FLUSH, PROGRESS, in_band, malformed, packet, read_packets

_COMMAND = re.compile(rb"[0-9a-f]{40,64} ([0-9a-f]{40,64}) ([^\s\0]+)\n?(?:\0(.*))?", re.DOTALL)
_LONGEST_TOPIC = 100
_FOLDERS_PER_FILE = 10


class Push(NamedTuple):
    updates: list[tuple[str, str]]  # Each ref, and the commit that it is to have.
    has_side_band: bool
    pack_at: int


def advertise_for_push(served: ServedRefs) -> bytes:
    # A thin pack could make a file as a delta of an object that the pusher may not read.
    abilities = (
        f"report-status side-band-64k delete-refs no-thin ofs-delta quiet object-format={served.algorithm}"
    )
    nothing = {"capabilities^{}": "0" * len(served.store.empty_tree)}
    refs = {f"refs/heads/{name}": tip for name, tip in served.tips.items()} or nothing
    lines = [f"{oid} {ref}" for ref, oid in refs.items()]
    lines[0] += f"\0{abilities}"
    return (
        packet(b"# service=git-receive-pack\n")
        + FLUSH
        + b"".join(packet(encode(f"{each}\n")) for each in lines)
        + FLUSH
    )


def read_push(start: bytes) -> Push:
    """From the first bytes of the call."""
    updates, has_side_band = list[tuple[str, str]](), False
    for line, end in read_packets(start):
        if line is None and updates:
            return Push(updates, has_side_band, end)
        if command := _COMMAND.fullmatch(line or b""):
            updates.append((decode(command[2]), command[1].decode()))
            has_side_band |= b"side-band-64k" in (command[3] or b"")
        if not (command or (line or b"").startswith(b"shallow ")):
            break
    raise malformed("the push does not start with its list of refs")


def report(push: Push, said: Sequence[str], refusal: str | None) -> bytes:
    """Git prints `said` as the remote's words, and a refusal beside each ref."""
    verdicts = (f"ng {ref} {one_line(refusal)[:1000]}" if refusal else f"ok {ref}" for ref, _ in push.updates)
    status = b"".join(packet(encode(f"{line}\n")) for line in ("unpack ok", *verdicts)) + FLUSH
    if not push.has_side_band:
        return status
    return in_band(PROGRESS, encode(visible("\n".join(["", *said, "", ""])))) + in_band(DATA, status) + FLUSH


def target_of(push: Push, served: ServedRefs) -> tuple[str, str | None, str]:
    """The branch, the topic and the pushed commit."""
    how = (
        f"Push with `git push origin HEAD:refs/for/{served.default or 'BRANCH'}/TOPIC`, "
        "with a short name as TOPIC."
    )
    (ref, commit), *others = push.updates
    if others or not ref.startswith("refs/for/") or not commit.strip("0"):
        raise Refusal(
            "branch", "The gate takes one push, to refs/for/, and never moves a branch or a tag for it.", how
        )
    wanted = ref.removeprefix("refs/for/")
    branch = max((name for name in served.tips if f"{wanted}/".startswith(f"{name}/")), key=len, default=None)
    if branch is None:
        raise Refusal("branch", f"The gate serves no branch for {one_line(ref[:200])}.", how)
    topic = wanted[len(branch) + 1 :]
    if not re.fullmatch(rf"[\w./+@-]{{0,{_LONGEST_TOPIC}}}", topic, re.ASCII):
        raise Refusal("branch", f"A topic has up to {_LONGEST_TOPIC} letters, digits and `./+@_-`.", how)
    return branch, topic or None, commit


def proposal_of(proposer: str, push: Push, pack: bytes, served: ServedRefs, config: Config) -> Proposal:
    branch, topic, commit = target_of(push, served)
    require_within_limits(pack, len(served.store.empty_tree) // 2, config.diff)
    with served.store.quarantine() as store:
        try:
            sent = store.take_pack(pack)
        except GitError as error:
            raise Refusal(
                "diff", f"Git does not take the pack. {error.reason}", "Run `git fsck` in your clone."
            ) from error
        try:
            _require_own_history(store, commit, sent, served)
            base = outgoing.fork_point(store, commit, served.tips[branch], served.shallow)
            if base in (None, commit):
                cause = (
                    f"The push has no commit beyond {branch}."
                    if base
                    else f"The push shares no history with {branch}."
                )
                raise Refusal("base", cause, f"Commit your change on top of origin/{branch}, and push again.")
            assert base
            trees = store.tree_of(base), store.tree_of(commit)
            _require_own_files(store, *trees, sent, served, config.diff)
        except MissingObject:
            raise _not_sent() from None
        diff = outgoing.diff_as_text(store, *trees, config.diff.max_bytes + 1)
        messages = outgoing.messages_since(store, base, commit, served.tips[branch], served.shallow)
    spec, launcher = default_papers(config.branch, None, None)
    return Proposal(
        proposer,
        read_diff(outgoing.heading_for(branch, served.default) + diff, config.diff),
        spec,
        launcher,
        None,
        *message_of_commits(messages),
        None,
        branch,
        base,
        topic,
        trees[1],
    )


def _not_sent() -> Refusal:
    """The same whether or not the repository has the object."""
    return Refusal(
        "diff",
        "The push needs an object that it does not hold, and that the gate's branches do not reach.",
        "Run `git fetch origin`, rebase, and push again.",
    )


def _require_own_history(store: ObjectStore, commit: str, sent: dict[str, str], served: ServedRefs) -> None:
    commits = {oid for oid, kind in sent.items() if kind == "commit"}
    named = {
        commit,
        *(parent for oid in commits for parent in header_values(store.read(oid), "parent")),
    } - commits
    if served.reached_commits(named) != named:
        raise _not_sent()


def _require_own_files(
    store: ObjectStore,
    old_tree: str,
    new_tree: str,
    sent: dict[str, str],
    served: ServedRefs,
    limits: DiffConfig,
) -> None:
    """A tree may name any object by its id, which the diff would show, and name it a million times."""
    if old_tree == new_tree:
        raise Refusal("diff", "The pushed commits change nothing.", "Commit a change, and push again.")
    try:
        # A rename counts as one file in a diff, and as two here.
        walk = store.differences(old_tree, new_tree, 2 * _FOLDERS_PER_FILE * limits.max_files)
        changes = list(islice(walk, 2 * limits.max_files + 1))
    except TooManyFolders:
        raise too_large("folders", _FOLDERS_PER_FILE * limits.max_files, "max_files") from None
    if len(changes) > 2 * limits.max_files:
        raise too_large("files", limits.max_files, "max_files")
    old = [entry.oid for _, entry, _ in changes if entry and entry.mode != SUBMODULE]
    new = [entry.oid for _, _, entry in changes if entry and entry.mode != SUBMODULE]
    if not served.reaches_objects(store.ids_between(old_tree, new_tree) - sent.keys() - set(old)):
        raise _not_sent()
    sizes = store.sizes_of({*old, *new})
    if any(sum(sizes[oid] for oid in side) > limits.max_touched_bytes for side in (old, new)):
        raise too_large("bytes in the files that it changes", limits.max_touched_bytes, "max_touched_bytes")
