"""The Compose stack on the real engine, for a repository of another user. Needs .ci/wheel-base.sh."""

import json
import os
import re
import secrets
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.gate import BASE_FILES
from tests.support.repos import Repo

MARKS = [
    pytest.mark.docker,
    pytest.mark.slow,
    pytest.mark.needs("curl", "nsenter", "prometheus"),
    pytest.mark.xdist_group("compose"),
    pytest.mark.timeout(600),
]

OWNER = 4321
GATE, PUBLIC, PROMETHEUS = "http://127.0.0.1:8095", "http://127.0.0.1:8096", "http://127.0.0.1:9090"
PROMETHEUS_IMAGE = """
FROM {base}
COPY prometheus /bin/
RUN install -d -o nobody /prometheus
USER nobody
CMD ["prometheus", "--config.file=/etc/prometheus/prometheus.yml", "--storage.tsdb.path=/prometheus"]
"""


class Stack:
    def __init__(self, checkout, folder, files=BASE_FILES, bare=False):
        self.checkout, self.folder = checkout, folder
        self.name = f"uni-test-{secrets.token_hex(4)}"
        self.repo = Repo.create(folder / "a repo $here", files)
        if bare:
            self.repo.git("clone", "-q", "--bare", ".", folder / "bare.git")
            self.repo = Repo(folder / "bare.git")
        self.env = os.environ | {"XDG_STATE_HOME": str(folder / "state")}
        self.run("chown", "-R", f"{OWNER}:{OWNER}", self.repo.root)
        base = os.environ["UNI_GATE_SANDBOX__BASE_IMAGE"]
        (folder / "image").mkdir()
        shutil.copy(shutil.which("prometheus"), folder / "image")
        dockerfile = PROMETHEUS_IMAGE.format(base=base)
        self.run("docker", "build", "-t", self.name, "-f", "-", folder / "image", stdin=dockerfile)
        (checkout / ".env").write_text(
            f"COMPOSE_PROJECT_NAME={self.name}\nCOMPOSE_PROFILES=prometheus\nUNI_PROMETHEUS_IMAGE={self.name}\n"
            f"BASE={os.environ['UNI_TEST_WHEEL_BASE']}\nCONTROL_PLANE_BASE={base}"
        )

    def run(self, *command, status=0, stdin="", cwd=None):
        options = {"cwd": cwd or self.checkout, "env": self.env, "capture_output": True, "text": True}
        done = subprocess.run(list(map(str, command)), input=stdin, **options)
        assert status in (None, done.returncode), done.stdout + done.stderr
        return done

    def up(self, *options):
        return self.run("deploy/up.sh", self.repo.root, *options).stdout

    @contextmanager
    def running(self, *options):
        try:
            first_words = self.up(*options)
            self.env |= dict(re.findall(r"(UNI_GATE_\w+_TOKEN)=(\S+)", first_words))
            [self.config] = re.findall(r"^Config: +(.+)", first_words, re.MULTILINE)
            yield self
        finally:
            print(self.compose("logs", status=None).stdout)
            self.compose("down", "--volumes", "--rmi", "all", status=None)

    def compose(self, *arguments, **options):
        return self.run("docker", "compose", *arguments, **options)

    def inside(self, service, *command, **options):
        tokens = (
            ["-e", "UNI_GATE_AGENT_TOKEN", "-e", "UNI_GATE_OPERATOR_TOKEN"] if service != "public" else []
        )
        return self.compose("exec", "-T", *tokens, service, *command, **options)

    def on_host(self, *command, **options):
        """The engine publishes ports on the loopback of its own network namespace."""
        netns = os.environ["UNI_TEST_ENGINE_NETNS"]
        return self.run("nsenter", f"--net={netns}", *command, **options).stdout

    def inspect(self, service):
        container = self.compose("ps", "--quiet", service).stdout.strip()
        return json.loads(self.run("docker", "inspect", container).stdout)[0]

    def ask_public(self, tool, **arguments):
        """As a stranger would, waiting when told to."""
        call = {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/call",
            "params": {"name": tool, "arguments": arguments},
        }
        curl = [
            "curl",
            "--silent",
            "--fail",
            "--retry",
            "3",
            "-H",
            "Accept: application/json, text/event-stream",
        ]
        reply = self.on_host(*curl, "--json", json.dumps(call), f"{PUBLIC}/mcp")
        return json.loads(reply)["result"]["structuredContent"]["result"]
