"""What `--out` may be. Nothing here changes a file."""

import re
from collections.abc import Iterable

from rulesift.errors import InputError
from rulesift.results.folder import FORMAT, LOCK, RECORD, STAGING_PREFIX, Folder, entries_of
from rulesift.results.journal import is_journal, read_journal
from rulesift.results.locations import has_globs, holds, local_path, resolve, shown
from rulesift.results.opening import check_format_version

# File browsers drop these into any folder that they show.
_BROWSER_FILES = {".DS_Store", "Thumbs.db", "desktop.ini"}
# What Hadoop's and Databricks' committers leave beside a table's files.
_SPARKS_MARKER = re.compile(r"_SUCCESS|_(started|committed)_(vacuum)?\d+|\..+\.crc")


def check_place(out: Folder, inputs: Iterable[str]) -> None:
    if local_path(out.uri) is None and has_globs(out.uri):
        raise InputError(
            f"--out {out} has one of \\ * ? [ ] {{ }}, which stores read as a pattern. Rename it."
        )
    if out.fs.isfile(out.path):
        raise InputError(f"--out {out} is a file. Give a folder that is new or empty.")
    for source in (resolve(each) for each in inputs if not each.startswith("table:")):
        if holds(out.uri, source):
            raise InputError(f"--out {out} holds the input {shown(source)}. Write to another folder.")
        # An input that is itself a result is read by name, so it may have others inside it.
        if holds(source, out.uri) and not Folder(source).has(RECORD):
            raise InputError(
                f"--out {out} is inside the input {shown(source)}, where the next run would read it as data. "
                "Write to a folder outside it."
            )


def replaceable_files(out: Folder, *, overwrite: bool) -> set[str]:
    """The files of the earlier result in `out`, if any. Raises if anything else would be lost."""
    record, journal = out.read_record(), read_journal(out)
    owned = journal.files(out) if journal else set()
    if record.get("format") == FORMAT:
        check_format_version(out, record)
        owned |= {RECORD, *record.get("files", ())}
    if foreign := _foreign(out, owned):
        listed = ", ".join(foreign[:3]) + (f" and {len(foreign) - 3:,} more" if len(foreign) > 3 else "")
        raise InputError(
            f"--out {out} is not empty: it holds {listed}, which no finished rulesift job wrote there. "
            "Move that away, or give another folder; --overwrite replaces only an earlier rulesift result."
        )
    if owned and not overwrite:
        raise InputError(
            f"--out {out} is not empty: it already holds a result. "
            "Add --overwrite to replace it, or give another folder."
        )
    return owned


def _foreign(out: Folder, owned: set[str]) -> list[str]:
    """What lies beside a result's entries, or inside them, and is not the result's."""
    names = {name for name in out.names() if not (name.startswith(STAGING_PREFIX) or is_journal(name))}
    entries = entries_of(owned)
    beside = names - entries - _BROWSER_FILES - {LOCK}
    inside = {path for entry in names & entries for path in out.files_at(entry)} - owned
    return sorted(beside | {path for path in inside if not _is_litter(path.rpartition("/")[2])})


def _is_litter(name: str) -> bool:
    return name in _BROWSER_FILES or _SPARKS_MARKER.fullmatch(name) is not None
