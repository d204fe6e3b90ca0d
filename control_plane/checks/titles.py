"""A change's title and description: as given, from its mail, or made up from its files."""

import email.policy
import posixpath
import re
from collections.abc import Sequence
from typing import NamedTuple

from control_plane.errors import Refusal
from control_plane.text import encode, one_line

MAX_TITLE, MAX_DESCRIPTION = 200, 65_536
_POSES_AS_TRAILER = re.compile(r"(?:uni-[\w-]+|labteamreview|[\w-]+-by)[ \t]*:|---(?:\s|$)", re.IGNORECASE)
_MAIL_START = re.compile(r"From \w{40,64} |From: |Subject: |Date: ")
_END_OF_BODY = re.compile(r"^(?:---[ \t]*$|--- |diff -|Index: )", re.MULTILINE)
_VERBS = {"added": "Add", "deleted": "Delete", "modified": "Change"}


class Message(NamedTuple):
    title: str
    description: str

    @classmethod
    def parse(cls, text: str) -> Message:
        title, _, description = text.partition("\n\n")
        return cls(title.strip(), description.strip("\n"))

    def __str__(self) -> str:
        return "\n\n".join(filter(None, self)) + "\n"


def check_message(title: str, description: str) -> Message:
    title = title.removeprefix("\ufeff").strip()
    description = re.sub(r"\r\n?", "\n", description.removeprefix("\ufeff")).rstrip().lstrip("\n")
    if problem := _problem_with(title):
        fix = (
            f"Say what the change does in one line of up to {MAX_TITLE} characters. "
            "More goes in the description."
        )
        raise Refusal("title", f"The title {problem}.", fix)
    if len(description) > MAX_DESCRIPTION:
        raise Refusal(
            "description", f"The description is over {MAX_DESCRIPTION:,} characters.", "Shorten it."
        )
    return Message(title, description)


def _problem_with(title: str) -> str | None:
    if not title:
        return "is empty"
    if len(title) > MAX_TITLE:
        return "is too long"
    if re.search("[\r\n]", title):
        return "has more than one line"
    return "would read as one of git's trailers" if _POSES_AS_TRAILER.match(title) else None


def message_of_mail(diff: str) -> Message | None:
    """The subject and the body, if the diff is a single mail whose subject will do as a title."""
    if not _MAIL_START.match(diff) or len(re.findall("^Subject: ", diff, re.MULTILINE)) != 1:
        return None
    headers, _, rest = diff.partition("\n\n")
    subject = email.message_from_string(f"{headers[:MAX_DESCRIPTION]}\n\n", policy=email.policy.default)[
        "subject"
    ]
    title = re.sub(r"^\s*\[[^\]]*PATCH[^\]]*\]\s*", "", " ".join(str(subject or "").split()))
    return (
        None
        if _problem_with(title)
        else Message(title, _END_OF_BODY.split(rest, 1)[0][:MAX_DESCRIPTION].strip("\n"))
    )


def message_of_commits(messages: Sequence[str]) -> Message:
    """The first commit gives the title. The later ones follow in the description, each under its subject."""
    texts = [encode(message).decode(errors="replace").strip() for message in messages]
    first, *later = (Message(" ".join(title.split()), body) for title, body in map(Message.parse, texts))
    parts = [first.description, *(f"* {each}".strip() for each in later)]
    return Message(first.title, "\n\n".join(filter(None, parts))[:MAX_DESCRIPTION])


def default_title(files: Sequence[tuple[str, str]]) -> str:
    """From each file's quoted path and its kind of change."""
    paths, verbs = [path for path, _ in files], {_VERBS[change] for _, change in files}
    verb = verbs.pop() if len(verbs) == 1 else "Change"
    title = f"{verb} {' and '.join(paths[:2])}"
    if len(paths) > 2 or len(title) > 72:
        folder = posixpath.commonpath([posixpath.dirname(path) for path in paths])
        place = f" in {folder}" if 0 < len(folder) <= 50 else ""
        title = f"{verb} {len(paths)} file{'s' if paths[1:] else ''}{place}"
    return one_line(title)
