"""The parts of a running gate, wired together."""

import asyncio
import logging
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import timedelta
from pathlib import Path

from anyio import to_thread

from control_plane.checks.proposal import Proposal
from control_plane.clock import now
from control_plane.config.load import Config
from control_plane.errors import GateError, Refusal
from control_plane.gate import memory
from control_plane.gate.desk import Desk
from control_plane.gate.events import Event, Filed, Handled, Landed, MergeMoved
from control_plane.gate.history import History
from control_plane.gate.intake import Intake
from control_plane.gate.lander import Lander
from control_plane.gate.lookahead import Lookahead
from control_plane.gate.merge_queue import MergeQueue
from control_plane.gate.merge_views import MergeViews
from control_plane.gate.metrics import Metrics
from control_plane.gate.notifying.notifier import notifying
from control_plane.gate.outputs import Outputs
from control_plane.gate.proofs import Proofs
from control_plane.gate.prover import Prover
from control_plane.gate.published import PublishedRecord
from control_plane.gate.readiness import Readiness
from control_plane.gate.recovery import Recovery
from control_plane.gate.register import Register
from control_plane.gate.rehearser import Rehearser
from control_plane.gate.viewer import Viewer
from control_plane.gate.views import Summary
from control_plane.gate.watchers import Watchers, next_change
from control_plane.git.repository import Repository, open_repository
from control_plane.merging.on_branch import OnBranch
from control_plane.publishing.publisher import Publisher
from control_plane.record.signing import SigningKey
from control_plane.recording.recorder import Recorder
from control_plane.runs.archive import RunArchive
from control_plane.runs.command import command_for
from control_plane.runs.queue import RunQueue
from control_plane.runs.runner import Runner, open_runner
from control_plane.state.database import Database
from control_plane.state.folder import StateFolder
from control_plane.state.lock import locked
from control_plane.state.proofs import ProofTable
from control_plane.state.request import OPEN_STATES, Request
from control_plane.state.requests import Requests
from control_plane.state.runs import RunTable
from control_plane.state.tokens import Caller, Tokens
from control_plane.text import sha256

_HEARTBEAT_SECONDS = 5
_CHECKS_AT_ONCE = 2
_RUNS_KEPT = timedelta(days=30)
log = logging.getLogger(__name__)


class Gate:
    def __init__(
        self,
        repository: Repository,
        config: Config,
        database: Database,
        key: SigningKey,
        runner: Runner,
        state: StateFolder,
    ) -> None:
        self.repository, self.config, self._runner = repository, config, runner
        self.requests, self.tokens, self.watchers = Requests(database), Tokens(database), Watchers()
        requests, register = self.requests, Register(database)
        self.register, self.recorder = register, Recorder(repository, config, database, key)
        self._recovery = Recovery(repository, self.recorder, requests, register, config)
        self.readiness = readiness = Readiness(
            repository, config, runner, self.recorder.known, self._recovery
        )
        self.runs = runs = RunQueue(runner, RunArchive(RunTable(database)), config.sandbox.parallel)
        self.intake = Intake(repository, config, database, requests, register, readiness)
        self.desk = Desk(config, requests, register, readiness)
        self.rehearser = Rehearser(config, repository.store, requests, register, runs)
        self.proofs = proofs = Proofs(config, ProofTable(database), self.watchers.wake)
        self._prover = Prover(config, repository.store, requests, proofs, runs, self.intake.can_afford_extras)
        self._lookahead = Lookahead(
            repository, config, requests, readiness, runs, self.intake.can_afford_extras
        )
        self.merges = MergeQueue(
            repository,
            config,
            requests,
            self.tokens,
            register,
            self.recorder,
            readiness,
            runs,
            OnBranch(repository),
            lambda: self.lander.about_to_land(),
        )
        self.metrics = Metrics(
            pending=lambda: requests.in_state("pending"),
            held_up=lambda: sum(bool(each.trouble) for each in list(self.lander.progress.values())),
            queued=lambda: len(requests.queued()),
            queues_held_up=self.merges.held_up,
        )
        self.lander: Lander = Lander(
            repository,
            requests,
            register,
            runs,
            proofs,
            self.recorder,
            readiness,
            self._recovery,
            self.metrics,
            config,
        )
        merge_views = MergeViews(repository, config, requests, self.merges)
        self.history = History(database, requests, merge_views)
        self.outputs, self.public_key_file = (
            Outputs(self.recorder.known, runs.archive.table),
            state.public_key,
        )
        self.viewer = Viewer(
            repository,
            self.recorder.known,
            readiness,
            self.lander.progress,
            requests,
            self.rehearser,
            proofs,
            self.outputs,
            self.tokens,
            merge_views,
        )
        self.publisher = Publisher(
            repository,
            state.public_root(config.server.public_root),
            config,
            PublishedRecord(self.recorder, config),
        )
        # A check holds the files that its diff names in memory, so few run at once, on threads of their own.
        self._checkers = ThreadPoolExecutor(_CHECKS_AT_ONCE, "check")
        self._prepared: str | None = None
        self._announced: str | None = None
        # Waiters come last, so that whoever hears of a landing finds it counted and published.
        # The prover comes first, so that a landing signs the proof as it will stay.
        register.listeners += [self._prover.hear, self.lander.hear, self.rehearser.hear, self.merges.hear]
        register.listeners += [self._lookahead.hear, self._hear, self.metrics.hear, self.watchers.hear]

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
        for request in self.requests.in_state("pending"):
            self.rehearser.follow(request.id)
            self._prover.follow(request.id)
        self.merges.start()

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
        self._prepare_for_tip()
        if self._announced != self._prepared:
            self._announced = self._prepared
            self._lookahead.hear()
            self.watchers.wake_all()  # Any request may now conflict, or be on the branch.
        self.publisher.refresh()

    def _prepare_for_tip(self) -> None:
        tip = self.tip()
        if tip and tip != self._prepared:
            self._runner.prepare(self.repository.store.tree_of(tip))
            self._prepared = tip

    def _hear(self, event: Event) -> None:
        if isinstance(event, Filed):
            self._runner.prepare(event.request.change.base_tree)
        elif isinstance(event, Landed):
            self.publisher.publish_landing()
        elif isinstance(event, MergeMoved) and event.merge.state == "merged":
            self._prepare_for_tip()

    async def file(self, make_proposal: Callable[[], Proposal]) -> Handled:
        def work() -> Handled:
            with self.metrics.stage("check"):
                return self.intake.propose(make_proposal())

        return await self.checking(work)

    def note_refusal(self, caller: Caller, refusal: Refusal) -> str | None:
        self.metrics.count_refusal(refusal.failed_field)
        with suppress(GateError):  # A refusal does nothing, so it stands even without its row.
            return self.intake.note_refusal(caller.name, refusal)
        return None

    async def checking[T](self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._checkers.submit(work))

    async def follow(self, request_id: str, seconds: float) -> AsyncIterator[Summary]:
        """The request now, at each change and every few seconds, for as long as it is worth waiting for."""
        clock = asyncio.get_running_loop().time
        deadline = clock() + seconds
        with self.watchers.watch(request_id) as changed:
            while True:
                summary = await to_thread.run_sync(lambda: self.viewer.summary(self.desk.status(request_id)))
                yield summary
                if not summary.is_worth_waiting_for or clock() >= deadline or self.watchers.closed:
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
            each(0.25, lambda: to_thread.run_sync(self._lookahead.look)),
            each(_HEARTBEAT_SECONDS, lambda: to_thread.run_sync(self._review_waiting)),
            each(2, self.publisher.probe),
            each(10, lambda: to_thread.run_sync(memory.give_back)),
            each(3600, lambda: to_thread.run_sync(self.runs.archive.table.forget_before, now() - _RUNS_KEPT)),
        )

    def _review_waiting(self) -> None:
        self.desk.pending()  # Which expires those that are due.
        if not self.recorder.has_been_sound:
            self._recovery.require_sound_record()

    def drain(self) -> None:
        """Let running landings, and a merge that is being written, finish. The rest is for the next start."""
        self.rehearser.stop()
        self._prover.stop()
        self.merges.stop()
        self.lander.drain()

    def close(self) -> None:
        self.drain()
        self.runs.close()
        self._checkers.shutdown()


@contextmanager
def open_gate(folder: Path, state: StateFolder, config: Config, url: str) -> Iterator[Gate]:
    """The caller holds `sole_server`."""
    memory.share_one_heap()
    with ExitStack() as stack:
        listeners = stack.enter_context(notifying(config, url))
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
        gate = Gate(repository, config, database, key, runner, state)
        gate.register.listeners += listeners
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
