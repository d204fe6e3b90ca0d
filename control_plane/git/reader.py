"""Reading trees and files, wherever their objects are."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping

from control_plane.git.objects import FOLDER, LINK, Entry
from control_plane.text import decode


class TooManyFolders(Exception):
    pass


class TreeReader(ABC):
    algorithm: str

    @abstractmethod
    def read(self, oid: str) -> bytes: ...

    @abstractmethod
    def entries(self, tree: str) -> Mapping[str, Entry]: ...

    def entry_at(self, tree: str, path: str) -> Entry | None:
        """What `tree` holds at `path`. Links are never followed."""
        entry: Entry | None = Entry(FOLDER, tree)
        for name in path.split("/"):
            entry = self.listing(entry).get(name)
        return entry

    def listing(self, entry: Entry | None) -> Mapping[str, Entry]:
        """Empty, unless `entry` is a folder."""
        return self.entries(entry.oid) if entry and entry.mode == FOLDER else {}

    def blob_entry_at(self, tree: str, path: str) -> Entry | None:
        return _unless_folder(self.entry_at(tree, path))

    def file_id_at(self, tree: str, path: str) -> str | None:
        entry = self.entry_at(tree, path)
        return entry.oid if entry and entry.is_regular_file else None

    def file_at(self, tree: str, path: str) -> bytes | None:
        oid = self.file_id_at(tree, path)
        return self.read(oid) if oid else None

    def differences(
        self, old_tree: str, new_tree: str, most_folders: int | None = None
    ) -> Iterator[tuple[str, Entry | None, Entry | None]]:
        """Each file that differs, with its old and its new entry. Only folders that differ are read."""
        folders: list[tuple[str, Entry | None, Entry | None]] = [
            ("", Entry(FOLDER, old_tree), Entry(FOLDER, new_tree))
        ]
        for prefix, old_folder, new_folder in folders:
            if most_folders and len(folders) > most_folders:
                raise TooManyFolders
            before, after = self.listing(old_folder), self.listing(new_folder)
            for name in sorted({name for name, _ in before.items() ^ after.items()}):
                old, new = before.get(name), after.get(name)
                if self.listing(old) or self.listing(new):
                    folders.append((f"{prefix}{name}/", old, new))
                if _unless_folder(old) or _unless_folder(new):
                    yield prefix + name, _unless_folder(old), _unless_folder(new)

    def links(self, tree: str) -> dict[str, str]:
        """Each symbolic link, with its text."""
        found, folders = {}, [("", tree)]
        for prefix, folder in folders:
            for name, entry in self.entries(folder).items():
                if entry.mode == FOLDER:
                    folders.append((f"{prefix}{name}/", entry.oid))
                elif entry.mode == LINK:
                    found[prefix + name] = decode(self.read(entry.oid))
        return found


def _unless_folder(entry: Entry | None) -> Entry | None:
    return entry if entry and entry.mode != FOLDER else None
