"""Where a symbolic link leads, following other links in the tree as a file system would."""

from collections.abc import Callable

from control_plane.diffs.names import names_git_folder

_MOST_HOPS = 40  # Linux gives up here, so a loop leads nowhere.
_MOST_STEPS = 400


def leaves_tree(path: str, target_of: Callable[[str], str | None]) -> bool:
    """`target_of` gives a link's text, or None for any other path. What is too long to follow leaves."""
    *here, name = path.split("/")
    ahead, hops = [name], 0
    for _ in range(_MOST_STEPS):
        if not ahead or hops > _MOST_HOPS:
            return False
        name = ahead.pop()
        if name == "..":
            if not here:
                return True
            here.pop()
        elif names_git_folder(name):
            return True
        elif name not in ("", "."):
            target = target_of("/".join([*here, name]))
            if target is None:
                here.append(name)
            elif target.startswith("/"):
                return True
            else:
                ahead += reversed(target.split("/"))
                hops += 1
    return True
