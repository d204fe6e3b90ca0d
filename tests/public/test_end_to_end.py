import pytest

from tests.public.rig import PublicServer, sha256
from tests.support.gate import running_gate
from tests.support.waiting import eventually


@pytest.mark.needs("bwrap")
def test_a_stranger_reads_and_verifies_a_landing_even_with_the_control_plane_down(tmp_path):
    with running_gate(tmp_path) as gate, PublicServer(gate.public_root) as public:

        def listed():
            return {
                row["path"]: row["sha256"]
                for row in public.call("list_evidence_bundles")["result"]["bundles"]
            }

        def read(path):
            return public.call("read_evidence_bundle", bundle_sha=listed()[path])["result"]["content"]

        landing = gate.land()
        receipt = read(landing["receipt_path"])
        assert receipt == gate.repo.read(landing["receipt_path"])
        assert sha256(receipt) == landing["receipt_sha256"]
        facts = public.call("get_self_audit")["data"]["gate"]
        assert facts == gate.call("uni_self_audit")["data"]["gate"]
        assert facts["evidence_head"] == gate.repo.git("rev-parse", "refs/uni/evidence")

        gate.repo.commit({"docs/receipts/later.md": "later"})
        eventually(lambda: "docs/receipts/later.md" in listed())
        gate.stop()

        attestation, key = tmp_path / "attestation.json", tmp_path / "key.pem"
        attestation.write_text(read(landing["receipt_path"].removesuffix(".md") + ".intoto.json"))
        key.write_text(facts["public_key"])
        gate.cli("verify", landing["tag"], "--attestation", attestation, "--key", key)
        assert str(tmp_path) not in gate.published()
