"""The whole job, done by `confined_agent.sh` as another user."""

import json
import subprocess
from pathlib import Path

FRESH_FRUIT = "seq 20000\n! grep mouldy fruit.txt\n"
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "env", "-i", "PATH=/usr/bin:/bin"]


def run_confined_agent(url, token, approve, prefix=()):
    """Gives the commit that the agent was told of, and then pulled."""
    script = Path(__file__).with_name("confined_agent.sh").read_text()
    command = [*prefix, *NOBODY, "bash", "-c", script, "agent", url, token]
    with subprocess.Popen(command, cwd="/", stdout=subprocess.PIPE, text=True) as agent:

        def hear():
            return json.loads(agent.stdout.readline())["result"]["structuredContent"]["data"]

        red, pages = hear(), [hear()]
        assert (red["state"], red["rehearsal"]["verdict"]) == ("pending", "FAIL")
        while pages[-1]["next_offset"]:
            pages.append(hear())
        assert "".join(page["text"] for page in pages).split() == [*map(str, range(1, 20001)), "mouldy"]
        approve(agent.stdout.readline().strip())
        merge = hear()["merge"]
        assert (merge["state"], merge["commit"]) == ("merged", agent.stdout.read().strip())
    assert agent.returncode == 0
    return merge["commit"]
