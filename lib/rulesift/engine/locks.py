"""A lock on a local disk, which dies with its process."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a lock file, and then remove it. Raises BlockingIOError if a living process holds it."""
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise
        except OSError:
            # Some mounts have no locks. Claims keep runs apart there, as they do on a store.
            pass
        if not _is_at(file.fileno(), path):
            raise BlockingIOError(f"{path} changed hands")
        try:
            yield
        finally:
            if _is_at(file.fileno(), path):
                path.unlink()


def _is_at(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False
