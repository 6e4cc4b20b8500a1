"""From Spark's raw lines back to the text of each file, or of each part of a large one."""

import codecs
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulesift.engine.batches import Batches
from rulesift.errors import InputError
from rulesift.reading.sources.failures import SplitFileError, file_name

# The `start` of a part that is a whole file. Otherwise `start` is the part's first byte.
WHOLE = -1

# What spreadsheets and tills write. The rarer encodings win only by accident on a few words.
_LIKELY_ENCODINGS = (
    *(
        "utf-8",
        "utf-8-sig",
        "utf-16",
        "utf-16-le",
        "utf-16-be",
        "utf-32",
        "gb18030",
        "big5",
        "cp932",
        "cp949",
    ),
    *("cp874", *(f"cp{page}" for page in range(1250, 1259))),
)
_OTHER_FORMATS = {b"PK\3\4": "a zip archive or workbook", b"PAR1": "Parquet", b"\x1f\x8b": "gzip"}


@dataclass(frozen=True)
class Part:
    file: str
    start: int
    # The values of the file's partition columns.
    constants: dict[str, str | None]
    # Runs of whole lines, each ended by a line feed.
    chunks: Iterator[str]


def parts_in(batches: Batches, folder: str, encoding: str) -> Iterator[Part]:
    """The batches have `line`, `start`, partition columns, and `file` if `folder` is not the only file."""
    for (file, start), runs in groupby(_runs(batches), key=_place):
        first = next(runs)
        name = file_name(folder + file)
        if is_wide(encoding) and start != WHOLE:
            raise SplitFileError()
        constants = {field: first[field][0].as_py() for field in first.schema.names if field.startswith("_c")}
        data = (joined(run["line"]) for run in chain([first], runs))
        yield Part(name, start, constants, _decoded(data, encoding, name))


def joined(lines: pa.Array) -> bytes:
    everything = pa.ListArray.from_arrays([0, len(lines)], lines.cast(pa.binary()))
    return pc.binary_join(everything, pa.scalar(b"\n"))[0].as_py() + b"\n"


def is_wide(encoding: str) -> bool:
    """Whether a line end's byte can also be half of a character."""
    return codecs.lookup(encoding).name.startswith(("utf-16", "utf-32"))


def check_is_text(data: bytes, file: str) -> None:
    for magic, kind in _OTHER_FORMATS.items():
        if data.startswith(magic) and b"\0" in data[:1000]:
            raise InputError(f"{file} is {kind}, not text. Give it the right extension, or use --format.")


def guess_encoding(data: bytes) -> str:
    """From the lines that are not plain ASCII, which alone say anything."""
    telling = b"\n".join(line for line in data.split(b"\n") if not line.isascii() or b"\0" in line)
    if not telling:
        return "utf-8"
    import chardet

    return (chardet.detect(telling, include_encodings=_LIKELY_ENCODINGS)["encoding"] or "utf-8").lower()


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


def _decoded(chunks: Iterable[bytes], encoding: str, file: str) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder(encoding)()
    unfinished = ""
    for data in chunks:
        _refuse_utf8_as_code_page(data, encoding, file)
        try:
            text = unfinished + decoder.decode(data)
        except UnicodeError as error:
            raise InputError(
                f"{file} is not all {encoding} text ({error}). "
                "Give its encoding with --encoding, or save it as UTF-8."
            ) from None
        end = text.rfind("\n") + 1
        text, unfinished = text[:end], text[end:]
        if text:
            yield _plain(text)
    if unfinished:
        yield _plain(unfinished + "\n")


def _refuse_utf8_as_code_page(data: bytes, encoding: str, file: str) -> None:
    """A code page decodes any bytes, so one item would become two: café and cafÃ©."""
    is_code_page = codecs.lookup(encoding).name.startswith("cp125")
    if is_code_page and not data.isascii() and data.decode(errors="ignore").encode() == data:
        raise InputError(
            f"{file} is UTF-8, but the input is read as {encoding}. "
            "Save all of it in one encoding, and give that with --encoding."
        )


def _plain(text: str) -> str:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.replace("\0", "").replace("\x1a", "").replace("\ufeff", "")
