"""The ways to a verified entry, and that there is no other."""

from dataclasses import FrozenInstanceError, replace

import pytest

from control_plane.errors import GateError
from control_plane.git.door import MissingObject
from control_plane.record.format1 import ATTESTATION
from control_plane.record.paths import EVIDENCE_REF, attestation_path, receipt_path, tag_ref
from control_plane.record.sealing import seal_gap
from control_plane.record.verifier import (
    BadEntry,
    VerifiedEntry,
    recall_entry,
    require_consistent,
    verify_entry,
    verify_landing,
)
from tests.seal.rig import HIGH, SEALED, altered


@pytest.fixture(scope="module")
def gap(rig):
    entry, objects = seal_gap("sha1", rig.key, [], None, rig.landings[0].commit, SEALED)
    rig.keep(objects)
    return entry


@pytest.fixture(scope="module")
def merged(rig):
    return rig.merge(rig.stack(rig.landings))


def test_nothing_else_makes_or_alters_a_verified_entry(rig):
    entry = rig.landings[0]
    with pytest.raises(TypeError, match="Only the verifier"):
        VerifiedEntry(entry.commit, entry.facts, entry.attestation, entry.receipt, object())
    with pytest.raises(FrozenInstanceError):
        entry.receipt = b"altered"


def test_an_entry_of_each_kind_verifies_as_it_was_sealed(rig, gap, merged):
    for sealed in (rig.landings[1], gap, merged):
        assert verify_entry(rig.entry(sealed), rig.keys) == sealed


def test_a_merge_has_no_public_files(rig, merged):
    entry, tag = rig.landings[0], rig.landings[0].facts.tag
    assert entry.public_files() == {
        attestation_path(tag): entry.attestation,
        receipt_path(tag): entry.receipt,
    }
    assert merged.public_files() == {}


def test_only_the_check_for_consistency_goes_without_a_key(rig):
    entry = rig.entry(rig.land(rig.first, key=rig.other_key))
    require_consistent(entry)
    for keys in (rig.keys, []):
        with pytest.raises(BadEntry, match=rf"\({entry.commit[:12]}\) in {EVIDENCE_REF} .* No given key"):
            verify_entry(entry, keys)


@pytest.mark.parametrize("check", [lambda entry, _: require_consistent(entry), verify_entry])
def test_all_that_needs_only_the_entry_is_checked(rig, gap, merged, check):
    landed = rig.landings[0]
    for forged, cause in [
        (rig.forge(landed, proposer="olga"), "approved their own"),
        (rig.forge(landed, {"stdout": b"altered"}), "The SHA-256 of stdout"),
        (rig.forge(landed, run=altered(landed.facts.run, exit_code=1)), "The attested verdict"),
        (rig.forge(landed, {"extra": b""}), "list of files"),
        (rig.forge(merged, branch_launcher="unrun.sh"), "did not pass"),
        (rig.forge(gap, {"receipt.md": b"Nothing was lost."}), "The SHA-256 of receipt.md"),
        (rig.recommit(gap, parents=[]), "parents are none"),
    ]:
        with pytest.raises(BadEntry, match=cause):
            check(forged, rig.keys)


def test_an_entry_without_a_name_cannot_cut_the_chain_short(rig, gap):
    nameless = rig.recommit(gap, message="\n")
    assert nameless.previous is None
    rig.assert_refused(nameless, "statement", "The attested tag")


def test_a_missing_object_is_not_blamed_on_the_entry(rig):
    with pytest.raises(MissingObject):
        verify_entry(replace(rig.entry(rig.landings[0]), tree=HIGH[:40]), rig.keys)


def test_a_recalled_entry_is_checked_against_damage(rig):
    entry, other = rig.landings
    for attestation, receipt, cause in [
        (entry.attestation, other.receipt, "The SHA-256 of its receipt"),
        (other.attestation, other.receipt, "The attested tag"),
        (rig.forge(entry, proposer="olga").file(ATTESTATION), entry.receipt, "approved their own"),
    ]:
        with pytest.raises(BadEntry, match=f"in the state database does not verify: .*{cause}"):
            recall_entry(entry.facts.tag, entry.commit, attestation, receipt)


def test_a_landing_is_verified_by_its_tag_against_the_repository(rig, merged):
    entry = rig.landings[0]
    rig.point(EVIDENCE_REF, merged.commit)
    rig.tag(entry)
    assert verify_landing(rig.repository, rig.keys, entry.facts.tag) == entry
    with pytest.raises(GateError, match="is not a landing"):
        verify_landing(rig.repository, rig.keys, merged.facts.name)
    rig.point(tag_ref(entry.facts.tag), None)
    with pytest.raises(GateError, match="fails verification at the step: tag and parent"):
        verify_landing(rig.repository, rig.keys, entry.facts.tag)


def test_a_true_entry_under_another_name_is_not_verified(rig):
    renamed = rig.recommit(rig.landings[0], message=f"Evidence for {rig.landings[1].facts.tag}\n")
    with pytest.raises(BadEntry, match="The attested tag"):
        verify_entry(renamed, rig.keys)
