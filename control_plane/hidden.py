"""The characters that a reader would miss, by Unicode's properties.

Many of them are part of ordinary writing, so each is judged by its neighbours. No rule looks further than
a few characters, or past the end of a line.
"""

from functools import cache

import regex

# The first set only spares plain text the look-ups. The last three characters are drawn as blanks.
_UNSEEN = (
    r"[[^\t\n -~]&&[\p{Default_Ignorable_Code_Point}\p{Cc}\p{Cs}\p{Z}"
    r"[\p{Cf}--\p{Prepended_Concatenation_Mark}]\u2800\U00016fe4\U0001d159]]"
)
_CJK = r"[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Hangul}\uff01-\uff60]"
_VIRAMA = r"\p{Canonical_Combining_Class=Virama}"
_JOINER = r"[\u200c\u200d]"
_USES_JOINERS = (
    r"[[\p{L}\p{M}\p{Nd}]&&[\p{Arabic}\p{Syriac}\p{Nko}\p{Mongolian}\p{Devanagari}\p{Bengali}\p{Gurmukhi}"
    r"\p{Gujarati}\p{Oriya}\p{Tamil}\p{Telugu}\p{Kannada}\p{Malayalam}\p{Sinhala}\p{Myanmar}\p{Khmer}]]"
)
_RIGHT_TO_LEFT = r"[[\p{Bidi_Class=R}\p{Bidi_Class=AL}]&&\p{L}]"
_UNSPACED = r"\p{Line_Break=Complex_Context}"  # Thai, Lao, Khmer and Burmese.
_DIRECTION_MARK = r"[\u200e\u200f\u061c]"


def _flag_tags() -> list[str]:
    """Tags can spell any message, so only those of the flags that Unicode recommends are ordinary."""
    flags = ("".join(chr(0xE0000 + ord(c)) for c in f"{name}\x7f") for name in ("gbeng", "gbsct", "gbwls"))
    return [f"\U0001f3f4{tags[:end]}(?={tags[end:]})" for tags in flags for end in range(1, len(tags) + 1)]


# Each pattern ends with the character that it excuses.
_ORDINARY = (
    r"[\p{Emoji}--\p{ASCII}][\ufe0e\ufe0f]",
    r"[0-9#*]\ufe0f(?=\u20e3)",
    r"\p{Extended_Pictographic}[\ufe0f\p{Emoji_Modifier}]?\u200d(?=\p{Extended_Pictographic})",
    # Joiners where they change how the letters are drawn.
    r"[\p{Jt=D}\p{Jt=L}]\p{Jt=T}{0,3}\u200c(?=[\p{Jt=D}\p{Jt=R}])",
    rf"{_USES_JOINERS}{_VIRAMA}{_JOINER}",
    rf"{_USES_JOINERS}{_JOINER}(?={_VIRAMA})",
    rf"{_CJK}\u3000(?={_CJK})",
    *_flag_tags(),
)
_ORDINARY_IN_PROSE = (
    r"\p{Zs}(?!#)",  # Before `#`, it makes a command that a reader may copy look like a comment.
    rf"{_USES_JOINERS}\p{{Jt=T}}{{0,3}}(?<!{_UNSEEN}){_JOINER}",
    rf"{_JOINER}(?={_USES_JOINERS})",
    rf"{_RIGHT_TO_LEFT}[\p{{M}}\p{{P}} ]{{0,3}}{_DIRECTION_MARK}",
    rf"{_DIRECTION_MARK}(?=[\p{{P}} ]{{0,3}}{_RIGHT_TO_LEFT})",
    rf"{_UNSPACED}\u200b",
    rf"\u200b(?={_UNSPACED})",
    r"\p{Unified_Ideograph}[\ufe00-\ufe02\U000e0100-\U000e011f]",
    r"[\p{Mongolian}&&\p{L}][\u180b-\u180f]",
)


@cache
def hidden_pattern(prose: bool) -> regex.Pattern[str]:
    """Matches one character at a time."""
    ordinary = _ORDINARY_IN_PROSE + _ORDINARY if prose else _ORDINARY
    return regex.compile(f"{_UNSEEN}(?<!{'|'.join(ordinary)})", regex.VERSION1)
