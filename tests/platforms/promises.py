"""What every kind of sandbox promises, for the variants of a kind to be held to as well."""

import pytest

from tests.sandboxes import test_isolation as isolation
from tests.sandboxes import test_verdicts as verdicts
from tests.support.gate import LAUNCHER
from tests.support.sandboxes import signed_run

XML = '<testsuite><testcase name="one"/><testcase name="two"><skipped/></testcase></testsuite>'
REPORTING = {LAUNCHER: f"umask 077; echo '{XML}' >$UNI_JUNIT_XML\n"}


def the_state_stays_hidden_in_a_configured_folder(bench):
    bench.folder.chmod(0o755)
    bench.create().repo.write({".env": "hunter2\n"})
    (bench.folder / "tool").write_text("seen\n")
    bench.open(read_only=[{"source": bench.folder, "target": "/opt/around"}])
    assert bench.says("cd /opt/around; cat tool; ls -A repo; ! touch new && ! touch repo/new") == "seen\n"


def localhost_resolves_as_on_a_machine_with_a_network(bench):
    code = "import socket as s; s.getaddrinfo('localhost', 80, s.AF_INET, flags=s.AI_ADDRCONFIG)"
    bench.create().open().says(["python3", "-c", code])


each_promise = pytest.mark.parametrize(
    "promise",
    [
        isolation.test_a_launcher_cannot_reach_the_tests_listeners,
        isolation.test_a_launcher_can_reach_a_server_of_its_own_and_use_shared_memory,
        isolation.test_a_launcher_has_no_privileges_and_a_read_only_system,
        isolation.test_a_launcher_is_not_root_on_the_host_either,
        isolation.test_a_daemon_that_keeps_the_output_open_does_not_hold_up_the_result,
        verdicts.test_the_exit_status_is_the_runtimes_whatever_the_launcher_prints,
        verdicts.test_an_endless_launcher_is_stopped_and_its_output_kept,
        verdicts.test_a_flood_of_output_is_cut_at_the_limit,
        verdicts.test_output_that_comes_in_a_rush_at_the_end_is_all_kept,
        verdicts.test_passing_the_memory_limit_counts_even_if_only_a_child_dies,
        verdicts.test_forking_stops_at_the_process_limit,
        verdicts.test_all_that_a_launcher_writes_shares_one_disk_limit,
        the_state_stays_hidden_in_a_configured_folder,
        localhost_resolves_as_on_a_machine_with_a_network,
    ],
)


def land_with_a_report(gate):
    """Gives what was signed about the run."""
    landed = gate.land()
    gate.verify()
    run = signed_run(gate, landed)
    assert landed["verdict"] == "PASS"  # The launcher names the report, so it owes one.
    assert {"disk_mib", "memory_mib", "processes", "seccomp", "network"} <= set(run["limits"])
    return run
