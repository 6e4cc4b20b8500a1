"""`related`: what goes with one product, and what is bought instead of it."""

from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property

import pandas as pd
import pyarrow as pa

from rulesift.api.mining import MinedLike, with_rules
from rulesift.api.recording import recording
from rulesift.api.result import REPORT, Result
from rulesift.engine.sessions.starting import session_for
from rulesift.log.counter import BasketCounter
from rulesift.progress import stage
from rulesift.records import Record
from rulesift.relating.relations import (
    COMPANION_COLUMNS,
    SUBSTITUTE_COLUMNS,
    find_companions,
    find_substitutes,
)
from rulesift.relating.settings import RelatedSettings
from rulesift.relating.view import View, categories_of, exclusive_share, find_subject
from rulesift.report.related_report import Section, render_related_report, sections_of
from rulesift.results.opening import StoredResult
from rulesift.results.writing import ResultWriter
from rulesift.settings import settings_of


@dataclass(frozen=True, repr=False)
class Relations(Result):
    """`.companions` and `.substitutes` as pandas frames. `.record["related"]` says what they are of."""

    _companions: pa.Table
    _substitutes: pa.Table
    record: Record = field(compare=False)
    stored: StoredResult | None = field(default=None, compare=False)

    @classmethod
    def opened(cls, stored: StoredResult) -> "Relations":
        companions = COMPANION_COLUMNS.filled(stored.read_csv("companions.csv"))
        return cls(
            companions, SUBSTITUTE_COLUMNS.filled(stored.read_csv("substitutes.csv")), stored.record, stored
        )

    @cached_property
    def companions(self) -> pd.DataFrame:
        return COMPANION_COLUMNS.to_pandas(self._companions)

    @cached_property
    def substitutes(self) -> pd.DataFrame:
        return SUBSTITUTE_COLUMNS.to_pandas(self._substitutes)

    def sections(self) -> list[Section]:
        """What the command prints."""
        return sections_of(self._companions, self._substitutes, self.record)

    def write_files(self, writer: ResultWriter) -> None:
        writer.write_csv("companions.csv", self.companions)
        writer.write_csv("substitutes.csv", self.substitutes)
        writer.write_text(REPORT, self.render())

    def render(self) -> str:
        return render_related_report(self.sections(), self.record)

    def __repr__(self) -> str:
        counts = f"{len(self.companions):,} companions and {len(self.substitutes):,} substitutes"
        return f"<rulesift.related: {counts} of {self.record['related']['name']}>"


def related(
    mined: MinedLike,
    item: str | int,
    *,
    top: int = RelatedSettings.top,
    alpha: float = RelatedSettings.alpha,
    min_adjusted_lift: float = RelatedSettings.min_adjusted_lift,
) -> Relations:
    """List what is bought with an item, at each level, and what is bought instead of it.

    It counts in the stored baskets, so the support that they were mined at does not matter.

    Args:
        mined: The result of `mine` or `run`, or its folder.
        item: An item's code or name, a category, or words that only one item's name holds.
        top: How many of each list the report shows. The frames have them all.
        alpha: The accepted chance that a list has any item by luck.
        min_adjusted_lift: The least adjusted lift of a companion.
    """
    [settings] = settings_of(locals(), {}, RelatedSettings)
    found = with_rules(mined)
    baskets = replace(found.baskets, levels={column: level.baskets for column, level in found.levels.items()})
    with recording("related", session_for(found.itemsets), [mined], settings) as record:
        subject = find_subject(baskets, str(item))
        with stage("Counting what goes with it"):
            counter = BasketCounter.of(baskets, found.summary.n_items, with_money=baskets.has_money)
            companions = []
            for level in [None, *baskets.levels]:
                view = View.of(baskets, counter, subject, level)
                with closing(view):
                    companions.append(find_companions(view, settings))
                    if level == subject.level:
                        substitutes = find_substitutes(view, settings)
            exclusive = exclusive_share(baskets, counter, subject)
        record["input"] = found.record["input"]
        record["related"] = {
            "code": subject.code,
            "name": subject.name,
            "level": subject.level,
            "baskets": view.n_subject,
            "categories": categories_of(baskets, subject),
            "exclusive_share": exclusive,
        }
    return Relations(pa.concat_tables(companions), substitutes, record)
