"""From Spark's raw lines back to the text of each file, or of each part of a large one."""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulesift.engine.transfer import Batches
from rulesift.errors import InputError
from rulesift.reading.sources.failures import RereadError, file_name

# The `start` of a part that is a whole file. Otherwise `start` is the part's first byte.
WHOLE = -1

# What spreadsheets and tills write. The rarer encodings win only by accident on a few words.
_LIKELY_ENCODINGS = (
    *("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "big5", "cp932", "cp949"),
    *("cp874", *(f"cp{page}" for page in range(1250, 1259))),
)
_OTHER_FORMATS = {b"PK\3\4": "a zip archive or workbook", b"PAR1": "Parquet", b"\x1f\x8b": "gzip"}


@dataclass(frozen=True)
class Encoding:
    name: str | None
    # A guess covers only text that is not UTF-8, since a folder may hold both.
    guessed: bool

    @property
    def wide(self) -> bool:
        """Whether a line end's byte can also be half of a character."""
        return self.name is not None and codecs.lookup(self.name).name.startswith(("utf-16", "utf-32"))


@dataclass(frozen=True)
class Part:
    file: str
    start: int
    # The values of the file's partition columns.
    constants: dict[str, str | None]
    # Runs of whole lines, each ended by a line feed.
    chunks: Iterator[str]


def parts_in(batches: Batches, folder: str, encoding: Encoding) -> Iterator[Part]:
    """The batches have `line`, `start`, partition columns, and `file` if `folder` is not the only file."""
    for (file, start), runs in groupby(_runs(batches), key=_place):
        first = next(runs)
        name = file_name(folder + file)
        if encoding.wide and start != WHOLE:
            raise RereadError.using(whole_files=True)
        constants = {field: first[field][0].as_py() for field in first.schema.names if field.startswith("_c")}
        data = (joined(run["line"]) for run in chain([first], runs))
        yield Part(name, start, constants, _decoded(data, encoding, name))


def joined(lines: pa.Array) -> bytes:
    everything = pa.ListArray.from_arrays([0, len(lines)], lines.cast(pa.binary()))
    return pc.binary_join(everything, pa.scalar(b"\n"))[0].as_py() + b"\n"


def guess_encoding(data: bytes, file: str) -> str | None:
    """None for UTF-8."""
    for magic, kind in _OTHER_FORMATS.items():
        if data.startswith(magic) and b"\0" in data[:1000]:
            raise InputError(f"{file} is {kind}, not text. Give it the right extension, or use --format.")
    if data.count(0) * 5 < len(data):
        # A few accents would drown in the plain cells around them.
        cells = dict.fromkeys(re.split(rb"[\n,;\t]", data))
        data = b"\n".join(cell for cell in cells if not _is_utf8(cell))
        if not data:
            return None
    import chardet

    guesses = chardet.detect_all(data, ignore_threshold=True, include_encodings=_LIKELY_ENCODINGS)
    # On a word or two, the Latin code pages score much alike. The commonest should win a close call.
    guess = max(guesses, key=lambda each: each["confidence"] * (1 + (each["encoding"] == "Windows-1252")))[
        "encoding"
    ]
    if guess is None:
        raise InputError(f"{file} does not look like text. Check the file, or give --format or --encoding.")
    return guess.lower()


def _runs(batches: Batches) -> Iterator[pa.RecordBatch]:
    """Slices that each lie within one part."""
    for batch in batches:
        changes = np.diff(np.asarray(batch["start"])) != 0
        if "file" in batch.schema.names:
            changes |= np.asarray(pc.not_equal(batch["file"][1:], batch["file"][:-1]))
        edges = [0, *(np.flatnonzero(changes) + 1), batch.num_rows]
        yield from (batch.slice(first, end - first) for first, end in pairwise(edges) if end > first)


def _place(run: pa.RecordBatch) -> tuple[str, int]:
    return run["file"][0].as_py() if "file" in run.schema.names else "", run["start"][0].as_py()


def _decoded(chunks: Iterable[bytes], encoding: Encoding, file: str) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder(encoding.name or "utf-8")()
    unfinished = ""
    for data in chunks:
        try:
            by_guess = encoding.guessed and not encoding.wide
            text = unfinished + (
                _decode_guessing(data, encoding.name, file) if by_guess else decoder.decode(data)
            )
        except UnicodeError as error:
            raise InputError(
                f"{file} is not all {encoding.name} text ({error}). "
                "Give its encoding with --encoding, or save it as UTF-8."
            ) from None
        end = text.rfind("\n") + 1
        text, unfinished = text[:end], text[end:]
        if text:
            yield _plain(text)
    if unfinished:
        yield _plain(unfinished + "\n")


def _decode_guessing(data: bytes, guess: str | None, file: str) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        if guess is None:
            raise RereadError.using(encoding=guess_encoding(data, file)) from None
    # Single-byte text is next to never valid UTF-8 by accident, so there each line can speak for itself.
    if codecs.lookup(guess).name.startswith(("cp125", "iso8859")):
        return "\n".join(line.decode("utf-8" if _is_utf8(line) else guess) for line in data.split(b"\n"))
    return data.decode(guess)


def _plain(text: str) -> str:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.replace("\0", "").replace("\x1a", "").replace("\ufeff", "")


def _is_utf8(data: bytes) -> bool:
    return data.isascii() or data.decode(errors="ignore").encode() == data
