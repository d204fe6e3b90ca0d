"""Turning a tested prefix into commits and a signed merge, before anything is written."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from control_plane.errors import GateError
from control_plane.git.objects import FILE, Entry, GitObject, make_commit, make_object
from control_plane.git.repository import Branch
from control_plane.git.splice import splice
from control_plane.merging.commit_message import commit_message
from control_plane.merging.stack import Layer, Stack
from control_plane.record.attestation import Landing
from control_plane.record.chain import ChainEntry
from control_plane.record.format1 import RECEIPT
from control_plane.record.format2 import MERGE_PREFIX, Merge, output_names
from control_plane.record.receipt import render_merge
from control_plane.record.report import report_of
from control_plane.record.sealing import Sealed, seal_entry
from control_plane.record.signing import SigningKey
from control_plane.runs.archive import Attempt
from control_plane.text import quote_path, sha256

_RECORD_MESSAGE = "Update the gate's record\n"


class Tested(NamedTuple):
    """A prefix, and every run of each of its launchers on its tree."""

    stack: Stack
    prefix: int
    attempts: Mapping[str, Sequence[Attempt]]
    forced_over: str | None = None  # The verdict that an operator overrode.

    @property
    def layers(self) -> list[Layer]:
        return self.stack.layers[: self.prefix]


class _Listed(NamedTuple):
    facts: dict[str, Any]
    files: Callable[[int], dict[str, bytes]]  # Given the run's number.


def seal_merge(
    tested: Tested,
    record_files: Mapping[str, bytes],
    *,
    branch: Branch,
    branch_launcher: str | None,
    key: SigningKey,
    previous_evidence: str,
    when: datetime,
) -> Sealed:
    stack, algorithm = tested.stack, tested.stack.bench.algorithm
    objects, changes, tip = list(stack.objects(tested.prefix)), [], stack.tip
    for candidate, tree, _ in tested.layers:
        landing = candidate.landing
        email = candidate.email or f"{landing.proposer.replace('@', '.')}@uni-gate.invalid"
        author = f"{landing.proposer} <{email}>"
        message = commit_message(candidate.message, landing, tested.forced_over)
        objects.append(make_commit(algorithm, tree, [tip], message, when, (author, landing.proposed_at)))
        tip = objects[-1].oid
        about = {
            "evidence": candidate.evidence,
            "launcher": landing.launcher.path,
            "asked_by": candidate.asked_by,
        }
        changes.append({"tag": landing.tag, "commit": tip, "tree": tree, **about})
    if record_files:
        objects += _record_commit(tested, tip, record_files, when)
    runs = _runs(tested)
    merge = Merge.model_validate(
        {
            "format": 2,
            "name": f"{MERGE_PREFIX}/{when:%Y-%m-%d}/{objects[-1].oid[:12]}",
            "branch": branch,
            "old_tip": stack.tip,
            "new_tip": objects[-1].oid,
            "changes": changes,
            "record_commit": objects[-1].oid if record_files else None,
            "branch_launcher": branch_launcher,
            "runs": [run.facts for run in runs],
            "forced": tested.forced_over is not None,
            "merged_at": when,
            "previous_evidence": previous_evidence,
            "receipt_sha256": sha256(b""),
        }
    )
    if not merge.forced:
        _require_passes(merge)
    files = {RECEIPT: render_merge(merge)}
    for number, run in enumerate(runs, start=1):
        files |= run.files(number)
    merge = merge.model_copy(update={"receipt_sha256": sha256(files[RECEIPT])})
    return seal_entry(algorithm, key, merge, files, when, objects)


def _require_passes(merge: Merge) -> None:
    """The verifier would refuse the entry too, but only after the branch had moved."""
    tree = merge.changes[-1].tree
    passed = {
        run.launcher.path
        for run in merge.runs
        if (run.decides, run.verdict, run.tree) == (True, "PASS", tree)
    }
    for launcher in (merge.branch_launcher, *(change.launcher for change in merge.changes)):
        if launcher and launcher not in passed:
            raise GateError(
                f"{quote_path(launcher)} has not passed on the merged tree, so nothing was changed.",
                "Ask for the merge again.",
            )


def _record_commit(
    tested: Tested, parent: str, files: Mapping[str, bytes], when: datetime
) -> list[GitObject]:
    bench = tested.stack.bench
    blobs = {path: make_object(bench.algorithm, "blob", content) for path, content in files.items()}
    entries = {path: Entry(FILE, blob.oid) for path, blob in blobs.items()}
    spliced = splice(bench.algorithm, bench.entries, tested.layers[-1].tree, entries)
    return [
        *blobs.values(),
        *spliced.objects,
        make_commit(bench.algorithm, spliced.tree, [parent], _RECORD_MESSAGE, when),
    ]


def _runs(tested: Tested) -> list[_Listed]:
    bench, tree, runs = tested.stack.bench, tested.layers[-1].tree, []
    for path, attempts in tested.attempts.items():
        launcher = {"path": path, "sha256": sha256(bench.file_at(tree, path) or b"")}
        for number, attempt in enumerate(attempts, start=1):
            run = attempt.run
            about = {"tree": run.tree, "launcher": launcher, "decides": attempt.cause is None}
            runs.append(_Listed(attempt.as_signed(number) | about, attempt.files))
    listed = {(run.facts["tree"], run.facts["started_at"]) for run in runs}
    for candidate, _, _ in reversed(tested.layers):
        landing = candidate.landing
        if landing.verdict != "PASS" and (landing.tree, landing.run_started_at) not in listed:
            entry = ChainEntry.at(bench.store, candidate.evidence)
            about = {
                "tree": landing.tree,
                "launcher": landing.launcher,
                "verdict": landing.verdict,
                "decides": False,
                "report": report_of(landing),
            }
            facts = landing.run.model_dump() | about | {"started_at": landing.run_started_at}
            runs.insert(0, _Listed(facts, partial(_files_of_own_run, entry, landing)))
    return runs


def _files_of_own_run(entry: ChainEntry, landing: Landing, number: int) -> dict[str, bytes]:
    names = zip(output_names(None), output_names(number), strict=True)
    return {new: entry.file(old) for old, new in names if old in landing.entry_hashes()}
