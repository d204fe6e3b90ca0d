"""A kill at each step of a merge leaves the whole merge or none, and the next run finishes it."""

import itertools
import signal
import subprocess
from contextlib import suppress

import httpx2
import pytest

from tests.effort import sampled
from tests.support import altered_server
from tests.support.fidelity import DEPLOYED_STATE
from tests.support.flow import BY_HAND, Clone, FlowGate
from tests.support.gate import new_file, running_gate
from tests.support.waiting import eventually

STEPS = [
    ("gate.register.Register.merge", "after", 1),
    ("merging.trials.Trials.tested", "after", 1),
    ("state.journal.Journal.begin", "after", 1),
    ("git.repository.Repository.add_objects", "after", 1),
    ("git.checkout.Checkout._read_tree", "before", 1),
    ("git.checkout.Checkout._read_tree", "after", 1),
    ("git.checkout.Checkout._publish_draft", "before", 1),
    ("git.checkout.Checkout._publish_draft", "after", 1),
    ("git.repository.Repository.move_refs", "after", 1),
    ("state.journal.Journal.finish", "before", 1),
    ("gate.register.Register.merge", "before", 2),
]
NUMBERS = itertools.count()


@pytest.fixture(
    scope="module",
    params=[
        pytest.param("plain", marks=pytest.mark.xdist_group("plain")),
        pytest.param("tracking", marks=[pytest.mark.xdist_group("tracking"), pytest.mark.slow]),
    ],
)
def gate(request, tmp_path_factory):
    files = {DEPLOYED_STATE: "# State\n"} if request.param == "tracking" else {}
    with running_gate(tmp_path_factory.mktemp("kills"), files, FlowGate, env=BY_HAND) as gate:
        yield gate


def land_two_files(gate):
    name = f"change-{next(NUMBERS)}"
    return gate.approve(gate.submit(new_file(f"{name}/a") + new_file(f"{name}/b"), name)), gate.repo.head()


def assert_whole_or_none(gate, tip):
    """And that no commit of the operator's could take up half of it."""
    repo = Clone(gate.repo.root)
    is_signed = repo.git("log", "-1", "--format=%s", "refs/uni/evidence").split()[-1].startswith("merge/")
    assert is_signed == (repo.head() != tip)
    staged = repo.git("diff-index", "--cached", "--name-only", "HEAD")
    assert not staged or "index.lock" in repo.attempt("commit", "-m", "Mine").stderr


def assert_merged_once(gate, data, tip):
    assert [title for title in gate.subjects(tip) if "record" not in title] == [data["title"]]
    assert gate.repo.git("status", "--porcelain") == ""
    assert gate.repo.read(f"{data['title']}/b") == "new\n"
    assert [path.name for path in (gate.repo.root / ".git").glob("index*")] == ["index"]
    assert gate.facts(data["request_id"])["merge"]["state"] == "merged"
    gate.verify("--branch", "main", "--since", tip)


@pytest.mark.parametrize(("target", "when", "nth"), sampled(STEPS))
def test_a_server_killed_at_any_step_merges_exactly_once(gate, target, when, nth):
    data, tip = land_two_files(gate)
    gate.kill()
    gate.start(altered_server.crashing(target, when, nth))
    with suppress(httpx2.TransportError):
        gate.queue(data["request_id"])
    assert gate.process.wait(60) == -signal.SIGKILL
    assert_whole_or_none(gate, tip)
    gate.start().outcome(data["request_id"])
    assert_merged_once(gate, data, tip)


def adopt_with(gate, command, data):
    return subprocess.run(
        [*command, "adopt", data["tag"]], cwd=gate.repo.root, env=gate.env, capture_output=True
    )


@pytest.mark.parametrize(("target", "when", "nth"), [STEPS[2], STEPS[5], STEPS[7], STEPS[8]])
@pytest.mark.slow
def test_a_killed_adopt_is_finished_by_the_next(gate, target, when, nth):
    data, tip = land_two_files(gate)
    done = adopt_with(gate, altered_server.crashing_command(target, when, nth), data)
    assert done.returncode == -signal.SIGKILL
    assert_whole_or_none(gate, tip)
    gate.cli("adopt", data["tag"])
    assert_merged_once(gate, data, tip)


@pytest.mark.parametrize("target", ["state.journal.Journal.begin", "git.checkout.Checkout._publish_draft"])
@pytest.mark.slow
def test_ctrl_c_leaves_a_clean_checkout(gate, target):
    data, _ = land_two_files(gate)
    tip, status = gate.repo.commit({"moved": data["title"]}), gate.repo.git("status", "--porcelain")
    assert adopt_with(gate, altered_server.interrupted_after(target), data).returncode
    assert_whole_or_none(gate, tip)
    assert gate.repo.git("status", "--porcelain") == (status if gate.repo.head() == tip else "")
    assert not (gate.repo.root / ".git/index.lock").exists()
    gate.cli("adopt", data["tag"])
    assert_merged_once(gate, data, tip)


@pytest.mark.parametrize("move", [("commit", "--allow-empty", "-m", "Mine"), ("switch", "-c", "elsewhere")])
@pytest.mark.slow
def test_adopt_changes_nothing_if_head_moves_while_it_tests(open_flow, tmp_path, move):
    gate, hold = open_flow(env=BY_HAND), tmp_path / "hold"
    data, _ = land_two_files(gate)
    gate.repo.commit({"moved": "1\n"})
    hold.touch()
    command = [*altered_server.waiting_after("runs.runner.Runner.run", hold), "adopt", data["tag"]]
    with subprocess.Popen(
        command, cwd=gate.repo.root, env=gate.env, stderr=subprocess.PIPE, text=True
    ) as adopt:
        eventually(hold.read_text)
        gate.repo.git(*move)
        before = gate.repo.snapshot()
        hold.unlink()
        assert "moved meanwhile" in adopt.communicate()[1]
    assert (adopt.returncode, gate.repo.snapshot()) == (1, before)
