"""Offline verification of one landing. `STEPS` lists what is checked, and each step is one function."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from securesystemslib.signer import Key

from control_plane.checks.front_matter import read_page
from control_plane.errors import GateError
from control_plane.git.objects import header_values, message_of
from control_plane.git.repository import Repository
from control_plane.record import chain
from control_plane.record.attestation import landing_in
from control_plane.record.chain import ChainEntry
from control_plane.record.format1 import AttestedLanding
from control_plane.record.paths import DEPLOYED_STATE, EVIDENCE_REF, tag_ref
from control_plane.record.receipt import receipt_fields
from control_plane.record.signing import signer_of
from control_plane.record.verdict import judge
from control_plane.text import quote_path, same_but_for_line_endings, sha256

Replayer = Callable[[AttestedLanding], str]


class StepResult(NamedTuple):
    number: int
    step: str
    status: Literal["ok", "failed", "not done"]
    detail: str


class _Lacking(Exception):
    """What a step needs was not given, which is no failure when all we have is one attestation."""


@dataclass
class Case:
    """One landing, and as much of its evidence as is at hand."""

    attestation: bytes
    keys: Sequence[Key]
    tag: str | None = None
    given_repository: Repository | None = None
    given_entry: ChainEntry | None = None
    row_verdicts: dict[str, list[str]] | None = None
    replayer: Replayer | None = None

    @cached_property
    def landing(self) -> AttestedLanding:
        return landing_in(self.attestation)

    @property
    def repository(self) -> Repository:
        if self.given_repository is None:
            raise _Lacking("needs a clone that has the tag")
        return self.given_repository

    @property
    def entry(self) -> ChainEntry:
        if self.given_entry is None:
            raise _Lacking(f"needs a clone that has {EVIDENCE_REF}")
        return self.given_entry


def _expect(what: str, actual: object, expected: object) -> None:
    if actual != expected:
        raise GateError(f"{what} is {actual}, but should be {expected}.", "Do not trust this landing.")


def signature(case: Case) -> str:
    return f"signed by the key {signer_of(case.attestation, case.keys)[:16]}"


def statement(case: Case) -> str:
    landing = case.landing
    _expect("The attested tag", landing.tag, case.tag or landing.tag)
    _expect("The tag's last part", landing.tag.rpartition("/")[2], landing.diff_sha[:8])
    _expect("The approved tree", landing.approval.tree, landing.tree)
    if landing.approval.by == landing.proposer:
        raise GateError(f"{landing.proposer} approved their own proposal.", "Do not trust this landing.")
    return f"{landing.proposer} proposed {landing.tag}, and {landing.approval.by} approved its tree"


def tag_and_parent(case: Case) -> str:
    repository, landing = case.repository, case.landing
    tagged = repository.resolve(tag_ref(landing.tag))
    if tagged is None:
        raise GateError(f"The tag {landing.tag} is missing.", "Fetch it, or restore it with `uni-gate sync`.")
    _expect("The tag's object", tagged, landing.tag_object)
    _expect(
        "The attested tag object", landing.tag_object, chain.tag_object(repository.algorithm, landing).oid
    )
    commit = repository.store.read(landing.commit)
    _expect("The commit's parent", " ".join(header_values(commit, "parent")), landing.base)
    _expect("The commit's tree", " ".join(header_values(commit, "tree")), landing.tree)
    message = chain.commit_message(landing.spec.path, landing.review.path)
    _expect("The commit's message", repr(message_of(commit)), repr(message))
    return f"the tag names commit {landing.commit[:12]}, whose only parent is {landing.base[:12]}"


def tree(case: Case) -> str:
    patch, landing = case.entry.file(chain.PATCH), case.landing
    # Plain git on the whole base: none of the gate's own shortcuts is trusted here.
    with case.repository.store.quarantine() as trial:
        trial.git.run("read-tree", landing.base)
        trial.git.run("apply", "--cached", "--whitespace=nowarn", stdin=patch)
        _expect(
            "The tree that the stored patch gives", trial.git.line("write-tree", "--missing-ok"), landing.tree
        )
    return f"the stored patch on the base gives the tree {landing.tree[:12]}"


def file_hashes(case: Case) -> str:
    store, landing = case.repository.store, case.landing
    base = store.tree_of(landing.base)
    for document in (landing.spec, landing.launcher):
        content = store.file_at(base, document.path)
        _expect(
            f"The SHA-256 of {quote_path(document.path)}",
            content is not None and sha256(content),
            document.sha256,
        )
    attested = {file.path: (file.mode, file.sha256) for file in landing.files}
    for path in store.changed_paths(base, landing.tree):
        entry = store.blob_entry_at(landing.tree, path)
        actual = (entry.mode, sha256(store.read(entry.oid))) if entry else (None, None)
        _expect(
            f"The mode and SHA-256 of {quote_path(path)}", actual, attested.pop(quote_path(path), "untouched")
        )
    _expect("The list of attested files that did not change", list(attested), [])
    return f"the spec, the launcher and {len(landing.files)} touched file(s) match"


def evidence_hashes(case: Case) -> str:
    entry, landing = case.entry, case.landing
    for name, digest in {
        chain.PATCH: landing.diff_sha,
        chain.BUNDLE: landing.bundle_sha256,
        chain.REVIEW: landing.review.sha256,
        chain.STDOUT: landing.run.stdout_sha256,
        chain.STDERR: landing.run.stderr_sha256,
        chain.RECEIPT: landing.receipt_sha256,
    }.items():
        _expect(f"The SHA-256 of {name}", sha256(entry.file(name)), digest)
    return "the patch, bundle, review, stdout, stderr and receipt match"


def verdict(case: Case) -> str:
    landing, run = case.landing, case.landing.run
    derived = judge(run.exit_code, run.limit_passed, run.not_started, case.entry.file(chain.STDOUT))
    _expect("The attested verdict", landing.verdict, derived.verdict)
    receipt = read_page(case.entry.file(chain.RECEIPT))
    for key, value in receipt_fields(landing).items():
        _expect(f"The receipt's {key}", receipt.get(key), value)
    return f"{derived.verdict}, since {derived.why}"


def chain_link(case: Case) -> str:
    entry, landing = case.entry, case.landing
    if entry.parents != chain.entry_parents(landing):
        raise GateError(
            f"The entry should follow {landing.previous_evidence or 'no other'} and hold {landing.commit}, "
            f"but its parents are {' and '.join(entry.parents)}.",
            "A landing was dropped, reordered or rewritten. Do not trust this chain.",
        )
    _expect("The entry's list of files", sorted(entry.store.entries(entry.tree)), sorted(chain.ENTRY_FILES))
    return f"follows {landing.previous_evidence[:12]}" if landing.previous_evidence else "the first landing"


def working_copies(case: Case) -> str:
    """People read these, not the evidence ref, so they must not say anything else."""
    copies = 0
    for path, content in case.entry.record().own_files().items():
        copy = case.repository.files.read(path)
        copies += copy is not None
        if copy is not None and not same_but_for_line_endings(copy, content):
            raise GateError(f"{path} differs from the signed one.", "Delete it, and run `uni-gate sync`.")
    for shown in (case.row_verdicts or {}).get(case.landing.tag, []):
        copies += 1
        _expect(f"The verdict that the row in {DEPLOYED_STATE} shows", shown, case.landing.verdict)
    return "the receipt and row in the working tree agree" if copies else "the working tree holds no copy"


def replay(case: Case) -> str:
    assert case.replayer
    _expect("The verdict of the replay", case.replayer(case.landing), case.landing.verdict)
    return f"the launcher gave {case.landing.verdict} again"


STEPS: dict[str, Callable[[Case], str]] = {
    "signature": signature,
    "statement": statement,
    "tag and parent": tag_and_parent,
    "tree": tree,
    "file hashes": file_hashes,
    "evidence hashes": evidence_hashes,
    "verdict": verdict,
    "chain": chain_link,
    "working copies": working_copies,
    "replay": replay,
}


def verify(case: Case) -> Iterator[StepResult]:
    """Walk the steps, and stop at the first that fails."""
    for number, (name, step) in enumerate(STEPS.items(), start=1):
        if step is replay and case.replayer is None:
            return
        try:
            yield StepResult(number, name, "ok", step(case))
        except _Lacking as lacking:
            yield StepResult(number, name, "not done", str(lacking))
        except GateError as error:
            yield StepResult(number, name, "failed", f"{error.reason} {error.how_to_fix}")
            return
