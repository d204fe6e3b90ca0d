"""The steps of verification that concern a landing."""

from control_plane.errors import GateError
from control_plane.git.objects import header_values, message_of
from control_plane.git.patching import apply_patch, plainly_gives
from control_plane.record import format1
from control_plane.record.attestation import Landing
from control_plane.record.case import Case, expect
from control_plane.record.chain import ChainEntry, tag_object
from control_plane.record.format2 import PROOF, LandingV2, ReportFacts, output_names
from control_plane.record.paths import DEPLOYED_STATE, attestation_path, receipt_path, tag_ref
from control_plane.record.proof import Proof
from control_plane.record.report import Listing, names_the_report, report_of
from control_plane.record.verdict import Judgement, judge, lowered
from control_plane.text import quote_path, same_but_for_line_endings, sentence, sha256


def statement(landing: Landing) -> str:
    expect("The tag's last part", landing.tag.rpartition("/")[2], landing.diff_sha[:8])
    for approval in landing.approvals:
        expect("The approved tree", approval.tree, landing.tree)
        if approval.by == landing.proposer:
            raise GateError(f"{landing.proposer} approved their own proposal.", "Do not trust this entry.")
    return f"{landing.proposer} proposed {landing.tag}, and {landing.approval.by} approved its tree"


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
    patch, landing, store = case.entry.file(format1.PATCH), case.landing, case.repository.store
    if not plainly_gives(store, store.tree_of(landing.base), patch, landing.tree):
        with store.quarantine() as trial:
            derived = apply_patch(trial, landing.base, patch)
        expect("The tree that the stored patch gives", derived, landing.tree)
    return f"the stored patch on the base gives the tree {landing.tree[:12]}"


def file_hashes(case: Case) -> str:
    store, landing = case.repository.store, case.landing
    base = store.tree_of(landing.base)
    for document in (landing.spec, landing.launcher):
        content = store.file_at(base, document.path)
        digest = None if content is None else sha256(content)
        expect(f"The SHA-256 of {quote_path(document.path)}", digest, document.sha256)
    if isinstance(landing, LandingV2):
        require_owed(store.file_at(base, landing.launcher.path), landing.report)
    attested = {file.path: (file.mode, file.sha256) for file in landing.files}
    for path, _, entry in store.differences(base, landing.tree):
        actual = (entry.mode, sha256(store.read(entry.oid))) if entry else (None, None)
        expect(
            f"The mode and SHA-256 of {quote_path(path)}", actual, attested.pop(quote_path(path), "untouched")
        )
    expect("The list of attested files that did not change", list(attested), [])
    return f"the spec, the launcher and {len(landing.files)} touched file(s) match"


def derive_verdict(
    entry: ChainEntry, run: format1.LauncherRun, report: ReportFacts, number: int | None
) -> Judgement:
    """From the run's facts, and the output and the tests that the entry holds for it."""
    stdout, _, tests = output_names(number)
    listed = Listing.read(entry.file(tests)).counts if report.sha256 else None
    expect("The attested count of tests", report.tests, listed)
    return lowered(judge(run.exit_code, run.limit_passed, run.not_started, entry.file(stdout)), report)


def require_owed(launcher: bytes | None, report: ReportFacts) -> None:
    if names_the_report(launcher) and not report.owed:
        raise GateError(
            "The launcher owes a report, and the entry says that it does not.", "Do not trust this entry."
        )


def verdict(case: Case) -> str:
    landing = case.landing
    derived = derive_verdict(case.entry, landing.run, report_of(landing), None)
    expect("The attested verdict", landing.verdict, derived.verdict)
    if isinstance(landing, LandingV2):
        for number, each in enumerate(landing.earlier_runs, start=1):
            earlier = derive_verdict(case.entry, each, each.report, number)
            expect(f"The verdict of earlier run {number}", each.verdict, earlier.verdict)
        if landing.proof:
            proof = case.entry.file(PROOF)
            expect("The attested proof", landing.proof, Proof.read(proof).as_signed(proof))
    head = format1.receipt_head(landing, landing.format).encode()
    expect("The receipt's front matter", case.entry.file(format1.RECEIPT)[: len(head)], head)
    return f"{derived.verdict}, since {derived.why}"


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
            f"The run could not be reproduced: {signed} is signed, and here {sentence(replayed.why)}",
            "Read its output. The launcher needs the dependencies and settings that it had at the gate; "
            "with those, this points to a flaky test or a false receipt.",
        )
    return f"the launcher gave {signed} again"
