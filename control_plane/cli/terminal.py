"""The way to the terminal. All text passes `visible`, so no control character of anyone's gets through."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress

from rich.console import Console
from rich.table import Table
from rich.text import Text

from control_plane.text import decode, one_line, visible

out = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
err = Console(highlight=False, markup=False, emoji=False, soft_wrap=True, stderr=True)
_HAS_COLOUR = out.is_terminal and not out.no_color
STYLES = {
    **dict.fromkeys(("PASS", "ok", "merged"), "bold green"),
    **dict.fromkeys(("PARTIAL", "pending", "landing", "queued", "not done", "advice"), "bold yellow"),
    **dict.fromkeys(("FAIL", "failed", "conflict", "error", "denied", "refused"), "bold red"),
}
Line = tuple[str, str]  # Text, and its style.


def say(text: str, style: str = "") -> None:
    out.print(Text(visible(text), style))


def note(text: str, style: str = "dim") -> None:
    """For progress and errors, which must stay out of a script's input."""
    err.print(Text(visible(text), style))


def say_marked(before: str, mark: str, after: str) -> None:
    print(f"{before}{_styled(f'{mark:<9}', STYLES.get(mark, ''))}{visible(after)}", flush=True)


def show_output(_stream: str, data: bytes) -> None:
    err.print(Text(visible(decode(data).replace("\r\n", "\n")), "dim"), end="")


def print_json(data: object, indent: int | None = 2) -> None:
    print(json.dumps(data, indent=indent).replace("\x7f", "\\u007f"))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=None, pad_edge=False, header_style="dim")
    for column in columns:
        table.add_column(column, overflow="fold")
    for row in rows:
        cells = ("" if cell is None else one_line(str(cell)) for cell in row)
        table.add_row(*(Text(cell, STYLES.get(cell, "")) for cell in cells))
    # A pipe has no width, and a folded id is of no use to `grep`.
    (out if out.is_terminal else Console(width=10_000)).print(table, soft_wrap=False)


def page(lines: Iterable[Line]) -> None:
    """Print, through the pager on a terminal."""
    text = "".join(f"{_styled(visible(line), style)}\n" for line, style in lines)
    if sys.stdout.isatty() and text.count("\n") >= out.height:
        with suppress(FileNotFoundError):
            command = shlex.split(os.environ.get("PAGER") or "less")
            subprocess.run(command, input=text, text=True, env={"LESS": "FRX", **os.environ}, check=False)
            return
    sys.stdout.write(text)
    sys.stdout.flush()


def _styled(text: str, style: str) -> str:
    """Without rich's layout, which would be slow for 100,000 lines."""
    return out.get_style(style).render(text) if style and _HAS_COLOUR else text
