"""`push`."""

from typing import Annotated

import typer

from control_plane.cli.options import HERE, Repo
from control_plane.errors import GateError
lazy from control_plane.checks.target import own_branch
lazy from control_plane.cli.opening import open_local_gate
lazy from control_plane.git.door import push_as_the_user
lazy from control_plane.git.repository import branch_ref
lazy from control_plane.record.paths import EVIDENCE_REF, TAG_PREFIX, tag_ref


def push(
    remote: Annotated[str, typer.Argument(help="A remote's name or address.")] = "origin", repo: Repo = HERE
) -> None:
    """Send the branch, the tags and the evidence ref, all or none."""
    with open_local_gate(repo) as gate:
        repository, branch = gate.repository, own_branch(gate.repository, gate.config)
        if branch is None:
            raise GateError(
                "HEAD is detached, so there is no branch to send.", "Set `branch.name` in the config."
            )
        with gate.recorder.turn() as evidence:  # So that the branch and its evidence are of one moment.
            sources = {branch_ref(branch): repository.require_tip(branch), EVIDENCE_REF: evidence}
        refspecs = [f"{source}:{ref}" for ref, source in sources.items() if source]
        tags = f"{tag_ref(TAG_PREFIX)}/*"
        if not push_as_the_user(repository.root, remote, [*refspecs, f"{tags}:{tags}"]):
            raise GateError(
                "Git could not push, so nothing was sent.",
                "See its message above. If the remote's branch has moved, merge that into yours: "
                "a rebase would rewrite the commits that the gate signed.",
            )
