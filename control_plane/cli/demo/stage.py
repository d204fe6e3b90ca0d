"""The demo's own gate and public server, as real processes that end with it."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from control_plane.cli.client import Client
from control_plane.cli.demo.agent import AgentClone
from control_plane.cli.demo.sample import LAUNCHER, SPEC, create_sample
from control_plane.cli.operator_client import OperatorClient
from control_plane.errors import GateError

# The demo takes the user's sandbox settings, and never their state, webhook or public folder.
_INHERITED = ("UNI_GATE_SANDBOX__", "UNI_GATE_KUBERNETES__")


@dataclass(frozen=True)
class Stage:
    repo: Path
    agent: Client
    operator: OperatorClient
    public_url: str
    public_key: Path
    sandbox: str
    clone: AgentClone


@contextmanager
def set_stage(sandbox: str | None) -> Iterator[Stage]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="uni-gate-demo-")))
        repo = folder / "repo"
        create_sample(repo)
        env = {
            k: v for k, v in os.environ.items() if not k.startswith("UNI_GATE_") or k.startswith(_INHERITED)
        }
        env["UNI_GATE_STATE"] = str(folder / "state")
        gate = [sys.executable, "-P", "-m", "control_plane", "--repo", str(repo)]
        chosen = ["--sandbox", sandbox] if sandbox else []
        init = subprocess.run(
            [*gate, "init", "--json", "--launcher", LAUNCHER, "--spec", SPEC, *chosen],
            env=env,
            stdout=subprocess.PIPE,
            check=False,
        )
        if init.returncode:
            raise GateError("The demo has no sandbox to run in.", "Do what the message above says.")
        made = json.loads(init.stdout)
        public = [sys.executable, "-P", "-m", "public_mcp.cli", "--root", made["public_root"]]
        servers = [
            stack.enter_context(_Server(command, env, folder)) for command in ([*gate, "serve"], public)
        ]
        url, public_url = (server.url_when_ready() for server in servers)
        agent, operator = (
            Client(url, made["agent_token"]),
            OperatorClient(Client(url, made["operator_token"])),
        )
        clone = AgentClone(folder / "agent", f"{url}/git", made["agent_token"])
        yield Stage(repo, agent, operator, public_url, Path(made["public_key"]), made["sandbox"], clone)


class _Server:
    def __init__(self, command: list[str], env: dict[str, str], folder: Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self._url, self._log = f"http://127.0.0.1:{port}", folder / f"{port}.log"
        with self._log.open("wb") as log:
            self._process = subprocess.Popen([*command, "--port", str(port)], env=env, stdout=log, stderr=log)

    def url_when_ready(self) -> str:
        refused = retry_if_exception_type(httpx2.TransportError)
        for attempt in Retrying(
            retry=refused, wait=wait_fixed(0.05), stop=stop_after_delay(60), reraise=True
        ):
            with attempt:
                if self._process.poll() is not None:
                    raise GateError(
                        f"A server of the demo stopped: {self._log.read_text()}", "Do what it says."
                    )
                httpx2.get(f"{self._url}/healthz", trust_env=False, verify=False)
        return self._url

    def __enter__(self) -> _Server:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.terminate()
        self._process.wait()
