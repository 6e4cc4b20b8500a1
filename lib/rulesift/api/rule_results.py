"""What `mine`, `sift` and `run` give back."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from pyspark.sql import DataFrame

from rulesift.api.result import REPORT, Result
from rulesift.engine.sessions.starting import session_for
from rulesift.mining.mined import Mined
from rulesift.mining.stored import open_mined, write_mined
from rulesift.progress import stage
from rulesift.records import Record
from rulesift.report.workbook import workbook_of
from rulesift.results.opening import StoredResult
from rulesift.results.writing import ResultWriter
from rulesift.sifting.sifted import Sifted
from rulesift.sifting.stored import open_sifted, write_sifted


@dataclass(frozen=True, kw_only=True, repr=False)
class MineResult(Mined, Result):
    """`.itemsets`, `.rules` and `.items` as DataFrames, and the thresholds as resolved in `.summary`."""

    record: Record
    stored: StoredResult | None = None
    # The same at each level of `category`, by its column.
    levels: dict[str, "MineResult"] = field(default_factory=dict)

    @classmethod
    def opened(cls, stored: StoredResult) -> "MineResult":
        levels = {column: cls.opened(level) for column, level in stored.levels().items()}
        return cls(
            **vars(open_mined(session_for(), stored)), record=stored.record, stored=stored, levels=levels
        )

    def inner_results(self) -> Mapping[str, Result]:
        return self.levels

    def release(self) -> None:
        """Free what Spark holds. The frames still work, by reading the input again."""
        for each in (self, *self.levels.values()):
            Mined.release(each)

    def write_files(self, writer: ResultWriter) -> None:
        write_mined(writer, self)

    def catalog_frames(self) -> dict[str, DataFrame]:
        return {} if self.rules is None else {"rules": self.rules}

    def shown_tables(self) -> dict[str, DataFrame]:
        if self.rules is None:
            return {"The commonest itemsets": self.itemsets.orderBy(self.itemsets["count"].desc(), "items")}
        commonest = self.rules.orderBy(self.rules["n_both"].desc(), "rule_id")
        return {"The commonest rules": commonest.select("antecedent", "consequent", "n_antecedent", "n_both")}

    def __repr__(self) -> str:
        return f"<rulesift.mine: {self.summary.n_itemsets:,} itemsets in {self.summary.n:,} baskets>"


@dataclass(frozen=True, kw_only=True, repr=False)
class SiftResult(Sifted, Result):
    """`.shortlist`, `.sound_rules`, and the measures' `.correlation`, `.strong` and `.weak` clusters."""

    record: Record = field(compare=False)
    stored: StoredResult | None = field(default=None, compare=False)
    # The same at each level of `category`, by its column.
    levels: dict[str, "SiftResult"] = field(default_factory=dict)
    # Where it is part of a `run`, that one's record, which the report tells of.
    run_record: Record | None = field(default=None, compare=False)

    @classmethod
    def opened(cls, stored: StoredResult) -> "SiftResult":
        levels = {column: cls.opened(level) for column, level in stored.levels().items()}
        return cls(**vars(open_sifted(stored)), record=stored.record, stored=stored, levels=levels)

    def inner_results(self) -> Mapping[str, Result]:
        return self.levels

    def release(self) -> None:
        """Free what Spark holds. `sound_rules` still works, by testing the rules again."""
        for each in (self, *self.levels.values()):
            Sifted.release(each)

    def write_files(self, writer: ResultWriter) -> None:
        with stage("Writing the report"):
            write_sifted(writer, self)
            writer.write_text(REPORT, self.render())
            writer.write_bytes("results.xlsx", workbook_of(self, self.levels))

    def catalog_frames(self) -> dict[str, DataFrame]:
        return {"shortlist": self.shortlist.to_frame(session_for())}

    def render(self) -> str:
        return self._page

    @cached_property
    def _page(self) -> str:
        # Bokeh takes a second to load, which `mine` need not wait for.
        from rulesift.report.sift_report import render_sift_report

        return render_sift_report(self, self.run_record or self.record, self.levels)

    def __repr__(self) -> str:
        lines = (
            f"{pick.group or ''}{pick.rank:3}. " + " → ".join(map(" + ".join, pick.rule.sides))
            for pick in self.shortlist.picks
        )
        return "\n".join(lines) or str(self.shortlist.why_short)


class Run(Result):
    """The results of both steps: `.mined` and `.sifted`. `.levels` has the same for each `category`."""

    def __init__(self, record: Record, sifted: SiftResult, mined: MineResult | None = None) -> None:
        self.record, self.sifted, self.stored, self._mined = record, sifted, sifted.stored, mined

    @classmethod
    def of(cls, record: Record, sifted: SiftResult, mined: MineResult) -> "Run":
        levels = {
            column: replace(level, run_record=_record_of_both(mined.levels[column].record, level.record))
            for column, level in sifted.levels.items()
        }
        return cls(record, replace(sifted, run_record=record, levels=levels), mined)

    @classmethod
    def opened(cls, stored: StoredResult) -> "Run":
        return cls(stored.record, SiftResult.opened(stored))

    @cached_property
    def mined(self) -> MineResult:
        # A stored result's tables need Spark, which its report and shortlist do not.
        return self._mined if self.stored is None else MineResult.opened(self.stored)  # type: ignore[return-value]

    @cached_property
    def levels(self) -> dict[str, "Run"]:
        return {
            column: Run(level.run_record or level.record, level, self._mined and self._mined.levels[column])
            for column, level in self.sifted.levels.items()
        }

    def inner_results(self) -> Mapping[str, Result]:
        return self.levels

    def release(self) -> None:
        """Free what Spark holds."""
        self.mined.release()
        self.sifted.release()

    def write_files(self, writer: ResultWriter) -> None:
        self.mined.write_files(writer)
        self.sifted.write_files(writer)

    def catalog_frames(self) -> dict[str, DataFrame]:
        return self.mined.catalog_frames() | self.sifted.catalog_frames()

    def render(self) -> str:
        return self.sifted.render()

    def __repr__(self) -> str:
        return repr(self.sifted)


def _record_of_both(mined: Record, sifted: Record) -> Record:
    both: Record = {
        "command": "run",
        "settings": sifted["settings"] | mined["settings"],
        "stages": mined["stages"] + sifted["stages"],
        "warnings": mined["warnings"] + sifted["warnings"],
        "seconds": mined["seconds"] + sifted["seconds"],
    }
    return sifted | mined | both
