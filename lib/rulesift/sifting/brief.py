"""What a shortlist is to be: the settings, resolved against the rules and the log at hand."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import pyarrow as pa

from rulesift.baskets.categories import Categories
from rulesift.baskets.counter import BasketCounter
from rulesift.errors import InputError
from rulesift.mining.mined import Mined
from rulesift.reading.columns import listed, loosely
from rulesift.sifting.ranking import RULE_COLUMNS
from rulesift.sifting.scorer import Scorer
from rulesift.sifting.settings import SiftSettings
from rulesift.sifting.shortlist.candidates import Choosers
from rulesift.sifting.shortlist.picking import Picker
from rulesift.sifting.sifted import Branch, Shortlist


@dataclass(frozen=True)
class Brief:
    settings: SiftSettings
    scorer: Scorer
    # None where the medoids take turns.
    ranking: Choosers | None
    # From the level that a shortlisted rule must cross.
    categories: Categories | None
    # The items that were asked for.
    exempt: list[str]

    @classmethod
    def of(cls, mined: Mined, settings: SiftSettings) -> "Brief":
        if mined.rules is None:
            raise InputError(
                "There are no rules to sift, as they were mined with --no-rules. Mine without it."
            )
        scorer = Scorer.of(mined.rules.schema)
        if not scorer.names:
            raise InputError(
                "The rules carry no measure to sift them by. Score them with rulesift.add_measures."
            )
        ranking = Choosers.asked_for(settings.rank_by, scorer, mined.baskets.has_money)
        categories = mined.baskets.categories
        level = level_to_cross(settings.across, list(categories.columns) if categories else [])
        crossed = categories.from_level(level) if categories and level else None
        return cls(
            settings, scorer, ranking, crossed, [*mined.summary.antecedents, *mined.summary.consequents]
        )

    @property
    def columns(self) -> list[str]:
        """What sifting reads of the rules."""
        return [*RULE_COLUMNS, *self.scorer.inputs]

    def picker(self, counter: BasketCounter, find_strong: Callable[[], Branch]) -> Picker:
        """The strong clusters are asked for only if their medoids are needed."""
        choosers = self.ranking or Choosers.among(
            self.scorer, [each.medoid for each in find_strong().clusters]
        )
        return Picker(choosers, counter, self.exempt, self.settings.top)

    def with_categories(self, shortlist: Shortlist, categories: Categories | None) -> Shortlist:
        if categories is None or self.categories is None:
            return shortlist
        picks = [*shortlist.picks, *shortlist.variants]
        codes = sorted({code for pick in picks for side in pick.rule.item_codes for code in side})
        columns = [
            categories.of(level, pa.array(codes, pa.string())).to_pylist() for level in categories.columns
        ]
        by_code = {code: list(filter(None, own)) for code, *own in zip(codes, *columns, strict=True)}
        return replace(shortlist, across=self.categories.finest, categories=by_code)


def level_to_cross(across: str | None, levels: list[str]) -> str | None:
    """The one that was named, or else the finest."""
    if across is None:
        return next(iter(levels), None)
    for level in levels:
        if loosely(level) == loosely(across):
            return level
    known = f"Those are {listed(levels)}." if levels else "The log was read with none."
    raise InputError(f"--across is '{across}', which is no --category. {known}")
