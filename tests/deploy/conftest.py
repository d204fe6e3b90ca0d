import os
import shutil

import pytest

from tests.support.repos import Repo


@pytest.fixture(scope="module")
def checkout(request, tmp_path_factory):
    """The project as it is now, committed in another folder, where nothing of a developer's is in reach."""
    project = Repo(request.config.rootpath)
    copy = Repo.create(tmp_path_factory.mktemp("checkout"))
    for name in project.git("ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0"):
        if name and os.path.lexists(project.root / name):
            (copy.root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(project.root / name, copy.root / name, follow_symlinks=False)
    copy.git("add", "--all")
    copy.git("commit", "-q", "-m", "Copy the project")
    return copy.root
