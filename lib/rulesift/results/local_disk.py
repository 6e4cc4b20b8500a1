"""What a local disk offers and a store does not: an atomic swap."""

import ctypes
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

_CURRENT_DIRECTORY = -2 if sys.platform == "darwin" else -100
_RENAME_EXCHANGE = 2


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
