"""Bringing a landed change onto the current branch, as one new commit."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple

from control_plane.clock import now
from control_plane.errors import GateError, SandboxFault
from control_plane.git.checkout import Checkout
from control_plane.git.merge import merge_trees
from control_plane.git.objects import make_commit, make_pack
from control_plane.git.repository import Repository
from control_plane.git.store import ObjectStore
from control_plane.record.attestation import Landing
from control_plane.record.format1 import commit_message
from control_plane.runs.runner import Result
from control_plane.state.audit import write_audit
from control_plane.state.database import Database
from control_plane.state.lock import locked
from control_plane.state.tokens import LOCAL_USER


class Adoption(NamedTuple):
    tag: str
    commit: str
    launcher_verdict: str | None  # None if the change had passed on exactly this base.
    forced: bool


def adopt(
    repository: Repository,
    database: Database,
    landing: Landing,
    rerun: Callable[[ObjectStore, str, str, str], Result],
    *,
    force: bool,
    say: Callable[[str], None],
) -> Adoption:
    """`landing` has been verified."""
    head, checkout = repository.require_tip(None), Checkout(repository)
    head_tree, trailer = repository.store.tree_of(head), f"Uni-Landing: {landing.tag}"
    if adopted := repository.git.line("rev-list", "-1", f"--grep=^{trailer}$", head, f"^{landing.base}"):
        raise GateError(f"{landing.tag} was already adopted, in {adopted[:12]}.", "There is nothing to do.")
    with ExitStack() as stack:
        store = stack.enter_context(repository.store.quarantine())
        merged = merge_trees(store, repository.store.tree_of(landing.base), head_tree, landing.tree)
        checkout.require_clear_way(store, head_tree, merged)
        verdict = None
        if (head, landing.verdict) != (landing.base, "PASS"):
            say("Running the launcher on the merged tree")
            verdict = _retest(rerun, store, head_tree, merged, landing, force)
        forced = verdict not in (None, "PASS")
        message = f"{commit_message(landing.spec.path, landing.review.path)}{trailer}\n"
        if forced:
            message += f"Uni-Forced: the launcher's verdict on the merged tree was {verdict}\n"

        stack.enter_context(locked(repository.common_dir))
        if repository.require_tip(None) != head:
            raise GateError("HEAD moved meanwhile, so nothing was changed.", "Run adopt again.")
        checkout.require_clear_way(store, head_tree, merged)
        commit = make_commit(store.algorithm, merged, [head], message, now())
        adoption = Adoption(landing.tag, commit.oid, verdict, forced)
        with database.transaction() as transaction:
            write_audit(
                transaction, "adopting", LOCAL_USER, request_id=landing.request_id, **adoption._asdict()
            )
        new_objects = store.git.run("rev-list", "--objects", "--no-object-names", merged, "--not", head_tree)
        repository.add_objects(store.git.run("pack-objects", "-q", "--stdout", stdin=new_objects))
        repository.add_objects(make_pack(store.algorithm, [commit]))
        checkout.switch(head_tree, merged)
        try:
            repository.move_refs({"HEAD": (head, commit.oid)}, f"uni-gate adopt {landing.tag}")
        except GateError:
            checkout.switch(merged, head_tree)
            raise
    return adoption


def _retest(
    rerun: Callable[[ObjectStore, str, str, str], Result],
    store: ObjectStore,
    head_tree: str,
    merged: str,
    landing: Landing,
    force: bool,
) -> str:
    try:
        verdict, why = rerun(store, head_tree, merged, landing.launcher.path).judgement
    except GateError as error:
        if force:
            return "unknown, since it could not be run"
        kind = (
            "No sandbox ran the launcher" if isinstance(error, SandboxFault) else "The launcher cannot be run"
        )
        raise GateError(f"{kind}, so nothing was changed: {error.reason}", error.how_to_fix) from error
    if verdict != "PASS" and not force:
        raise GateError(
            f"The verdict on the merged tree is {verdict}, since {why}. Nothing was changed.",
            "Have the change proposed again on HEAD, or pass --force, which goes on the record.",
        )
    return verdict
