"""The `index` lines as checksums. Models invent them, so one counts only once it is shown to be real."""

import re

from control_plane.diffs.sections import REMAKE, Section
from control_plane.errors import Refusal
from control_plane.git.objects import Entry, make_object

_REAL_ID = re.compile(r"(?!0+$)[0-9a-f]{6,}")


def names_blob(written: str | None, oid: str) -> bool:
    return written is not None and bool(_REAL_ID.fullmatch(written)) and oid.startswith(written)


class BlobIds:
    def __init__(self, algorithm: str) -> None:
        self._algorithm = algorithm
        self._git_wrote_some = False
        self._unconfirmed: Section | None = None

    def check(self, section: Section, source: Entry | None, oid: str, content: bytes) -> None:
        if section.binary:
            self._check_binary(section, source, oid)
        if section.action == "delete" or not _REAL_ID.fullmatch(section.new_id or ""):
            return
        if names_blob(section.new_id, oid):
            self._git_wrote_some |= bool(content)  # Models know the empty blob's id by heart.
        elif source is None:
            if self._shows_damage(section, content):
                raise _altered(section)
            self._unconfirmed = self._unconfirmed or section
        elif names_blob(section.old_id, source.oid):
            raise _altered(section)

    def finish(self) -> None:
        """A new file has no old id to vouch for its line, but the diff's other files can."""
        if self._unconfirmed and self._git_wrote_some:
            raise _altered(self._unconfirmed)

    def _shows_damage(self, section: Section, content: bytes) -> bool:
        """Whether the id is that of the content before a common mishap."""
        originals = (
            content.replace(b"\n", b"\r\n"),
            content[:-1],
            content[:-1] + b"\r\n",
            content[:-1] + b" \n",
        )
        return "\ufffd".encode() in content or any(
            names_blob(section.new_id, make_object(self._algorithm, "blob", original).oid)
            for original in originals
        )

    def _check_binary(self, section: Section, source: Entry | None, oid: str) -> None:
        if {len(section.old_id or ""), len(section.new_id or "")} != {len(oid)}:
            raise section.refusal(f"A binary section needs full {self._algorithm} ids in its `index` line")
        if source and section.old_id != source.oid:
            raise section.refusal(
                "The binary section does not apply: it was made from another version of the file"
            )
        if section.action != "delete" and section.new_id != oid:
            raise section.refusal(
                "The binary section is corrupt: its bytes are not those that its `index` line names"
            )


def _altered(section: Section) -> Refusal:
    return section.refusal(
        "The result is not the content that the `index` line names, so the diff was truncated or altered "
        "after git wrote it, perhaps in its line endings, whitespace or encoding",
        f"If you edited the diff on purpose, delete that `index` line. Otherwise: {REMAKE}",
    )
