"""Comparing the evidence ref with the journal. Nothing is changed here."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from control_plane.errors import GateError
from control_plane.git.objects import message_of
from control_plane.git.repository import Repository
from control_plane.record.attestation import Landing, claimed_facts
from control_plane.record.chain import FETCH_HINT, ChainEntry, whole_chain
from control_plane.record.format1 import ATTESTATION, TAG_SUBJECT
from control_plane.record.format2 import GAP_PREFIX, Gap, Merge
from control_plane.record.paths import EVIDENCE_REF, TAG_PREFIX, tag_ref
from control_plane.state.journal import Journal, Link

RESTORE_FROM_STATE = (
    f"Find out who could write to it. Then run `git update-ref -d {EVIDENCE_REF}`, "
    "and `uni-gate sync` restores it from the state."
)


class RecordLost(GateError):
    def __init__(self, names: Sequence[str], command: str = "sync") -> None:
        more = f" and {len(names) - 3} more" if names[3:] else ""
        super().__init__(
            f"Neither {EVIDENCE_REF} nor the gate's state can give the evidence of "
            f"{', '.join(names[:3])}{more}, and a new landing would hide that loss.",
            f"{FETCH_HINT} If no copy is left, `uni-gate {command} --accept-gap` signs a note of the gap, "
            "and the gate goes on.",
        )


@dataclass(frozen=True)
class Survey:
    ref: str | None  # What the evidence ref points at, even if that object is missing.
    links: list[Link]  # The chain as the journal has it. Every list here is oldest first.
    unknown: list[ChainEntry]  # On the ref, and not in the journal.
    absent: list[Link]  # In the journal, and not whole on the ref. These three lists part them.
    unreferenced: list[Link]  # Their objects are all there.
    rebuildable: list[Link]
    lost: list[Link]
    stray_tags: list[str]  # Made by a gate, for landings that neither side holds.

    @property
    def newer_than_journal(self) -> list[ChainEntry]:
        """The entries of `unknown` on which no entry of the journal stands."""
        newer, commit = [], self.ref
        for entry in reversed(self.unknown):
            if entry.commit != commit:
                break
            newer.append(entry)
            commit = entry.previous
        return newer[::-1]

    @property
    def behind(self) -> list[Link]:
        """The entries that the ref had, and has no more."""
        return [link for link in self.absent if link.standing != "sealed"]

    def require_no_fork(self) -> None:
        if (newer := self.newer_than_journal) and (behind := self.behind):
            raise GateError(
                f"{EVIDENCE_REF} has {newer[0].name} where the gate's state has {behind[0].name}.",
                f"Two gates share a key, or the ref was rewritten. {RESTORE_FROM_STATE}",
            )

    @property
    def lost_names(self) -> list[str]:
        return [*(link.name for link in self.lost if link.standing != "sealed"), *self.stray_tags]


def survey(repository: Repository, journal: Journal | None) -> Survey:
    """Without a journal, it is the view of a gate that is about to be set up."""
    every_link = journal.links() if journal else []
    links = [link for link in every_link if link.standing != "lost"]
    ref = repository.refs(EVIDENCE_REF).get(EVIDENCE_REF)
    chain = whole_chain(repository) if ref and repository.is_whole(ref) else []
    if ref and not chain and ref not in {link.commit for link in every_link}:
        raise GateError(
            f"{EVIDENCE_REF} points at {ref[:12]}, whose objects are not all there.",
            f"Fetch it again, or run `git update-ref -d {EVIDENCE_REF}` and then `uni-gate sync`.",
        )
    known, on_ref = {link.commit for link in links}, {entry.commit for entry in chain}
    unknown = [entry for entry in chain if entry.commit not in known]
    absent = [link for link in links if link.commit not in on_ref]
    # Each entry reaches all before it, so the whole ones come first.
    whole = bisect_left(absent, True, key=lambda link: not repository.is_whole(link.commit))
    rebuildable = list(_rebuildable(repository, journal, absent[whole:])) if journal else []
    names = {each.name for each in every_link} | {each.name for each in unknown}
    gaps = [entry.file(ATTESTATION) for entry in unknown if entry.name.startswith(GAP_PREFIX)]
    if journal:
        gaps += [
            journal.row(link.commit).attestation for link in every_link if link.name.startswith(GAP_PREFIX)
        ]
    for gap in map(claimed_facts, gaps):
        names |= {lost.name for lost in gap.lost} if isinstance(gap, Gap) else set()
    lost = absent[whole + len(rebuildable) :]
    return Survey(
        ref, links, unknown, absent, absent[:whole], rebuildable, lost, _stray_tags(repository, names)
    )


def _rebuildable(repository: Repository, journal: Journal, links: Sequence[Link]) -> Iterator[Link]:
    rebuilt = set()
    for link in links:
        facts = claimed_facts(journal.row(link.commit).attestation)
        if not link.has_objects:
            return
        if not isinstance(facts, Gap):
            base, made = (
                (facts.base, facts.commit) if isinstance(facts, Landing) else (facts.old_tip, facts.new_tip)
            )
            if not (base in rebuilt or repository.store.has(base)):
                return
            rebuilt.add(made)
            rebuilt.update(change.commit for change in (facts.changes if isinstance(facts, Merge) else ()))
        yield link


def _stray_tags(repository: Repository, accounted_for: set[str]) -> list[str]:
    def is_a_gate_s(oid: str) -> bool:
        return not repository.store.has(oid) or message_of(repository.store.read(oid)).startswith(TAG_SUBJECT)

    tags = {ref.removeprefix(tag_ref("")): oid for ref, oid in repository.refs(tag_ref(TAG_PREFIX)).items()}
    return [tag for tag, oid in tags.items() if tag not in accounted_for and is_a_gate_s(oid)]
