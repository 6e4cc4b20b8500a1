"""The note that stands in a folder while a finished result is copied into place.

Hadoop cannot replace a file in one step. So a journal is never rewritten: a run that finds one, left by a
run that was killed, adds another with a higher number.
"""

import re
from dataclasses import dataclass

from rulesift.results.encoding import json_text
from rulesift.results.folder import RECORD, Folder

_NAME = re.compile(r"_rulesift-journal(?:-(\d+))?\.json")


@dataclass(frozen=True)
class Journal:
    # The staging folder that holds the whole new result.
    whole_copy: str
    # The files of earlier results that may still lie in the folder.
    replaced: list[str]

    def files(self, out: Folder) -> set[str]:
        """All that the folder may hold of the old result and the new."""
        return {RECORD, *self.replaced, *(out / self.whole_copy).read_mapping(RECORD).get("files", ())}


def is_journal(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def journal_names(out: Folder) -> list[str]:
    """The oldest first."""
    return sorted(filter(is_journal, out.names()), key=_number)


def read_journal(out: Folder) -> Journal | None:
    """The one in force."""
    names = journal_names(out)
    found = out.read_mapping(names[-1]) if names else {}
    return Journal(found["whole_copy"], found.get("replaced", [])) if "whole_copy" in found else None


def add_journal(out: Folder, journal: Journal) -> list[str]:
    """Gives its name, after the names of those that it overrules."""
    earlier = journal_names(out)
    name = f"_rulesift-journal-{_number(earlier[-1]) + 1}.json" if earlier else "_rulesift-journal.json"
    out.write_text(name, json_text(journal), via=out / journal.whole_copy)
    return [*earlier, name]


def _number(name: str) -> int:
    return int(_NAME.findall(name)[0] or 1)
