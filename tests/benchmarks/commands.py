"""Every command and tool, on a small input and on a large one: Python's own library, widely edited."""

import asyncio
import json
import shutil
import sysconfig
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from tests.support.gate import BASE_FILES, EDIT, LAUNCHER, REVIEW, SPEC, running_gate
from tests.support.repos import Repo

PAPERS = ["--spec", SPEC, "--launcher", LAUNCHER, "--review", REVIEW]


def small_input(root):
    return Repo.create(root, BASE_FILES), EDIT


def large_input(root):
    shutil.copytree(
        sysconfig.get_path("stdlib"),
        root,
        ignore=shutil.ignore_patterns("__pycache__", "*-packages", "config-*"),
    )
    repo = Repo.create(root)
    repo.git("add", "-A")
    repo.commit(BASE_FILES)
    repo.git("gc", "-q")
    for path in sorted(root.rglob("*.py"))[:2000]:
        if (source := path.read_bytes()).isascii():
            path.write_bytes(b"# Edited.\n" + source)
    diff = repo.raw("diff").decode()
    files, edits = len(repo.git("ls-files").splitlines()), repo.git("diff", "--shortstat")
    print(f"Large: {files:,} files; {edits}; {len(diff):,} bytes")
    repo.git("checkout", ".")
    return repo, diff


def measure(gate, diff, times):
    def command(label, *args, **options):
        start = time.perf_counter()
        done = gate.cli(*args, **options)
        times[f"`{label}`"].append(time.perf_counter() - start)
        return done.stdout

    async def tools(*calls):
        async with gate.session() as client:
            await client.list_tools()
            for name, arguments in calls:
                start = time.perf_counter()
                await client.call_tool(name, arguments)
                times[f"Tool `{name}`"].append(time.perf_counter() - start)

    command("--help", "--help")
    command("propose --check", "propose", *PAPERS, "--check", stdin=diff)
    filed = json.loads(command("propose", "propose", *PAPERS, "--wait", 0, "--json", stdin=diff, status=3))[
        "data"
    ]
    request_id, tag = filed["request_id"], filed["tag"]
    plain = [(name, {}) for name in ("uni_repo_status", "approvals_pending", "uni_self_audit")]
    asyncio.run(
        tools(
            *plain,
            ("approvals_status", {"request_id": request_id}),
            ("uni_check_change", gate.arguments("\n" + diff)),
        )
    )
    for args in (
        ["pending"],
        ["show", request_id],
        ["approve", request_id, "--yes"],
        ["log"],
        ["verify", tag, "--key", gate.public_key],
    ):
        command(args[0], *args)
    command("verify --replay", "verify", tag, "--key", gate.public_key, "--replay")
    for args in (["sync"], ["adopt", tag], ["audit"], ["token", "list"], ["doctor"]):
        command(args[0], *args)


def main():
    times = defaultdict(list)
    for make in (small_input, large_input):
        with tempfile.TemporaryDirectory(prefix="uni-gate-bench-") as folder:
            repo, diff = make(Path(folder, "repo"))
            with running_gate(folder, repo=repo) as gate:
                time.sleep(5)
                measure(gate, diff, times)
    print("| Milliseconds | Small | Large |\n|---|--:|--:|")
    for label, seconds in times.items():
        print(f"| {label} | {' | '.join(f'{each * 1000:,.0f}' for each in seconds)} |")


if __name__ == "__main__":
    main()
