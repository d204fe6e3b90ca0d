"""The users and groups of a sandbox whose system does not know the launcher's id."""

from sandbox_worker.messages import HOME


def account_files(user: int) -> dict[str, str]:
    """By their names in /etc. In a user namespace, other people's files belong to `nobody`."""
    return {
        "passwd": "root:x:0:0:root:/root:/bin/sh\n"
        f"launcher:x:{user}:{user}::{HOME}:/bin/sh\n"
        "nobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin\n",
        "group": f"root:x:0:\nlauncher:x:{user}:\nnogroup:x:65534:\n",
    }
