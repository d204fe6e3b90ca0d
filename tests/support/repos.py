"""Real git repositories for tests, driven by a git that ignores the machine's config."""

import os
import subprocess
from pathlib import Path

GIT_ENV = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "Test",
    "GIT_AUTHOR_EMAIL": "test@example.invalid",
    "GIT_COMMITTER_NAME": "Test",
    "GIT_COMMITTER_EMAIL": "test@example.invalid",
}


class Repo:
    def __init__(self, root):
        self.root = Path(root)

    @classmethod
    def create(cls, root, files=None, *init_options):
        Path(root).mkdir(parents=True, exist_ok=True)
        repo = cls(root)
        repo.git("init", "-q", "-b", "main", *init_options)
        repo.git("config", "gc.auto", "0")
        if files:
            repo.commit(files)
        return repo

    def raw(self, *args, stdin=b"", env=None):
        done = subprocess.run(
            ["git", *map(str, args)],
            cwd=self.root,
            env=GIT_ENV | (env or {}),
            input=stdin,
            capture_output=True,
        )
        assert done.returncode == 0, f"git {args}: {done.stderr.decode(errors='replace')}"
        return done.stdout

    def git(self, *args, **options):
        return self.raw(*args, **options).decode(errors="surrogateescape").strip()

    def write(self, files):
        """Each value is text, bytes, None (delete) or (mode, content)."""
        for name, value in files.items():
            mode, content = value if isinstance(value, tuple) else ("100644", value)
            path = self.root / name
            path.unlink(missing_ok=True)
            if content is None:
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            data = content.encode() if isinstance(content, str) else content
            if mode == "120000":
                path.symlink_to(os.fsdecode(data))
            else:
                path.write_bytes(data)
                path.chmod(int(mode[3:], 8))

    def commit(self, files, message="Change files"):
        self.write(files)
        names = b"".join(os.fsencode(name) + b"\0" for name in files)
        self.git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=names)
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.head()

    def head(self):
        return self.git("rev-parse", "HEAD")

    def read(self, name):
        return (self.root / name).read_bytes().decode()

    def snapshot(self):
        """Every file, ref and object, to show that nothing was touched."""
        return {
            str(path.relative_to(self.root)): path.read_bytes() if path.is_file() else None
            for path in self.root.rglob("*")
        }
