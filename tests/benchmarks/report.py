"""The tables and the chart of `make bench`."""

import math
from statistics import mean, median

from matplotlib import rcParams
from matplotlib.figure import Figure

from tests.benchmarks import to_branch, to_receipt
from tests.benchmarks.peers import PEERS, UNSANDBOXED
from tests.benchmarks.to_branch import BARE, CHECKOUT, FORGE, MOVED, ON_TIP, PUSH, TEN, WITH_SUITE
from tests.benchmarks.to_receipt import APPROVAL, SANDBOXES, STREAM

OURS, THEIRS = "#1a7f5a", "#9aa4b1"


def print_table(results, title, cell, keys):
    print(f"\n| {title} | {' | '.join(f'{size:,} files' for size in results)} |")
    print(f"|---{'|--:' * len(results)}|")
    for key in keys:
        label = key[1] if key[0] == "peer" else ", ".join(key)
        print(f"| {label} | {' | '.join(cell(times, key) for times in results.values())} |")


def each_of(measures, ways):
    return [(measure, way) for measure in measures for way in ways]


def spread(times, key):
    seconds = times[key]
    p95 = sorted(seconds)[math.ceil(0.95 * len(seconds)) - 1]
    return f"{median(seconds) * 1000:,.0f}" + (f" ({p95 * 1000:,.0f})" if len(seconds) > 1 else "")


def print_branch_tables(results):
    def speed_up(times, key):
        return f"{median(times[key[0], FORGE]) / median(times[key]):.1f}x"

    ratios = each_of((ON_TIP, MOVED, TEN, PUSH), (BARE, CHECKOUT))
    print_table(results, f"Times {FORGE}'s speed", speed_up, ratios)
    rows = each_of((ON_TIP, MOVED), (FORGE, BARE, WITH_SUITE, CHECKOUT))
    rows += each_of((TEN, PUSH, to_branch.FETCH), (FORGE, BARE, CHECKOUT))
    print_table(results, "Median (p95), ms", spread, rows)


def print_receipt_tables(results):
    def speed_up(times, key):
        best_peer = min(median(times["peer", name]) for name in PEERS if name != UNSANDBOXED)
        # The mean for a stream, where a median would hide the landings that wait for a sandbox.
        return f"{best_peer / (mean if key[0] == STREAM else median)(times[key]):.1f}x"

    print_table(results, "Times the fastest sandboxed peer", speed_up, each_of((APPROVAL, STREAM), SANDBOXES))
    others = (to_receipt.ADVANCED, to_receipt.COLD, to_receipt.RESTARTED, to_receipt.SHUTDOWN)
    rows = each_of((APPROVAL, STREAM, *others, to_receipt.REFUSAL, to_receipt.CHECK), SANDBOXES)
    print_table(results, "Median (p95), ms", spread, each_of(["peer"], PEERS) + rows)


def draw_chart(results, path):
    rcParams["svg.fonttype"] = "none"
    to_the_branch = {FORGE: (ON_TIP, FORGE)} | {f"uni-gate, {way}": (ON_TIP, way) for way in (BARE, CHECKOUT)}
    to_a_receipt = {name: ("peer", name) for name in PEERS} | {
        f"uni-gate, {sandbox}": (APPROVAL, sandbox) for sandbox in SANDBOXES
    }
    panels = {"the branch": to_the_branch, "a recorded result, with rehearsals off": to_a_receipt}
    figure = Figure(figsize=(10, 5.2), layout="constrained")
    parts = figure.subfigures(len(panels), height_ratios=[len(ways) + 2 for ways in panels.values()])
    for part, (goal, ways) in zip(parts, panels.items(), strict=True):
        part.suptitle(f"From approval to {goal}: median milliseconds", fontweight="bold")
        row = part.subplots(1, len(results), sharey=True, squeeze=False)[0]
        for axes, (size, times) in zip(row, results.items(), strict=True):
            draw_bars(
                axes, f"{size:,} files", {name: median(times[key]) * 1000 for name, key in ways.items()}
            )
    figure.savefig(path, metadata={"Date": None})


def draw_bars(axes, title, values):
    colours = [OURS if name.startswith("uni-gate") else THEIRS for name in values]
    bars = axes.barh(list(values), list(values.values()), color=colours)
    axes.bar_label(bars, [f"{value:,.0f}" for value in values.values()], padding=3)
    axes.set(title=title, xlim=(0, max(values.values()) * 1.25), ylim=(len(values) - 0.5, -0.5), xticks=[])
    axes.spines[["top", "right", "bottom"]].set_visible(False)
