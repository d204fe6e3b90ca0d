"""A stranger with a clone and the public key, and each way of lying to them."""

import base64
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from control_plane.record.attestation import claimed_facts, payload_for
from control_plane.record.chain import tag_object
from control_plane.record.signing import SigningKey, create_key
from schemas.validation import problems
from tests.support.gate import EDIT, LAUNCHER, new_file, running_gate
from tests.support.repos import Repo

pytestmark = pytest.mark.xdist_group("verify")
REF, ATTESTATION, RECEIPT = "refs/uni/evidence", "attestation.intoto.json", "receipt.md"
OTHER_SHA256, OTHER_ID = "0" * 64, "0" * 40


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    """Three landings, the last a FAIL. The server is stopped, so nothing here can lean on it."""
    with running_gate(
        tmp_path_factory.mktemp("verify"), {LAUNCHER: 'echo ran; test ! -e bad -o -n "$LENIENT"\n'}
    ) as gate:
        gate.landings = [gate.land(diff) for diff in (EDIT, new_file("good"), new_file("bad"))]
    return gate


class Stranger(Repo):
    def __init__(self, gate, folder):
        super().__init__(folder / "clone")
        gate.repo.git("clone", "-q", "--no-local", ".", self.root)
        self.git("fetch", "-q", "origin", f"{REF}:{REF}")
        self.gate, self.tag = gate, gate.landings[-1]["tag"]

    def verify(self, *what, status, keys=None, cwd=None):
        options = [part for key in keys or [self.gate.public_key] for part in ("--key", key)]
        env = {"UNI_GATE_STATE": str(self.root.parent / "no-state")}
        done = self.gate.cli(
            "verify", *what, *options, "--json", status=status, cwd=cwd or self.root, env=env
        )
        return json.loads(done.stdout)

    def failed_step(self):
        return self.verify(self.tag, status=1)["landings"][0]["failed_step"]

    def stored(self, name):
        return self.raw("show", f"{REF}:{name}")

    def copy_entry(self, entry, previous, files=None):
        index = {"GIT_INDEX_FILE": str(self.root.parent / "index")}
        self.git("read-tree", entry, env=index)
        for name, content in (files or {}).items():
            blob = self.git("hash-object", "-w", "--stdin", stdin=content)
            self.git("update-index", "--add", "--cacheinfo", f"100644,{blob},{name}", env=index)
        message, landed = (
            self.git("log", "-1", "--format=%s", entry),
            self.git("rev-parse", f"{entry}^@").split()[-1],
        )
        parents = [part for parent in (previous, landed) if parent for part in ("-p", parent)]
        return self.git("commit-tree", "-m", message, *parents, self.git("write-tree", env=index))

    def store(self, files):
        self.git("update-ref", REF, self.copy_entry(REF, f"{REF}^", files))

    def sign_a_lie(self, path, value):
        """Alter one fact and sign it again, as a faulty gate with the real key would."""
        landing = claimed_facts(self.stored(ATTESTATION))
        facts = inner = landing.model_dump()
        *parents, last = path.split(".")
        for key in parents:
            inner = inner[int(key) if key.isdigit() else key]
        inner[last] = value
        key = SigningKey(self.gate.state / "signing-key.pem")
        self.store({ATTESTATION: key.sign(payload_for(type(landing)(**facts)))})


@pytest.fixture
def stranger(gate, tmp_path):
    return Stranger(gate, tmp_path)


def test_a_clone_and_the_key_are_enough(stranger):
    report = stranger.verify("--all", "--replay", "--sandbox", "bwrap", status=0)
    assert [landing["verdict"] for landing in report["landings"]] == ["PASS", "PASS", "FAIL"]
    assert [step["status"] for step in report["landings"][0]["steps"]] == ["ok"] * 10
    assert not (stranger.root.parent / "no-state").exists()


def test_a_bare_mirror_is_enough_too(stranger, tmp_path):
    stranger.git("clone", "-q", "--mirror", ".", tmp_path / "mirror.git")
    assert stranger.verify("--all", "--replay", "--sandbox", "bwrap", status=0, cwd=tmp_path / "mirror.git")[
        "ok"
    ]


@pytest.mark.parametrize(
    ("name", "alter", "step"),
    [
        ("change.patch", lambda old: old.replace(b"+new", b"+old"), "tree"),
        ("change.patch", lambda old: b"A remark.\n" + old, "evidence hashes"),
        *[
            (name, lambda old: old + b" ", "evidence hashes")
            for name in ("bundle.json", "review.md", "stdout", "stderr")
        ],
        ("receipt.md", lambda old: old.replace(b"FAIL", b"PASS"), "evidence hashes"),
        (ATTESTATION, lambda old: old[:-9], "signature"),
    ],
)
def test_an_altered_file_of_evidence_is_named(stranger, name, alter, step):
    stranger.store({name: alter(stranger.stored(name))})
    assert stranger.failed_step() == step


def test_no_attested_fact_can_be_altered_without_the_key(stranger):
    envelope = json.loads(stranger.stored(ATTESTATION))
    payload = base64.b64decode(envelope["payload"])
    for old, new in [
        (b'"by":"operator"', b'"by":"somebody"'),
        (b'"at":"2', b'"at":"1'),
        (b"bwrap", b"other"),
        (b"2048", b"4096"),
    ]:
        assert old in payload
        altered = envelope | {"payload": base64.b64encode(payload.replace(old, new)).decode()}
        stranger.store({ATTESTATION: json.dumps(altered).encode()})
        assert stranger.failed_step() == "signature"


@pytest.mark.parametrize(
    ("fact", "value", "step"),
    [
        ("tag", "uni-authored/2020-01-01/00000000", "statement"),
        ("diff_sha", OTHER_SHA256, "statement"),
        ("tree", OTHER_ID, "statement"),
        ("approval.tree", OTHER_ID, "statement"),
        ("approval.by", "agent", "statement"),
        ("base", OTHER_ID, "tag and parent"),
        ("commit", OTHER_ID, "tag and parent"),
        ("tag_object", OTHER_ID, "tag and parent"),
        ("verdict", "PASS", "tag and parent"),
        ("spec.sha256", OTHER_SHA256, "file hashes"),
        ("launcher.sha256", OTHER_SHA256, "file hashes"),
        ("files.0.sha256", OTHER_SHA256, "file hashes"),
        ("files", [], "file hashes"),
        ("review.sha256", OTHER_SHA256, "evidence hashes"),
        ("bundle_sha256", OTHER_SHA256, "evidence hashes"),
        ("receipt_sha256", OTHER_SHA256, "evidence hashes"),
        ("run.stdout_sha256", OTHER_SHA256, "evidence hashes"),
        ("run.stderr_sha256", OTHER_SHA256, "evidence hashes"),
        ("run.exit_code", 0, "verdict"),
        ("run.exit_code", 2, "verdict"),
        ("previous_evidence", None, "chain"),
    ],
)
def test_a_lie_is_named_even_when_the_real_key_signed_it(stranger, fact, value, step):
    stranger.sign_a_lie(fact, value)
    assert stranger.failed_step() == step


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'"result":"FAILED"', b'"result":"PASSED"'),
        (b'"failedTests"', b'"passedTests"'),
        (b'"gitTree":"', b'"gitTree":"0'),
        (b"test-result/v0.1", b"test-result/v0.2"),
        (b'"format":2', b'"format":3'),
        (b'"format":2', b'"format":2,"more":null'),
    ],
)
def test_standard_fields_that_disagree_with_the_landing_are_named(stranger, old, new):
    payload = base64.b64decode(json.loads(stranger.stored(ATTESTATION))["payload"])
    assert old in payload
    key = SigningKey(stranger.gate.state / "signing-key.pem")
    stranger.store({ATTESTATION: key.sign(payload.replace(old, new))})
    assert stranger.failed_step() == "statement"


def test_a_tagged_commit_with_another_tree_than_the_tested_one_is_named(stranger):
    landing = claimed_facts(stranger.stored(ATTESTATION))
    message = stranger.raw("log", "-1", "--format=%B", landing.commit).rstrip() + b"\n"
    commit = stranger.git("commit-tree", "-p", landing.base, f"{landing.base}^{{tree}}", stdin=message)
    tag = tag_object("sha1", landing.model_copy(update={"commit": commit}))
    stranger.git("update-ref", f"refs/tags/{stranger.tag}", stranger.git("mktag", stdin=tag.data))
    stranger.sign_a_lie("commit", commit)
    stranger.sign_a_lie("tag_object", tag.oid)
    assert (
        "The commit's tree" in stranger.verify(stranger.tag, status=1)["landings"][0]["steps"][-1]["detail"]
    )


def test_a_moved_or_missing_tag_is_named(stranger):
    stranger.git("tag", "-f", stranger.tag, f"{stranger.tag}^{{commit}}")
    assert stranger.failed_step() == "tag and parent"
    stranger.git("tag", "-d", stranger.tag)
    assert stranger.failed_step() == "tag and parent"


@pytest.mark.parametrize(
    ("order", "broken", "unattested"),
    [([0, 2], True, [1]), ([0, 2, 1], True, []), ([0, 1], False, [2]), ([1, 2], True, [0])],
)
def test_a_dropped_reordered_or_unattested_landing_is_found(stranger, order, broken, unattested):
    entries = [stranger.git("rev-parse", f"{REF}~{back}") for back in (2, 1, 0)]
    head = None
    for position, number in enumerate(order):
        head = entries[number] if position == number else stranger.copy_entry(entries[number], head)
    stranger.git("update-ref", REF, head)
    report = stranger.verify("--all", status=1)
    assert {landing["failed_step"] for landing in report["landings"]} - {None} == (
        {"chain"} if broken else set()
    )
    assert report["unattested"] == [stranger.gate.landings[number]["tag"] for number in unattested]


def test_a_receipt_that_no_landing_made_is_found(stranger):
    stranger.write(
        {"production/docs/receipts/uni_authored_uni-authored_2027-01-01_deadbeef.md": "verdict: PASS\n"}
    )
    assert stranger.verify("--all", status=1)["unattested"] == ["uni-authored/2027-01-01/deadbeef"]


def test_a_clone_without_the_evidence_ref_is_told_how_to_fetch_it(stranger):
    stranger.git("update-ref", "-d", REF)
    for what in ("--all", stranger.tag):
        assert "git fetch" in stranger.verify(what, status=1)["how_to_fix"]


def test_one_attestation_says_which_steps_it_could_not_do(stranger, tmp_path):
    path = tmp_path / "one.intoto.json"
    path.write_bytes(b"\xef\xbb\xbf" + stranger.stored(ATTESTATION).replace(b"\n", b"\r\n"))
    stranger.git("update-ref", "-d", REF)
    for cwd, done in ((tmp_path, []), (stranger.root, ["tag and parent", "file hashes"])):
        steps = stranger.verify("--attestation", path, status=0, cwd=cwd)["landings"][0]["steps"]
        assert [step["step"] for step in steps if step["status"] != "not done"] == [
            "signature",
            "statement",
            *done,
        ]
    stranger.verify(stranger.gate.landings[0]["tag"], "--attestation", path, status=1)


def test_a_replay_that_disagrees_fails_with_its_output_and_accuses_nobody(stranger):
    env = {"UNI_GATE_LAUNCHER__ENV": '{"LENIENT": "1"}'}
    done = stranger.gate.cli("verify", stranger.tag, "--replay", cwd=stranger.root, env=env, status=1)
    assert ("could not be reproduced" in done.stdout, "Do not trust" in done.stdout) == (True, False)
    assert done.stderr.endswith("ran\n")


def test_a_replay_runs_the_signed_command(stranger):
    env = {"UNI_GATE_LAUNCHER__COMMANDS": '{"*": ["true"]}'}
    stranger.gate.cli("verify", stranger.tag, "--replay", cwd=stranger.root, env=env)


def test_a_key_can_be_replaced(open_gate):
    gate = open_gate()
    gate.land()
    gate.stop()
    old_key = gate.public_key.rename(gate.folder / "old.pem")
    (gate.state / "signing-key.pem").unlink()
    create_key(gate.state / "signing-key.pem", gate.public_key)
    gate.start().land(new_file("later"))
    assert "step: signature" in gate.verify(status=1).stdout
    gate.verify("--all", "--key", old_key)


def test_the_statement_meets_its_schema(stranger):
    statement = json.loads(base64.b64decode(json.loads(stranger.stored(ATTESTATION))["payload"]))
    assert problems("attestation", statement) == []
    assert (statement["predicate"]["result"], statement["predicate"]["failedTests"]) == ("FAILED", [LAUNCHER])
    del statement["predicate"]["uniLanding"]["approval"]["by"]
    assert problems("attestation", statement)


@pytest.mark.needs("openssl")
def test_openssl_alone_confirms_the_signature_by_the_recipe_in_the_docs(stranger, tmp_path):
    page = (Path(__file__).parents[2] / "docs/verifying.md").read_text()
    (recipe,) = [block for block in re.findall(r"```sh\n(.*?)```", page, re.DOTALL) if "pkeyutl" in block]
    (tmp_path / "public-key.pem").write_bytes(stranger.gate.public_key.read_bytes())
    honest = stranger.stored(ATTESTATION)
    for attestation, status in ((honest, 0), (honest.replace(b'"payload": "ey', b'"payload": "ez'), 1)):
        (tmp_path / ATTESTATION).write_bytes(attestation)
        assert subprocess.run(["sh", "-ec", recipe], cwd=tmp_path).returncode == status


@pytest.mark.needs("cosign")
def test_a_stock_cosign_checks_the_claims_by_the_recipe_in_the_docs(stranger, tmp_path):
    page = (Path(__file__).parents[2] / "docs/verifying.md").read_text()
    (recipe,) = [block for block in re.findall(r"```sh\n(.*?)```", page, re.DOTALL) if "cosign" in block]
    (tmp_path / "public-key.pem").write_bytes(stranger.gate.public_key.read_bytes())
    attestation, receipt = stranger.stored(ATTESTATION), stranger.stored(RECEIPT)
    for signed, shown, status in (
        (attestation, receipt, 0),
        (attestation, receipt + b"\n", 1),
        (attestation.replace(b'"payload": "ey', b'"payload": "ez'), receipt, 1),
    ):
        (tmp_path / ATTESTATION).write_bytes(signed)
        (tmp_path / RECEIPT).write_bytes(shown)
        assert subprocess.run(["sh", "-ec", recipe], cwd=tmp_path).returncode == status


@pytest.mark.slow
def test_a_long_chain_is_verified_in_order_and_a_fault_far_into_it_is_found(open_gate):
    gate = open_gate()
    landed = [gate.land(new_file(str(number))) for number in range(5)]
    gate.repo.git("tag", "-d", landed[3]["tag"])
    code = "from control_plane.cli import main, verify_chain; verify_chain.WORTH_SHARING = 2; main.main()"
    command = [sys.executable, "-c", code, "verify", "--all", "--json"]
    done = subprocess.run(command, cwd=gate.repo.root, env=gate.env, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, gate.verify("--all", "--json", status=1).stdout)
    assert [(each["tag"], each["ok"]) for each in json.loads(done.stdout)["landings"]] == [
        (each["tag"], each is not landed[3]) for each in landed
    ]
