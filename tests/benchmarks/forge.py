"""Gitea, set up to be as quick as it can be. It runs no test and signs nothing."""

import os
import re
import secrets
import shutil
import socket
import subprocess
from contextlib import closing, contextmanager, suppress

import httpx2

from tests.support.flow import Clone
from tests.support.repos import Repo
from tests.support.waiting import eventually

NOBODY = 65534
OWNER = "maintainer"
SETTINGS = """\
RUN_MODE = prod
WORK_PATH = {home}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
[queue]
TYPE = channel
BATCH_LENGTH = 1
[indexer]
ISSUE_INDEXER_TYPE = db
[repository.pull-request]
; After a merge, it checks only the pull request that is looked at next.
DELAY_CHECK_FOR_INACTIVE_DAYS = 0
[repository.signing]
SIGNING_KEY = none
[actions]
ENABLED = false
[packages]
ENABLED = false
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Error
"""


class Forge:
    def __init__(self, http, token, origin, folder):
        self._http = http
        http.post("/user/repos", json={"name": "project", "default_branch": "main"}).raise_for_status()
        address = f"http://{OWNER}:{token}@127.0.0.1:{http.base_url.port}/{OWNER}/project.git"
        self._api = f"/repos/{OWNER}/project"
        http.patch(self._api, json={"has_pull_requests": True, "allow_fast_forward_only_merge": True})
        origin.git("push", "-q", address, "main")
        eventually(lambda: not http.get(self._api).json()["empty"])
        Repo(folder).git("clone", "-q", address, "clone")
        self.clone = Clone(folder / "clone")

    def push(self, topic):
        done = self.clone.attempt("push", "origin", f"HEAD:refs/for/main/{topic}")
        assert done.returncode == 0, done.stderr
        return re.search(r"/pulls/(\d+)", done.stderr)[1]

    def get_ready(self, number):
        """It is handed a green status, and has checked the pull request."""
        status, commit = {"state": "success", "context": "tests"}, self._look_at(number)["head"]["sha"]
        self._http.post(f"{self._api}/statuses/{commit}", json=status).raise_for_status()
        eventually(lambda: self._look_at(number)["mergeable"])
        return number

    def approve(self, number, style="fast-forward-only"):
        """The call to merge stands for the approval. It is refused until the pull request is checked."""

        def merges():
            answer = self._http.post(f"{self._api}/pulls/{number}/merge", json={"Do": style})
            if not answer.is_success:
                assert "try again" in answer.text, answer.text
                eventually(lambda: self._look_at(number)["mergeable"], longest_pause=0.01)
            return answer.is_success

        eventually(merges, longest_pause=0.01)

    def approve_all(self, numbers):
        """In turn, since of merges that overlap only one succeeds."""
        for number in numbers:
            self.approve(number, "squash")

    def _look_at(self, number):
        return self._http.get(f"{self._api}/pulls/{number}").json()


@contextmanager
def running_forge(folder, origin):
    program = shutil.which("gitea", path=f"{os.environ.get('UNI_BENCH_FORGE')}/bin:{os.environ['PATH']}")
    assert program, "Gitea is missing. Put it on PATH: conda-forge has it."
    home = folder / "gitea"
    home.mkdir(parents=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (home / "app.ini").write_text(SETTINGS.format(home=home, port=port))
    options = {"env": {"PATH": os.environ["PATH"], "HOME": str(home)}, "cwd": home}
    if os.geteuid() == 0:  # It refuses to run as root.
        options |= {"user": NOBODY, "group": NOBODY}
        for each in (home, home / "app.ini"):
            os.chown(each, NOBODY, NOBODY)

    def gitea(*arguments):
        return [program, "--config", home / "app.ini", *arguments]

    def run(*arguments):
        return subprocess.run(gitea(*arguments), check=True, capture_output=True, text=True, **options).stdout

    run("migrate")
    person = ("--username", OWNER, "--email", f"{OWNER}@example.invalid", "--password", secrets.token_hex())
    run("admin", "user", "create", *person, "--must-change-password=false")
    token = run("admin", "user", "generate-access-token", "--username", OWNER, "--raw").split()[-1]
    http = httpx2.Client(
        base_url=f"http://127.0.0.1:{port}/api/v1",
        headers={"Authorization": f"token {token}"},
        timeout=300,
        trust_env=False,
    )

    def answers():
        with suppress(httpx2.TransportError):
            return http.get("/version").is_success

    with closing(http), subprocess.Popen(gitea("web"), stdout=subprocess.DEVNULL, **options) as server:
        try:
            eventually(answers)
            yield Forge(http, token, origin, folder)
        finally:
            server.terminate()
