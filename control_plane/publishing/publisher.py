"""Keeping the public folder in step with the repository, the gate's record and the status sources."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from control_plane.config.load import Config
from control_plane.errors import GateError
from control_plane.git.repository import Repository
from control_plane.publishing import manifest, status
from control_plane.publishing.bundles import Bundles
from control_plane.publishing.folder import PublicFolder, start_folder
from control_plane.publishing.watch import Stamp, stamp
from control_plane.record.verifier import VerifiedEntry
from control_plane.text import sha256
from schemas.public_folder import LEDGER, DocumentName, Finding

log = logging.getLogger(__name__)


class GateRecord(Protocol):
    def is_complete(self) -> bool:
        """False until the state has been compared with the evidence ref: it may be an old backup."""

    def entries_after(self, number: int) -> Iterator[tuple[int, VerifiedEntry]]:
        """Each with its own number, ascending."""

    def ledger(self) -> bytes | None: ...

    def gate_facts(self) -> dict[str, Any]:
        """`evidence_head`, `sandbox` and `public_key`."""


class Publisher:
    """Safe to share between threads. A step that fails is logged and tried again, and stops no other."""

    def __init__(self, repository: Repository, root: Path, config: Config, record: GateRecord) -> None:
        start_folder(root)
        self._repository = repository
        self._folder = PublicFolder(root)
        self._config, self._branch = config.status, config.branch.name
        self._record = record
        self._lock = threading.Lock()
        self._complaints: dict[str, str] = {}
        self._colony: Finding = {}
        if config.status.colony_url or config.status.colony_gate_command:
            self._colony = {"reason": "The colony has not been asked yet."}
        self._colony_seen_at = time.time()
        self._asking_colony: asyncio.Task[Finding] | None = None
        self._audited: tuple[object, ...] | None = None
        self._forget()

    def refresh(self) -> None:
        """Publish whatever has changed, except what takes a probe."""
        self._run(
            *self._if_complete(
                self._own_bundles, self._committed_bundles, self._index, self._ledger, self._audit
            ),
            self._manifest,
        )

    def publish_landing(self) -> None:
        self._run(
            *self._if_complete(self._own_bundles, self._first_commit, self._index, self._ledger, self._audit)
        )

    async def probe(self) -> None:
        """Ask every status source, and publish what they said."""
        started = time.time()
        scenes = await asyncio.to_thread(status.find_scenes, self._repository, self._branch)
        health, show_state, colony = await asyncio.gather(
            status.find_health(self._config),
            status.find_show_state(self._config, self._repository, scenes),
            status.find_colony(self._config, self._repository),
        )
        findings: dict[DocumentName, Finding] = {"scenes": scenes, "health": health, "show_state": show_state}

        def documents() -> None:
            self._colony, self._colony_seen_at, self._audited = colony, started, None
            for name, finding in findings.items():
                self._folder.write_document(name, finding, started)

        await asyncio.to_thread(
            self._run, documents, *self._if_complete(self._own_bundles, self._ledger, self._audit)
        )

    async def self_audit(self) -> dict[str, Any]:
        """The reply of `uni_self_audit`, from the sources as they are now."""
        # Callers who overlap share one round of questions, so none can flood the colony through us.
        if self._asking_colony is None or self._asking_colony.done():
            self._asking_colony = asyncio.create_task(status.find_colony(self._config, self._repository))
        colony = await asyncio.shield(self._asking_colony)

        def reply() -> dict[str, Any]:
            ledger = None
            with suppress(OSError):
                ledger = self._record.ledger()
            return self._audit_reply(self._repository.tip(self._branch), _sha256(ledger), colony)

        return await asyncio.to_thread(reply)

    def _if_complete(self, *steps: Callable[[], None]) -> tuple[Callable[[], None], ...]:
        """What is published stays as it is, rather than shrink to what an incomplete state knows."""
        return steps if self._record.is_complete() else ()

    def _forget(self) -> None:
        """Trust nothing that is on disk, so that the next steps check all of it."""
        self._bundles = Bundles(self._repository.store, self._folder)
        self._followed: tuple[str | None] | None = None
        self._ledger_stamp: tuple[object, ...] | None = None
        self._ledger_sha256: str | None = None
        self._tags_stamp: Stamp | None = None
        self._described: tuple[tuple[str, str] | None] | None = None
        self._audited = None

    def _run(self, *steps: Callable[[], None]) -> None:
        with self._lock:
            for step in (self._lay_out, *steps):
                name = step.__name__.strip("_").replace("_", " ")
                try:
                    step()
                except (OSError, GateError) as error:
                    if self._complaints.get(name) != str(error):
                        log.warning("Publishing failed at the step '%s': %s", name, error)
                    self._complaints[name] = str(error)
                else:
                    self._complaints.pop(name, None)

    def _lay_out(self) -> None:
        if not self._folder.is_laid_out():
            self._forget()
            self._folder.lay_out()

    def _own_bundles(self) -> None:
        self._bundles.add_own(self._record.entries_after(self._bundles.last_entry))

    def _committed_bundles(self) -> None:
        head = self._repository.tip(self._branch)
        if self._followed != (head,):
            self._bundles.follow(head)
            if self._followed is None:
                self._bundles.sweep()
            self._folder.write_head(head)
            self._followed = (head,)
        self._bundles.retry_failed()

    def _first_commit(self) -> None:
        # Until a commit has been followed we know only some bundles, and would unlist the others.
        if self._followed is None:
            self._committed_bundles()

    def _index(self) -> None:
        self._bundles.write_index()

    def _ledger(self) -> None:
        repository, files = (
            self._repository,
            stamp(self._repository.root / LEDGER, self._folder.root / LEDGER),
        )
        now = files, repository.tip(self._branch), repository.tip(None), self._bundles.last_entry
        if files is not None and now == self._ledger_stamp:
            return
        content = self._record.ledger()
        if content is None:
            self._folder.remove(LEDGER)
        else:
            self._folder.write(LEDGER, content)
        self._ledger_stamp, self._ledger_sha256 = now, _sha256(content)

    def _manifest(self) -> None:
        now = stamp(*manifest.tag_storage(self._repository))
        if now is not None and now == self._tags_stamp:
            return
        tag = manifest.newest_public_tag(self._repository)
        if self._described != (tag,):
            finding = manifest.build_manifest(self._repository, tag)
            self._folder.write_document("manifest", finding, time.time())
        self._described, self._tags_stamp = (tag,), now

    def _audit(self) -> None:
        head = self._repository.tip(self._branch)
        facts = (head, self._ledger_sha256, self._bundles.last_entry)
        if facts != self._audited:
            reply = self._audit_reply(head, self._ledger_sha256, self._colony)
            # The document is as old as its oldest part.
            self._folder.write_document("self_audit", {"result": reply}, self._colony_seen_at)
            self._audited = facts

    def _audit_reply(self, head: str | None, ledger_sha256: str | None, colony: Finding) -> dict[str, Any]:
        gate = {
            "head": head,
            "ledger_sha256": ledger_sha256,
            "verdicts": dict(self._bundles.verdicts),
        } | self._record.gate_facts()
        return status.self_audit_reply(gate, colony, self._config)


def _sha256(content: bytes | None) -> str | None:
    return None if content is None else sha256(content)
