"""The landing benchmark's tables and chart."""

import math
from statistics import mean, median

from matplotlib import rcParams
from matplotlib.figure import Figure

from tests.benchmarks.peers import PEERS, UNSANDBOXED

APPROVAL, STREAM = "Approval to receipt", "Proposal to receipt, 20 in a row"
ADVANCED, COLD, REFUSAL, CHECK = (
    "First after HEAD advances",
    "Very first, cold",
    "A refusal",
    "`uni_check_change`",
)


def spread(seconds):
    p95 = sorted(seconds)[math.ceil(0.95 * len(seconds)) - 1]
    return f"{median(seconds) * 1000:,.0f}" + (f" ({p95 * 1000:,.0f})" if len(seconds) > 1 else "")


def best_peer(times):
    return min(median(times["peer", name]) for name in PEERS if name != UNSANDBOXED)


def print_tables(results, sandboxes):
    def table(title, rows):
        print(f"\n| {title} | {' | '.join(f'{size:,} files' for size in results)} |")
        print(f"|---{'|--:' * len(results)}|")
        for label, cell, key in rows:
            print(f"| {label} | {' | '.join(cell(times, key) for times in results.values())} |")

    def gate_rows(cell, *measures):
        return [
            (f"{measure}, {sandbox}", cell, (measure, sandbox))
            for measure in measures
            for sandbox in sandboxes
        ]

    def milliseconds(times, key):
        return spread(times[key])

    def speed_up(times, key):
        # The mean for a stream, where a median would hide the landings that wait for a sandbox.
        return f"{best_peer(times) / (mean if key[0] == STREAM else median)(times[key]):.1f}x"

    table("Times the fastest sandboxed peer", gate_rows(speed_up, APPROVAL, STREAM))
    peers = [(name, milliseconds, ("peer", name)) for name in PEERS]
    table(
        "Median (p95), ms", peers + gate_rows(milliseconds, APPROVAL, STREAM, ADVANCED, COLD, REFUSAL, CHECK)
    )


def draw_chart(results, sandboxes, path):
    rcParams["svg.fonttype"] = "none"
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    ways = {name: ("peer", name) for name in PEERS} | {
        f"uni-gate, {each}": (APPROVAL, each) for each in sandboxes
    }
    for axes, (size, times) in zip(
        figure.subplots(1, len(results), sharey=True, squeeze=False)[0], results.items(), strict=True
    ):
        values = [median(times[key]) * 1000 for key in ways.values()]
        bars = axes.barh(
            list(ways), values, color=["#9aa4b1" if key[0] == "peer" else "#1a7f5a" for key in ways.values()]
        )
        axes.bar_label(bars, [f"{value:,.0f}" for value in values], padding=3)
        axes.set(
            title=f"{size:,} files", xlim=(0, max(values) * 1.25), ylim=(len(ways) - 0.5, -0.5), xticks=[]
        )
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.suptitle("From approval to a recorded result: median milliseconds", fontweight="bold")
    figure.savefig(path, metadata={"Date": None})
