"""What a local disk offers and a store does not: a lock that dies with its process, and an atomic swap."""

import ctypes
import fcntl
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_CURRENT_DIRECTORY = -2 if sys.platform == "darwin" else -100
_RENAME_EXCHANGE = 2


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


def swap_in(staging: Path, out: Path) -> bool:
    """Make a folder inside `out` become `out`, in one step. If that cannot be, change nothing."""
    if Path.cwd().is_relative_to(out):
        # The user's shell would be left in a deleted folder.
        return False
    beside = out.with_name(f"{_swap_prefix(out)}{staging.name}")
    _flush(staging)
    try:
        shutil.copymode(out, staging)
        staging.rename(beside)
    except OSError:
        # `out` is a mount point, or its parent is not ours to write.
        return False
    if not _exchange(beside, out):
        beside.rename(staging)
        return False
    return True


def clear_swapped(out: Path) -> None:
    """Remove what a swap left beside `out`: the old result, or a new one that never got there."""
    with suppress(PermissionError):
        for beside in out.parent.iterdir():
            if beside.name.startswith(_swap_prefix(out)):
                shutil.rmtree(beside, ignore_errors=True)


def _swap_prefix(out: Path) -> str:
    return f".{out.name}.rulesift-swap"


def _exchange(one: Path, other: Path) -> bool:
    rename = getattr(ctypes.CDLL(None), "renameatx_np" if sys.platform == "darwin" else "renameat2", None)
    here = _CURRENT_DIRECTORY
    return rename is not None and rename(here, bytes(one), here, bytes(other), _RENAME_EXCHANGE) == 0


def _flush(folder: Path) -> None:
    """Put the files on the disk first, or a power cut could keep the swap and lose their contents."""
    for path in filter(Path.is_file, folder.rglob("[!._]*")):
        with path.open("rb") as file:
            os.fsync(file.fileno())


def _is_at(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False
