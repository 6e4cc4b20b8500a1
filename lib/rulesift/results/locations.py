"""One name for a place, which means the same to Spark and to Python."""

import os
import re
from pathlib import Path

from fsspec import AbstractFileSystem
from fsspec.core import url_to_fs

from rulesift.errors import InputError
from rulesift.results.redaction import redact

_FILE_SCHEME = re.compile(r"^file:(//(localhost)?(?=/))?")
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_GLOB_CHARACTER = re.compile(r"[\\*?\[\]{}]")


def resolve(path: str | os.PathLike[str]) -> str:
    """A URI. A path with no scheme is on the driver's own disk, whatever Spark's default file system is."""
    text = os.fspath(path)
    if _SCHEME.match(text) and not text.startswith("file:"):
        return text.rstrip("/")
    return f"file://{os.path.realpath(os.path.expanduser(_FILE_SCHEME.sub('', text)))}"


def local_path(uri: str) -> Path | None:
    """The path behind a resolved URI, if it is on this machine."""
    return Path(uri.removeprefix("file://")) if uri.startswith("file://") else None


def shown(uri: str) -> str:
    """A resolved URI as messages give it."""
    return redact(uri.removeprefix("file://"))


def file_system(uri: str) -> tuple[AbstractFileSystem, str]:
    """The file system of a resolved URI, and the path within it."""
    try:
        # Another process may change a result at any time, so no listing is remembered.
        return url_to_fs(uri, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise InputError(
            f"Python cannot reach {shown(uri)}: {redact(str(error))}. "
            "Install the fsspec package for that store (s3fs, gcsfs, adlfs), or use a mounted path."
        ) from None


def without_globs(uri: str) -> str:
    """A URI that Spark's readers take letter for letter."""
    return _GLOB_CHARACTER.sub(r"\\\g<0>", uri)


def has_globs(uri: str) -> bool:
    return _GLOB_CHARACTER.search(uri) is not None


def holds(folder: str, uri: str) -> bool:
    """Whether one resolved URI is the other or lies under it. `s3://` and `s3a://` name the same place."""
    folder, uri = (redact(each).partition("://")[2].rpartition("***@")[2] for each in (folder, uri))
    return f"{uri}/".startswith(f"{folder.rstrip('/')}/")
