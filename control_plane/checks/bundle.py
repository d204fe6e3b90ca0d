"""Checks 5 and 6: the evidence bundle, and the commit that it names."""

from control_plane.checks.bundle_form import make_bundle, path_fields
from control_plane.checks.proposal import Papers, Proposal, tidy_path
from control_plane.errors import Refusal
from control_plane.text import canonical_json, one_line, quote_path
from schemas.validation import problems


def check_bundle(proposal: Proposal, papers: Papers, head: str, max_bytes: int) -> str:
    """The canonical bundle."""
    bundle, canonical = papers.bundle, canonical_json(papers.bundle)
    paths = (proposal.spec_path, proposal.launcher_path, papers.review_path)
    if len(canonical) > max_bytes:
        raise Refusal(
            "evidence_bundle", f"The bundle is over {max_bytes:,} bytes.", "Send hashes in it, not contents."
        )
    if found := problems("evidence_bundle", bundle, "uni_propose_change"):
        field, message = found[0]
        raise Refusal(
            f"evidence_bundle.{one_line(field[:100])}" if field else "evidence_bundle",
            f"The bundle fails its schema: {one_line(message)}",
            f"Send a bundle like this one: {canonical_json(make_bundle(head, *paths))}",
        )
    for field, path in path_fields(*paths).items():
        if tidy_path(bundle[field]) != path:
            raise Refusal(
                f"evidence_bundle.{field}",
                f"The bundle's {field} is not the path given as an argument.",
                f"Set {field} to {quote_path(path)}.",
            )
    if bundle["git_head_sha"] != head:
        raise Refusal(
            "evidence_bundle.git_head_sha",
            "The bundle's git_head_sha is not the HEAD of the gate's branch, written in full.",
            f"Make the diff against that commit, and set git_head_sha to {head}.",
        )
    return canonical
