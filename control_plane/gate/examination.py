"""Examining an installation. Whatever is found comes with its fix."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from datetime import timedelta
from pathlib import Path
from typing import Literal, NamedTuple

from control_plane.checks.proposal import tidy_path
from control_plane.clock import now
from control_plane.config.load import Config, load_config
from control_plane.config.section import MIB
from control_plane.errors import GateError
from control_plane.gate.readiness import require_files_of
from control_plane.gate.recovery import CHECK_THE_TOKENS
from control_plane.gate.setup import require_papers
from control_plane.git.repository import RefsLocked, Repository, open_repository
from control_plane.record.deployed_state import with_rows
from control_plane.record.files import landings_in
from control_plane.record.ledger import read_lines
from control_plane.record.paths import (
    DEPLOYED_STATE,
    EVIDENCE_REF,
    LEDGER,
    RECEIPTS,
    TAG_PREFIX,
    receipt_path,
    tag_ref,
)
from control_plane.record.report import names_the_report
from control_plane.record.signing import SigningKey
from control_plane.recording.checkout_files import checkout_serves
from control_plane.recording.known import KnownRecord
from control_plane.recording.survey import RecordLost, survey
from control_plane.runs.command import command_for
from control_plane.runs.hints import config_hints
from control_plane.runs.jobs import job_on
from control_plane.runs.runner import judge_run, open_runner
from control_plane.sandboxes.choice import advice, set_up
from control_plane.sandboxes.interface import DOCTOR, WHAT_IT_NEEDS, OnOutput
from control_plane.state.audit import read_audit
from control_plane.state.database import Database
from control_plane.state.folder import StateFolder, find_state
from control_plane.state.journal import Journal
from control_plane.state.tokens import Tokens
from control_plane.text import sentence
from schemas.validation import problems

_REMIND_OF_RECOVERY = timedelta(days=7)
_LONGEST_LOCK_SECONDS = 5
_LOW_DISK = 200 * MIB


class Diagnosis(NamedTuple):
    check: str
    status: Literal["ok", "advice", "failed"]
    detail: str
    how_to_fix: str | None = None


def examine(
    folder: Path, launcher: str | None, say: Callable[[str], None], on_output: OnOutput
) -> Iterator[Diagnosis]:
    with ExitStack() as stack:
        check = "repository"
        try:
            repository = stack.enter_context(open_repository(folder))
            check = "state"
            state = find_state(folder)
            database = stack.enter_context(Database(state.database))
            check = "config"
            config = load_config(state.config)
            yield Diagnosis(check, "ok", str(state.config))
            check = "repository"
            tip = repository.require_tip(config.branch.name)
            require_files_of(repository, tip)
            require_papers(repository, config)
            yield Diagnosis(
                check, "ok", f"{repository.root}, with {config.branch.name or 'HEAD'} at {tip[:12]}"
            )
        except GateError as error:
            yield Diagnosis(check, "failed", error.reason, error.how_to_fix)
            return
        known = KnownRecord(repository, Journal(database), config.branch.name)
        checks = {
            "state": _state(state, repository),
            "tokens": _tokens(database),
            "audit": _audit(database),
            "evidence": _evidence(repository, Journal(database)),
            "files": _files(repository, config, known),
            "ledger": _ledger(known),
            "sandbox": _sandbox(repository, config, state, say),
            "launcher": _launcher(repository, config, state, launcher, on_output),
        }
        for check, diagnoses in checks.items():
            try:
                yield from (Diagnosis(check, *diagnosis) for diagnosis in diagnoses)
            except GateError as error:
                fix = error.how_to_fix.replace(DOCTOR, WHAT_IT_NEEDS)  # This is `doctor` speaking.
                yield Diagnosis(check, "failed", error.reason, fix)


Diagnoses = Iterator[tuple[Literal["ok", "advice", "failed"], str, str | None]]


def _state(state: StateFolder, repository: Repository) -> Diagnoses:
    if state.path.stat().st_mode & 0o077:
        raise GateError(f"Other users can open {state.path}.", f"Run `chmod 700 {state.path}`.")
    pem = SigningKey(state.signing_key).public_pem
    if not state.public_key.exists() or state.public_key.read_text() != pem:
        raise GateError(
            f"{state.public_key} is not the signing key's public half.",
            f"Run `openssl pkey -in {state.signing_key} -pubout -out {state.public_key}`.",
        )
    for folder in (state.path, repository.root):
        if (free := shutil.disk_usage(folder).free) < _LOW_DISK:
            yield "advice", f"Only {free // MIB} MiB is free under {folder}.", "Free some space."
    yield "ok", str(state.path), None


def _tokens(database: Database) -> Diagnoses:
    roles = [token["role"] for token in Tokens(database).listed() if not token["revoked_at"]]
    if "operator" not in roles:
        raise GateError("No operator token is live.", "Run `uni-gate token add NAME --role operator`.")
    yield "ok", f"{len(roles)} live", None


def _audit(database: Database) -> Diagnoses:
    yield "ok", f"{sum(1 for _ in read_audit(database))} rows in an unbroken chain", None


def _evidence(repository: Repository, journal: Journal) -> Diagnoses:
    with suppress(FileNotFoundError, NotADirectoryError):
        lock = repository.common_dir / f"{EVIDENCE_REF}.lock"
        if now().timestamp() - lock.stat().st_mtime > _LONGEST_LOCK_SECONDS:
            raise RefsLocked(lock)
    found = survey(repository, journal)
    if found.lost_names:
        raise RecordLost(found.lost_names)
    found.require_no_fork()
    if found.newer_than_journal or found.behind:
        raise GateError(
            f"{EVIDENCE_REF} has {len(found.newer_than_journal)} entries that the state lacks, "
            f"and lacks {len(found.behind)} that the state has.",
            "Run `uni-gate sync`.",
        )
    if inherited := sum(link.standing == "inherited" for link in found.links):
        detail = f"{inherited} entries were signed by an earlier key, and so are not published."
        yield "failed", detail, "Run `uni-gate sync --key OLD-PUBLIC-KEY.pem`."
    recovered_at = journal.recovered_at()
    if recovered_at and now() - recovered_at < _REMIND_OF_RECOVERY:
        yield "advice", f"On {recovered_at:%F} the state turned out to be an older backup.", CHECK_THE_TOKENS
    yield "ok", f"{len(found.links)} entries in {EVIDENCE_REF}", None


def _files(repository: Repository, config: Config, known: KnownRecord) -> Diagnoses:
    entries, tags = known.entries(), repository.refs(tag_ref(TAG_PREFIX))
    present = repository.store.sizes_of_those_present([each.commit for each in landings_in(entries)])
    landings = [each for each in landings_in(entries) if each.commit in present]
    lacking = [each.tag for each in landings if tag_ref(each.tag) not in tags]
    if repository.files and config.record.files and checkout_serves(repository, config.branch.name):
        repository.files.status(f"{RECEIPTS}/any")
        with_rows(repository.files.read(DEPLOYED_STATE), [])
        lacking += [each.tag for each in landings if not repository.files.status(receipt_path(each.tag))]
    if lacking:
        yield (
            "advice",
            f"{len(set(lacking))} landing(s) lack their tag or their receipt file.",
            "Run `uni-gate sync`.",
        )
    else:
        yield "ok", f"{len(landings)} landing(s) have theirs", None


def _ledger(known: KnownRecord) -> Diagnoses:
    lines = list(read_lines(known.ledger()))
    bad = [line.number for line in lines if line.row is None or problems("gate_row", line.row)]
    if bad:
        detail = f"{len(bad)} line(s) of {LEDGER} are not valid gate rows: {json.dumps(bad[:20])}."
        yield "advice", detail, "Correct them by gate_row.schema.json. They are kept, and block nothing."
    else:
        yield "ok", f"{len(lines)} row(s)", None


def _sandbox(
    repository: Repository, config: Config, state: StateFolder, say: Callable[[str], None]
) -> Diagnoses:
    set_up(config, say)
    store = repository.store
    tree = store.tree_of(repository.require_tip(config.branch.name))
    with open_runner(config, repository, state.path) as runner:
        result = runner.run(job_on(tree, ["git", "diff", "--quiet", "HEAD"]))
    run, (verdict, why) = result.run, result.judgement
    if verdict != "PASS":
        raise GateError(
            f"A trivial command failed in the sandbox: {why}.", "Check the limits under [launcher]."
        )
    facts = ", ".join(f"{key}={value}" for key, value in (dict(run.sandbox) | dict(run.limits)).items())
    yield "ok", f"started one on the branch's tip: {facts}", None
    for text in advice(config):
        yield "advice", text, None


def _launcher(
    repository: Repository, config: Config, state: StateFolder, path: str | None, on_output: OnOutput
) -> Diagnoses:
    if path is None:
        return
    store = repository.store
    tree = store.tree_of(repository.require_tip(config.branch.name))
    command = command_for(store, tree, tidy_path(path), config.launcher)
    with open_runner(config, repository, state.path) as runner:
        result = runner.run(job_on(tree, command), on_output)
    report, is_named = result.run.report, names_the_report(store.file_at(tree, tidy_path(path)))
    verdict, why = judge_run(result.run, owes_report=is_named)
    if report and report.counts:
        yield "ok", f"A report arrived: {report.counts}", None
    elif not (report or is_named):
        fix = "Have it write JUnit XML to $UNI_JUNIT_XML. docs/recipes.md has the line for each runner."
        yield "advice", "No report arrived, so a proof counts the whole launcher as one test.", fix
    if verdict != "PASS":
        folders = {path.name for path in repository.root.iterdir() if path.is_dir() and repository.files}
        hints = config_hints(config, result.run, repository.root, folders - {".git", *store.entries(tree)})
        fix = "For a missing program or dependency, see docs/launchers.md."
        if hints:
            fix = "\n".join(["It seems to need this under [launcher] in the config:", *hints])
        elif not result.run.not_started:
            fix = f"That suits a test that awaits its change. {fix}"
        raise GateError(sentence(f"{verdict} on the branch's tip, since {why}"), fix)
    yield "ok", "PASS on the branch's tip", None
