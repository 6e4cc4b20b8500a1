"""The items that a user means: a code, a name or a category, spelt as people type."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import pyarrow as pa
import pyarrow.compute as pc

from rulesift.errors import InputError
from rulesift.log.baskets import Baskets
from rulesift.log.labels import PATH_SEPARATOR, Categories
from rulesift.mining.settings import MiningSettings
from rulesift.progress import log
from rulesift.reading.values.cleaning import clean_cell
from rulesift.reading.values.spelling import Spelling

_SUGGESTED_FROM = 50_000


@dataclass(frozen=True)
class Asked:
    """The codes of --antecedent, --consequent and --exclude."""

    antecedents: list[str]
    consequents: list[str]
    excluded: list[str]

    @classmethod
    def of(cls, baskets: Baskets, settings: MiningSettings) -> "Asked":
        """An antecedent or a consequent that is in no basket is an error."""
        sides = {"--antecedent": settings.antecedent, "--consequent": settings.consequent}
        wanted = {flag: _required(baskets, flag, typed) for flag, typed in sides.items()}
        excluded: set[str] = set()
        for typed in settings.exclude:
            if not (codes := _items_or_members(baskets, typed)):
                log.warning("--exclude %r is in no basket.%s", typed, suggestion(baskets, typed))
            excluded.update(codes)
        for flag, codes in wanted.items():
            for item in sorted(excluded.intersection(codes)):
                raise InputError(f"{item!r} is both a {flag} and an --exclude. Give it as only one.")
        return cls(wanted["--antecedent"], wanted["--consequent"], sorted(excluded))

    @property
    def targets(self) -> list[str]:
        """Every itemset that gives a wanted rule holds one of these."""
        return self.consequents or self.antecedents

    def at_level(self, categories: Categories, level: str) -> "Asked":
        """An item stands for its category. A category is left out if all its items are."""

        def categories_of(codes: Sequence[str] | pa.Array) -> set[str]:
            return set(categories.of(level, pa.array(codes, pa.string())).drop_null().to_pylist())

        is_excluded = pc.is_in(categories.codes, value_set=pa.array(self.excluded, pa.string()))
        excluded = categories_of(self.excluded) - categories_of(
            categories.codes.filter(pc.invert(is_excluded))
        )
        # An item with no category is in no basket of that level, which then has no rule.
        sides = (sorted(categories_of(side)) or side for side in (self.antecedents, self.consequents))
        return Asked(next(sides), next(sides), sorted(excluded))


NOTHING_ASKED = Asked([], [], [])


def find_items(baskets: Baskets, typed: str) -> list[str]:
    """The item with that code, or else all that have that name."""
    spelling = Spelling.recorded_in(baskets.facts)
    text = clean_cell(typed)
    key = spelling.key(pa.array([text]))[0].as_py()
    are_paths = baskets.facts.get("items_are_paths", False)
    codes = baskets.items_where(lambda items: _fit(spelling.key(items), key, are_paths))
    if codes or baskets.labels is None:
        return [text] if text in codes else codes
    labels, loose = baskets.labels, Spelling(padding=False)
    names, name = loose.key(labels.names), loose.key(pa.array([text]))[0]
    # A name that several codes share is shown with the code after it.
    with_code = pc.binary_join_element_wise(name, " (", loose.key(labels.codes), ")", "")
    named = labels.codes.filter(pc.or_(pc.equal(names, name), pc.equal(names, with_code)))
    return baskets.items_where(lambda items: pc.is_in(items, value_set=named))


def find_categories(baskets: Baskets, typed: str) -> tuple[str, list[str]] | None:
    """The finest level that has categories of that name or path, and their spellings there."""
    loose = Spelling()
    key = loose.key(pa.array([clean_cell(typed)]))[0].as_py()
    for level, column in baskets.categories.columns.items() if baskets.categories else ():
        names = column.unique().drop_null().sort()
        if found := names.filter(_fit(loose.key(names), key, are_paths=True)).to_pylist():
            return level, found
    return None


def _fit(keys: pa.Array, key: str, are_paths: bool) -> pa.Array:
    is_whole = pc.equal(keys, key)
    return pc.or_(is_whole, pc.ends_with(keys, PATH_SEPARATOR + key)) if are_paths else is_whole


def suggestion(baskets: Baskets, typed: str) -> str:
    items = baskets.commonest(_SUGGESTED_FROM)["item"].to_pylist()
    items += baskets.labels.of(items) if baskets.labels else []
    spellings = {item.casefold(): item for item in reversed(items)}
    in_a_table = [item for item in spellings if item.endswith(f"={typed.casefold()}")]
    nearest = in_a_table or get_close_matches(typed.casefold(), spellings, n=1)
    return (
        f" Did you mean {spellings[nearest[0]]!r}?" if nearest else " `rulesift inspect` lists the top items."
    )


def _required(baskets: Baskets, flag: str, all_typed: Sequence[str]) -> list[str]:
    found: set[str] = set()
    for typed in all_typed:
        if not (codes := _items_or_members(baskets, typed)):
            raise InputError(f"{flag} {typed!r} is in no basket.{suggestion(baskets, typed)}")
        found.update(codes)
    return sorted(found)


def _items_or_members(baskets: Baskets, typed: str) -> list[str]:
    if codes := find_items(baskets, typed):
        return codes
    found = find_categories(baskets, typed)
    return baskets.categories.members(*found) if found and baskets.categories else []
