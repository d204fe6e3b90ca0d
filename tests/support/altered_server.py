"""The real server with one step altered, to make it crash there or do nothing there."""

import os
import signal
import sys
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name


def crashing(target, when, nth=1):
    """The command for a server that SIGKILLs itself `when` ("before", "after") `target` runs the nth time."""
    return _command(f"crash_at({target!r}, {when!r}, {nth})")


def never_applying():
    return _command("skip_apply()")


def _command(call):
    root = str(Path(__file__).parents[2])
    code = (
        f"import sys; sys.path.append({root!r}); from tests.support.altered_server import *; {call}; serve()"
    )
    return [sys.executable, "-c", code]


def crash_at(target, when, nth):
    owner, _, name = target.rpartition(".")
    owner, calls = resolve_name(f"control_plane.{owner}"), []
    real = getattr(owner, name)

    def die_if(moment):
        if moment == when and len(calls) == nth:
            os.killpg(0, signal.SIGKILL)

    def altered(*args, **options):
        calls.append(None)
        die_if("before")
        result = real(*args, **options)
        die_if("after")
        return result

    setattr(owner, name, altered)


def skip_apply():
    from control_plane.gate import lander

    real = lander.Job
    lander.Job = lambda *args: replace(real(*args), diff=b"")


def serve():
    from control_plane.cli.main import main

    main()


def serve_as(env, folder, url, log):
    """For a forked process: become the server that `LiveGate.start` would have started."""
    os.setsid()
    os.environ.update(env)
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 2)
    sys.argv = ["uni-gate", "serve", "--repo", str(folder), "--port", url.rpartition(":")[2]]
    serve()
