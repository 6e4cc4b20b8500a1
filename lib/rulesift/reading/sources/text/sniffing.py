"""The delimiter of a sample of text."""

import re

from rulesift.errors import InputError

_DELIMITERS = ",;\t|"
_SNIFFED_LINES = 60
_SNIFFED_CHARACTERS = 20_000


def detect_delimiter(text: str, file: str, *, is_fimi: bool) -> str:
    """A space stands for any run of white space."""
    if stated := re.match(r'"?sep=(.)', text):
        return stated[1]
    if re.search(r"\.(tsv|tab)(\.gz|\.bz2)?$", file.lower()):
        return "\t"
    candidates = [mark for mark in _DELIMITERS if mark in text]
    only_numbers = " " in text and re.fullmatch(r"[\d\s]*", text)
    if set(candidates) <= {"\t"} and (is_fimi or (only_numbers and not candidates)):
        return " "
    if len(candidates) < 2:
        return (*candidates, ",")[0]
    from clevercsv import Detector

    telling = [line for line in text.split("\n") if any(mark in line for mark in candidates)]
    sample = "\n".join(telling[:_SNIFFED_LINES])[:_SNIFFED_CHARACTERS]
    dialect = Detector().detect(sample, delimiters=candidates)
    if dialect is None or not dialect.delimiter:
        shown = " or ".join(map(repr, candidates))
        raise InputError(f"The fields of {file} could be separated by {shown}. Say which with --delimiter.")
    return dialect.delimiter
