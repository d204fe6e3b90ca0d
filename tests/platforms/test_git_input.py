"""What git reads reaches it through a pipe, whatever its size."""

import hashlib
import select
import threading

import pytest

from control_plane.git.door import Git
from tests.support.waiting import eventually


@pytest.mark.parametrize("size", [0, select.PIPE_BUF, select.PIPE_BUF + 1, 8 << 20])
def test_all_of_it_arrives(tmp_path, size):
    git, data = Git(tmp_path, {}), b"x" * size
    oid = hashlib.sha1(b"blob %d\0%s" % (size, data)).hexdigest()
    assert git.line("hash-object", "--stdin", stdin=data) == oid
    assert b"".join(git.stream("hash-object", "--stdin", stdin=data)).decode().strip() == oid


def test_a_git_that_reads_none_of_it_holds_nothing_up(tmp_path):
    assert Git(tmp_path, {}).line("version", stdin=bytes(8 << 20)).startswith("git version")
    eventually(lambda: all(thread.name != "git-input" for thread in threading.enumerate()))
