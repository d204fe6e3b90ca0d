"""The steps of verification that only a merge has."""

from control_plane.errors import GateError
from control_plane.git.merge import merge_trees
from control_plane.git.objects import header_values, message_of
from control_plane.git.workbench import Workbench
from control_plane.record.attestation import Landing, claimed_facts
from control_plane.record.case import Case, expect
from control_plane.record.chain import ChainEntry
from control_plane.record.format1 import ATTESTATION
from control_plane.record.format2 import LANDING_TRAILER, Merge, MergedChange
from control_plane.record.landing_steps import derive_verdict, require_owed
from control_plane.record.paths import is_record_file
from control_plane.record.signing import signer_of
from control_plane.text import quote_path, sha256


def statement(merge: Merge) -> str:
    expect("The new tip", merge.new_tip, merge.record_commit or merge.changes[-1].commit)
    return (
        f"{merge.branch or 'HEAD'} gained {len(merge.changes)} "
        f"change(s){', by force' if merge.forced else ''}"
    )


def commits(case: Case) -> str:
    """Each commit holds one approved change and nothing else."""
    merge, store, parent = case.merge, case.repository.store, case.merge.old_tip
    for change in merge.changes:
        landing, commit = _landing_of(case, change), store.read(change.commit)
        expect("The commit's parent", " ".join(header_values(commit, "parent")), parent)
        expect("The commit's tree", store.tree_of(change.commit), change.tree)
        trailers = message_of(commit).rpartition("\n\n")[2].splitlines()
        named = [line for line in trailers if line.startswith(f"{LANDING_TRAILER}:")]
        expect("The commit's trailer", named, [f"{LANDING_TRAILER}: {change.tag}"])
        merged = merge_trees(
            Workbench(store), store.tree_of(landing.base), store.tree_of(parent), landing.tree
        )
        expect(f"The merge of {change.tag}", "a conflict" if merged.conflicts else merged.tree, change.tree)
        parent = change.commit
    if merge.record_commit:
        expect(
            "The record commit's parent",
            " ".join(header_values(store.read(merge.record_commit), "parent")),
            parent,
        )
        paths = store.changed_paths(store.tree_of(parent), store.tree_of(merge.record_commit))
        others = [quote_path(path) for path in paths if not is_record_file(path)]
        expect("The list of other files in the record commit", others, [])
    return f"each commit from {merge.old_tip[:12]} to {merge.new_tip[:12]} holds only its own change"


def _landing_of(case: Case, change: MergedChange) -> Landing:
    attestation = ChainEntry.at(case.repository.store, change.evidence).file(ATTESTATION)
    signer_of(attestation, case.keys)
    landing = claimed_facts(attestation)
    expect("The merged landing", landing.name, change.tag)
    assert isinstance(landing, Landing)  # Only a landing has a tag's name.
    expect(f"The launcher of {change.tag}", change.launcher, landing.launcher.path)
    if landing.verdict != "PASS" and change.asked_by is None:
        raise GateError(
            f"No operator asked for {change.tag}, which did not pass.", "Do not trust this entry."
        )
    return landing


def runs(case: Case) -> str:
    merge, entry = case.merge, case.entry
    tree, passed = merge.changes[-1].tree, set()
    for number, run in enumerate(merge.runs, start=1):
        derived = derive_verdict(entry, run, run.report, number)
        expect(f"The verdict of run {number}", run.verdict, derived.verdict)
        if run.decides and run.verdict == "PASS":
            expect(f"The tree of run {number}", run.tree, tree)
            content = entry.store.file_at(tree, run.launcher.path)
            expect(
                f"The launcher of run {number}", run.launcher.sha256, content is not None and sha256(content)
            )
            require_owed(content, run.report)
            passed.add(run.launcher.path)
    owed = {change.launcher for change in merge.changes} | (
        {merge.branch_launcher} if merge.branch_launcher else set()
    )
    if not merge.forced:
        expect("The list of launchers that did not pass on the merged tree", sorted(owed - passed), [])
    return f"{len(owed & passed)} of {len(owed)} launcher(s) passed on the tree {tree[:12]}"
