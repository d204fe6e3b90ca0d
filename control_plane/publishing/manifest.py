"""The public manifest: the hashes of the published files at the newest `public-*` tag."""

from pathlib import Path

from control_plane.git.objects import FOLDER
from control_plane.git.repository import Repository
from control_plane.record.paths import GATE_LOG
from control_plane.text import quote_path, sha256, visible
from schemas.public_folder import Finding
from schemas.replies import timestamp

_REPRODUCIBILITY_BUNDLE = "docs/PUBLIC_REPRODUCIBILITY_BUNDLE.md"


def tag_storage(repository: Repository) -> list[Path]:
    """The places of which one changes whenever a `public-*` tag does."""
    return [repository.common_dir / name for name in ("refs/tags", "packed-refs", "reftable")]


def newest_public_tag(repository: Repository) -> tuple[str, str] | None:
    newest = repository.newest_tag("public-*")
    return newest and (visible(newest[0]), newest[1])


def build_manifest(repository: Repository, tag: tuple[str, str] | None) -> Finding:
    if tag is None:
        return {"reason": "The repository has no public-* tag, so there is no release to describe."}
    name, oid = tag
    store, tree = repository.store, repository.resolve(f"{oid}^{{tree}}")
    if tree is None:
        return {"reason": f"The tag {name} does not point at a commit."}

    def describe(path: str) -> dict[str, str]:
        entry = store.entry_at(tree, path)
        if not (entry and entry.is_regular_file):
            return {"path": path}
        return {"path": quote_path(path), "sha256": sha256(store.read(entry.oid))}

    def describe_all(folder: str, suffix: str) -> list[dict[str, str]]:
        entry = store.entry_at(tree, folder)
        names = store.entries(entry.oid) if entry and entry.mode == FOLDER else {}
        files = (describe(f"{folder}/{name}") for name in names if name.endswith(suffix))
        return [file for file in files if "sha256" in file]

    gate_log, reproducibility = describe(GATE_LOG), describe(_REPRODUCIBILITY_BUNDLE)
    if "sha256" not in gate_log:
        return {"reason": f"The tag {name} has no {GATE_LOG}, whose hash a manifest must give."}
    bundle = {
        "schemas": describe_all("production/schemas", ".json"),
        "personas": describe_all("docs/lab_team", ".md"),
        "gate_log": gate_log,
        "evidence_log_frame_schema": describe("docs/observability/evidence_log.md"),
        "public_readme": describe("docs/PUBLIC_README.md"),
    } | ({"reproducibility_bundle": reproducibility} if "sha256" in reproducibility else {})
    return {
        "result": {"schema_version": 1, "public_tag": name, "generated_at": timestamp(), "bundle": bundle}
    }
