"""Offline verification of one entry. `STEPS` lists what is checked, and each step is one function."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from securesystemslib.signer import Key

from control_plane.errors import GateError
from control_plane.git.objects import header_values, message_of
from control_plane.git.patching import apply_patch
from control_plane.git.repository import Repository
from control_plane.record import format1
from control_plane.record.attestation import Facts, Landing, claimed_facts
from control_plane.record.chain import ChainEntry, tag_object
from control_plane.record.format2 import Gap
from control_plane.record.paths import DEPLOYED_STATE, EVIDENCE_REF, attestation_path, receipt_path, tag_ref
from control_plane.record.signing import signer_of
from control_plane.record.verdict import Judgement, judge
from control_plane.text import quote_path, same_but_for_line_endings, sha256

Replayer = Callable[[Landing], Judgement]


class StepResult(NamedTuple):
    number: int
    step: str
    status: Literal["ok", "failed", "not done"]
    detail: str


class _Lacking(Exception):
    """What a step needs was not given, which is no failure when all we have is one attestation."""


@dataclass
class Case:
    """One attestation, and as much of its evidence as is at hand."""

    attestation: bytes
    keys: Sequence[Key]
    name: str | None = None
    given_repository: Repository | None = None
    given_entry: ChainEntry | None = None
    row_verdicts: dict[str, list[str]] | None = None
    replayer: Replayer | None = None

    @cached_property
    def facts(self) -> Facts:
        return claimed_facts(self.attestation)

    @property
    def landing(self) -> Landing:
        assert not isinstance(self.facts, Gap)
        return self.facts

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


Step = Callable[[Case], str]


def expect(what: str, actual: object, expected: object) -> None:
    if actual != expected:
        raise GateError(f"{what} is {actual}, but should be {expected}.", "Do not trust this landing.")


def signature(case: Case) -> str:
    return f"signed by the key {signer_of(case.attestation, case.keys)[:16]}"


def statement(case: Case) -> str:
    facts = case.facts
    expect("The attested tag", facts.name, case.name or facts.name)
    if isinstance(facts, Gap):
        return f"the gate's operator noted the loss of {len(facts.lost)} landing(s)"
    expect("The tag's last part", facts.tag.rpartition("/")[2], facts.diff_sha[:8])
    for approval in facts.approvals:
        expect("The approved tree", approval.tree, facts.tree)
        if approval.by == facts.proposer:
            raise GateError(f"{facts.proposer} approved their own proposal.", "Do not trust this landing.")
    return f"{facts.proposer} proposed {facts.tag}, and {facts.approval.by} approved its tree"


def tag_and_parent(case: Case) -> str:
    repository, landing = case.repository, case.landing
    tagged = repository.resolve(tag_ref(landing.tag))
    if tagged is None:
        raise GateError(f"The tag {landing.tag} is missing.", "Fetch it, or restore it with `uni-gate sync`.")
    expect("The tag's object", tagged, landing.tag_object)
    expect("The attested tag object", landing.tag_object, tag_object(repository.algorithm, landing).oid)
    commit = repository.store.read(landing.commit)
    expect("The commit's parent", " ".join(header_values(commit, "parent")), landing.base)
    expect("The commit's tree", " ".join(header_values(commit, "tree")), landing.tree)
    message = format1.commit_message(landing.spec.path, landing.review.path)
    expect("The commit's message", repr(message_of(commit)), repr(message))
    return f"the tag names commit {landing.commit[:12]}, whose only parent is {landing.base[:12]}"


def tree(case: Case) -> str:
    patch, landing = case.entry.file(format1.PATCH), case.landing
    with case.repository.store.quarantine() as trial:
        expect("The tree that the stored patch gives", apply_patch(trial, landing.base, patch), landing.tree)
    return f"the stored patch on the base gives the tree {landing.tree[:12]}"


def file_hashes(case: Case) -> str:
    store, landing = case.repository.store, case.landing
    base = store.tree_of(landing.base)
    for document in (landing.spec, landing.launcher):
        content = store.file_at(base, document.path)
        digest = None if content is None else sha256(content)
        expect(f"The SHA-256 of {quote_path(document.path)}", digest, document.sha256)
    attested = {file.path: (file.mode, file.sha256) for file in landing.files}
    for path in store.changed_paths(base, landing.tree):
        entry = store.blob_entry_at(landing.tree, path)
        actual = (entry.mode, sha256(store.read(entry.oid))) if entry else (None, None)
        expect(
            f"The mode and SHA-256 of {quote_path(path)}", actual, attested.pop(quote_path(path), "untouched")
        )
    expect("The list of attested files that did not change", list(attested), [])
    return f"the spec, the launcher and {len(landing.files)} touched file(s) match"


def evidence_hashes(case: Case) -> str:
    entry, hashes = case.entry, case.facts.entry_hashes()
    for name, digest in hashes.items():
        expect(f"The SHA-256 of {name}", sha256(entry.file(name)), digest)
    return f"these match: {', '.join(hashes)}"


def verdict(case: Case) -> str:
    landing, run = case.landing, case.landing.run
    derived = judge(run.exit_code, run.limit_passed, run.not_started, case.entry.file(format1.STDOUT))
    expect("The attested verdict", landing.verdict, derived.verdict)
    head = format1.receipt_head(landing, landing.format).encode()
    expect("The receipt's front matter", case.entry.file(format1.RECEIPT)[: len(head)], head)
    return f"{derived.verdict}, since {derived.why}"


def chain_link(case: Case) -> str:
    entry, facts = case.entry, case.facts
    if entry.parents != facts.entry_parents():
        raise GateError(
            f"The entry's parents are {' and '.join(entry.parents) or 'none'}, "
            f"but should be {' and '.join(facts.entry_parents()) or 'none'}.",
            "An entry was dropped, reordered or rewritten. Do not trust this chain.",
        )
    files = sorted([*facts.entry_hashes(), format1.ATTESTATION])
    expect("The entry's list of files", sorted(entry.store.entries(entry.tree)), files)
    return f"follows {facts.previous_evidence[:12]}" if facts.previous_evidence else "the first entry"


def working_copies(case: Case) -> str:
    """People read these, not the evidence ref, so they must not say anything else."""
    entry, files, name, copies = case.entry, case.repository.files, case.facts.name, 0
    for path, stored in (
        (attestation_path(name), format1.ATTESTATION),
        (receipt_path(name), format1.RECEIPT),
    ):
        copy = files.read(path) if files else None
        copies += copy is not None
        if copy is not None and not same_but_for_line_endings(copy, entry.file(stored)):
            raise GateError(f"{path} differs from the signed one.", "Delete it, and run `uni-gate sync`.")
    for shown in (case.row_verdicts or {}).get(name, []):
        copies += 1
        expect(f"The verdict that the row in {DEPLOYED_STATE} shows", shown, case.landing.verdict)
    return "the receipt and row in the working tree agree" if copies else "the working tree holds no copy"


def replay(case: Case) -> str:
    assert case.replayer
    signed, replayed = case.landing.verdict, case.replayer(case.landing)
    if replayed.verdict != signed:
        raise GateError(
            f"The run could not be reproduced: {signed} is signed, and here {replayed.why}.",
            "Read its output. The launcher needs the dependencies and settings that it had at the gate; "
            "with those, this points to a flaky test or a false receipt.",
        )
    return f"the launcher gave {signed} again"


STEPS: dict[Step, str] = {
    signature: "signature",
    statement: "statement",
    tag_and_parent: "tag and parent",
    tree: "tree",
    file_hashes: "file hashes",
    evidence_hashes: "evidence hashes",
    verdict: "verdict",
    chain_link: "chain",
    working_copies: "working copies",
    replay: "replay",
}
_FOR_LANDINGS_ONLY = (tag_and_parent, tree, file_hashes, verdict, replay)


def those_for(case: Case, steps: Iterable[Step]) -> Iterator[Step]:
    """Lazily, since an entry's kind is known only once its statement has been read."""
    for step in steps:
        if step is replay and case.replayer is None:
            continue
        if step not in _FOR_LANDINGS_ONLY or not isinstance(case.facts, Gap):
            yield step


def walk_steps(case: Case) -> Iterator[StepResult]:
    """Stops at the first that fails."""
    for number, step in enumerate(those_for(case, STEPS), start=1):
        try:
            yield StepResult(number, STEPS[step], "ok", step(case))
        except _Lacking as lacking:
            yield StepResult(number, STEPS[step], "not done", str(lacking))
        except GateError as error:
            yield StepResult(number, STEPS[step], "failed", f"{error.reason} {error.how_to_fix}")
            return
