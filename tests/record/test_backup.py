"""The manual's commands for a backup, as they are written there."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.gate import EDIT
from tests.support.repos import Repo

PAGE = Path(__file__).parents[2] / "docs/backup.md"


def test_a_backup_of_a_running_gate_brings_back_the_record_the_tokens_and_the_open_requests(open_flow):
    gate = open_flow()
    backing_up, *restoring = re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.DOTALL)
    places = {"STATE": str(gate.state), "BACKUP": str(gate.folder / "backup")}
    env = gate.env | places | {"PATH": f"{Path(sys.executable).parent}:{gate.env['PATH']}"}
    gate.merge(EDIT)
    waiting = gate.add("later")
    subprocess.run(["sh", "-ec", backing_up], cwd=gate.repo.root, env=env, check=True)
    gate.stop()
    for lost in (gate.state, gate.repo.root):
        shutil.rmtree(lost)
    subprocess.run(["sh", "-ec", "".join(restoring)], cwd=gate.folder, env=env, check=True)
    gate.repo = Repo(gate.folder / "restored")
    assert gate.start().approve(waiting)["merge"]["state"] == "merged"
    assert gate.verify_branch()["branch"]["checked"] == 2
