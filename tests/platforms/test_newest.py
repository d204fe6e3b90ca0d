"""The newest git, as conda-forge builds it."""

import os
import subprocess

import pytest

from tests.support.forks import UNI_GATE


@pytest.mark.slow
@pytest.mark.given("UNI_TEST_NEWEST")
def test_the_demo_runs_on_it(tmp_path):
    newest = os.environ["UNI_TEST_NEWEST"]
    env = os.environ | {"PATH": f"{newest}/bin:{os.environ['PATH']}"}

    def says(*command):
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    assert says("git", "--exec-path").startswith(newest)
    assert "Verified" in says(*UNI_GATE, "demo", "--yes")
