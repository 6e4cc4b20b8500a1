"""The items that a user means by --consequent and --exclude: a code or a name, spelt as people type."""

from collections.abc import Sequence
from difflib import get_close_matches

import pyarrow as pa
import pyarrow.compute as pc

from rulesift.baskets.baskets import Baskets
from rulesift.errors import InputError
from rulesift.progress import log
from rulesift.reading.values.cleaning import clean_cell
from rulesift.reading.values.spelling import Spelling

_SUGGESTED_FROM = 50_000


def targets_and_excluded(
    baskets: Baskets, consequents: Sequence[str], exclusions: Sequence[str]
) -> tuple[list[str], list[str]]:
    """The codes of both. A consequent that is in no basket is an error."""
    targets: set[str] = set()
    excluded: set[str] = set()
    for typed in consequents:
        if not (codes := find_items(baskets, typed)):
            raise InputError(f"--consequent {typed!r} is in no basket.{_suggestion(baskets, typed)}")
        targets.update(codes)
    for typed in exclusions:
        if not (codes := find_items(baskets, typed)):
            log.warning("--exclude %r is in no basket.%s", typed, _suggestion(baskets, typed))
        excluded.update(codes)
    for item in sorted(targets & excluded):
        raise InputError(f"{item!r} is both a --consequent and an --exclude. Give it as only one.")
    return sorted(targets), sorted(excluded)


def find_items(baskets: Baskets, typed: str) -> list[str]:
    """The item with that code, or else all that have that name."""
    spelling = Spelling.recorded_in(baskets.facts)
    text = clean_cell(typed)
    key = spelling.key(pa.array([text]))[0].as_py()
    codes = baskets.items_where(lambda items: pc.equal(spelling.key(items), key))
    if codes or baskets.labels is None:
        return [text] if text in codes else codes
    labels, loose = baskets.labels, Spelling(padding=False)
    names, name = loose.key(labels.names), loose.key(pa.array([text]))[0]
    # A name that several codes share is shown with the code after it.
    with_code = pc.binary_join_element_wise(name, " (", loose.key(labels.codes), ")", "")
    named = labels.codes.filter(pc.or_(pc.equal(names, name), pc.equal(names, with_code)))
    return baskets.items_where(lambda items: pc.is_in(items, value_set=named))


def _suggestion(baskets: Baskets, typed: str) -> str:
    items = baskets.commonest(_SUGGESTED_FROM)["item"].to_pylist()
    items += baskets.labels.of(items) if baskets.labels else []
    spellings = {item.casefold(): item for item in reversed(items)}
    in_a_table = [item for item in spellings if item.endswith(f"={typed.casefold()}")]
    nearest = in_a_table or get_close_matches(typed.casefold(), spellings, n=1)
    return (
        f" Did you mean {spellings[nearest[0]]!r}?" if nearest else " `rulesift inspect` lists the top items."
    )
