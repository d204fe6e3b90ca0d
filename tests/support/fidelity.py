"""Checks a landing against real git state, with none of the product's code."""

import hashlib
import re
import tempfile

import yaml

from tests.support.gate import REVIEW, SPEC

DEPLOYED_STATE = "production/docs/DEPLOYED_STATE.md"


def receipt_fields(repo, path):
    return yaml.load(repo.read(path).split("---\n")[1], yaml.BaseLoader)


def assert_faithful(repo, base, diff, data, verdict):
    tag, digest = data["tag"], hashlib.sha256(diff.encode()).hexdigest()
    with tempfile.TemporaryDirectory() as folder:
        index = {"GIT_INDEX_FILE": f"{folder}/index"}
        repo.git("read-tree", base, env=index)
        repo.git("apply", "--cached", stdin=diff.encode(), env=index)
        tree = repo.git("write-tree", env=index)
    assert re.fullmatch(rf"uni-authored/\d{{4}}-\d\d-\d\d/{digest[:8]}", tag)
    assert repo.git("cat-file", "-t", tag) == "tag"
    assert verdict in repo.git("tag", "-l", "--format=%(contents)", tag)
    commit = repo.git("rev-parse", f"{tag}^{{commit}}")
    assert repo.git("log", "-1", "--format=%T %P", commit) == f"{tree} {base}"
    assert (
        repo.git("log", "-1", "--format=%s%n%(trailers)", commit)
        == f"UNI-authored: {SPEC}\nLabTeamReview: {REVIEW}"
    )
    real = {"tag": tag, "commit": commit, "tree": tree, "diff_sha": digest, "verdict": verdict}
    assert real.items() <= data.items()
    assert data["receipt_path"] == f"production/docs/receipts/uni_authored_{tag.replace('/', '_')}.md"
    assert (real | {"base": base, "evidence_class": "A"}).items() <= receipt_fields(
        repo, data["receipt_path"]
    ).items()
    assert (
        hashlib.sha256((repo.root / data["receipt_path"]).read_bytes()).hexdigest() == data["receipt_sha256"]
    )
    (row,) = [line for line in repo.read(DEPLOYED_STATE).splitlines() if tag in line]
    assert re.findall("FAIL|PARTIAL", row) == ([] if verdict == "PASS" else [verdict])
