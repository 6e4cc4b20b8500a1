"""`compare`: what changed between two mined logs."""

from functools import cached_property

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.api.mining import MinedLike, of_one_log
from rulesift.api.recording import recording
from rulesift.api.result import REPORT, TableResult
from rulesift.comparing.changes import compare_mined
from rulesift.comparing.headlines import Change, Headline, headlines
from rulesift.comparing.settings import CompareSettings
from rulesift.engine.sessions.starting import session_for
from rulesift.engine.transfer import collect_arrow
from rulesift.mining.fair_share import MOST_ITEMS, fair_share
from rulesift.progress import stage
from rulesift.records import Record
from rulesift.report.compare_report import render_compare_report
from rulesift.results.opening import StoredResult
from rulesift.results.writing import ResultWriter
from rulesift.settings import settings_of

# The headlines are made from this many of the surest changes.
_CHANGES_READ = 2_000


class Changes(TableResult):
    """A DataFrame of the rules that changed, the surest first, with `.headlines` and `.item_changes`."""

    # With the steady ones, for the report. A stored result has its report already.
    _items: DataFrame

    @classmethod
    def opened(cls, stored: StoredResult) -> "Changes":
        return cls.of(stored.read_table(session_for(), "changes"), stored.record, stored)

    @property
    def tallies(self) -> dict[str, int]:
        """How many rules did what."""
        return self.record["changes"]

    @property
    def item_changes(self) -> DataFrame:
        """The items that are new or gone, or that sell more or less."""
        if self.stored is None:
            return self._items.dropna(subset="change")
        return self.stored.read_table(self.sparkSession, "item_changes")

    @property
    def first_items(self) -> dict[str, list[Change]]:
        """The biggest changes of each kind."""
        kinds = [kind for kind, count in self.record["item_changes"].items() if count]
        return {kind: [item for item in self._biggest_items if item["change"] == kind] for kind in kinds}

    @cached_property
    def headlines(self) -> list[Headline]:
        """The surest changes, each with the others that only echo it."""
        return headlines(self._surest, self.record["settings"]["top"])

    def write_files(self, writer: ResultWriter) -> None:
        with stage("Writing the changes and the report"):
            writer.write_table("changes", self)
            writer.write_table("item_changes", self.item_changes)
            writer.write_text(REPORT, self.render())

    def render(self) -> str:
        n_changes = sum(self.tallies[kind] for kind in ("appeared", "vanished", "changed"))
        changes, n_changes_of = fair_share(self, n_changes, [F.col("rank")])
        return render_compare_report(
            self.headlines, changes.to_pylist(), n_changes_of, self._biggest_items, self.record
        )

    @cached_property
    def _biggest_items(self) -> list[Change]:
        """Those whose share moved most, and then the commonest of the steady ones."""
        items = self._items if self.stored is None else self.item_changes
        old, new = F.col("old_support"), F.col("new_support")
        size = F.when(F.isnull("change"), new + old).otherwise(F.abs(new - old))
        # At most MOST_ITEMS rows.
        return collect_arrow(
            items.orderBy(F.isnull("change"), size.desc(), "code").limit(MOST_ITEMS)
        ).to_pylist()

    @cached_property
    def _surest(self) -> list[Change]:
        return [row.asDict() for row in self.orderBy("rank").limit(_CHANGES_READ).collect()]


def compare(
    old: MinedLike,
    new: MinedLike,
    *,
    alpha: float = CompareSettings.alpha,
    min_ratio: float = CompareSettings.min_ratio,
    top: int = CompareSettings.top,
) -> Changes:
    """List what changed between two logs by more than chance: items' associations, and their sales.

    Args:
        old: The result of `mine` or `run` on the earlier log, or its folder.
        new: The same for the later log.
        alpha: The chance of listing any false change.
        min_ratio: The least factor by which a figure must move.
        top: How many headlines to pick.
    """
    [settings] = settings_of(locals(), {}, CompareSettings)
    logs = {"old": of_one_log(old), "new": of_one_log(new)}
    with recording("compare", session_for(logs["new"].itemsets), [old, new], settings) as record:
        with stage("Counting every rule in both logs"):
            comparison = compare_mined(logs["old"], logs["new"], settings)
        record.update({"changes": comparison.tallies, "item_changes": comparison.item_tallies})
        record["old"], record["new"] = (
            Record(started=own["started"], input=own["input"], mining=own["mining"])
            for own in (logs["old"].record, logs["new"].record)
        )
    changes = Changes.of(comparison.changes, record)
    changes._items = comparison.items
    return changes
