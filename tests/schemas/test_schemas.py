from importlib.metadata import version

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from schemas.public_folder import is_bundle_path
from schemas.replies import VERSION, flat_reply, nested_reply
from schemas.validation import load_schema, problems

PATHS = ["lab_team_review_receipt_path", "paired_red_launcher_path", "typed_spec_path"]
BASE = {"schema_version": 1, "git_head_sha": "a" * 40, "timestamp": "2026-07-13T09:30:00Z"}
BUNDLE = BASE | dict.fromkeys(PATHS, "some/path")
ROW = {
    "schema_version": 1,
    "name": "g",
    "verdict": "PASS",
    "receipt_path": "r.md",
    "evidence_class": "A",
    "last_updated": "2026-07-13",
}
FILES = {
    "schemas": [],
    "personas": [{"path": "docs/lab_team/a.md", "sha256": "0" * 64}],
    "gate_log": {"path": "docs/gates/PUBLIC_GATE_LOG.md", "sha256": "0" * 64},
    "evidence_log_frame_schema": {"path": "docs/observability/evidence_log.md"},
    "public_readme": {"path": "docs/PUBLIC_README.md"},
}
VALID = {
    "evidence_bundle": BASE,
    "gate_row": ROW,
    "envelope": nested_reply({}, evidence_class="C", git_commit=None),
    "public_manifest": {
        "schema_version": 1,
        "public_tag": "public-1",
        "generated_at": BASE["timestamp"],
        "bundle": FILES,
    },
}
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text() | st.sampled_from([*BUNDLE, *ROW]), inner),
    max_leaves=8,
)


def fields(*arguments):
    return [problem.field for problem in problems(*arguments)]


@pytest.mark.parametrize(("name", "valid"), VALID.items())
def test_each_schema_is_sound_closed_and_versioned(name, valid):
    Draft202012Validator.check_schema(load_schema(name))
    assert load_schema(name)["$id"] == f"https://uni-lab/schemas/{name}.v1.json"
    assert fields(name, valid) == []
    assert fields(name, valid | {"extra": 1, "schema_version": True}) == ["extra", "schema_version"]
    assert fields(name, {}) == sorted(valid)
    assert fields(name, []) == [None]


def test_only_the_variant_requires_the_three_paths():
    empty = BASE | dict.fromkeys(PATHS, "")
    assert fields("evidence_bundle", empty) == []
    assert fields("evidence_bundle", empty, "uni_propose_change") == PATHS
    assert fields("evidence_bundle", BASE, "uni_propose_change") == PATHS
    assert fields("evidence_bundle", BUNDLE | {"extra": 1}, "uni_propose_change") == ["extra"]


@pytest.mark.parametrize("head", [None, "abc123"])
def test_a_null_or_short_head_is_left_to_the_next_check(head):
    assert fields("evidence_bundle", BUNDLE | {"git_head_sha": head}, "uni_propose_change") == []


@pytest.mark.parametrize(
    "when", ["now", "2026-07-13T09:30:00", "2026-02-30T09:30:00Z", "2026-07-13T09:30:00Z\n", 5]
)
def test_a_timestamp_is_really_checked(when):
    assert fields("evidence_bundle", BASE | {"timestamp": when}) == ["timestamp"]


@pytest.mark.parametrize("day", ["2026-02-30", "20260713", "2026-07-13T09:30:00Z", "2026-07-13\n"])
def test_a_date_is_really_checked(day):
    assert fields("gate_row", ROW | {"last_updated": day}) == ["last_updated"]


def test_a_refused_envelope_needs_a_reason():
    assert fields("envelope", VALID["envelope"] | {"refused": True}) == ["result"]


@pytest.mark.parametrize(
    "change",
    [
        {"gate_log": {"path": FILES["gate_log"]["path"]}},
        {"public_readme": {"path": "x"}},
        {"schemas": [{"path": "x"}]},
    ],
)
def test_a_manifest_needs_its_hashes_and_fixed_paths(change):
    assert fields("public_manifest", VALID["public_manifest"] | {"bundle": FILES | change}) == ["bundle"]


@given(st.sampled_from(list(VALID)), JSON)
def test_every_message_is_one_short_printable_line(name, value):
    found = problems(name, {"x\n" * 500: value, "schema_version": [value, "y" * 5000]}) + problems(
        name, value
    )
    assert found
    assert all(problem.message.isprintable() and len(problem.message) <= 200 for problem in found)


def test_a_flat_reply_has_its_optional_fields_only_when_given():
    common = {"ok": True, "data": {}, "evidence_class": "C", "git_commit": None, "help": "h", "docs": "d"}
    plain = flat_reply("tool", **common)
    assert set(plain) == {"ok", "tool", "data", "evidence_class", "provenance", "help", "docs"}
    assert set(plain["provenance"]) == {"server", "version", "git_commit", "timestamp"}
    assert set(flat_reply("tool", **common, audit_id="1", how_to_fix="x")) - set(plain) == {
        "audit_id",
        "how_to_fix",
    }


def test_replies_carry_the_distributions_version():
    assert version("uni-gate") == VERSION


@pytest.mark.parametrize(
    "path",
    ["docs/receipts", "docs/receipts2/a", "/docs/receipts/a", "docs/receipts/../a", "docs/receipts/\udce9"],
)
def test_a_path_that_only_looks_whitelisted_is_not(path):
    assert not is_bundle_path(path)
