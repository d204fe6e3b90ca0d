"""Reading JUnit XML as the main runners write it, in one pass and with no tree in memory."""

import codecs
import re
from collections import Counter
from typing import NoReturn
from xml.parsers import expat

from control_plane.record.report import Report
from control_plane.text import sha256

MOST_TESTS = 500_000
_MOST_NAME_CHARACTERS = 50_000_000  # In all. A suite's name is repeated for each of its tests.
_LONGEST_NAME, _DEEPEST = 500, 100
_MOST_MESSAGES, _MESSAGE_CHARACTERS = 500, 2000
_ROOTS = ("testsuites", "testsuite")
_NOT_RUN = ("notrun", "disabled", "skipped")  # The `status` that GoogleTest and CTest give.
_NO_CLASS = ("", "test")  # Node calls every class "test", and names its groups as suites.
# Runners copy a test's colours into their XML, where such characters are not allowed, or spell them out.
_CONTROLS = re.compile(rb"(?:\x1b|#x1B)\[[0-9;]*m|[\x00-\x08\x0b\x0c\x0e-\x1f]|&#(?:x1[bB]|27);")


class _Unreadable(Exception):
    pass


def read_report(found: list[bytes] | str) -> Report | None:
    """From what `sandbox_worker.junit_file` found. No reason quotes the report, which is private."""
    if isinstance(found, str):
        return Report(None, unreadable=found)
    if not found:
        return None
    reader = _Reader()
    try:
        for document in found:
            reader.read(document)
    except _Unreadable as error:
        return Report(None, unreadable=str(error))
    except expat.ExpatError as error:
        return Report(None, unreadable=f"is not well-formed XML ({error})")
    except ValueError, LookupError:
        return Report(None, unreadable="is in an encoding that XML parsers do not know")
    return Report.of(reader.failed, reader.skipped, reader.passed)


class _Reader:
    def __init__(self) -> None:
        self.failed, self.skipped, self.passed = dict[str, str](), list[str](), list[str]()
        self._seen, self._name_characters = Counter[str](), 0
        self._open: list[str] = []
        self._suites: list[str] = []
        self._test: str | None = None
        self._message: str | None = None  # Of the test's failure, once it has one.
        self._details = ""
        self._skip: str | None = None  # The type of the test's skip, once it has one.

    def read(self, document: bytes) -> None:
        if not document.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            document = _CONTROLS.sub(b"", document).removeprefix(codecs.BOM_UTF8).strip()
        if not document:
            raise _Unreadable("is empty")
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartDoctypeDeclHandler = _refuse_doctype
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text
        parser.Parse(document, True)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if not self._open and tag not in _ROOTS:
            raise _Unreadable("is not JUnit XML, which starts with <testsuites> or <testsuite>")
        if len(self._open) >= _DEEPEST:
            raise _Unreadable(f"is nested more than {_DEEPEST} deep")
        self._open.append(tag)
        if tag == "testcase":
            if self._test is not None:
                raise _Unreadable("has a <testcase> inside another")
            scope, status = attributes.get("classname", ""), attributes.get("status")
            self._test = "::".join(
                [*(self._suites if scope in _NO_CLASS else [scope]), attributes.get("name", "")]
            )
            self._skip = status if status in _NOT_RUN else None
        elif tag == "testsuite":
            self._suites.append(attributes.get("name", "")[:_LONGEST_NAME])
        elif tag == "skipped" and self._test is not None:
            self._skip = attributes.get("type", "")
        elif tag in ("failure", "error") and self._message is None:
            self._message = attributes.get("message", "")[:_MESSAGE_CHARACTERS]

    def _text(self, text: str) -> None:
        if self._open[-1] in ("failure", "error"):
            self._details = (self._details + text)[-_MESSAGE_CHARACTERS:]

    def _end(self, tag: str) -> None:
        self._open.pop()
        if tag == "testsuite":
            self._suites.pop()
        elif tag == "testcase":
            self._finish(self._test or "")
        elif tag in ("failure", "error") and self._test is None:  # Of a suite's own set-up.
            self._finish("::".join(self._suites))

    def _finish(self, name: str) -> None:
        name = self._unique(name)
        if self._message is not None and self._skip != "todo":  # Node's "todo" tests are expected to fail.
            said = self._details if self._message in self._details else f"{self._message}\n\n{self._details}"
            self.failed[name] = said.strip() if len(self.failed) < _MOST_MESSAGES else ""
        else:
            (self.passed if self._skip is None else self.skipped).append(name)
        self._test, self._message, self._details, self._skip = None, None, "", None

    def _unique(self, name: str) -> str:
        if len(name) > _LONGEST_NAME:
            name = f"{name[: _LONGEST_NAME - 20]}…{sha256(name.encode())[:12]}{name[-1]}"
        given = name
        while name in self._seen:
            self._seen[given] += 1
            name = f"{given} #{self._seen[given]}"
        self._seen[name] = 1
        self._name_characters += len(name)
        if len(self._seen) > MOST_TESTS or self._name_characters > _MOST_NAME_CHARACTERS:
            raise _Unreadable(f"lists more than {MOST_TESTS:,} tests, or names that are too long in all")
        return name


def _refuse_doctype(*_: object) -> NoReturn:
    raise _Unreadable("has a DOCTYPE, and entities are refused")
