"""The newest Python and git, as conda-forge builds them."""

import os
import subprocess
import sys

import pytest


@pytest.mark.slow
@pytest.mark.given("UNI_TEST_NEWEST")
def test_the_demo_runs_on_them(request, tmp_path):
    newest, venv = os.environ["UNI_TEST_NEWEST"], tmp_path / "venv"
    env = os.environ | {"PATH": f"{newest}/bin:{os.environ['PATH']}", "UV_PROJECT_ENVIRONMENT": str(venv)}

    def says(*command):
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    project = ("--project", request.config.rootpath, "--python", f"{newest}/bin/python")
    says(sys.executable, "-m", "uv", "sync", "--frozen", "--no-dev", *project)
    assert says(venv / "bin/python", "--version").startswith("Python 3.14.")
    assert says("git", "--exec-path").startswith(newest)
    assert "Verified" in says(venv / "bin/uni-gate", "demo", "--yes")
