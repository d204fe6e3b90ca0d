"""Each answer that is found without a look at the whole repository is the one that git would give."""

import pytest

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
