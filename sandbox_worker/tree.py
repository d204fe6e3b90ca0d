"""The files in the current folder, and the throwaway repository around them."""

from __future__ import annotations

import hashlib
import os
import stat
import subprocess
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain

from sandbox_worker.messages import Stage

# A copy-on-write view changes inode numbers and ctimes, so git must judge files by mtime and size alone.
_CONFIG = """\
[core]
repositoryformatversion = {version}
checkStat = minimal
trustCtime = false
splitIndex = true
fsync = none
looseCompression = 0
[splitIndex]
sharedIndexExpire = now
[gc]
auto = 0
[user]
name = uni-gate
email = uni-gate@localhost
"""
_NO_CONVERSION = "* -text -filter -ident !working-tree-encoding\n"
_CLOCK_TICK_SECONDS = 0.02  # The clock that dates files lags by less than this.
_ENVIRONMENT = {
    "PATH": os.environ.get("PATH", os.defpath),
    "GIT_DIR": ".git",
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    # Otherwise glibc returns zlib's buffers to the kernel after each object, which doubles git's time.
    "MALLOC_TRIM_THRESHOLD_": str(16 << 20),
}


class GitFailed(Exception):
    pass


def _git(*args: str, stdin: bytes = b"", stream: Iterable[bytes] = ()) -> bytes:
    """`stream` is for commands that say next to nothing until they have read it all."""
    pipe = subprocess.PIPE
    with subprocess.Popen(["git", *args], stdin=pipe, stdout=pipe, stderr=pipe, env=_ENVIRONMENT) as git:
        assert git.stdin
        with suppress(BrokenPipeError):
            git.stdin.writelines(stream)
        output, errors = git.communicate(stdin)
    complaint = errors.decode(errors="replace").strip()
    if git.returncode or complaint.startswith("error:"):
        raise GitFailed(f"git {args[0]} ended with status {git.returncode}: {complaint[:500]}")
    return output


def _write(path: str, content: bytes) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        file.write(content)


def _object_path(oid: str) -> str:
    return f".git/objects/{oid[:2]}/{oid[2:]}"


def stage(order: Stage, pack: Iterator[bytes]) -> int:
    """Returns the one mtime of all files, so that how the tree got here changes no build tool's mind."""
    date = order.date
    if order.previous is None:
        _create_repository(order.algorithm)
    if head := next(pack, None):
        store = ("unpack-objects", "-q") if order.loose else ("index-pack", "--stdin")
        _git(*store, stream=chain([head], pack))
    if order.previous is None:
        _git("-c", "checkout.workers=4", "read-tree", "-m", "-u", order.tree)
        date = _recent_date(order.date)
        _set_date(_git("ls-files", "-z"), date)
        _git("update-index", "--split-index", "--refresh")
    elif order.previous == order.tree:
        _git("write-tree")  # Reading the index now has a copy-on-write view take its copy early.
    else:
        _catch_up(order.previous, order.tree, date)
    for oid in order.forget:
        os.unlink(_object_path(oid))
    return date


def _catch_up(previous: str, tree: str, date: int) -> None:
    written = _git("diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", previous, tree)
    # The old shared index names files that are gone, so each way ends with a new one.
    with suppress(GitFailed):
        _git("apply", "--index", "--whitespace=nowarn", stdin=_git("diff-tree", "--binary", previous, tree))
        _set_date(written, date)
        _git("update-index", "-z", "--stdin", stdin=written)
        if _git("-c", "splitIndex.maxPercentChange=0", "write-tree").decode().strip() == tree:
            return
    # Several times slower, but right for what no diff can say, such as an empty folder.
    _git("read-tree", "--reset", "-u", tree)
    _set_date(written, date)
    _git("update-index", "--split-index", "--refresh")


def _create_repository(algorithm: str) -> None:
    config = _CONFIG.format(version=int(algorithm != "sha1"))
    if algorithm != "sha1":
        config += f"[extensions]\nobjectformat = {algorithm}\n"
    _write(".git/config", config.encode())
    _write(".git/HEAD", b"ref: refs/heads/main\n")
    _write(".git/info/attributes", _NO_CONVERSION.encode())
    os.makedirs(".git/refs/heads")
    os.makedirs(".git/objects/pack")


def _recent_date(earliest: int) -> int:
    """Git rereads, at every turn, each file that is dated in the same second as the index."""
    date = max(int(time.time()) - 2, earliest)
    time.sleep(max(0, date + _CLOCK_TICK_SECONDS - time.time()))  # What the diff writes must be newer.
    return date


def _set_date(names: bytes, date: int) -> None:
    for name in names.split(b"\0")[:-1]:
        os.utime(name, (date, date), follow_symlinks=False)


def apply(diff: bytes) -> None:
    if diff:
        _git("apply", "--whitespace=nowarn", stdin=diff)


def sha256_of(path: str) -> str | None:
    """Of a file's bytes or a link's text. None if neither is there."""
    folder = os.path.dirname(os.path.abspath(path))
    if os.path.realpath(folder) != folder or not os.path.lexists(path):
        return None
    mode = os.lstat(path).st_mode
    if stat.S_ISDIR(mode):
        return None
    if stat.S_ISLNK(mode):
        return hashlib.sha256(os.readlink(os.fsencode(path))).hexdigest()
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def derive(files: dict[str, str | None]) -> str:
    """The id of the tree, with each of `files` read again from the disk."""
    gone = [os.fsencode(path) + b"\0" for path, digest in files.items() if digest is None]
    there = [os.fsencode(path) + b"\0" for path, digest in files.items() if digest]
    if gone:
        _git("update-index", "--force-remove", "-z", "--stdin", stdin=b"".join(gone))
    if there:
        _git("update-index", "--add", "--replace", "-z", "--stdin", stdin=b"".join(there))
    return _git("write-tree").decode().strip()


def commit(tree: str, ignored: list[str]) -> None:
    """Make `tree` the only commit, so that `git status` is clean. By hand, to save two processes."""
    identity = f"uni-gate <uni-gate@localhost> {int(time.time())} +0000"
    body = f"tree {tree}\nauthor {identity}\ncommitter {identity}\n\nThe tree under test\n"
    content = f"commit {len(body)}\0{body}".encode()
    oid = hashlib.new("sha1" if len(tree) == 40 else "sha256", content).hexdigest()
    _write(_object_path(oid), zlib.compress(content))
    _write(".git/refs/heads/main", f"{oid}\n".encode())
    _write(".git/info/exclude", os.fsencode("".join(f"/{path}\n" for path in ignored)))
