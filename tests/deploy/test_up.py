import subprocess

import pytest


@pytest.mark.parametrize(
    ("repo", "advice"), [("", "make up REPO="), ("no/such/folder", "has no .git folder")]
)
def test_up_says_what_is_wrong_with_the_repository(request, tmp_path, repo, advice):
    script = request.config.rootpath / "deploy/up.sh"
    done = subprocess.run([script, repo], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert advice in done.stderr
