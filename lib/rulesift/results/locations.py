"""One name for a place, which means the same to Spark and to Python."""

import os
import re
from pathlib import Path

from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from rulesift.results.redaction import redact

_FILE_SCHEME = re.compile(r"^file:(//(localhost)?(?=/))?")
# Hadoop's tools write hdfs:/x for hdfs:///x.
_URI = re.compile(r"(?P<scheme>[A-Za-z][A-Za-z0-9+.-]+):(?=/)(//(?P<host>[^/]*))?(?P<path>.*)", re.DOTALL)
_VOLUMES = "/Volumes"
_GLOB_CHARACTER = re.compile(r"[\\*?\[\]{}]")


def resolve(path: str | os.PathLike[str]) -> str:
    """A URI. A path with no scheme is on the driver's own disk, whatever Spark's default file system is."""
    text = os.fspath(path)
    if (uri := _URI.match(text)) and uri["scheme"] != "file":
        host, inner_path = uri["host"] or "", uri["path"].rstrip("/")
        return f"{uri['scheme']}://{host}{inner_path}" if host or inner_path else f"{uri['scheme']}:///"
    return f"file://{os.path.realpath(os.path.expanduser(_FILE_SCHEME.sub('', text)))}"


def local_path(uri: str) -> Path | None:
    """The path behind a resolved URI, if it is on this machine."""
    return Path(uri.removeprefix("file://")) if uri.startswith("file://") else None


def shown(uri: str) -> str:
    """A resolved URI as messages give it."""
    return redact(uri.removeprefix("file://"))


def is_local(path: str | os.PathLike[str]) -> bool:
    return local_path(resolve(path)) is not None


def file_system(uri: str) -> tuple[AbstractFileSystem, str]:
    """The file system of a resolved URI, and the path within it. A store is reached through Spark."""
    if local := local_path(uri):
        return LocalFileSystem(), str(local)
    # Spark is slow to import, and a local model file needs none.
    from rulesift.results.stores import open_store

    return open_store(uri)


def for_spark(uri: str) -> str:
    """A resolved URI as Spark is given it. Databricks mounts its volumes, but refuses them as `file:`."""
    is_volume = "DATABRICKS_RUNTIME_VERSION" in os.environ and uri.startswith(f"file://{_VOLUMES}/")
    return uri.removeprefix("file://") if is_volume else uri


def from_spark(uri: str) -> str:
    """The reverse, for an address that Spark gives."""
    return f"file://{uri.removeprefix('dbfs:')}" if uri.startswith(f"dbfs:{_VOLUMES}/") else uri


def for_spark_reader(uri: str) -> str:
    """The same as `for_spark`, for a reader, which would take some characters for a pattern."""
    return without_globs(for_spark(uri))


def without_globs(uri: str) -> str:
    """A URI that Spark's readers take letter for letter."""
    return _GLOB_CHARACTER.sub(r"\\\g<0>", uri)


def has_globs(uri: str) -> bool:
    return _GLOB_CHARACTER.search(uri) is not None


def holds(folder: str, uri: str) -> bool:
    """Whether one resolved URI may be the other or lie under it. `s3://` and `s3a://` name the same place."""
    if is_local(folder) != is_local(uri):
        return False
    (folder_host, folder_path), (host, path) = _host_and_path(folder), _host_and_path(uri)
    # No host stands for the default one.
    if folder_host and host and folder_host != host:
        return False
    return f"{path}/".startswith(f"{folder_path.rstrip('/')}/")


def _host_and_path(uri: str) -> tuple[str, str]:
    """Without the credentials, and without the port, which may be left out."""
    place = uri if local_path(uri) else redact(uri).replace("***@", "")
    host, slash, path = place.partition("://")[2].partition("/")
    return host.partition(":")[0], f"{slash}{path}"
