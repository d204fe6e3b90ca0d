"""Seals real landings and merges without a server, and signs altered ones with the same key."""

import hashlib
import zlib
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cached_property

from control_plane.config.load import Config
from control_plane.git.objects import make_commit
from control_plane.landing.seal import seal
from control_plane.merging import seal as merge_seal
from control_plane.merging.stack import Candidate, Stack
from control_plane.record.attestation import payload_for
from control_plane.record.case import Case
from control_plane.record.chain import ChainEntry, entry_objects
from control_plane.record.format1 import ATTESTATION
from control_plane.record.format2 import LandingV2
from control_plane.record.paths import tag_ref
from control_plane.record.signing import SigningKey, create_key
from control_plane.record.steps import walk_steps
from control_plane.runs.archive import Attempt
from control_plane.runs.runner import judge_run
from control_plane.sandboxes.interface import Run
from control_plane.state.request import ApprovedChange, CheckedChange, Contents, Decision, Payload, Request
from control_plane.state.runs import KnownRun

PROPOSED, STARTED, APPROVED, SEALED = (datetime(2026, 3, 4, hour, tzinfo=UTC) for hour in (1, 2, 3, 4))
RETRIED = STARTED + timedelta(minutes=30)
FILES = {
    "spec.md": "# Spec\n",
    "one.sh": "echo one\n",
    "two.sh": "echo two\n",
    "all.sh": "echo all\n",
    "owing.sh": "run --junit $UNI_JUNIT_XML\n",
    "kept.txt": "old\n",
    "gone.txt": "gone\n",
}
LOW, HIGH = "0" * 64, "f" * 64  # Wrong digests that sort on either side of the true one.


def digest(content):
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()


def attempt(tree, files=None, *, launcher="one.sh", cause=None, at=STARTED, owed=False, **facts):
    run = replace(
        Run(tree, files or {}, 0, None, None, b"out\n", b"err\n", 1.5, {"kind": "none"}, {}), **facts
    )
    known = KnownRun(
        key="key",
        tree=tree,
        command=["sh", launcher],
        started_at=at,
        seconds=run.seconds,
        on_overlay=False,
        gave_report=run.report is not None,
        tests=None,
        owes_report=owed,
        **judge_run(run, owes_report=owed)._asdict(),
    )
    return Attempt(run, known, cause)


def attempt_at(approved, **facts):
    """By a sandbox that saw just what was approved."""
    change = approved.request.change
    files = {file.path: file.sha256 for file in approved.payload.contents.files}
    return attempt(**{"tree": change.tree, "files": files, "launcher": change.launcher.path} | facts)


def altered(model, **changes):
    return model.model_copy(update=changes)


def with_request(approved, **changes):
    return replace(approved, request=altered(approved.request, **changes))


def with_change(approved, **changes):
    return with_request(approved, change=altered(approved.request.change, **changes))


def _new_key(folder, name):
    create_key(folder / name, folder / f"{name}.pub")
    return SigningKey(folder / name)


class Rig:
    def __init__(self, repo, repository, folder):
        self.repo, self.repository, self.store, self.base = repo, repository, repository.store, repo.head()
        self.key, self.other_key = _new_key(folder, "key"), _new_key(folder, "other-key")
        self.keys = [self.key.public_key]

    def commit_on(self, parent, files, message="By hand"):
        self.repo.git("checkout", "-qf", "--detach", parent)
        return self.repo.commit(files, message)

    def approve(self, files, launcher, message=None, base=None):
        base = base or self.base
        commit = self.commit_on(base, files)
        diff = self.repo.raw("diff", "--no-renames", base, commit)
        touched = [
            {"path": path, "change": "deleted", "mode": None, "sha256": None}
            if text is None
            else {
                "path": path,
                "change": "modified" if path in FILES else "added",
                "mode": "100644",
                "sha256": digest(text),
            }
            for path, text in files.items()
        ]
        change = CheckedChange(
            tag=f"uni-authored/2026-03-04/{digest(diff)[:8]}",
            branch="main",
            base=base,
            base_tree=self.store.tree_of(base),
            tree=self.store.tree_of(commit),
            diff_sha=digest(diff),
            repairs=[],
            spec={"path": "spec.md", "sha256": digest(FILES["spec.md"])},
            launcher={"path": launcher, "sha256": digest(FILES[launcher])},
            command=["sh", launcher],
            review=None,
            gate=None,
            bundle="{}",
            file_count=len(files),
            flag_count=0,
        )
        decision = Decision(approved=True, by="olga", at=APPROVED, note="Looks right.")
        request = Request(
            id="request-1",
            state="landing",
            proposer="agent@lab",
            created_at=PROPOSED,
            expires_at=SEALED,
            change=change,
            decision=decision,
        )
        payload = Payload(diff, tuple(files), None, b"", Contents(files=touched, flags=[]), message)
        return ApprovedChange(request, decision, payload)

    @cached_property
    def first(self):
        files = {"gone.txt": None, "kept.txt": "new\n", "new.txt": "added\n"}
        return self.approve(files, "one.sh", "Renew the files\n\nThey were old.\n")

    @cached_property
    def second(self):
        return self.approve({"more.txt": "more\n"}, "two.sh")

    def land(self, approved, attempts=None, *, previous=None, ledger=None, key=None, proof=None):
        sealed = seal(
            approved,
            attempts or [attempt_at(approved)],
            proof,
            algorithm="sha1",
            key=key or self.key,
            previous_evidence=previous,
            ledger=ledger,
            when=SEALED,
        )
        self.keep(sealed.objects)
        return sealed.entry

    @cached_property
    def landings(self):
        first = self.land(self.first)
        return first, self.land(self.second, previous=first.commit)

    def stack(self, landings, *, tip=None, asked_by=None, email=None):
        stack = Stack(self.store, Config(), tip or self.base)
        for entry in landings:
            stack.add(Candidate.of(self.store, entry, lambda _: email, asked_by, None))
        return stack

    def passes(self, stack, prefix=None):
        layers = stack.layers[:prefix]
        launchers = ["all.sh", *(layer.candidate.landing.launcher.path for layer in layers)]
        return {
            path: [attempt(layers[-1].tree, launcher=path, at=RETRIED, stdout=path.encode())]
            for path in launchers
        }

    def merge(self, stack, attempts=None, *, prefix=None, record=None, forced_over=None, **options):
        attempts = self.passes(stack, prefix) if attempts is None else attempts
        sealed = merge_seal.seal_merge(
            merge_seal.Tested(stack, prefix or len(stack.layers), attempts, forced_over),
            record or {},
            key=self.key,
            previous_evidence=stack.layers[-1].candidate.evidence,
            when=SEALED,
            **{"branch": "main", "branch_launcher": "all.sh"} | options,
        )
        self.keep(sealed.objects)
        return sealed.entry

    def keep(self, objects):
        """As loose objects, which takes no process. Gives the id of the last."""
        for oid, kind, data in objects:
            path = self.store.objects / oid[:2] / oid[2:]
            if not path.exists():
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(zlib.compress(f"{kind} {len(data)}\0".encode() + data))
        return oid

    def commit(self, tree, parents, message):
        return self.keep([make_commit("sha1", tree, parents, message, SEALED)])

    def point(self, ref, oid):
        if self.repository.resolve(ref) != oid:
            self.repo.git("update-ref", *((ref, oid) if oid else ("-d", ref)))

    def entry(self, sealed):
        return ChainEntry.at(self.store, sealed.commit)

    def files(self, sealed):
        listing = self.store.entries(self.store.tree_of(sealed.commit))
        return {name: self.store.read(each.oid) for name, each in listing.items()}

    def forge(self, sealed, stored=None, **changes):
        """An entry with other facts, truly signed, and other stored files. A file of None is left out."""
        facts = altered(sealed.facts, **changes)
        held = self.files(sealed) | {ATTESTATION: self.key.sign(payload_for(facts))} | (stored or {})
        held = {name: content for name, content in held.items() if content is not None}
        return ChainEntry.at(self.store, self.keep(entry_objects("sha1", facts, held, SEALED)))

    def recommit(self, sealed, **parts):
        """The same files under other parents or another message, which takes no key."""
        entry = self.entry(sealed)
        true = {"tree": entry.tree, "parents": entry.parents, "message": f"Evidence for {entry.name}\n"}
        return ChainEntry.at(self.store, self.commit(**true | parts))

    def case(self, entry, **more):
        entry = self.entry(entry)
        return Case(entry.file(ATTESTATION), self.keys, entry.name, self.repository, entry, **more)

    def tag(self, entry):
        if isinstance(facts := self.case(entry).facts, LandingV2):
            self.point(tag_ref(facts.tag), facts.tag_object)

    def walk(self, entry, *, tag=True, **more):
        if tag:
            self.tag(entry)
        return list(walk_steps(self.case(entry, **more)))

    def assert_holds(self, entry, **more):
        """Gives what each step said."""
        results = self.walk(entry, **more)
        assert [result for result in results if result.status != "ok"] == []
        return {result.step: result.detail for result in results}

    def assert_refused(self, entry, step, cause, **more):
        *before, last = self.walk(entry, **more)
        assert (last.step, last.status) == (step, "failed"), last
        assert cause in last.detail
        assert all(result.status == "ok" for result in before)
