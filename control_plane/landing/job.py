"""The run that judges a request, which its rehearsal and its landing both ask for."""

from control_plane.runs.queue import Ask, Priority
from control_plane.sandboxes.interface import Job
from control_plane.state.request import Request
from control_plane.state.requests import Requests


def ask_for(request: Request, requests: Requests, priority: Priority) -> Ask:
    change, paths = request.change, requests.paths(request.id)

    def make_job() -> Job:
        return Job(change.base_tree, requests.payload(request.id).diff, paths, change.tree, change.command)

    return Ask(change.tree, change.command, make_job, priority, paths=paths)
