"""The demo's agent, which has stock git, an address and a token, and nothing else."""

import os
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from control_plane.cli.terminal import say
from control_plane.errors import GateError


@dataclass(frozen=True)
class AgentClone:
    folder: Path
    url: str
    token: str

    def clone(self) -> None:
        self.folder.mkdir()
        self._git("clone", "-q", self.url, ".")

    def push(self, name: str, text: str, message: str) -> str:
        """One commit on the branch's tip. Gives the request's id."""
        self._git("reset", "-q", "--soft", "origin/main", is_shown=False)
        (self.folder / name).write_text(text)
        self._git("commit", "-q", "-a", "-m", message, is_shown=False)
        said = self._git("push", "-q", "origin", "HEAD:refs/for/main/greeting")
        return str(re.findall(r"Request (\w+)", said)[0])

    def show_branch(self) -> None:
        self._git("fetch", "-q", is_shown=False)
        self._git("log", "--format=%h %an: %s", "origin/main")

    def _git(self, *arguments: str, is_shown: bool = True) -> str:
        settings = {
            "user.name": "agent",
            "user.email": "agent@localhost",
            "http.extraHeader": f"Authorization: Bearer {self.token}",
        }
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_COUNT": str(len(settings))}
        for number, (key, value) in enumerate(settings.items()):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        done = subprocess.run(
            ["git", *arguments], cwd=self.folder, env=env, capture_output=True, text=True, check=False
        )
        said = done.stdout + done.stderr
        if done.returncode:
            raise GateError(f"The demo's git failed: {said}", "Run `uni-gate doctor`.")
        if is_shown:
            say(f"$ git {shlex.join(arguments)}", "bold")
            for line in said.splitlines():
                say(f"  {line.rstrip()}", "dim")
        return said
