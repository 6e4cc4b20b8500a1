"""A result folder on any file system, and the names that have a meaning in it."""

import json
from contextlib import suppress
from typing import Any
from uuid import uuid4

from rulesift.results.locations import file_system, shown

FORMAT = "rulesift-result"
FORMAT_VERSION = 1
# With --item-name, the baskets hold codes while the rules show names, which format 1 does not allow.
FORMAT_WITH_CODES = NEWEST_FORMAT = 2

# Written last: a folder that has it is whole.
RECORD = "run.json"
# Each run writes into a folder of its own inside --out, which Spark's readers skip for its underscore.
STAGING_PREFIX = "_rulesift-unfinished-"
# Present only while a finished result is copied into place. It names the whole copy.
JOURNAL = "_rulesift-journal.json"
LOCK = "_rulesift-lock"


class Folder:
    """Entries are addressed by paths relative to the folder."""

    def __init__(self, uri: str) -> None:
        self.uri = uri
        self.fs, self.path = file_system(uri)

    def __str__(self) -> str:
        return shown(self.uri)

    def __truediv__(self, name: str) -> "Folder":
        return Folder(f"{self.uri}/{name}")

    def at(self, name: str) -> str:
        return f"{self.path}/{name}"

    def has(self, name: str) -> bool:
        return self.fs.exists(self.at(name))

    def names(self) -> list[str]:
        """The entries directly in the folder; none if it does not exist."""
        try:
            paths = {path.rstrip("/") for path in self.fs.ls(self.path, detail=False)}
        except FileNotFoundError:
            return []
        # An object store may list the folder's own marker.
        return sorted(path.rpartition("/")[2] for path in paths - {self.path})

    def file_sizes(self) -> dict[str, int]:
        """Every file at any depth, but for the markers and checksums that Spark's readers skip too."""
        found = self.fs.find(self.path, detail=True)
        return {
            path.removeprefix(f"{self.path}/"): details["size"]
            for path, details in sorted(found.items())
            if details["type"] == "file" and not path.rpartition("/")[2].startswith(("_", "."))
        }

    def read_text(self, name: str) -> str:
        return self.fs.cat_file(self.at(name)).decode()

    def read_mapping(self, name: str) -> dict[str, Any]:
        """A JSON object; empty if the file is missing or holds anything else."""
        try:
            data = json.loads(self.read_text(name))
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError, ValueError):
            return {}
        return data if isinstance(data, dict) else {}

    def write_text(self, name: str, text: str, *, via: "Folder | None" = None) -> None:
        """Write a file that appears whole or not at all. Its draft lies in `via`, or else here."""
        draft = (via or self).at(f"_draft-{uuid4().hex}")
        self.fs.pipe_file(draft, text.encode(errors="backslashreplace"))
        self.fs.mv(draft, self.at(name))

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self.fs.rm(self.at(name), recursive=True)


def entries_of(record: dict[str, Any]) -> set[str]:
    """The names directly in a result's folder that are its own."""
    return {RECORD, *(path.partition("/")[0] for path in record.get("files", ()))}
