"""Other ways to do the job, each with its quickest settings. Clean-up is never counted."""

import logging
import subprocess
import sys
import time
from contextlib import AsyncExitStack, closing

import docker
from llm_sandbox.docker import SandboxDockerSession
from swerex.deployment.docker import DockerDeployment
from swerex.runtime.abstract import Command

from tests.benchmarks.workload import next_diff
from tests.support.gate import LAUNCHER
from tests.support.interpreter import PYTHON_AND_PACKAGES
from tests.support.repos import Repo


async def no_sandbox(folder, image, clean_up):
    return subprocess.run(["bash", LAUNCHER], cwd=folder).returncode


async def docker_run(folder, image, clean_up):
    """Through the SDK, which spares the command-line client's start."""
    client = clean_up.enter_context(closing(docker.from_env()))
    container = client.containers.run(
        image,
        ["bash", LAUNCHER],
        volumes=[f"{folder}:/work"],
        working_dir="/work",
        network_mode="none",
        detach=True,
    )
    clean_up.callback(container.remove)
    return container.wait()["StatusCode"]


async def llm_sandbox(folder, image, clean_up):
    settings = {
        "volumes": [f"{folder}:/work"],
        "network_mode": "none",
        "stop_signal": "SIGKILL",
        "command": "sleep infinity",
    }
    session = SandboxDockerSession(
        image=image, keep_template=True, skip_environment_setup=True, runtime_configs=settings
    )
    return clean_up.enter_context(session).execute_command(f"bash {LAUNCHER}", workdir="/work").exit_code


async def swe_rex(folder, image, clean_up):
    """Its server is mounted ready-made, so that it installs nothing at start-up."""
    logging.disable(logging.INFO)
    shared = [each["source"] for each in PYTHON_AND_PACKAGES]
    options = ["--user=0", f"--volume={folder}:/work", f"--env=PATH={sys.prefix}/bin:/usr/bin:/bin"]
    deployment = DockerDeployment(
        image=image, pull="never", docker_args=options + [f"--volume={x}:{x}:ro" for x in shared]
    )
    clean_up.push_async_callback(deployment.stop)
    await deployment.start()
    return (await deployment.runtime.execute(Command(command=["bash", LAUNCHER], cwd="/work"))).exit_code


UNSANDBOXED = "worktree, no sandbox"
PEERS = {
    UNSANDBOXED: no_sandbox,
    "worktree in docker run": docker_run,
    "llm-sandbox": llm_sandbox,
    "SWE-ReX": swe_rex,
}


async def time_peer(name, repo, image):
    # Worktrees stay until the end, since ext4 is slow to make files just after deleting many.
    diff = next_diff()
    tree = Repo(f"{repo.root}-{diff.split()[-1]}")
    async with AsyncExitStack() as clean_up:
        start = time.perf_counter()
        repo.git("-c", "checkout.workers=0", "worktree", "add", "-q", "--detach", tree.root)
        tree.git("apply", "--index", stdin=diff.encode())
        # Plumbing, since `git commit` would look at every file again.
        commit = tree.git("commit-tree", "-p", "HEAD", "-m", "Change", tree.git("write-tree"))
        tree.git("tag", "-a", "-m", "Landed", tree.root.name, commit)
        assert await PEERS[name](tree.root, image, clean_up) == 0
        return time.perf_counter() - start
