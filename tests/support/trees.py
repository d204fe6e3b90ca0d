"""Trees made straight from a dict, and the diff checks run on them."""

from datetime import UTC, datetime

from control_plane.config.gate import DiffConfig, PolicyConfig
from control_plane.diffs.policy import check_paths
from control_plane.diffs.reader import read_diff
from control_plane.diffs.trial import trial_apply
from control_plane.git.objects import FILE, FOLDER, Entry, make_commit, make_object, make_tree
from control_plane.git.pack_format import make_pack
from control_plane.text import encode
from tests.support.repos import Repo

SPEC, LAUNCHER, REVIEW = "specs/fruit.md", "runs/check.sh", "notes/review.md"


class Trees:
    """Files are given as in `Repo.write`: text, bytes or (mode, content)."""

    def __init__(self, repository):
        self.store = repository.store
        self.repo = Repo(repository.root)
        self._repository = repository

    def tree(self, files):
        objects = []
        oid = self._folder({tuple(path.split("/")): value for path, value in files.items()}, objects)
        return self._add(objects, oid)

    def _folder(self, files, objects):
        entries, inner = {}, {}
        for (name, *rest), value in files.items():
            if rest:
                inner.setdefault(name, {})[tuple(rest)] = value
                continue
            mode, content = value if isinstance(value, tuple) else (FILE, value)
            data = encode(content) if isinstance(content, str) else content
            objects.append(make_object(self.store.algorithm, "blob", data))
            entries[name] = Entry(mode, objects[-1].oid)
        entries |= {name: Entry(FOLDER, self._folder(held, objects)) for name, held in inner.items()}
        objects.append(make_tree(self.store.algorithm, entries))
        return objects[-1].oid

    def _add(self, objects, oid):
        self.repo.raw("unpack-objects", "-q", stdin=make_pack(self.store.algorithm, objects))
        return oid

    def history(self, *states, message="Tend the orchard\n"):
        commits = []
        for files in states:
            when = datetime(2026, 1, 1, tzinfo=UTC)
            commit = make_commit(self.store.algorithm, self.tree(files), commits[-1:], message, when)
            commits.append(self._add([commit], commit.oid))
        return commits

    def output(self, *args):
        return self.repo.raw(*args).decode()

    def diff(self, old, new, *options):
        return self.output("diff", "--binary", *options, self.tree(old), self.tree(new))

    def trial(self, base, text, **limits):
        config = DiffConfig(**limits)
        return trial_apply(self.store, self.tree(base), read_diff(text, config), config)

    def flags(self, old, new, **policy):
        base, diff = self.tree(old), read_diff(self.diff(old, new), DiffConfig())
        trial = trial_apply(self.store, base, diff, DiffConfig())
        roles = {"spec": SPEC, "launcher": LAUNCHER, "review": REVIEW, "branch_launcher": None}
        return check_paths(self.store, base, diff, trial, **roles, config=PolicyConfig(**policy))

    def stock_apply(self, base, data):
        """The tree that git gives on a full index."""
        self.repo.git("read-tree", self.tree(base))
        self.repo.git("apply", "--cached", stdin=data)
        return self.repo.git("write-tree")
