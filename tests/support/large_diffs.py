"""Diffs at and past the default limits."""

import base64
import string
import zlib

ZEROS = {"zeros": b"\0" * (1 << 20)}


def new_files(count, text, folder="many"):
    body = "".join(f"+{line}\n" for line in text.splitlines())
    hunk = f"@@ -0,0 +1,{len(text.splitlines()) + 1} @@\n{body}"
    return "".join(f"--- /dev/null\n+++ b/{folder}/{n % 50}/{n}\n{hunk}+{n}\n" for n in range(count))


def copies(count):
    return "".join(f"diff --git a/zeros b/copy{n}\ncopy from zeros\ncopy to copy{n}\n" for n in range(count))


def _block(kind, size, data):
    deflated, letters = zlib.compress(data), string.ascii_uppercase + string.ascii_lowercase
    pieces = [deflated[start : start + 52] for start in range(0, len(deflated), 52)]
    rows = "".join(
        f"{letters[len(piece) - 1]}{base64.b85encode(piece, pad=True).decode()}\n" for piece in pieces
    )
    return f"{kind} {size}\n{rows}\n"


def _binary(*blocks):
    return f"diff --git a/zeros b/zeros\nindex {'1' * 40}..{'2' * 40}\nGIT binary patch\n{''.join(blocks)}"


def _delta(stated_size):
    """A thousand copies of a mebibyte."""
    data = b"\x80\x80\x40" + stated_size + b"\xc0\x10" * 1024
    return _binary(_block("delta", len(data), data))


def _bomb(stated_size):
    return _block("literal", stated_size, bytes(65 << 20))


# How to make each, against a base that holds ZEROS, and what the refusal says.
PAST_A_LIMIT = {
    "bytes": (lambda: new_files(1, "x" * (3 << 20)), "too large.* bytes"),
    "files": (lambda: new_files(5001, "x"), "too large.* files"),
    "folders": (
        lambda: "".join(new_files(1, "x", f"{n}{'/d' * 99}") for n in range(600)),
        "too large.* folders",
    ),
    "prose": (lambda: "\n" * 200_000 + new_files(1, "x"), "too large.* no file"),
    "a literal": (lambda: _binary(_bomb(65 << 20)), "inflate past"),
    "a literal that lies": (lambda: _binary(_bomb(10)), "corrupt"),
    "the way back": (lambda: _binary(_block("literal", 1, b"x"), _bomb(65 << 20)), "inflate past"),
    "a delta": (lambda: _delta(b"\x80\x80\x80\x80\x04"), "inflate past"),
    "a delta that lies": (lambda: _delta(b"\x05"), "corrupt"),
    "copies": (lambda: copies(65), "inflate past"),
}
