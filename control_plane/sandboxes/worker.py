"""The worker as one command line, so that any Python can run it and its version is always ours."""

from functools import cache
from importlib.resources import files

# Each imports only those before it.
_MODULES = ("messages", "loopback", "privileges", "tree", "fingerprint", "copies", "launcher", "main")
_LOADER = """
import sys
package = sys.modules["sandbox_worker"] = type(sys)("sandbox_worker")
for name, source in {sources!r}:
    module = sys.modules["sandbox_worker." + name] = type(sys)("sandbox_worker." + name)
    setattr(package, name, module)
    exec(compile(source, name + ".py", "exec"), vars(module))
package.main.main()
"""


@cache
def source_of(module: str) -> str:
    return (files("sandbox_worker") / f"{module}.py").read_text()


def worker_source() -> str:
    return _LOADER.format(sources=[(name, source_of(name)) for name in _MODULES])


def python_command(source: str, python: str = "python3") -> list[str]:
    return [python, "-I", "-S", "-X", "utf8", "-c", source]
