"""The parts of a running gate, wired together."""

import asyncio
import logging
import shutil
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, get_args

from anyio import to_thread

from control_plane.config.load import Config
from control_plane.errors import GateError
from control_plane.gate import views
from control_plane.gate.desk import Desk
from control_plane.gate.metrics import Metrics
from control_plane.gate.watchers import Watchers, next_change
from control_plane.gate.webhook import Webhook
from control_plane.git.repository import Repository, open_repository
from control_plane.landing.lander import Lander
from control_plane.landing.recorder import Recorder
from control_plane.model import OPEN_STATES, Request, Verdict
from control_plane.publishing.publisher import Publisher
from control_plane.record.signing import SigningKey
from control_plane.runs.runner import Runner, open_runner
from control_plane.state.database import Database
from control_plane.state.folder import StateFolder
from control_plane.state.journal import Journal
from control_plane.state.lock import locked
from control_plane.state.requests import Requests
from control_plane.state.tokens import Tokens
from control_plane.text import sha256

_HEARTBEAT_SECONDS = 5
log = logging.getLogger(__name__)


class Gate:
    def __init__(
        self,
        repository: Repository,
        config: Config,
        database: Database,
        key: SigningKey,
        runner: Runner,
        public_root: Path,
        webhook: Webhook | None,
    ) -> None:
        self.repository, self.config = repository, config
        self.requests, self.tokens, self.watchers = Requests(database), Tokens(database), Watchers()
        self._journal, self._key, self._runner, self._webhook = Journal(database), key, runner, webhook
        self._verdicts, self._verdicts_lock = self.requests.verdict_counts(), threading.Lock()
        self._prepared: str | None = None
        self.metrics = Metrics(
            pending=lambda: self.requests.in_state("pending"),
            held_up=lambda: sum(bool(each.trouble) for each in list(self.lander.progress.values())),
        )
        self.desk = Desk(repository, config, database, self._changed)
        recorder = Recorder(repository, database, key, self._changed)
        self.lander: Lander = Lander(
            repository, database, runner, recorder, self.metrics, config.sandbox.parallel, self._changed
        )
        self.publisher = Publisher(repository, public_root, config.status, self)

    def resume(self) -> None:
        """Pick up where the last server stopped."""
        self._follow_head()
        for request in self.requests.in_state("landing"):
            self.lander.submit(request.id)

    def _follow_head(self) -> None:
        head = self.repository.resolve("HEAD")
        if head and head != self._prepared:
            self._runner.prepare(self.repository.store.tree_of(head))
            self._prepared = head
        self.publisher.refresh()

    def _changed(self, request: Request) -> None:
        if request.decision and request.state in ("landing", "denied"):
            self.metrics.decisions.labels("approve" if request.decision.approved else "deny").inc()
            self.metrics.seconds.labels("decision").observe(
                (request.decision.at - request.created_at).total_seconds()
            )
        if request.state == "pending":
            self._runner.prepare(request.change.base_tree)
        elif request.state == "landing":
            self.lander.submit(request.id)
        elif request.outcome:
            with self._verdicts_lock:
                self._verdicts[request.outcome.verdict] += 1
            self.publisher.publish_landing()
        self.metrics.count_end(request)
        self.watchers.announce(request.id)
        if self._webhook:
            self._webhook.notify(request)

    async def follow(self, request: Request, seconds: float) -> AsyncIterator[Request]:
        """The request now, at each change and every few seconds, until it ends or the time is up."""
        clock = asyncio.get_running_loop().time
        deadline = clock() + seconds
        with self.watchers.watch(request.id) as changed:
            while True:
                request = self.requests.get(request.id)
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
            each(1, lambda: to_thread.run_sync(self._follow_head)),
            each(_HEARTBEAT_SECONDS, lambda: to_thread.run_sync(self.desk.pending)),
            each(2, self.publisher.probe),
        )

    def summary(self, request: Request) -> dict[str, Any]:
        return views.summary(request, self.lander.progress.get(request.id))

    def gate_facts(self) -> dict[str, Any]:
        return {
            "evidence_head": self._journal.last_evidence(),
            "verdicts": {verdict: self._verdicts[verdict] for verdict in get_args(Verdict)},
            "sandbox": self.config.sandbox.kind,
            "public_key": self._key.public_pem,
        }

    def own_bundles(self, after: int) -> Iterator[tuple[int, str, bytes]]:
        return self._journal.public_files(after)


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
        webhook = None
        if config.webhook.url:
            webhook = stack.enter_context(
                closing(Webhook(str(config.webhook.url), str(config.server.url or url)))
            )
        gate = Gate(
            repository,
            config,
            database,
            key,
            runner,
            state.public_root(config.server.public_root),
            webhook,
        )
        stack.callback(gate.lander.drain)
        gate.resume()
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
