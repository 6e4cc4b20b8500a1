"""Publishing a result, so that it is whole or absent whenever the process dies.

A run writes into a staging folder of its own. On a local disk that folder then takes the place of `--out` in
one step. Elsewhere it is copied into place, run.json last, while a journal points readers to the whole copy.
A lock turns a second run away where there are locks; elsewhere the later run revokes the earlier one's claim.
"""

import ctypes
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from uuid import uuid4

from rulesift.engine.locks import locked
from rulesift.errors import InputError, RulesiftError
from rulesift.results import publishing as local_disk
from rulesift.results.folder import LOCK, RECORD, STAGING_PREFIX, Folder, entries_of
from rulesift.results.guards import check_place, replaceable_files
from rulesift.results.journal import Journal, add_journal, journal_names, read_journal
from rulesift.results.locations import local_path, resolve
from rulesift.results.writing import ResultWriter

_CURRENT_DIRECTORY = -2 if sys.platform == "darwin" else -100
_RENAME_EXCHANGE = 2
_CLAIM = "_claim"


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


@contextmanager
def publishing(
    path: str | os.PathLike[str], command: str, *, overwrite: bool = False, inputs: Iterable[str] = ()
) -> Iterator[ResultWriter]:
    """Check and claim the folder now, and publish what was written if the block ends without an error."""
    out = Folder(resolve(path))
    name = f"{STAGING_PREFIX}{uuid4().hex[:12]}"
    with ExitStack() as cleanup:
        try:
            check_place(out, inputs)
            replaceable_files(out, overwrite=overwrite)
            if local := local_path(out.uri):
                cleanup.enter_context(_local_folder(local))
            cleanup.callback(_clear_litter, out, name)
            _claim(out, name)
        except BlockingIOError:
            raise InputError(
                f"Another rulesift job is writing to --out {out}. Wait for it, or give another folder."
            ) from None
        except OSError as error:
            raise InputError(f"--out {out} cannot be written ({error}). Give another folder.") from None

        result = ResultWriter(out, out / name, command)
        try:
            yield result
            result.seal()
        except Exception:
            # Writing fails in many ways once a later run has cleared the staging folder.
            _require_claim(out, name)
            raise
        _require_claim(out, name)
        old_files = replaceable_files(out, overwrite=overwrite)
        if local:
            # It must not become part of the result, and the lock does its work.
            out.remove(f"{name}/{_CLAIM}")
        if not (local and local_disk.swap_in(local / name, local)):
            _copy_in(out, name, old_files)


@contextmanager
def _local_folder(out: Path) -> Iterator[None]:
    """Make and lock the folder. The folders made for it go again if they stay empty."""
    made = list(takewhile(lambda folder: not folder.exists(), [out, *out.parents]))
    out.mkdir(parents=True, exist_ok=True)
    try:
        with locked(out / LOCK):
            local_disk.clear_swapped(out)
            try:
                yield
            finally:
                local_disk.clear_swapped(out)
    finally:
        with suppress(OSError):
            for folder in made:
                folder.rmdir()


def _stagings(out: Folder) -> list[str]:
    return [name for name in out.names() if name.startswith(STAGING_PREFIX)]


def _claim(out: Folder, name: str) -> None:
    out.fs.makedirs(out.at(name), exist_ok=True)
    out.fs.pipe_file(out.at(f"{name}/{_CLAIM}"), b"claimed\n")
    for other in set(_stagings(out)) - {name}:
        # Revoke, then look; the other run seals, then looks. So one that may yet publish keeps its files.
        out.remove(f"{other}/{_CLAIM}")
        if not out.has(f"{other}/{RECORD}"):
            out.remove(other)


def _require_claim(out: Folder, name: str) -> None:
    if not out.has(f"{name}/{_CLAIM}"):
        raise _superseded(out)


def _superseded(out: Folder) -> RulesiftError:
    return RulesiftError(f"A later rulesift job took over --out {out}, so this one's result was dropped.")


def _copy_in(out: Folder, name: str, old_files: set[str]) -> None:
    staging = out / name
    new_files = staging.read_mapping(RECORD)["files"]
    journals = add_journal(out, Journal(name, sorted(old_files)))

    def require_journal() -> None:
        if _whole_copy(out) != name:
            raise _superseded(out)

    for entry in [RECORD, *sorted(entries_of([*old_files, *new_files]) - {RECORD})]:
        require_journal()
        out.remove(entry)
    for folder in sorted({path.rpartition("/")[0] for path in new_files} - {""}):
        out.fs.makedirs(out.at(folder), exist_ok=True)
    for path in new_files:
        require_journal()
        out.fs.cp_file(staging.at(path), out.at(path))
    require_journal()
    out.write_text(RECORD, staging.read_text(RECORD), via=staging)
    for journal in journals:
        out.remove(journal)


def _whole_copy(out: Folder) -> str | None:
    journal = read_journal(out)
    return journal.whole_copy if journal else None


def _clear_litter(out: Folder, name: str) -> None:
    """Remove this run's staging folder and those of earlier runs, but never the only whole copy."""
    # The next run clears what this one cannot, and a failure here would hide the cause of the job's own.
    with suppress(OSError):
        stagings = _stagings(out)
        if any(other != name and out.has(f"{other}/{_CLAIM}") for other in stagings):
            # A later run is in charge, and will clear the rest.
            stagings = [name]
        journals, whole_copy = journal_names(out), _whole_copy(out)
        if whole_copy == name and out.has(RECORD):
            for journal in journals:
                out.remove(journal)
            whole_copy = None
        for staging in set(stagings) - {whole_copy}:
            out.remove(staging)
