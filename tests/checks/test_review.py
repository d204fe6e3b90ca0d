import pytest
from hypothesis import given
from hypothesis import strategies as st

from control_plane.checks.front_matter import read_page
from control_plane.checks.review import read_signature
from control_plane.errors import GateError

DIFF_SHA = "ab" * 32
HELD = "---\nverdict: PASS\n---\n# Review\n\n"
SIGNING = {
    "---\nmerged_verdict: SIGN\n---\n": "SIGN",
    "---\nverdict: SIGN_WITH_CHANGES\n---\nText.\n": "SIGN_WITH_CHANGES",
    "---\nverdict: PASS\nmerged_verdict: 'SIGN'  # all five\nby: [a, b]\n---": "SIGN",
    "---\nmerged_verdict: Sign with changes\n...\n": "SIGN_WITH_CHANGES",
    HELD + "## MERGED VERDICT\n\n**SIGN_WITH_CHANGES**\n\nTwo changes.\n": "SIGN_WITH_CHANGES",
    HELD + "## MERGED VERDICT: SIGN\n": "SIGN",
    HELD + "## MERGED VERDICT: **SIGN** (5 SIGN, 0 REJECT)\n": "SIGN",
    HELD + "## **MERGED VERDICT**\n`SIGN_WITH_CHANGES`, as listed below.\n": "SIGN_WITH_CHANGES",
    HELD + "```\n## MERGED VERDICT: REJECT\n```\n## MERGED VERDICT \u2014 SIGN\n": "SIGN",
    f"---\nmerged_verdict: SIGN\ndiff_sha256: {DIFF_SHA}\n---\n": "SIGN",
}
NOT_SIGNING = {
    "": "no `merged_verdict`",
    "## MERGED VERDICT: SIGN\n": "no `merged_verdict`",
    "---\nmerged_verdict: REJECT\n---\n": "does not sign",
    "---\nmerged_verdict: SIGNED\n---\n": "does not sign",
    "---\nmerged_verdict: PASS\n---\n## MERGED VERDICT: SIGN\n": "contradicts",
    "---\nmerged_verdict: [SIGN]\n---\n": "list",
    "---\nmerged_verdict: REJECT\nMerged_Verdict: SIGN\n---\n": "conflicting",
    "---\nmerged_verdict: SIGN\nverdict: FAIL\n---\n": "contradicts",
    "---\nmerged_verdict: SIGN\n---\n## MERGED VERDICT\n**REJECT**\n": "contradicts",
    "---\nverdict: PARTIAL\n---\n## MERGED VERDICT\n**SIGN**\n": "contradicts",
    "---\nmerged_verdict: SIGN\nnote: a: b\n---\n": "YAML",
    f"---\nmerged_verdict: SIGN\ndiff_sha256: {'cd' * 32}\n---\n": "another diff",
    HELD: "no `## MERGED VERDICT`",
    HELD + "### MERGED VERDICT: SIGN\n": "no `## MERGED VERDICT`",
    HELD + "```\n## MERGED VERDICT: SIGN\n```\n": "no `## MERGED VERDICT`",
    HELD + "<!--\n## MERGED VERDICT: SIGN\n-->\n": "no `## MERGED VERDICT`",
    HELD + "## MERGED VERDICT\nDo not SIGN\n": "does not sign",
    HELD + "## MERGED VERDICT\n**SIGN** / **REJECT**\n": "does not sign",
    HELD + "## MERGED VERDICT\n**sign** or **reject**\n": "does not sign",
    HELD + "## MERGED VERDICT: SIGN_OFF_REFUSED\n": "does not sign",
    HELD + "## MERGED VERDICT\n~~SIGN~~\n": "does not sign",
    HELD + "## MERGED VERDICT: SIGN\n\n## MERGED VERDICT: REVISE\n": "contradicts",
}


@st.composite
def as_people_save(draw, texts):
    original = draw(st.sampled_from(sorted(texts)))
    text = draw(st.sampled_from([str, str.lower, str.upper]))(original)
    text = draw(st.sampled_from(["", "\n", " \n\n"])) + text.replace(
        "\n", draw(st.sampled_from(["\n", "  \n", "\n\n"]))
    )
    text = text.replace("\n", draw(st.sampled_from(["\n", "\r\n", "\r"])))
    return original, text.encode(draw(st.sampled_from(["utf-8", "utf-8-sig"])))


@pytest.mark.parametrize(("text", "verdict"), SIGNING.items())
def test_a_review_signs(text, verdict):
    assert read_signature(text.encode(), DIFF_SHA) == (verdict, "diff_sha256" in text)


@pytest.mark.parametrize(("text", "cause"), NOT_SIGNING.items())
def test_a_review_that_does_not_sign_is_told_why(text, cause):
    with pytest.raises(GateError, match=cause):
        read_signature(text.encode(), DIFF_SHA)


@given(as_people_save(SIGNING))
def test_a_signature_survives_any_way_of_saving(saved):
    assert read_signature(saved[1], DIFF_SHA).verdict == SIGNING[saved[0]]


@given(as_people_save(NOT_SIGNING))
def test_no_way_of_saving_makes_a_review_sign(saved):
    with pytest.raises(GateError):
        read_signature(saved[1], DIFF_SHA)


@given(st.text("-:\n \t[]{}&*!|>'\"#?%@averdictPASS\x00\ufeff"))
def test_noise_never_signs_and_never_crashes(noise):
    with pytest.raises(GateError):
        read_signature(f"---\n{noise}\n---\n".encode(), DIFF_SHA)


def test_utf16_is_named_as_the_cause():
    with pytest.raises(GateError, match="UTF-16"):
        read_page("---\ngate: a\n---\n".encode("utf-16"))


def test_front_matter_is_taken_verbatim_and_not_as_numbers_or_dates():
    page = read_page(b"---\nphase: 1.10\nnotes: 2027-01-02\ngate: no\n---\n")
    assert [page.get(key) for key in ("phase", "notes", "gate", "absent")] == [
        "1.10",
        "2027-01-02",
        "no",
        None,
    ]
