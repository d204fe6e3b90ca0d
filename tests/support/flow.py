"""A gate as `init --launcher` sets it up, and agents that reach it with stock git."""

import json
import re
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from tests.support.gate import BASE_FILES, LAUNCHER, LiveGate, new_file
from tests.support.repos import GIT_ENV, Repo
from tests.support.waiting import eventually

# It fails on a file named `bad`, and on `left` beside `right`.
PICKY = "echo checked\nif test -e bad || test -e left -a -e right; then echo 'no good' >&2; exit 1; fi\n"
BY_HAND = {"UNI_GATE_BRANCH__MERGE": "false"}


class FlowGate(LiveGate):
    def __init__(self, folder, files=None, *, bare=False, repo=None, init=(), **options):
        repo = repo or Repo.create(Path(folder, "repo"), BASE_FILES | {LAUNCHER: PICKY} | (files or {}))
        if bare:
            repo.git("clone", "-q", "--bare", ".", "../bare.git")
            repo = Repo(Path(folder, "bare.git"))
        super().__init__(folder, repo=repo, init=("--launcher", LAUNCHER, *init), **options)
        self._clones = 0

    def send(self, diff, title="Change something", token=None, **more):
        arguments = {"diff": diff, "title": title, "wait_seconds": 0} | more
        return self.call("uni_submit_change", arguments, token)

    def submit(self, diff, title="Change something", token=None, **more):
        """Submit what must be accepted, and give its request id."""
        reply = self.send(diff, title, token, **more)
        assert reply["data"].get("state") == "pending", reply
        return reply["data"]["request_id"]

    def add(self, name, text="new\n", **more):
        return self.submit(new_file(name, text), f"Add {name}", **more)

    def merge(self, diff, title="Change something", **more):
        data = self.approve(self.submit(diff, title, **more))
        assert data["merge"]["state"] == "merged", data
        return data

    def queue(self, request_id):
        self.api(f"/api/proposals/{request_id}/merge", {}).raise_for_status()

    def rehearsal(self, request_id):
        return eventually(lambda: (found := self.facts(request_id)["rehearsal"])["state"] == "done" and found)

    def held_up(self, request_id):
        """Why its merge waits."""
        return eventually(
            lambda: (found := self.facts(request_id)["merge"])["state"] == "queued" and found["reason"]
        )

    def read(self, request_id, part, token=None):
        text, offset = "", 0
        while offset is not None:
            arguments = {"request_id": request_id, "part": part, "offset": offset}
            page = self.call("uni_read_change", arguments, token)["data"]
            text, offset = text + page["text"], page["next_offset"]
        return text

    def count_runs(self, tree):
        with closing(sqlite3.connect(self.state / "state.sqlite3")) as database:
            return database.execute("SELECT count(*) FROM runs WHERE tree = ?", (tree,)).fetchone()[0]

    def subjects(self, since):
        return self.repo.git("log", "--reverse", "--format=%s", f"{since}..main").splitlines()

    def signed(self, revision="refs/uni/evidence"):
        """The facts of an entry in the evidence chain."""
        from control_plane.record.attestation import claimed_facts
        from control_plane.record.format1 import ATTESTATION

        return claimed_facts(self.repo.raw("show", f"{revision}:{ATTESTATION}"))

    def verify_branch(self, status=0):
        return json.loads(self.verify("--branch", "main", "--json", status=status).stdout)

    def git_url(self, token=None):
        return f"{self.url}/git".replace("://", f"://agent:{token or self.agent_token}@")

    def clone(self, *options, token=None):
        self._clones += 1
        folder = self.folder / f"clone-{self._clones}"
        Repo(self.folder).git("clone", "-q", *options, self.git_url(token), folder)
        return Clone(folder)


class Clone(Repo):
    def attempt(self, *arguments):
        command = ["git", *arguments]
        env = GIT_ENV | {"GIT_TERMINAL_PROMPT": "0"}
        return subprocess.run(command, cwd=self.root, env=env, capture_output=True, text=True)

    def push(self, topic="work", branch="main"):
        done = self.attempt("push", "origin", f"HEAD:refs/for/{branch}/{topic}".rstrip("/"))
        assert done.returncode == 0, done.stderr
        return re.search(r"Request (\w+)", done.stderr)[1]

    def refused(self, *arguments):
        done = self.attempt(*(arguments or ("push", "origin", "HEAD:refs/for/main/work")))
        assert done.returncode, done.stderr
        return done.stderr
