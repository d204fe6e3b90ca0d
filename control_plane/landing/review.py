"""A landing's review: the proposal's file, a reviewer's signature, or else the approver's own."""

from typing import NamedTuple

from control_plane.record.format1 import Review
from control_plane.record.paths import GIVEN_REVIEW
from control_plane.state.request import Request, Signature
from control_plane.text import encode, sha256


class Reviewed(NamedTuple):
    review: Review
    content: bytes
    reviewer: str | None  # A file does not say who wrote it.


def review_of(request: Request, file: bytes) -> Reviewed | None:
    change, decision = request.change, request.decision
    if change.review:
        return Reviewed(Review(**change.review.model_dump()), file, None)
    signature = request.signature_besides(decision.by if decision else None)
    if signature is None and decision and decision.approved:
        signature = Signature(by=decision.by, at=decision.at, verdict="SIGN", text=decision.note or "")
    if signature is None:
        return None
    fields = {
        "merged_verdict": signature.verdict,
        "reviewer": signature.by,
        "tree": change.tree,
        "diff_sha256": change.diff_sha,
    }
    content = encode(
        "---\n" + "".join(f"{key}: {value}\n" for key, value in fields.items()) + f"---\n{signature.text}\n"
    )
    review = Review(
        path=GIVEN_REVIEW,
        sha256=sha256(content),
        verdict=signature.verdict,
        committed=False,
        names_diff=True,
        used_by=None,
    )
    return Reviewed(review, content, signature.by)
