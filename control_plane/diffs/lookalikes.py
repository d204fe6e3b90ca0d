"""Words that pose as others, by Unicode's table of confusable characters (UTS #39)."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

import regex
lazy from confusable_homoglyphs.confusables import confusables_data  # Few diffs need it.

_WORD = re.compile(r"\w+")
_LETTERS = re.compile(r"[^\W\d_]+")
# The letter of `\n` or `%s`, or the end of the range in `[a-z...]`, is no part of the word that follows.
_NOT_OF_A_WORD = re.compile(r"(?:\\[nrtb]|%[sd]|-[zZ](?=\w-))(?=[^\x00-\x7f])")
_LATIN = regex.compile(r"\p{Latin}")
_CYRILLIC = regex.compile(r"\p{Cyrillic}")
# These are written up against Latin words, with no space between.
_MIXES_WITH_LATIN = regex.compile(r"[\p{scx=Han}\p{scx=Katakana}\p{Hangul}\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
_GAP = r"[ ,.()\-\u2014\xab\xbb]{1,3}"
_WORD_BEFORE = regex.compile(rf"(?r)(\w{{1,40}}){_GAP}")
_WORD_AFTER = regex.compile(rf"{_GAP}(\w{{1,40}})")
_EVERYDAY_LATIN = frozenset("\u0131\xaa\xba\u02bb\u02bc")  # Dotless i, ordinals, and apostrophes in words.
_GREEK_SYMBOLS = frozenset("\u03b1\u03b3\u03b9\u03bd\u03c1\u03c3\u03c5")  # As formulas use them.
_SHORT_WORD = 3


@cache
def _ascii_twins() -> dict[int, str]:
    return {
        ord(character): twin["c"]
        for key, twins in confusables_data.items()
        if len(character := key.strip("\u200e")) == 1 and not character.isascii()
        for twin in twins
        if len(twin["c"]) == 1 and twin["c"].isascii()
    }


@cache
def _twins_of_cyrillic() -> frozenset[str]:
    return frozenset(twin for point, twin in _ascii_twins().items() if _CYRILLIC.match(chr(point)))


def as_read(text: str) -> str:
    """`text` with each character that looks like an ASCII one replaced by it."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFKC", text.translate(_ascii_twins())).translate(_ascii_twins())


def shape(text: str) -> str:
    """The same for texts that look the same. The table gives `l` for whatever looks like `I`."""
    return as_read(text).replace("I", "l")


def mixed_words(text: str) -> Iterator[re.Match[str]]:
    """The words that hide a letter of one script among those of another."""
    text = _without_escapes(text)
    mixed = {word for word in _unusual_words(text) if any(map(_is_mixed, _LETTERS.findall(word)))}
    return (found for found in _WORD.finditer(text if mixed else "") if found[0] in mixed)


def twin_words(text: str, file: bytes) -> Iterator[re.Match[str]]:
    """The words that look like an ASCII word of `file`, unless they stand in a foreign sentence."""
    posing = {word: read for word in _unusual_words(text) if (read := _pose(word))}
    if not posing:
        return
    words = set(_WORD.findall(file.decode(errors="replace")))
    known = {shape(word) for word in words if word.isascii()}
    twins = {word for word, read in posing.items() if read in known}
    for found in _WORD.finditer(text if twins else ""):
        if found[0] in twins and not _is_quoted_letter(found) and not _is_in_sentence(found):
            yield found


def _without_escapes(text: str) -> str:
    return _NOT_OF_A_WORD.sub(lambda found: " " * len(found[0]), text)


def _unusual_words(text: str) -> list[str]:
    lines = "\n".join([line for line in text.split("\n") if not line.isascii()])
    return [word for word in set(_WORD.findall(lines)) if not word.isascii()]


def _pose(word: str) -> str | None:
    read = shape(word)
    if not read.isascii() or read.isdigit():
        return None
    unusual = {letter for letter in word if not letter.isascii()}
    if len(word) <= _SHORT_WORD:
        unusual -= _GREEK_SYMBOLS | _EVERYDAY_LATIN
    return read if any(map(_poses_as_ascii, unusual)) else None


def _is_mixed(letters: str) -> bool:
    if letters.isascii() or not _LATIN.search(letters):
        return False
    plain = {letter for letter in letters if letter.isascii()}
    rest = set(letters) - plain - _EVERYDAY_LATIN
    if len(letters) <= _SHORT_WORD:
        rest -= _GREEK_SYMBOLS
    posing = {letter for letter in rest if _poses_as_ascii(letter)}
    if plain and posing and all(_LATIN.match(letter) for letter in rest - posing):
        return True
    return bool(plain and rest) and all(map(_CYRILLIC.match, rest)) and plain <= _twins_of_cyrillic()


@cache
def _poses_as_ascii(letter: str) -> bool:
    is_raised = unicodedata.decomposition(letter).startswith(("<super>", "<sub>", "<fraction>"))
    read = as_read(letter)
    return len(read) == 1 and read.isascii() and not is_raised and not _MIXES_WITH_LATIN.match(letter)


def _is_quoted_letter(word: re.Match[str]) -> bool:
    return len(word[0]) == 1 and word.string[word.start() - 1 : word.end() + 1 : 2] in ('""', "''")


def _is_in_sentence(word: re.Match[str]) -> bool:
    def is_foreign(neighbour: regex.Match[str] | None) -> bool:
        return neighbour is not None and not as_read(neighbour[1]).isascii()

    text = word.string
    return is_foreign(_WORD_AFTER.match(text, word.end())) or is_foreign(
        _WORD_BEFORE.match(text, 0, word.start())
    )
