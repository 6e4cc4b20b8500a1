"""A result folder on any file system, and the names that have a meaning in it."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from typing import Any, cast
from uuid import uuid4

from rulesift.records import Record
from rulesift.results.locations import file_system, shown

FORMAT = "rulesift-result"
FORMAT_VERSION = 3
# Written last: a folder that has it is whole.
RECORD = "run.json"
# Holds a whole result for each level of --category.
LEVELS = "levels"
# Each run writes into a folder of its own inside --out, which Spark's readers skip for its underscore.
STAGING_PREFIX = "_rulesift-unfinished-"
LOCK = "_rulesift-lock"


class Folder:
    """Entries are addressed by paths relative to the folder."""

    def __init__(self, uri: str) -> None:
        self.uri = uri
        self.fs, self.path = file_system(uri)

    def __str__(self) -> str:
        return shown(self.uri)

    def __truediv__(self, name: str) -> "Folder":
        inner = copy(self)
        inner.uri, inner.path = f"{self.uri}/{name}", self.at(name)
        return inner

    def at(self, name: str) -> str:
        return f"{self.path}/{name}"

    def has(self, name: str) -> bool:
        return self.fs.exists(self.at(name))

    def names(self) -> list[str]:
        """The entries directly in the folder; none if it does not exist."""
        try:
            paths = {path.rstrip("/") for path in self.fs.ls(self.path, detail=False)}
        except (FileNotFoundError, NotADirectoryError):
            return []
        # An object store may list the folder's own marker.
        return sorted(path.rpartition("/")[2] for path in paths - {self.path})

    def files_at(self, name: str) -> dict[str, int]:
        """The size of the entry, or of every file below it, by its path in this folder."""
        found = self.fs.find(self.at(name).rstrip("/"), detail=True)
        return {
            path.removeprefix(f"{self.path}/"): details["size"]
            for path, details in sorted(found.items())
            # An object store may list a folder's marker as a file.
            if details["type"] != "directory" and not path.endswith("/")
        }

    def file_sizes(self) -> dict[str, int]:
        """Every file at any depth, but for the markers and checksums that Spark's readers skip too."""
        files = self.files_at("").items()
        return {path: size for path, size in files if not path.rpartition("/")[2].startswith(("_", "."))}

    def read_bytes(self, name: str) -> bytes:
        return self.fs.cat_file(self.at(name))

    def read_text(self, name: str) -> str:
        return self.read_bytes(name).decode()

    def read_mapping(self, name: str) -> dict[str, Any]:
        """A JSON object; empty if the file is missing or holds anything else."""
        try:
            data = json.loads(self.read_text(name))
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError, ValueError):
            return {}
        return data if isinstance(data, dict) else {}

    def read_record(self) -> Record:
        return cast(Record, self.read_mapping(RECORD))

    def write_text(self, name: str, text: str, *, via: "Folder | None" = None) -> None:
        """Write a file that appears whole or not at all. Its draft lies in `via`, or else here."""
        draft = (via or self).at(f"_draft-{uuid4().hex}")
        self.fs.pipe_file(draft, text.encode(errors="backslashreplace"))
        self.fs.mv(draft, self.at(name))

    def remove(self, name: str) -> None:
        # Asked first, since PyArrow's HDFS reports a missing file as an I/O error.
        with suppress(FileNotFoundError):
            if self.has(name):
                self.fs.rm(self.at(name), recursive=True)


def entries_of(paths: Iterable[str]) -> set[str]:
    """The names directly in a folder under which these files lie."""
    return {path.partition("/")[0] for path in paths}


def level_folders(columns: Iterable[str]) -> dict[str, str]:
    """Where each level of --category lies inside a result."""
    paths: dict[str, str] = {}
    for column in columns:
        # Spark passes over a name that starts with a dot or an underscore, and reads some signs as a pattern.
        name = re.sub(r"[^\w .-]", "_", column).strip("_. ") or "level"
        while f"{LEVELS}/{name}".lower() in map(str.lower, paths.values()):
            name += "_"
        paths[column] = f"{LEVELS}/{name}"
    return paths
