"""Whether there is an engine with the image, and how well it confines."""

import re
from collections.abc import Callable
from contextlib import closing
from importlib.resources import files
from io import BytesIO

from control_plane.config.sandbox import SandboxConfig
from control_plane.errors import GateError, SandboxFault
from control_plane.sandboxes.docker.engine import connect, reaching
from control_plane.text import one_line

_SHOWN_CHARACTERS = 3000
_COLOURS = re.compile("\x1b\\[[0-9;]*m")  # Docker paints a step's stderr red.


def engine_answers() -> bool:
    try:
        with reaching(), closing(connect(seconds=5)) as client:
            return client.ping()
    except SandboxFault:
        return False


def build_if_missing(config: SandboxConfig, say: Callable[[str], None]) -> None:
    with reaching(), closing(connect()) as client:
        if client.api.images(config.image):
            return
        say(f"Building the image {config.image} from {config.base_image}. This happens once.")
        recipe = BytesIO((files("control_plane.sandboxes.docker") / "worker.Dockerfile").read_bytes())
        arguments = {"BASE": config.base_image}
        steps = client.api.build(
            fileobj=recipe, tag=config.image, buildargs=arguments, forcerm=True, rm=True, decode=True
        )
        output = ""
        for step in steps:
            output = (output + step.get("stream", ""))[-_SHOWN_CHARACTERS:]
            if cause := (step.get("errorDetail") or {}).get("message") or step.get("error"):
                shown = "".join(f"\n    {one_line(line)}" for line in _COLOURS.sub("", output).splitlines())
                raise GateError(
                    f"The image could not be built from {config.base_image}: {one_line(cause.strip())}."
                    + (f"\nThe build's output ended:{shown}" if shown else ""),
                    "Set `sandbox.base_image` to an image that this engine has or can pull, "
                    "or `sandbox.image` to one of your own with python3 and git.",
                )


def advice() -> list[str]:
    with reaching(), closing(connect()) as client:
        info = client.info()
    controllers = {"MemoryLimit": "memory_mib", "PidsLimit": "processes"}
    return [
        f"The engine lacks the cgroup controller for `launcher.{key}`, so that limit is not enforced. "
        "Enable the controller, or delegate it to a rootless engine."
        for feature, key in controllers.items()
        if not info.get(feature)
    ]
