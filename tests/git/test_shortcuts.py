"""Each answer that is found without a look at the whole repository is the one that git would give."""

import subprocess
from contextlib import nullcontext

import pytest

from control_plane.git.door import MissingObject
from control_plane.git.objects import make_object
from control_plane.git.patching import plainly_gives
from control_plane.git.repository import open_repository
from tests.support.gate import BASE_FILES, EDIT, new_file
from tests.support.repos import Repo


@pytest.mark.parametrize(
    ("patch", "gives"),
    [
        (EDIT, True),
        (EDIT.replace("blueberry", "kiwi"), False),
        (EDIT + new_file("more"), False),
        (EDIT + new_file("there"), False),  # On the whole base, git would say that it exists.
        (new_file("there"), False),
        ("no patch\n", False),
    ],
)
def test_a_patch_plainly_gives_only_the_tree_that_git_derives(tmp_path, patch, gives):
    repo = Repo.create(tmp_path, BASE_FILES | {"there": "new\n"})
    commits = repo.head(), repo.commit({"fruit.txt": "apple\nblueberry\ncherry\n"})
    with open_repository(repo.root) as repository:
        base, tree = map(repository.store.tree_of, commits)
        assert plainly_gives(repository.store, base, patch.encode(), tree) == gives


def test_distances_near_and_far_and_across_a_merge_are_git_s(tmp_path):
    repo = Repo.create(tmp_path, BASE_FILES)
    commits = [repo.head()]
    for number in range(40):
        parents = {commits[-1], commits[2 if number == 5 else -1]}
        options = [word for parent in parents for word in ("-p", parent)]
        commits.append(repo.git("commit-tree", *options, "-m", number, "HEAD^{tree}"))
    with open_repository(repo.root) as repository:
        for base in (0, 3, 8, 39, 40):
            for tip in (0, 7, 9, 40):
                expected = tip - base if base <= tip else None
                assert repository.commits_between(commits[base], commits[tip]) == expected
                assert repository.is_ancestor(commits[base], commits[tip]) == (base <= tip)


@pytest.mark.parametrize("depth", [60, 200, 1000], ids=["shallow", "shallow past a batch", "whole"])
def test_a_long_line_of_first_parents_is_git_s_as_far_as_the_clone_has_it(tmp_path, monkeypatch, depth):
    monkeypatch.setattr("control_plane.git.store._BATCH", 70)
    origin = Repo.create(tmp_path / "origin", BASE_FILES)
    commit = f"commit refs/heads/long\ncommitter a <a@localhost> 1 +0000\ndata 0\nmerge {origin.head()}\n"
    subprocess.run(
        ["git", "fast-import", "--quiet"], input=commit.encode() * 250, cwd=origin.root, check=True
    )
    origin.git("clone", "-q", f"--depth={depth}", "--branch=long", origin.root.as_uri(), "../clone")
    clone, walked = Repo(tmp_path / "clone"), []
    with open_repository(clone.root) as repository:
        with nullcontext() if depth > 250 else pytest.raises(MissingObject):
            for oid, data in repository.store.first_parents(clone.head()):
                walked.append(oid)
                assert make_object("sha1", "commit", data).oid == oid
        assert walked == clone.git("rev-list", "--first-parent", "HEAD").split()


@pytest.mark.parametrize("count", [3, 60])
def test_few_or_many_objects_have_their_sizes_and_a_missing_one_is_never_passed_over(tmp_path, count):
    repo = Repo.create(tmp_path, {str(size): "x" * size for size in range(count)})
    sizes, absent = {make_object("sha1", "blob", b"x" * size).oid: size for size in range(count)}, "1" * 40
    with open_repository(repo.root) as repository:
        assert repository.store.sizes_of_those_present([absent, *sizes]) == sizes
        with pytest.raises(MissingObject, match=absent):
            repository.store.sizes_of([*sizes, absent])
