"""The parts of a running gate, wired together."""

import asyncio
import logging
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from anyio import to_thread

from control_plane.config.load import Config
from control_plane.errors import GateError
from control_plane.gate.desk import Desk
from control_plane.gate.events import Event, Filed, Landed
from control_plane.gate.lander import Lander
from control_plane.gate.metrics import Metrics
from control_plane.gate.published import PublishedRecord
from control_plane.gate.readiness import Readiness
from control_plane.gate.recovery import Recovery
from control_plane.gate.register import Register
from control_plane.gate.viewer import Viewer
from control_plane.gate.watchers import Watchers, next_change
from control_plane.gate.webhook import Webhook
from control_plane.git.repository import Repository, open_repository
from control_plane.publishing.publisher import Publisher
from control_plane.record.signing import SigningKey
from control_plane.recording.recorder import Recorder
from control_plane.runs.command import command_for
from control_plane.runs.runner import Runner, open_runner
from control_plane.state.database import Database
from control_plane.state.folder import StateFolder
from control_plane.state.lock import locked
from control_plane.state.request import OPEN_STATES, Request
from control_plane.state.requests import Requests
from control_plane.state.tokens import Tokens
from control_plane.text import sha256

_HEARTBEAT_SECONDS = 5
_CHECKS_AT_ONCE = 2
log = logging.getLogger(__name__)
T = TypeVar("T")


class Gate:
    def __init__(
        self,
        repository: Repository,
        config: Config,
        database: Database,
        key: SigningKey,
        runner: Runner,
        public_root: Path,
    ) -> None:
        self.repository, self.config, self._runner = repository, config, runner
        self.requests, self.tokens, self.watchers = Requests(database), Tokens(database), Watchers()
        requests, register = self.requests, Register(database)
        self.register, self.recorder = register, Recorder(repository, config, database, key)
        self._recovery = Recovery(repository, self.recorder, requests, register)
        readiness = Readiness(repository, config, runner, self.recorder.known, self._recovery)
        self.metrics = Metrics(
            pending=lambda: requests.in_state("pending"),
            held_up=lambda: sum(bool(each.trouble) for each in list(self.lander.progress.values())),
        )
        self.desk = Desk(repository, config, database, requests, register, readiness)
        self.lander: Lander = Lander(
            repository, requests, register, runner, self.recorder, readiness, self._recovery, self.metrics,
            config.sandbox.parallel,
        )  # fmt: skip
        self.viewer = Viewer(repository, self.recorder.known, readiness, self.lander.progress)
        self.publisher = Publisher(repository, public_root, config, PublishedRecord(self.recorder, config))
        # A check holds the files that its diff names in memory, so few run at once, on threads of their own.
        self._checkers = ThreadPoolExecutor(_CHECKS_AT_ONCE, "check")
        self._prepared: str | None = None
        # Waiters come last, so that whoever hears of a landing finds it counted and published.
        register.listeners += [self.lander.hear, self._hear, self.metrics.hear, self.watchers.hear]

    def tip(self) -> str | None:
        return self.repository.tip(self.config.branch.name)

    def resume(self) -> None:
        """Pick up where the last server stopped."""
        try:
            self._recovery.require_sound_record()
        except (GateError, OSError) as error:
            advice = error.how_to_fix if isinstance(error, GateError) else None
            log.error("record_unsound", extra={"facts": {"reason": str(error), "how_to_fix": advice}})
        for request in (each for state in OPEN_STATES for each in self.requests.in_state(state)):
            self._renew_command(request)
        self._follow_branch()
        for request in self.requests.in_state("landing"):
            self.lander.submit(request.id)

    def _renew_command(self, request: Request) -> None:
        """The config, or the rule that picks a command, may have changed since the request was made."""
        change = request.change
        with suppress(GateError):
            command = command_for(
                self.repository.store, change.base_tree, change.launcher.path, self.config.launcher
            )
            if command != change.command:
                self.register.change_command(request, command)

    def _follow_branch(self) -> None:
        tip = self.tip()
        if tip and tip != self._prepared:
            self._runner.prepare(self.repository.store.tree_of(tip))
            self._prepared = tip
        self.publisher.refresh()

    def _hear(self, event: Event) -> None:
        if isinstance(event, Filed):
            self._runner.prepare(event.request.change.base_tree)
        elif isinstance(event, Landed):
            self.publisher.publish_landing()

    async def checking(self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._checkers.submit(work))

    async def follow(self, request: Request, seconds: float) -> AsyncIterator[Request]:
        """The request now, at each change and every few seconds, until it ends or the time is up."""
        clock = asyncio.get_running_loop().time
        deadline = clock() + seconds
        with self.watchers.watch(request.id) as changed:
            while True:
                if request.state in OPEN_STATES and seconds:
                    request = await to_thread.run_sync(self.requests.get, request.id)
                yield request
                if request.state not in OPEN_STATES or clock() >= deadline or self.watchers.closed:
                    return
                await next_change(changed, min(_HEARTBEAT_SECONDS, deadline - clock()))

    async def keep_house(self) -> None:
        async def each(seconds: float, chore: Callable[[], Awaitable[object]]) -> None:
            last_failure = None
            while True:
                try:
                    await chore()
                    last_failure = None
                except Exception as error:
                    if str(error) != last_failure:
                        log.exception("housekeeping_failed")
                    last_failure = str(error)
                await asyncio.sleep(seconds)

        await asyncio.gather(
            each(1, lambda: to_thread.run_sync(self._follow_branch)),
            each(1, lambda: to_thread.run_sync(self.recorder.tidy_up)),
            each(_HEARTBEAT_SECONDS, lambda: to_thread.run_sync(self._review_waiting)),
            each(2, self.publisher.probe),
        )

    def _review_waiting(self) -> None:
        self.desk.pending()  # Which expires those that are due.
        if not self.recorder.has_been_sound:
            self._recovery.require_sound_record()

    def close(self) -> None:
        self.lander.drain()
        self._checkers.shutdown()


@contextmanager
def open_gate(folder: Path, state: StateFolder, config: Config, url: str) -> Iterator[Gate]:
    """The caller holds `sole_server`."""
    with ExitStack() as stack:
        database = stack.enter_context(Database(state.database))
        key = SigningKey(state.signing_key)
        shutil.rmtree(state.scratch, ignore_errors=True)
        for own in (state.scratch, state.cache):
            own.mkdir(exist_ok=True)
        repository = stack.enter_context(open_repository(folder, state.scratch))
        # The key sets this gate apart from any other that shares the engine, even at the same path.
        owner = sha256(bytes(state.path) + key.public_pem.encode())[:16]
        runner = stack.enter_context(
            open_runner(config, repository, state.path, owner=owner, cache=state.cache)
        )
        gate = Gate(repository, config, database, key, runner, state.public_root(config.server.public_root))
        if config.webhook.url:
            webhook = Webhook(str(config.webhook.url), str(config.server.url or url))
            gate.register.listeners.append(stack.enter_context(closing(webhook)).hear)
        stack.enter_context(closing(gate)).resume()
        yield gate


@contextmanager
def sole_server(state: StateFolder) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(state.path, wait=False))
        except BlockingIOError as error:
            raise GateError(
                f"Another server is already running on the state in {state.path}.",
                "Use that one, or stop it first.",
            ) from error
        yield
