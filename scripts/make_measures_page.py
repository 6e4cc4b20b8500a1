"""Rewrite the two tables of docs/measures.md from the measures' definitions."""

from pathlib import Path

from rulesift.measures.catalogue import DEFAULT, FURTHER
from rulesift.measures.definition import Measure

PAGE = Path(__file__).resolve().parents[1] / "docs/measures.md"
_FIRST_TABLE = "## The 40"
_HEADINGS = ("Names", "Meaning", "Formula", "Range", "Source")


def row(measure: Measure) -> list[str]:
    name = f"`{measure.name}`" + " †" * measure.recalled
    meaning = " ".join(measure.description.split()) + " Lower is better." * measure.lower_is_better
    names = ", ".join([name, *(f"`{alias}`" for alias in measure.aliases)])
    bounds = "; ".join(filter(None, [measure.bounds, measure.undefined]))
    return [names, meaning, measure.formula, bounds, measure.source]


def table(measures: list[Measure]) -> str:
    rows = [_HEADINGS, ["---"] * len(_HEADINGS), *map(row, measures)]
    return "".join("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n" for cells in rows)


def page() -> str:
    introduction = PAGE.read_text(encoding="utf-8").partition(_FIRST_TABLE)[0]
    return f"{introduction}{_FIRST_TABLE}\n\n{table(DEFAULT)}\n## Further measures\n\n{table(FURTHER)}"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
