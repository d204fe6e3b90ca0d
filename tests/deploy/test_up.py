import hashlib
import shutil
import socket
import subprocess
import sys
import tempfile

import pytest

# All that the script may call. macOS has no GNU `stat`, `sed -i`, `realpath -m` or `sha256sum`.
POSIX_TOOLS = ("awk", "cat", "chmod", "chown", "dirname", "ls", "mkdir", "touch")
# A stand-in for the `docker` command. test_compose.py has the real one.
DOCKER = """
case "$*" in
    context*) echo "unix://$SOCKET" ;;
    info*) echo "$SYSTEM" ;;
    *" stat "*) echo 77 ;;
    *" init "*) for last; do :; done; echo "init in group $UNI_SOCKET_GROUP with $last" ;;
    *" token add "*) echo '{"token": "secret"}' ;;
esac
"""


@pytest.mark.parametrize(
    ("repo", "advice"), [("", "make up REPO="), ("no/such/folder", "has no .git folder")]
)
def test_up_says_what_is_wrong_with_the_repository(request, tmp_path, repo, advice):
    script = request.config.rootpath / "deploy/up.sh"
    done = subprocess.run([script, repo], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert advice in done.stderr


@pytest.mark.parametrize(
    ("kernel", "system", "mounted"),
    [
        ("Darwin", "Docker Desktop", "/var/run/docker.sock"),
        ("Linux", "Docker Desktop", "/var/run/docker.sock"),
        ("Darwin", "Ubuntu 24.04", "/var/run/docker.sock"),
        ("Linux", "Ubuntu 24.04", None),
    ],
)
def test_up_needs_no_gnu_tool_and_mounts_the_socket_that_the_engine_has(
    request, tmp_path, kernel, system, mounted
):
    project, tools, repo = tmp_path / "project", tmp_path / "bin", tmp_path / "home/a repo $here"
    for folder in (project / "deploy", tools, repo / ".git"):
        folder.mkdir(parents=True)
    script = shutil.copy(request.config.rootpath / "deploy/up.sh", project / "deploy")
    (project / ".env").write_text("UNI_REPO='/old'\nTUNNEL_TOKEN='$kept `too`'")
    for name in POSIX_TOOLS:
        (tools / name).symlink_to(shutil.which(name))
    (tools / "python3").symlink_to(sys.executable)
    for name, text in {"docker": DOCKER, "uname": f"echo {kernel}"}.items():
        (tools / name).write_text(f"#!/bin/sh\n{text}\n")
        (tools / name).chmod(0o755)
    with tempfile.TemporaryDirectory() as short, socket.socket(socket.AF_UNIX) as engine:
        engine.bind(own := f"{short}/docker.sock")
        env = {"PATH": str(tools), "HOME": str(repo.parent), "SOCKET": own, "SYSTEM": system}
        command = [script, "~/a repo $here", "--launcher", "a b.sh"]
        done = subprocess.run(command, env=env | {"POSIXLY_CORRECT": "1"}, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    home = repo.parent / f".local/state/uni-gate/compose-{hashlib.sha256(bytes(repo)).hexdigest()[:12]}"
    assert (project / ".env").read_text().splitlines() == [
        "TUNNEL_TOKEN='$kept `too`'",
        f"UNI_REPO='{repo}'",
        f"UNI_HOME='{home}'",
        f"UNI_OWNER={repo.stat().st_uid}:{repo.stat().st_gid}",
        f"UNI_SOCKET='{mounted or own}'",
        "UNI_SOCKET_GROUP=77",
    ]
    assert "init in group 77 with a b.sh\n" in done.stdout
    assert (home / "metrics-token").read_text() == "secret\n"
