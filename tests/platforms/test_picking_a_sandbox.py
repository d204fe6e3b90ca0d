"""`init` believes in a sandbox only when one has run, and shows why an image could not be built."""

import json
import os
import secrets
import subprocess
from contextlib import closing
from io import BytesIO

import docker
import pytest

from tests.support.gate import BASE_FILES, UNI_GATE
from tests.support.repos import Repo

pytestmark = pytest.mark.docker


@pytest.fixture
def image_with():
    tag = f"test{secrets.token_hex(4)}:1"
    with closing(docker.from_env()) as client:

        def build(step):
            recipe = (
                f"FROM {os.environ.get('UNI_GATE_SANDBOX__BASE_IMAGE', 'python:3.15-slim')}\nRUN {step}\n"
            )
            client.images.build(fileobj=BytesIO(recipe.encode()), tag=tag, rm=True)
            return tag

        yield build
        client.images.remove(tag)


@pytest.fixture
def init(tmp_path):
    repo = Repo.create(tmp_path / "repo", BASE_FILES)

    def run(*options, **sandbox):
        env = os.environ | {f"UNI_GATE_SANDBOX__{key.upper()}": value for key, value in sandbox.items()}
        env["UNI_GATE_STATE"] = str(tmp_path / "state")
        command = [*UNI_GATE, "init", "--json", *options]
        return subprocess.run(command, cwd=repo.root, env=env, capture_output=True, text=True)

    return run


def test_an_engine_that_answers_and_cannot_run_a_launcher_is_not_picked(init, image_with, tmp_path):
    image = image_with("rm -f /usr/bin/git /bin/git")
    refused = init("--sandbox", "docker", image=image)
    assert refused.returncode == 1
    assert "The docker sandbox does not work here" in refused.stderr
    assert "'git'" in refused.stderr
    assert "doctor" not in refused.stderr
    assert not (tmp_path / "state").exists()
    picked = init(image=image)
    assert "Trying bwrap instead" in picked.stderr
    assert json.loads(picked.stdout)["sandbox"] == "bwrap"


def test_a_failed_build_shows_its_output(init, image_with):
    apt = r"""printf '#!/bin/sh\necho "E: No mirror" "answers" >&2; exit 100\n' >/usr/local/bin/apt-get"""
    base = image_with(f"rm -f /usr/bin/git /bin/git; {apt}; chmod +x /usr/local/bin/apt-get")
    refused = init("--sandbox", "docker", image=f"{base}-built", base_image=base)
    assert refused.returncode == 1
    assert "\n    E: No mirror answers\n" in refused.stderr
