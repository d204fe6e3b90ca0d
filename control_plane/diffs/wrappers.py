"""What the tools that wrap a diff in a message write first, and what is known of the rest."""

import re
from typing import NamedTuple


class Wrapper(NamedTuple):
    start: re.Pattern[str]
    is_log: bool = False
    """It may list its commits in either order."""
    indents: bool = False
    """Its message cannot hold a diff that git would apply."""
    own_styles: tuple[str, ...] = ()
    """How it announces each file, if it is known to write nothing after the last one."""


_HG_STYLES = ("diff --git", "diff -")
GIT_MAIL = Wrapper(re.compile(r"From [0-9a-f]{40,64} "), own_styles=("diff --git",))
HEADERS = Wrapper(
    re.compile(r"(?:From|Subject|Date|Description|Author|Origin): |From (?=\S++ +\w{3} \w{3} )")
)
ONE_LINE_LOG = Wrapper(re.compile(r"[0-9a-f]{7,64}(?: |$)"), is_log=True)
_WRAPPERS = (
    GIT_MAIL,
    Wrapper(re.compile(r"commit [0-9a-f]{7,64}(?: \(.*\))?$"), is_log=True, indents=True),
    Wrapper(re.compile(r"# HG changeset patch"), own_styles=_HG_STYLES),
    Wrapper(re.compile(r"changeset: +(?P<revision>\d{1,9}):\w+$"), is_log=True, own_styles=_HG_STYLES),
    Wrapper(re.compile(r"r(?P<revision>\d{1,9}) \| .* \| (?P<length>\d{1,9}) lines?$"), is_log=True),
    Wrapper(re.compile(r"revno: (?P<revision>\d{1,9})\b"), is_log=True, indents=True),
    HEADERS,
    ONE_LINE_LOG,
)


class Start(NamedTuple):
    wrapper: Wrapper
    key: str
    """The same for each commit of one series."""
    revision: int
    length: int
    """Of the message, in lines, where the tool states it."""

    @property
    def could_be_prose(self) -> bool:
        return self.wrapper in (HEADERS, ONE_LINE_LOG)


def start_of_commit(line: str) -> Start | None:
    for wrapper in _WRAPPERS:
        if found := wrapper.start.match(line):
            key = found[0] if wrapper is HEADERS else wrapper.start.pattern
            stated = found.groupdict()
            return Start(wrapper, key, int(stated.get("revision", 0)), int(stated.get("length", 0)))
    return None
