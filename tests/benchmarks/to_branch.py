"""From a push to the branch: uni-gate in a bare repository and in a checkout, beside a forge."""

import asyncio
import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager

from tests.benchmarks.forge import running_forge
from tests.benchmarks.workload import settle
from tests.support.flow import FlowGate
from tests.support.gate import LAUNCHER, running_gate
from tests.support.repos import Repo
from tests.support.waiting import eventually

FORGE, BARE, CHECKOUT, WITH_SUITE = "Gitea", "bare", "checkout", "bare, with a suite of 2 s"
ON_TIP, MOVED = "Approval to the branch", "The same, after the branch moved"
TEN, PUSH, FETCH = "Ten approved at once", "Push to a filed request", "Fetch of one merge"
SUITE_SECONDS = 2
LAUNCHERS = {
    BARE: "true\n",
    CHECKOUT: "true\n",
    WITH_SUITE: f"while ((SECONDS < {SUITE_SECONDS})); do :; done\n",
}
_numbers = itertools.count()


class Gate:
    """As `init --launcher` sets it up. It has the methods of a `Forge`."""

    def __init__(self, gate):
        self._gate, self.clone = gate, gate.clone()
        self.push = self.clone.push

    def get_ready(self, request_id):
        eventually(lambda: self._gate.rehearsal(request_id)["proof"]["state"] == "done", 300)
        return request_id, self._gate.facts(request_id)["tree"]

    def approve(self, ready):
        request_id, tree = ready
        self._gate.api(f"/api/proposals/{request_id}/decision", {"decision": "approve", "tree": tree})
        merge = self._gate.api(f"/api/proposals/{request_id}?wait_seconds=100").json()["merge"]
        assert merge["state"] == "merged", merge

    def approve_all(self, ready):
        with ThreadPoolExecutor(len(ready)) as operators:
            list(operators.map(self.approve, ready))


async def play_round(name, way, times, number):
    def timed(measure, act, *arguments):
        start = time.perf_counter()
        result = act(*arguments)
        times[measure, name].append(time.perf_counter() - start)
        return result

    def push(measure=None):
        topic = f"change-{next(_numbers)}"
        way.clone.git("reset", "-q", "--hard", "origin/main")
        way.clone.commit({f"src/0/0/{topic}.txt": "one line\n"})
        return way.get_ready(timed(measure, way.push, topic) if measure else way.push(topic))

    way.clone.git("fetch", "-q")
    await settle()
    first, second = push(PUSH), push()
    await settle()
    timed(ON_TIP, way.approve, first)
    await asyncio.sleep(2 * SUITE_SECONDS if name == WITH_SUITE else 1)
    await settle()
    timed(MOVED, way.approve_all, [second])
    await settle()
    timed(FETCH, way.clone.git, "fetch", "-q")
    if number % 3 == 0 and name != WITH_SUITE:
        ready = [push() for _ in range(10)]
        await settle()
        timed(TEN, way.approve_all, ready)


@asynccontextmanager
async def rounds(folder, origin, size, times, names=(FORGE, *LAUNCHERS)):
    """Gives the function that plays one round."""

    def start(name, own):
        if name == FORGE:
            return stack.enter_context(running_forge(own, origin))
        origin.git("clone", "-q", ".", own / "repo")
        repo = Repo(own / "repo")
        repo.commit({LAUNCHER: LAUNCHERS[name]})
        return Gate(stack.enter_context(running_gate(own, kind=FlowGate, repo=repo, bare=name != CHECKOUT)))

    async def play(number):
        for name, way in ways.items():
            await play_round(name, way, times, number)

    with ExitStack() as stack:
        ways = {name: start(name, folder / f"way-{number}") for number, name in enumerate(names)}
        yield play
