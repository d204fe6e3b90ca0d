"""Pygments, run as a script: some lexers take exponential time, and only a process can be stopped.

Reads a JSON list of [file name, source]. For each it prints a line: a JSON list of [length, colour].
"""

import json
import signal
import sys
from functools import cache
from itertools import groupby
from typing import Any

from pygments.lexers import get_all_lexers, get_lexer_by_name
from pygments.token import Token

_CPU_SECONDS = 1
_COLOURS = {
    Token.Comment.Preproc: "keyword",
    Token.Comment.PreprocFile: "string",
    Token.Comment.Hashbang: "keyword",
    Token.Comment: "comment",
    Token.String.Doc: "doc",
    Token.Keyword: "keyword",
    Token.Operator.Word: "keyword",
    Token.String: "string",
    Token.Number: "constant",
    Token.Name.Builtin: "constant",
    Token.Name.Constant: "constant",
    Token.Name.Variable: "constant",
    Token.Name.Attribute: "constant",
    Token.Name.Tag: "constant",
    Token.Name.Function: "name",
    Token.Name.Class: "name",
    Token.Name.Decorator: "name",
}
# Pygments' own search by file name compiles every pattern, which takes longer than most pages' lexing.
_LANGUAGES = {
    pattern: aliases[0]
    for _, aliases, patterns, _ in sorted(get_all_lexers(plugins=False), key=lambda each: -len(each[0]))
    for pattern in patterns
    if aliases and aliases[0] != "markdown"  # Slow to load for every spec and review, and prose gains little.
}
_lexer = cache(get_lexer_by_name)


@cache
def _colour(token: Any) -> str:
    return next((colour for kind, colour in _COLOURS.items() if token in kind), "")


def _runs(name: str, source: str) -> list[tuple[int, str]]:
    language = _LANGUAGES.get(name) or _LANGUAGES.get(f"*.{name.rpartition('.')[2]}")
    tokens = _lexer(language).get_tokens_unprocessed(source) if language else ()
    runs = groupby(tokens, key=lambda token: _colour(token[1]))
    return [(sum(len(text) for _, _, text in run), colour) for colour, run in runs]


if __name__ == "__main__":
    signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)  # Its signal ends the process, even inside a regex.
    for job in json.load(sys.stdin):
        print(json.dumps(_runs(*job)), flush=True)
