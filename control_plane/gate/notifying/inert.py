"""Other people's text for a chat service, whichever markup that reads.

No one way of escaping suits them all, and most find mentions and links in plain text too. So each character
that could start any of these gives way to one that looks like it and means nothing.
"""

import re

from control_plane.text import one_line

_WIDE_DOTS = "\N{IDEOGRAPHIC FULL STOP}\N{FULLWIDTH FULL STOP}\N{HALFWIDTH IDEOGRAPHIC FULL STOP}"
_TO_FULL_WIDTH = ord("\N{FULLWIDTH ASTERISK}") - ord("*")
_LOOKALIKES = {
    **{sign: chr(ord(sign) + _TO_FULL_WIDTH) for sign in '!"$%&*+<=>[\\]^_`{|}~'},
    "/": "\N{DIVISION SLASH}",
    ":": "\N{RATIO}",
    # Some services obey the full-width forms of these.
    **dict.fromkeys("@\N{FULLWIDTH COMMERCIAL AT}", "(at)"),
    **dict.fromkeys("#\N{FULLWIDTH NUMBER SIGN}", "\N{MUSIC SHARP SIGN}"),
    **dict.fromkeys(f".{_WIDE_DOTS}", "\N{ONE DOT LEADER}"),
}
# A dot or a colon before a space only ends a phrase.
_ACTIVE = re.compile(f"(?![.:{_WIDE_DOTS}](?: |$))[{re.escape(''.join(_LOOKALIKES))}]")


def inert(text: str) -> str:
    return _ACTIVE.sub(lambda found: _LOOKALIKES[found[0]], one_line(text))
