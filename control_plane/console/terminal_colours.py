"""A launcher's colours as classes. Nothing that could hide text is obeyed, such as a cursor move."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from markupsafe import Markup
from rich.ansi import AnsiDecoder
from rich.color import ColorSystem
from rich.style import Style

from control_plane.console.painting import reveal

# Compilers follow each colour with "erase to the end of the line", where there is nothing yet.
_COLOUR = re.compile(r"(\x1b\[[0-9;:]{0,64}m|\x1b\[0?K)")


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text)


def coloured_lines(lines: Iterable[str]) -> Iterator[Markup]:
    style = Style.null()
    for line in lines:
        spans = []
        for number, part in enumerate(_COLOUR.split(line)):
            if number % 2:
                style = _after(style, part)
            elif part:
                classes = _classes(style)
                spans.append(f'<span class="{classes}">{reveal(part)}</span>' if classes else reveal(part))
        yield Markup("".join(spans))


@lru_cache(maxsize=1024)
def _after(style: Style, sequence: str) -> Style:
    decoder = AnsiDecoder()
    decoder.style = style
    decoder.decode_line(sequence.replace("[m", "[0m"))
    return decoder.style


@lru_cache(maxsize=1024)
def _classes(style: Style) -> str:
    number = style.color.downgrade(ColorSystem.STANDARD).number if style.color else None
    return " ".join([*([] if number is None else [f"c{number % 8}"]), *(["bold"] if style.bold else [])])
