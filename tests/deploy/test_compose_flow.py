"""`make up LAUNCHER=...`, with a confined agent on the host."""

import os

from tests.deploy.stack import GATE, MARKS, Stack
from tests.support.confined import FRESH_FRUIT, run_confined_agent
from tests.support.gate import BASE_FILES, LAUNCHER

pytestmark = MARKS


def test_a_confined_agent_does_the_whole_job_on_a_bare_repository(checkout, tmp_path):
    stack = Stack(checkout, tmp_path, BASE_FILES | {LAUNCHER: FRESH_FRUIT}, bare=True)
    with stack.running("--launcher", LAUNCHER):
        commit = run_confined_agent(
            GATE,
            stack.env["UNI_GATE_AGENT_TOKEN"],
            lambda request_id: stack.inside("control-plane", "uni-gate", "approve", request_id, "--yes"),
            prefix=["nsenter", f"--net={os.environ['UNI_TEST_ENGINE_NETNS']}"],
        )
        assert stack.inside("control-plane", "git", "rev-parse", "main").stdout.strip() == commit
        stack.inside("control-plane", "uni-gate", "verify", "--branch", "main")
