"""The product, or the category, that a user asks about."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from rulesift.baskets.baskets import Baskets
from rulesift.errors import InputError
from rulesift.mining.typed_items import find_categories, find_items, suggestion
from rulesift.reading.values.cleaning import clean_cell
from rulesift.reading.values.spelling import Spelling

_LISTED = 20
# A part of a name is looked for among this many of the commonest items.
_SEARCHED = 2_000_000


@dataclass(frozen=True)
class Subject:
    code: str
    name: str
    # For a category, its column.
    level: str | None
    # The items that it stands for.
    members: list[str]


def find_subject(baskets: Baskets, typed: str) -> Subject:
    """By an item's code or name, a category's name, or words that only one item's name holds."""
    codes = find_items(baskets, typed)
    if not codes and baskets.categories and (found := find_categories(baskets, typed)):
        level, names = found
        if len(names) > 1 and typed not in names:
            listed = "".join(f"\n  {name}" for name in names[:_LISTED])
            raise InputError(f"{typed!r} fits {len(names):,} values of {level}. Give one, such as:{listed}")
        name = typed if typed in names else names[0]
        return Subject(name, name, level, baskets.categories.members(level, [name]))
    if len(codes) != 1:
        codes = [_only_match(baskets, typed, codes)]
    return Subject(codes[0], baskets.labels.of(codes)[0] if baskets.labels else codes[0], None, codes)


def _only_match(baskets: Baskets, typed: str, namesakes: list[str]) -> str:
    items = baskets.commonest(_SEARCHED)
    codes = items["item"].combine_chunks().cast(pa.string())
    items = items.append_column("name", baskets.labels.shown(codes) if baskets.labels else codes)
    if namesakes:
        items = items.filter(pc.is_in(codes, value_set=pa.array(namesakes, pa.string())))
    else:
        loose = Spelling(padding=False)
        for word in loose.key(pa.array(clean_cell(typed).split(), pa.string())).to_pylist():
            items = items.filter(pc.match_substring(loose.key(items["name"]), word))
    if not len(items):
        raise InputError(f"{typed!r} is in no basket.{suggestion(baskets, typed)}")
    if len(items) == 1:
        return items["item"][0].as_py()
    lines = [
        "  ".join(["", *dict.fromkeys([row["item"], row["name"]]), f"({row['count']:,} baskets)"])
        for row in items.slice(0, _LISTED).to_pylist()
    ]
    more = [f"  and {len(items) - _LISTED:,} rarer ones"] if len(items) > _LISTED else []
    raise InputError("\n".join([f"{typed!r} fits {len(items):,} items. Give one of these:", *lines, *more]))
