"""A repository whose refs are in reftable, with a git that is new enough for that."""

import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from threading import Thread

import httpx2
import pytest

from control_plane.git import reftable
from control_plane.git.door import GitError
from control_plane.git.repository import RefsLocked, open_repository
from tests.support import altered_server
from tests.support.flow import PICKY
from tests.support.gate import BASE_FILES, LAUNCHER
from tests.support.repos import GIT_ENV, Repo
from tests.support.waiting import eventually

pytestmark = pytest.mark.given("UNI_TEST_NEWEST")
LOCK = ".git/reftable/tables.list.lock"
HOLDING_THE_LOCK = "git.reftable.note_own_locks"


@pytest.fixture
def repo(tmp_path, monkeypatch):
    path = f"{os.environ['UNI_TEST_NEWEST']}/bin:{os.environ['PATH']}"
    monkeypatch.setenv("PATH", path)
    monkeypatch.setitem(GIT_ENV, "PATH", path)
    return Repo.create(tmp_path / "repo", BASE_FILES | {LAUNCHER: PICKY}, "--ref-format=reftable")


@contextmanager
def another_git_holding_the_lock(repo):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["git", "update-ref", "--stdin"], cwd=repo.root, env=GIT_ENV, **pipes) as git:
        print(f"start\ncreate refs/heads/theirs {repo.head()}\nprepare", file=git.stdin, flush=True)
        assert [git.stdout.readline() for _ in range(2)] == ["start: ok\n", "prepare: ok\n"]
        yield
        assert git.communicate("commit\n")[0] == "commit: ok\n"


def crash_holding_the_lock(gate, nth):
    gate.kill()
    request_id = gate.start(altered_server.crashing(HOLDING_THE_LOCK, "after", nth)).add("new")
    with suppress(httpx2.TransportError):
        gate.decide(request_id)
    assert gate.process.wait(120) == -signal.SIGKILL
    return request_id


@pytest.mark.parametrize("nth", [1, 2], ids=["landing", "merge"])
@pytest.mark.slow
def test_the_lock_that_our_killed_git_left_is_cleared(open_flow, repo, nth):
    gate = open_flow(repo=repo)
    request_id = crash_holding_the_lock(gate, nth)
    assert (repo.root / LOCK).exists()
    assert gate.start().outcome(request_id)["merge"]["state"] == "merged"
    gate.verify_branch()
    assert [path.name for path in repo.root.glob(".git/reftable/tables.list*")] == ["tables.list"]


@pytest.mark.slow
def test_a_lock_that_another_git_took_after_our_crash_is_named_and_left(open_flow, repo):
    gate = open_flow(repo=repo)
    request_id = crash_holding_the_lock(gate, 1)
    (repo.root / LOCK).unlink()
    with another_git_holding_the_lock(repo):
        gate.start()
        reason = eventually(lambda: gate.facts(request_id)["reason"])
    assert LOCK in reason
    assert "disk" not in reason
    assert gate.outcome(request_id)["merge"]["state"] == "merged"


def test_the_lock_of_a_git_of_ours_that_still_lives_is_left_to_it(repo, monkeypatch):
    with open_repository(repo.root) as repository:
        clearing, real = Thread(target=repository.remove_own_reftable_locks), reftable.note_own_locks

        def note_and_invite(stacks):
            real(stacks)
            clearing.start()
            clearing.join(0.5)

        monkeypatch.setattr(reftable, "note_own_locks", note_and_invite)
        repository.move_refs({"refs/heads/ours": (None, repo.head())})
        clearing.join()
    assert repo.git("rev-parse", "ours") == repo.head()


def test_a_stale_value_is_refused_and_is_no_lock(repo):
    with open_repository(repo.root) as repository, pytest.raises(GitError, match="already exists") as raised:
        repository.move_refs({"refs/heads/main": (None, repo.head())})
    assert not isinstance(raised.value, RefsLocked)
    assert not list(repo.root.glob(".git/reftable/tables.list.*"))


def test_a_linked_worktree_s_lock_is_ours_only_when_its_branch_moves(repo, monkeypatch):
    repo.git("worktree", "add", "-q", "-b", "side", "../side")
    old, new, held = repo.head(), repo.commit({"more": "text\n"}), []

    def look(stacks):
        assert {stack / reftable.LOCK for stack in stacks} == set(repo.root.rglob(reftable.LOCK))
        held.append(len(stacks))

    monkeypatch.setattr(reftable, "note_own_locks", look)
    with open_repository(repo.root.with_name("side")) as repository:
        repository.move_refs({"refs/heads/other": (None, new)})
        repository.move_refs({"refs/heads/side": (old, new)})
    assert held == [1, 2]
