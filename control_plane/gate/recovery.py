"""Putting requests right by the record: after a crash, or when the state turns out to be an old backup."""

import logging
from contextlib import suppress
from datetime import datetime

from control_plane.config.load import Config
from control_plane.gate.register import Register
from control_plane.git.repository import Repository
from control_plane.landing.outcome import merges_by_itself, outcome_of
from control_plane.record.attestation import Landing
from control_plane.record.chain import ChainEntry
from control_plane.record.format1 import STDERR, STDOUT
from control_plane.recording.known import recall
from control_plane.recording.recorder import Recorder
from control_plane.state.request import OPEN_STATES, Decision, Request
from control_plane.state.requests import Conflict, Requests

CHECK_THE_TOKENS = "A token that was revoked since then works again: check `uni-gate token list`."
log = logging.getLogger(__name__)


class Recovery:
    def __init__(
        self,
        repository: Repository,
        recorder: Recorder,
        requests: Requests,
        register: Register,
        config: Config,
    ) -> None:
        self._repository, self._recorder = repository, recorder
        self._requests, self._register, self._config = requests, register, config
        self._settled_up_to: datetime | None = None

    def require_sound_record(self) -> None:
        self._recorder.require_sound()
        recovered_at = self._recorder.journal.recovered_at()
        if recovered_at is None or recovered_at == self._settled_up_to:
            return
        open_requests = [each for state in OPEN_STATES for each in self._requests.in_state(state)]
        for request in (each for each in open_requests if each.created_at < recovered_at):
            with suppress(Conflict):
                if not self.land_if_recorded(request):
                    self._register.end(
                        request,
                        "error",
                        "The gate's state was restored from a backup, so it may have been decided since.",
                    )
        facts = {"found_at": recovered_at.isoformat(), "how_to_fix": CHECK_THE_TOKENS}
        log.warning("state_was_behind_the_record", extra={"facts": facts})
        self._settled_up_to = recovered_at

    def land_if_recorded(self, request: Request) -> bool:
        """Whether the record holds this request's landing, which the request then says too."""
        if not self._recorder.journal.landing_of(request.id, request.change.tag):
            return False
        self._recorder.require_sound()
        row = self._recorder.journal.landing_of(request.id, request.change.tag)
        if row is None:  # It was overtaken before it reached the refs.
            return False
        landing = recall(row).facts
        assert isinstance(landing, Landing)
        outputs = [b"", b""]
        if row.standing != "lost":
            outputs = [
                ChainEntry.at(self._repository.store, row.commit).file(name) for name in (STDOUT, STDERR)
            ]
        if request.state == "pending":
            approval = Decision(approved=True, by=landing.approval.by, at=landing.approval.at, note=None)
            request = self._register.decide(request, approval).request
        self.land(request, landing, *outputs)
        return True

    def land(self, request: Request, landing: Landing, stdout: bytes, stderr: bytes) -> None:
        recovered_at = self._recorder.journal.recovered_at()
        # What became of a landing between a backup and its return is not known, so an operator merges that.
        is_current = recovered_at is None or recovered_at < request.created_at
        queue = is_current and merges_by_itself(landing, request, self._config.branch)
        self._register.land(request, outcome_of(landing, stdout, stderr), queue)
