"""A real control plane in its own process, driven by the real MCP client and plain HTTP."""

import asyncio
import json
import os
import signal
import subprocess
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support import forks
from tests.support.forks import UNI_GATE
from tests.support.repos import Repo
from tests.support.waiting import eventually

SPEC, LAUNCHER, REVIEW = "docs/specs/fruit.md", "runs/check.sh", "docs/receipts/lab_team_review_1.md"
BASE_FILES = {
    "fruit.txt": "apple\nbanana\ncherry\n",
    SPEC: "# Fruit\n",
    LAUNCHER: "echo checked\n",
    REVIEW: "---\nmerged_verdict: SIGN\n---\nFine.\n",
}
EDIT = "--- a/fruit.txt\n+++ b/fruit.txt\n@@ -1,3 +1,3 @@\n apple\n-banana\n+blueberry\n cherry\n"
BOTH_SANDBOXES = ["bwrap", pytest.param("docker", marks=pytest.mark.docker)]


def new_file(name, text="new\n"):
    """A diff that creates one file."""
    lines = text.removesuffix("\n").split("\n")
    return f"--- /dev/null\n+++ b/{name}\n@@ -0,0 +1,{len(lines)} @@\n" + "".join(f"+{x}\n" for x in lines)


class LiveGate:
    """`env` holds settings such as UNI_GATE_LAUNCHER__TIMEOUT_SECONDS."""

    def __init__(self, folder, files=None, *, sandbox="bwrap", env=None, repo=None, init=()):
        self.folder = Path(folder)
        self.repo = repo or Repo.create(self.folder / "repo", BASE_FILES | (files or {}))
        self.state, self.log = self.folder / "state", self.folder / "server.log"
        self.env = os.environ | {"UNI_GATE_STATE": str(self.state), "NO_COLOR": "1"} | (env or {})
        self.process = self.url = None
        self.client_headers = {}
        self.http = httpx2.Client(timeout=120, trust_env=False, verify=False)
        made = json.loads(self.cli("init", "--sandbox", sandbox, *init, "--json").stdout)
        self.agent_token, self.operator_token = made["agent_token"], made["operator_token"]
        self.public_key, self.public_root = Path(made["public_key"]), Path(made["public_root"])
        self.env |= {"UNI_GATE_AGENT_TOKEN": self.agent_token, "UNI_GATE_OPERATOR_TOKEN": self.operator_token}

    def cli(self, *args, status=0, stdin="", cwd=None, env=None):
        args, cwd, env = list(map(str, args)), cwd or self.repo.root, self.env | (env or {})
        if forks.can_stand_in_for(UNI_GATE, env):
            done = forks.run(UNI_GATE, args, cwd, env, stdin)
        else:
            command = [*UNI_GATE, *args]
            done = subprocess.run(command, cwd=cwd, env=env, input=stdin, capture_output=True, text=True)
        assert "Traceback" not in done.stderr, done.stderr
        assert status is None or done.returncode == status, done.stdout + done.stderr
        return done

    def start(self, command=UNI_GATE, cwd=None, **popen):
        address = self.state / "address"
        address.unlink(missing_ok=True)
        args = ["serve", "--port", self.url.rpartition(":")[2] if self.url else "0"]
        cwd = cwd or self.repo.root
        if forks.can_stand_in_for(command, self.env) and not popen:
            self.process = forks.Fork(command, args, cwd, self.env, [os.devnull, self.log, self.log])
        else:
            popen = {"cwd": cwd, "env": self.env, "start_new_session": True} | popen
            with self.log.open("ab") as log:
                self.process = subprocess.Popen([*command, *args], **popen, stdout=log, stderr=log)
        eventually(lambda: self.process.poll() is not None or (address.exists() and address.read_text()))
        assert self.process.poll() is None, self.log.read_text()
        self.url = address.read_text()
        assert self.is_healthy(), self.log.read_text()
        return self

    def is_healthy(self):
        with suppress(httpx2.TransportError):
            return self.http.get(f"{self.url}/healthz").is_success
        return False

    def stop(self):
        if self.process and self.process.poll() is None:
            self.process.terminate()
            try:
                assert self.process.wait(90) == 0, self.log.read_text()
            finally:
                self.kill()

    def kill(self):
        """SIGKILL the server and its git children, as a power cut would."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def add_token(self, name, role):
        return json.loads(self.cli("token", "add", name, "--role", role, "--json").stdout)["token"]

    @asynccontextmanager
    async def session(self, token=None, **options):
        headers = {"Authorization": f"Bearer {token or self.agent_token}"} | self.client_headers
        async with (
            httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False, verify=False) as http,
            Client(streamable_http_client(f"{self.url}/prod-mcp", http_client=http), **options) as client,
        ):
            yield client

    def call(self, tool, arguments=None, token=None):
        """The flat reply, which is checked against the contract's shape on the way."""

        async def call():
            async with self.session(token) as client:
                return await client.call_tool(tool, arguments or {})

        result = asyncio.run(call())
        reply = result.structured_content
        assert json.loads(result.content[0].text) == reply
        assert set(reply) - {"audit_id", "how_to_fix"} == {
            "ok",
            "tool",
            "data",
            "evidence_class",
            "provenance",
            "help",
            "docs",
        }
        assert bool(reply.get("how_to_fix")) == (not reply["ok"])
        assert result.is_error == (reply["evidence_class"] == "Sec")
        return reply

    def arguments(self, diff=EDIT, *, spec=SPEC, launcher=LAUNCHER, review=REVIEW, **bundle):
        return {
            "diff": diff,
            "spec_path": spec,
            "red_launcher_path": launcher,
            "review_verdict_path": review,
            "evidence_bundle": {
                "schema_version": 1,
                "git_head_sha": self.repo.head(),
                "timestamp": datetime.now(UTC).isoformat(),
                "typed_spec_path": spec,
                "paired_red_launcher_path": launcher,
                "lab_team_review_receipt_path": review,
            }
            | bundle,
        }

    def propose(self, diff=EDIT, token=None, **options):
        return self.call("uni_propose_change", self.arguments(diff, **options) | {"wait_seconds": 0}, token)

    def file(self, diff=EDIT, token=None, **options):
        """Propose what must be accepted, and give its request id."""
        reply = self.propose(diff, token, **options)
        assert reply["data"].get("state") == "pending", reply
        return reply["data"]["request_id"]

    def api(self, path, body=None, token=None):
        headers = {"Authorization": f"Bearer {token or self.operator_token}"}
        return self.http.request(
            "GET" if body is None else "POST", self.url + path, json=body, headers=headers
        )

    def facts(self, request_id):
        return self.api(f"/api/proposals/{request_id}").raise_for_status().json()

    def decide(self, request_id, decision="approve", token=None, **body):
        body = {"decision": decision, "tree": self.facts(request_id)["tree"]} | body
        return self.api(f"/api/proposals/{request_id}/decision", body, token)

    def outcome(self, request_id, seconds=200):
        return self.call("approvals_status", {"request_id": request_id, "wait_seconds": seconds})["data"]

    def approve(self, request_id):
        self.decide(request_id).raise_for_status()
        return self.outcome(request_id)

    def land(self, diff=EDIT, token=None, **options):
        """The `data` of a landing, whatever its verdict."""
        data = self.approve(self.file(diff, token, **options))
        assert data["state"] == "landed", data
        return data

    def verify(self, *what, status=0):
        return self.cli("verify", *(what or ["--all"]), "--key", self.public_key, status=status)

    def published(self):
        """The text of every public file. One that is being written has another name, which soon goes."""
        paths = (path for path in self.public_root.rglob("*") if not path.name.startswith("."))
        return "".join(path.read_text() for path in paths if path.is_file())

    def audit(self):
        return [json.loads(line) for line in self.cli("audit").stdout.splitlines()]


@contextmanager
def running_gate(folder, files=None, kind=LiveGate, **options):
    gate = kind(folder, files, **options)
    with gate.http:
        try:
            yield gate.start()
        finally:
            gate.stop()
