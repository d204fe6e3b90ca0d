"""Whose limit the kernel killed for. A cgroup's `oom_kill` counts the machine's own kills as well."""

from control_plane.config.section import MIB
from control_plane.errors import SandboxFault
from control_plane.sandboxes.runtime import Exit

# A pod's own cgroup has the same limit and holds a little more, so a container may stop just short of it.
_NEARLY = 0.95


def machine_ran_out() -> SandboxFault:
    return SandboxFault(
        "The kernel killed a process for want of memory while the launcher was within its own limit.",
        "Free some memory on the machine, or lower `sandbox.parallel`, then propose the change again.",
    )


def exit_by_counters(code: int, said: str, limit_mib: int, *, in_pod: bool = False) -> Exit:
    """`said` comes from `sandbox_worker.memory_counters`, after the launcher's end."""
    words = said.split()
    counters = {name: int(n) for name, n in zip(words[::2], words[1::2], strict=False) if n.isdigit()}
    if "oom_kill" not in counters or not {"peak", "oom"} & set(counters):
        raise SandboxFault(
            "The container's memory counters cannot be read, so a kill at the memory limit would go unseen.",
            "Use a runtime that shows a container its cgroup in /sys/fs/cgroup, as runc does.",
        )
    if not counters["oom_kill"]:
        return Exit(code)
    signs = []
    if "peak" in counters:
        signs.append(counters["peak"] >= _NEARLY * limit_mib * MIB)
    # Only cgroup v2 counts how often its own limit was the cause, and may count that for the pod instead.
    if "oom" in counters and not (in_pod and signs):
        signs.append(counters["oom"] > 0)
    return Exit(code, out_of_memory=True) if all(signs) else Exit(code, disturbance=machine_ran_out())
