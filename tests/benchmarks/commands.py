"""Every command, tool and page, on a small input and on a large one: a real tree, widely edited."""

import argparse
import asyncio
import json
import shutil
import sysconfig
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

from tests.support.flow import FlowGate
from tests.support.gate import BASE_FILES, LAUNCHER, REVIEW, SPEC, new_file, running_gate
from tests.support.repos import Repo

PAPERS = ["--spec", SPEC, "--launcher", LAUNCHER, "--review", REVIEW]
MOST_EDITED, WAITING = 2000, 150


def small_input(root, _):
    return Repo.create(root, BASE_FILES | {"code.py": "x = 1\n"}), 0


def large_input(root, tree):
    shutil.copytree(
        tree, root, ignore=shutil.ignore_patterns("__pycache__", "*-packages", "config-*", ".git")
    )
    repo = Repo.create(root)
    repo.git("add", "-A")
    repo.commit(BASE_FILES)
    repo.git("gc", "-q")
    return repo, WAITING


def edit_widely(clone):
    for path in sorted(clone.root.rglob("*.py"))[:MOST_EDITED]:
        if (source := path.read_bytes()).isascii():
            path.write_bytes(b"# Edited.\n" + source)
    diff, files = clone.raw("diff").decode(), len(clone.git("ls-files").splitlines())
    print(f"{files:,} files; {clone.git('diff', '--shortstat')}; {len(diff):,} bytes")
    clone.git("commit", "-qam", "Edit widely")
    return diff


def measure(gate, waiting, times):
    @contextmanager
    def timing(label):
        time.sleep(0.2)
        start = time.perf_counter()
        yield
        times[label].append(time.perf_counter() - start)

    def command(label, *args, **options):
        with timing(f"`{label}`"):
            return gate.cli(*(args or label.split()), **options).stdout

    async def tools(*calls, token=None):
        async with gate.session(token) as client:
            await client.list_tools()
            for name, arguments in calls:
                with timing(f"Tool `{name}`"):
                    result = await client.call_tool(name, arguments)
                assert not result.is_error or name == "uni_withdraw_change", result

    def pages(*paths):
        for path in paths:
            with timing(f"Page `{path}`"):
                gate.api(path.replace("ID", pushed)).raise_for_status()

    command("--help")
    with timing("`git clone`"):
        clone = gate.clone()
    diff, reviewer = edit_widely(clone), gate.add_token("reviewer", "reviewer")
    command("propose --check", "propose", *PAPERS, "--check", stdin=diff)
    proposed = command("propose", "propose", *PAPERS, "--wait", 0, "--json", stdin="\n" + diff, status=3)
    proposed = json.loads(proposed)["data"]["request_id"]
    gate.rehearsal(proposed)
    with timing("`git push`"):
        pushed = clone.push()
    for number in range(waiting):
        gate.rehearsal(gate.submit(new_file(f"waiting/{number}")))
    gate.rehearsal(pushed)
    asyncio.run(
        tools(
            *((name, {}) for name in ("uni_repo_status", "approvals_pending", "uni_self_audit")),
            ("approvals_status", {"request_id": pushed}),
            ("uni_read_change", {"request_id": pushed, "part": "diff"}),
            ("uni_withdraw_change", {"request_id": proposed}),
            ("uni_check_change", gate.arguments("\n\n" + diff)),
            ("uni_submit_change", {"diff": "\n\n" + diff, "title": "Edit widely", "wait_seconds": 0}),
        )
    )
    tag, review = (
        gate.facts(pushed)["tag"],
        {"tree": gate.facts(pushed)["tree"], "verdict": "SIGN", "text": "Ok"},
    )
    asyncio.run(tools(("uni_review_change", {"request_id": pushed, **review}), token=reviewer))
    gate.http.post(f"{gate.url}/sign-in", json={"token": gate.operator_token}, headers={"Origin": gate.url})
    pages("/requests/ID")
    for label, *args in (
        ("show", pushed),
        ("rerun", pushed),
        ("approve", pushed, "--yes"),
        ("merge", pushed),
    ):
        command(label, label, *args)
    pages("/", "/branch", "/history", "/metrics")
    with timing("`git fetch`"):
        clone.git("fetch", "-q")
    command("verify", "verify", tag)
    command("verify --replay", "verify", tag, "--replay")
    for label in ("verify --branch main", "pending", "log", "sync", "audit", "token list", "doctor"):
        command(label)
    command("connect", "connect", "stdio")
    gate.repo.git("switch", "-q", "-c", "side", "main~")
    command("adopt", "adopt", tag)
    command("push", "push", Repo.create(gate.folder / "remote.git", None, "--bare").root)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", nargs="?", default=sysconfig.get_path("stdlib"), help="A Python project.")
    tree, times = parser.parse_args().tree, defaultdict(list)
    for make in (small_input, large_input):
        with tempfile.TemporaryDirectory(prefix="uni-gate-bench-") as folder:
            repo, waiting = make(Path(folder, "repo"), tree)
            # Proofs would go on beside all that is timed, and have a benchmark of their own.
            with running_gate(
                folder, kind=FlowGate, repo=repo, env={"UNI_GATE_PROOF__ENABLED": "false"}
            ) as gate:
                time.sleep(5)
                measure(gate, waiting, times)
    print("| Milliseconds | Small | Large |\n|---|--:|--:|")
    for label, seconds in times.items():
        print(f"| {label} | {' | '.join(f'{each * 1000:,.0f}' for each in seconds)} |")


if __name__ == "__main__":
    main()
