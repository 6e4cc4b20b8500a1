"""What run.json holds. docs/formats.md has each entry's meaning. An earlier release's lacks some."""

from typing import Any, TypedDict


class JoinFacts(TypedDict, total=False):
    table: str
    on: list[str]
    unmatched: int


class InputFacts(TypedDict, total=False):
    """How an input was read, and where its rows went."""

    source: str
    format: str
    version: int
    files: int
    files_outside_window: int
    sheets: list[str]
    encoding: str
    delimiter: str
    title_rows: int
    joins: list[JoinFacts]
    where: str | None
    window: str | None
    ignored: list[str]
    notices: list[str]
    rows: int
    rows_used: int
    rows_left_out: dict[str, int]
    counts: dict[str, int]
    # Of a table with a label.
    unlabelled_rows: int
    # Of a log.
    layout: str
    basket: list[str]
    item: str | None
    item_name: str | None
    categories: list[str]
    items_are_paths: bool
    by: str | None
    ignore_case: bool
    overlooked: list[str]
    ranges: dict[str, list[float]]
    roles: dict[str, str]
    passed_over: dict[str, str]
    period: str
    # Of `day` and `hour`, those that the baskets have.
    calendar: list[str]
    money: float
    # Of `inspect`, the options that it chose for want of any.
    suggested: list[str]
    n: int
    # Pairs of a size and its number of baskets.
    sizes: list[Any]
    names_asked_for: dict[str, str]
    # Release 0.1.0 stored names in place of codes, and noted some of them here by code.
    chosen_names: dict[str, str]


class Stage(TypedDict):
    name: str
    seconds: float


class Record(TypedDict, total=False):
    format: str
    format_version: int
    command: str
    started: str
    inputs: list[str]
    settings: dict[str, Any]
    seed: int | None
    versions: dict[str, str]
    stages: list[Stage]
    warnings: list[str]
    seconds: float
    files: dict[str, int]
    levels: dict[str, str]
    input: InputFacts
    # The fields of a MiningSummary, and those of a SiftSummary.
    mining: dict[str, Any]
    sifting: dict[str, Any]
    # Of `inspect`.
    n_items: int
    top_items: list[tuple[str, int]]
    related: dict[str, Any]
    recommending: dict[str, Any]
    # Of `compare`.
    changes: dict[str, int]
    item_changes: dict[str, int]
    old: "Record"
    new: "Record"
    # Of the classifier and the samplers.
    rules: int
    left_out: dict[str, str]
    predictions: list[dict[str, Any]]
    classes: list[dict[str, Any]]
    neighbourhoods: dict[str, int] | None
    unlabelled_rows: int
