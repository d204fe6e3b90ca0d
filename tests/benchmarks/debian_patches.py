"""How many of Debian's real patches land with the tree that GNU patch gives.

apt-get source --download-only PACKAGE... && python -m tests.benchmarks.debian_patches *.dsc
"""

import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from control_plane.config.gate import DiffConfig, PolicyConfig
from control_plane.diffs.policy import check_paths
from control_plane.diffs.reader import read_diff
from control_plane.diffs.trial import trial_apply
from control_plane.errors import Refusal
from control_plane.git.door import GitError
from control_plane.git.patching import apply_patch
from control_plane.git.repository import open_repository
from control_plane.text import decode
from tests.support.repos import Repo
from tests.support.trees import LAUNCHER, SPEC

SAME, DIFFERENT = "lands with GNU patch's tree", "LANDS DIFFERENTLY"
REFUSED, POLICY = "is refused", "is refused by the path policy"
GNU_PATCH = ["patch", "-p1", "--fuzz=0", "--batch", "--forward", "--no-backup-if-mismatch"]


def unpack(package, folder):
    """The upstream source, as a repository that stores each file's bytes as they are."""
    command = ["dpkg-source", "--no-check", "--no-copy", "--skip-patches", "-x", package, folder]
    subprocess.run(command, check=True, capture_output=True)
    repo = Repo(folder)
    repo.git("init", "-q")
    (folder / ".git/info").mkdir(exist_ok=True)
    (folder / ".git/info/attributes").write_text("* -text -ident -filter -working-tree-encoding\n")
    repo.git("commit", "-q", "--allow-empty", "-m", "Start")
    return repo


def series(folder):
    listing = folder / "debian/patches/series"
    lines = listing.read_text().splitlines() if listing.exists() else []
    return [words[0] for line in lines if (words := line.partition("#")[0].split())]


def tree_of(repo):
    repo.git("add", "--all", "--force")
    return repo.git("write-tree")


def git_takes(store, base, patch):
    with store.quarantine() as quarantine:
        try:
            apply_patch(quarantine, base, patch)
        except GitError:
            return False
    return True


def outcome(store, base, patch, meant):
    limits, stage = DiffConfig(), REFUSED
    try:
        diff = read_diff(decode(patch), limits)
        trial = trial_apply(store, base, diff, limits)
        if trial.tree != meant:
            return DIFFERENT, ""
        stage = POLICY
        roles = {"spec": SPEC, "launcher": LAUNCHER, "review": None, "branch_launcher": None}
        check_paths(store, base, diff, trial, **roles, config=PolicyConfig())
    except Refusal as refusal:
        return stage, refusal.reason
    return SAME, ""


def measure(package):
    """Each patch is tried on the tree that GNU patch made of those before it."""
    with tempfile.TemporaryDirectory() as scratch:
        repo = unpack(package, Path(scratch) / "source")
        after = tree_of(repo)
        with open_repository(repo.root) as repository:
            for name in series(repo.root):
                patch = (repo.root / "debian/patches" / name).read_bytes()
                if subprocess.run(GNU_PATCH, input=patch, cwd=repo.root, capture_output=True).returncode:
                    print(f"{package.name} {name}: left out with all later ones, as GNU patch refuses it")
                    return
                base, after = after, tree_of(repo)
                if git_takes(repository.store, base, patch):
                    yield name, *outcome(repository.store, base, patch, after)
                else:
                    print(f"{package.name} {name}: left out, as git refuses it")


def main(packages):
    counts = Counter()
    for package in packages:
        for name, result, reason in measure(package):
            counts[result] += 1
            if result != SAME:
                print(f"{package.name} {name}: {result}. {reason}")
    print(f"\n{counts.total()} patches of {len(packages)} packages")
    for result in (SAME, DIFFERENT, REFUSED, POLICY):
        print(f"{counts[result]:5} {counts[result] / counts.total():6.1%} {result}")
    return bool(counts[DIFFERENT])


if __name__ == "__main__":
    sys.exit(main([Path(name) for name in sys.argv[1:]]))
