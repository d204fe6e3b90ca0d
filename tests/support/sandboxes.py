"""A repository with a supply of real sandboxes, and jobs whose tree git derives independently."""

import base64
import json
import os
import secrets
from contextlib import ExitStack, closing, suppress
from functools import cache
from pathlib import Path

import docker
import pytest

from control_plane.config.load import Config
from control_plane.git.repository import open_repository
from control_plane.runs.runner import Runner
from control_plane.sandboxes.choice import open_sandboxes, set_up
from control_plane.sandboxes.interface import Job
from tests.support.repos import Repo

DOCKER = pytest.param("docker", marks=pytest.mark.docker)
KUBERNETES = pytest.param("kubernetes", marks=pytest.mark.kubernetes)
on_every_kind = pytest.mark.parametrize("kind", ["bwrap", DOCKER, KUBERNETES])
on_local_kinds = pytest.mark.parametrize("kind", ["bwrap", DOCKER])
# Enough objects for a snapshot.
MANY_FILES = {f"many/{number % 7}/{number}.txt": f"{number}\n" for number in range(150)}


@cache
def set_up_once(kind):
    set_up(Config(sandbox={"kind": kind}), print)


class Bench:
    def __init__(self, folder, kind):
        self.folder, self.kind = folder, kind
        self.owner = f"test{secrets.token_hex(4)}"
        self.cache = folder / "state/cache"
        self._stack = ExitStack()

    def create(self, files=None, *init_options):
        self.repo = Repo.create(self.folder / "repo", {"README": "text\n"} | (files or {}), *init_options)
        return self

    def open(self, serving=False, sandbox=None, **launcher):
        sections = {"sandbox": {"kind": self.kind} | (sandbox or {})}
        sections["launcher"] = {"timeout_seconds": 60, "memory_mib": 256, "disk_mib": 64} | launcher
        if self.kind == "kubernetes":
            from tests.support.cluster import cluster_config

            sections["kubernetes"] = cluster_config()
        set_up_once(self.kind)
        self.cache.parent.mkdir(mode=0o700, exist_ok=True)
        self.config = Config(**sections)
        self.sandboxes = open_sandboxes(
            self.config,
            self._stack.enter_context(open_repository(self.repo.root)),
            owner=self.owner,
            cache=self.cache if serving else None,
            hidden=[self.cache.parent],
        )
        self.runner = Runner(self.config, self.sandboxes, serving=serving)
        self._stack.callback(self.sandboxes.close)
        return self

    def close(self):
        self._stack.close()

    def tree(self):
        return self.repo.git("rev-parse", "HEAD^{tree}")

    def job(self, command, changes=None):
        """A job on HEAD. `changes` maps a path to text, bytes, (mode, content) or None."""
        base, env = self.tree(), {"GIT_INDEX_FILE": str(self.folder / "index")}
        self.repo.git("read-tree", base, env=env)
        rows = b""
        for path, value in (changes or {}).items():
            mode, content = value if isinstance(value, tuple) else ("100644", value)
            data = content.encode() if isinstance(content, str) else content or b""
            oid = self.repo.git("hash-object", "-w", "--no-filters", "--stdin", stdin=data)
            rows += os.fsencode(f"{0 if content is None else mode} {oid}\t{path}\0")
        self.repo.git("update-index", "-z", "--index-info", stdin=rows, env=env)
        tree = self.repo.git("write-tree", env=env)
        diff = self.repo.raw("diff-tree", "--binary", "-M", base, tree)
        command = ["sh", "-c", command] if isinstance(command, str) else command
        return Job(base, diff, list(changes or {}), tree, command)

    def run(self, command, changes=None):
        return self.sandboxes.run(self.job(command, changes))

    def says(self, command, changes=None):
        run = self.run(command, changes)
        assert (run.exit_code, run.limit_passed) == (0, None), run
        return os.fsdecode(run.stdout)

    def in_engine(self):
        """This bench's containers and volumes."""
        ours = {"label": f"uni-gate.owner={self.owner}"}
        with closing(docker.from_env()) as client:
            return client.api.containers(all=True, filters=ours), client.api.volumes(ours)["Volumes"] or []

    def left_in_engine(self):
        """All but one snapshot, which a server keeps for the next."""
        (containers, volumes), kept = self.in_engine(), self.snapshots()[:1]
        return containers + [volume for volume in volumes if volume["Name"] not in kept]

    def snapshots(self):
        if self.kind == "docker":
            return [volume["Name"] for volume in self.in_engine()[1] if "snapshot" in volume["Name"]]
        return [path.name for path in self.cache.glob("snapshots/*")]

    def idle_sandboxes(self):
        if self.kind == "docker":
            running = [each for each in self.in_engine()[0] if each["State"] == "running"]
            return {each["Id"] for each in running if any(m["Destination"] == "/tmp" for m in each["Mounts"])}
        return set(processes_with("--hostname", parent=os.getpid()))


def processes_with(word, parent=None):
    """The ids of this machine's processes that have `word` as an argument."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if word.encode() in (folder / "cmdline").read_bytes().split(b"\0") and (
                parent is None or f"\nPPid:\t{parent}\n" in (folder / "status").read_text()
            ):
                found.append(int(folder.name))
    return found


def family_of(pid):
    """A process and its descendants, parents first."""
    family = [pid]
    for member in family:
        for children in Path(f"/proc/{member}/task").glob("*/children"):
            with suppress(OSError):
                family += map(int, children.read_text().split())
    return family


def unique_sleep():
    """An argument for `sleep`, of about two minutes, by which its process can be found."""
    return f"120.{secrets.randbelow(10**12)}"


def signed_run(gate, data):
    """What the attestation of a landing says about its run."""
    envelope = json.loads(gate.repo.read(data["receipt_path"].removesuffix(".md") + ".intoto.json"))
    return json.loads(base64.b64decode(envelope["payload"]))["predicate"]["uniLanding"]["run"]
