"""The run that judges a request, which its rehearsal and its landing both ask for."""

from control_plane.config.branch import BranchConfig
from control_plane.git.store import ObjectStore
from control_plane.record.report import names_the_report
from control_plane.runs.owed_reports import Duty
from control_plane.runs.queue import Ask, Priority
from control_plane.sandboxes.interface import Job
from control_plane.state.request import CheckedChange, Request
from control_plane.state.requests import Requests


def ask_for(request: Request, requests: Requests, priority: Priority) -> Ask:
    change, paths = request.change, requests.paths(request.id)

    def make_job() -> Job:
        return Job(change.base_tree, requests.payload(request.id).diff, paths, change.tree, change.command)

    return Ask(change.tree, change.command, make_job, priority, paths=paths)


def duty_of(change: CheckedChange, store: ObjectStore, config: BranchConfig) -> Duty:
    is_named = names_the_report(store.file_at(change.base_tree, change.launcher.path))
    return Duty(is_named, change.base_tree, always_asks_base=config.rehearse)
