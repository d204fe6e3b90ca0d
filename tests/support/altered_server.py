"""The real server with one step altered, to make it crash there or do nothing there."""

import asyncio
import itertools
import json
import os
import signal
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from tests.support.forks import Code


def crashing(target, when, nth=1):
    """The command for a server that SIGKILLs itself `when` ("before", "after") `target` runs the nth time."""
    return _command(f"crash_at({target!r}, {when!r}, {nth})")


def crashing_command(target, when, nth=1):
    """Any command of the product, in a process group of its own."""
    return _command(f"os.setpgid(0, 0); crash_at({target!r}, {when!r}, {nth})")


def interrupted_after(target):
    """Ctrl-C reaches the command and its children."""
    press = "os.killpg(0, signal.SIGINT)"
    heed = "signal.signal(signal.SIGINT, signal.default_int_handler)"  # A background job ignores it.
    return _command(f"{heed}; os.setpgid(0, 0); wrap({target!r}, lambda real: (real(), {press})[0])")


def never_applying():
    return _command("skip_apply()")


def raising(target):
    """A server in which `target` has a bug, the first time that it runs."""
    return _command(f"raise_once_in({target!r})")


def waiting_after(target, path):
    return _command(f"wait_after({target!r}, {str(path)!r})")


def doing_nothing_in(target):
    return _command(f"wrap({target!r}, lambda *_: None)")


def misreporting_files():
    return _command("wrap('sandboxes.sandbox.Sandbox.launch', lambda real: replace(real(), files={}))")


def refusing_to_block_the_loop():
    return _command("forbid_blocking()")


def noting_queries(path):
    return _command(f"note_queries({str(path)!r})")


def _command(call):
    root = str(Path(__file__).parents[2])
    code = (
        f"import sys; sys.path.append({root!r}); from tests.support.altered_server import *; {call}; serve()"
    )
    return Code(code)


def wrap(target, around):
    """`around` gets the real call, ready to be made."""
    owner, _, name = target.rpartition(".")
    owner = resolve_name(f"control_plane.{owner}")
    real = getattr(owner, name)
    setattr(owner, name, lambda *args, **options: around(partial(real, *args, **options)))


def crash_at(target, when, nth):
    calls = []

    def die_if(moment):
        if moment == when and len(calls) == nth:
            os.killpg(0, signal.SIGKILL)

    def around(real):
        calls.append(None)
        die_if("before")
        result = real()
        die_if("after")
        return result

    wrap(target, around)


def raise_once_in(target):
    calls = itertools.count()
    wrap(target, lambda real: real() if next(calls) else 1 / 0)


def wait_after(target, path):
    def around(real):
        result = real()
        with suppress(FileNotFoundError), Path(path).open("r+") as note:
            note.write("waiting")
        while Path(path).exists():
            time.sleep(0.01)
        return result

    wrap(target, around)


def forbid_blocking():
    def around(real):
        assert asyncio._get_running_loop() is None, f"{real.func.__name__} ran on the event loop"
        return real()

    for name in ("state.database.Database.rows", "state.database.Database.transaction"):
        wrap(name, around)
    for name in ("attempt", "header", "read"):
        wrap(f"git.door.Git.{name}", around)


def note_queries(path):
    def around(real):
        _, query, *values = real.args
        with Path(path).open("a") as noted:
            noted.write(json.dumps([query, len(values)]) + "\n")
        return real()

    wrap("state.database.Database.rows", around)


def skip_apply():
    from control_plane.landing import job

    real = job.Job
    job.Job = lambda *args: replace(real(*args), diff=b"")


def serve():
    from control_plane.cli.main import main

    main()
