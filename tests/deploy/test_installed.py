"""The package works with no checkout beside it."""

import secrets
import subprocess
import sys
from contextlib import closing

import docker
import pytest

from tests.support import gate as support
from tests.support.gate import BOTH_SANDBOXES, LiveGate

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("installed")]


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *map(str, arguments)], check=True)


@pytest.fixture(scope="module", params=["wheel", "git"])
def command(request, checkout, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    source = f"git+{checkout.as_uri()}"
    if request.param == "wheel":
        uv("build", "--out-dir", folder, checkout)  # By way of the source distribution.
        [source] = folder.glob("*.whl")
    uv("venv", "--python", sys.executable, folder / "venv")
    uv("pip", "install", "--python", folder / "venv", source)
    return [str(folder / "venv/bin/uni-gate")]


@pytest.mark.parametrize("sandbox", BOTH_SANDBOXES)
def test_an_installed_gate_lands_a_change(command, sandbox, tmp_path, monkeypatch):
    monkeypatch.setattr(support, "UNI_GATE", command)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    image = f"uni-test-installed:{secrets.token_hex(4)}"  # Missing, so `init` has to build it.
    gate = LiveGate(tmp_path, sandbox=sandbox, env={"UNI_GATE_SANDBOX__IMAGE": image})
    with gate.http:
        try:
            landed = gate.start(command).land()
        finally:
            gate.stop()
    assert landed["verdict"] == "PASS"
    assert "blueberry" in gate.repo.git("show", f"{landed['tag']}:fruit.txt")
    gate.verify(landed["tag"])
    if sandbox == "docker":
        with closing(docker.from_env()) as engine:
            assert engine.images.get(image).id in gate.repo.read(landed["receipt_path"])
            engine.images.remove(image)
