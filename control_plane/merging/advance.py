"""Putting a tested prefix on its branch. The queue and `adopt` both end here."""

from control_plane.clock import now
from control_plane.config.load import Config
from control_plane.errors import GateError
from control_plane.git.repository import Branch, Repository
from control_plane.merging.seal import Tested, seal_merge
from control_plane.record.files import files_to_write, tracks_record
from control_plane.record.format2 import Merge
from control_plane.recording.recorder import Recorder


class BranchMoved(GateError):
    def __init__(self, branch: Branch) -> None:
        super().__init__(f"{branch or 'HEAD'} moved meanwhile, so nothing was changed.", "Try again.")


def advance(
    repository: Repository, config: Config, recorder: Recorder, branch: Branch, tested: Tested
) -> Merge:
    stack, tree, known = tested.stack, tested.layers[-1].tree, recorder.known
    with recorder.turn() as previous:
        if repository.tip(branch) != stack.tip:
            raise BranchMoved(branch)
        assert previous  # The chain holds the landings.
        files = {}
        if tracks_record(repository.store, stack.tip):
            entries = known.entries_not_in(stack.tip_tree)
            files = files_to_write(lambda path: stack.bench.file_at(tree, path), entries, known.gate_moves())
        sealed = seal_merge(
            tested,
            files,
            branch=branch,
            branch_launcher=config.branch.launcher,
            key=recorder.key,
            previous_evidence=previous,
            when=now(),
        )
        recorder.append(sealed)
    assert isinstance(sealed.entry.facts, Merge)
    return sealed.entry.facts
