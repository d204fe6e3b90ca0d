"""One sandbox, from its first stage to its launcher's end: the protocol, the deadline and the output cap."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain

from control_plane.config.sandbox import LauncherConfig
from control_plane.config.section import MIB
from control_plane.errors import SandboxFault
from control_plane.record.report import REPORT_VARIABLE
from control_plane.sandboxes.differences import Differences
from control_plane.sandboxes.folders import Folders
from control_plane.sandboxes.interface import DOCTOR, CutShort, Job, Limit, OnOutput, Run, Stream
from control_plane.sandboxes.junit import read_report
from control_plane.sandboxes.runtime import HELD_UP_SECONDS, KILLED, Exit, Process, TransientFault, held_up
from control_plane.text import decode, one_line
from sandbox_worker.junit_file import JUNIT_FOLDER, JUNIT_NAME
from sandbox_worker.messages import (
    Failed,
    Launch,
    Report,
    Stage,
    Staged,
    Survey,
    Surveyed,
    encode,
    frame,
    read_message,
)

_ROOM_OR_DOCTOR = f"{DOCTOR} A large tree or copy may need a higher `launcher.disk_mib` and `memory_mib`."
_OPEN_UP = "Each folder in `launcher.read_only` and `copies` must be readable by everyone: `chmod -R o+rX`."
_SET_UP_SECONDS = 600  # For each of the worker's own steps. The launcher's time starts at the report.


class Sandbox:
    def __init__(
        self,
        process: Process,
        date: int,
        tree: str | None = None,
        on_removal: Callable[[], None] | None = None,
        tree_mib: int = 0,
    ):
        """With a `tree`, it is an overlay on a snapshot of that tree."""
        self.process = process
        self.date = date  # Of the tree's files. Until there are any, the earliest that will do.
        self.tree = tree
        self.is_overlay = tree is not None
        self.tree_mib = tree_mib  # What its limits were raised by, to hold a plain tree.
        self.can_forget = True
        self.folders: list[tuple[int, int]] = []  # The configured ones, as they were when it started.
        self._on_removal = on_removal
        self._output = process.output()
        self._unread = bytearray()
        self._complaint = b""
        self._abandoned = False

    def stage(self, tree: str, differences: Differences, *, loose: bool = True) -> None:
        difference = differences.between(self.tree, tree)
        order = encode(Stage(differences.algorithm, self.tree, tree, difference.forget, loose, self.date))
        pack = map(frame, differences.pack(difference))
        self.tree, self.date = self._ask(chain([order], pack, [frame(b"")]), Staged)
        self.can_forget = loose

    def fingerprint(self) -> str:
        return self._ask([encode(Survey())], Surveyed).fingerprint

    def launch(self, job: Job, config: LauncherConfig, folders: Folders, on_output: OnOutput | None) -> Run:
        env = config.env | {"UNI_RED_MODE": "check", REPORT_VARIABLE: f"{JUNIT_FOLDER}/{JUNIT_NAME}"}
        given = folders.copies, folders.read_only, folders.in_tree
        order = Launch(list(job.paths), job.tree, list(job.command), env, *given, self.date)
        report = self._ask([encode(order) + frame(job.diff)], Report)
        started = time.monotonic()
        output: dict[Stream, bytearray] = {"stdout": bytearray(), "stderr": bytearray()}
        exit_code = passed = disturbance = None
        junit: list[bytes] | str = []
        if report.not_started is None and report.tree == job.tree:
            try:
                ended, passed = self._follow(config, output, on_output)
                if not (passed or ended.disturbance):
                    junit = self.process.junit()
            except SandboxFault:
                self.process.kill()  # No guard is left, and its removal may have to wait.
                raise
            exit_code, disturbance = ended.code, ended.disturbance
        else:
            self.process.kill()
        run = Run(
            tree=report.tree,
            files=report.files,
            exit_code=exit_code,
            not_started=report.not_started,
            limit_passed=passed,
            stdout=bytes(output["stdout"]),
            stderr=bytes(output["stderr"]),
            seconds=time.monotonic() - started,
            sandbox=self.process.sandbox,
            limits={"timeout_seconds": config.timeout_seconds, "output_mib": config.output_mib}
            | dict(self.process.limits)
            | ({"tree_mib": self.tree_mib} if self.tree_mib else {}),
            on_overlay=self.is_overlay,
            report=read_report(junit),
        )
        if disturbance:
            raise CutShort(disturbance, run)
        return run

    def abandon(self) -> None:
        """Stop it from another thread, so that whatever it was doing ends in a fault."""
        self._abandoned = True
        self.process.kill()

    def remove(self) -> None:
        self.process.remove()
        if self._on_removal:
            self._on_removal()

    def _follow(
        self, config: LauncherConfig, output: dict[Stream, bytearray], on_output: OnOutput | None
    ) -> tuple[Exit, Limit | None]:
        room = config.output_mib * MIB
        # The two streams are not in step, so the launcher's first words may have come before the report.
        early: list[tuple[Stream, bytes]] = [("stdout", bytes(self._unread)), ("stderr", self._complaint)]
        latest = time.monotonic() + config.timeout_seconds + HELD_UP_SECONDS
        with self._deadline(config.timeout_seconds) as late:
            for stream, piece in chain(early, self._output):
                if kept := piece[:room]:
                    output[stream] += kept
                    if on_output:
                        on_output(stream, kept)
                room -= len(piece)
                if room < 0:
                    self.process.kill()
                    break
            overdue = time.monotonic() > latest
            ended = self.process.wait()
        if self._abandoned:
            raise SandboxFault("The sandbox was stopped before its launcher's end.", DOCTOR)
        if overdue:
            raise held_up("time")
        if ended.out_of_memory:
            return ended, "memory"
        if room < 0:
            return ended, "output"
        # A launcher may end in time although the runtime tells of it late.
        return ended, "time" if late.is_set() and ended.code == KILLED else None

    def _ask[Answer: (Staged, Surveyed, Report)](
        self, frames: Iterable[bytes], expected: type[Answer]
    ) -> Answer:
        with self._deadline(_SET_UP_SECONDS):
            for data in frames:
                try:
                    self.process.send(data)
                except OSError:
                    break  # The worker is gone, and its last words say why.
            try:
                answer = read_message(self._read)
            except (EOFError, ValueError, KeyError, TypeError) as error:
                self.process.kill()
                said = one_line(decode(self._complaint).strip()[-500:]) or "it gave no reason"
                raise TransientFault(
                    f"The sandbox ended before its launcher began: {said}.", _ROOM_OR_DOCTOR
                ) from error
        if not isinstance(answer, expected):
            reason = answer.reason if isinstance(answer, Failed) else "it answered out of turn"
            fix = _OPEN_UP if expected is Report and "Permission denied" in reason else _ROOM_OR_DOCTOR
            raise SandboxFault(f"The sandbox could not get ready: {one_line(reason)}.", fix)
        return answer

    def _read(self, size: int) -> bytes:
        while len(self._unread) < size and (piece := next(self._output, None)):
            if piece[0] == "stdout":
                self._unread += piece[1]
            else:
                self._complaint += piece[1]
        data = bytes(self._unread[:size])
        del self._unread[:size]
        return data

    @contextmanager
    def _deadline(self, seconds: float) -> Iterator[threading.Event]:
        late = threading.Event()

        def expire() -> None:
            late.set()
            self.process.kill()

        timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), expire)
        timer.start()
        try:
            yield late
        finally:
            timer.cancel()
