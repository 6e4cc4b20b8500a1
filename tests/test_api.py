"""Whatever a command does, a function does."""

import inspect
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rulesift
from rulesift.commands.cli import cli
from rulesift.log.roles import ROLES
from rulesift.reading.settings import InputSettings

EXAMPLE = Path(__file__).resolve().parents[1] / "examples/orders.csv"
LINES = {"basket": "order_id", "item": "product"}
MINING = {"min_count": 40, "measures": "lift,confidence,cosine"}


def flags(options):
    return [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value)]


def contents(folder):
    """Each table as sorted rows, and each small file as text. Times and the page that shows them differ."""
    found = {}
    for path in folder.iterdir():
        if path.is_dir() and path.name != "baskets":
            found[path.name] = sorted(map(str, pd.read_parquet(path).to_dict("records")))
        elif path.is_file() and path.name not in ("run.json", "report.html", "results.xlsx"):
            found[path.name] = path.read_text()
    record = json.loads((folder / "run.json").read_text())
    kept = ("command", "input", "mining", "sifting", "changes", "recommending")
    return found, {key: record.get(key) for key in kept}, sorted(path.name for path in folder.iterdir())


@pytest.fixture(scope="module")
def stored(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    lines = pd.read_csv(EXAMPLE)
    rulesift.mine(lines, **LINES, **MINING).save(folder / "whole")
    rulesift.mine(lines[lines["product"] != "bagels"], **LINES, **MINING).save(folder / "later")
    return folder


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "inputs", "options"),
    [
        ("mine", [EXAMPLE], LINES | MINING),
        ("run", [EXAMPLE], LINES | MINING | {"top": 5}),
        ("sift", ["whole"], {"measures": "lift,jaccard,kappa"}),
        ("recommend", ["whole", EXAMPLE], LINES | {"top": 2}),
        ("compare", ["whole", "later"], {"top": 3}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_function_saves_what_its_command_writes(rulesift_cli, stored, tmp_path, command, inputs, options):
    inputs = [stored / each for each in inputs]
    assert rulesift_cli(command, *inputs, *flags(options), "--out", tmp_path / "command")[0] == 0
    result = getattr(rulesift, command)(*inputs, **options)
    result.save(tmp_path / "function")
    assert contents(tmp_path / "function") == contents(tmp_path / "command")
    opened = rulesift.open(tmp_path / "command")
    assert type(opened) is type(result)
    assert opened.report().startswith("<!doctype html>") and result._repr_html_().startswith("<iframe")


def test_inspect_gives_what_its_command_prints(rulesift_cli, tmp_path):
    counts = pd.read_csv(EXAMPLE).groupby("product").order_id.nunique().nlargest(2)
    inspection = rulesift.inspect(EXAMPLE, top=2, **LINES)
    assert inspection.top_items == list(counts.items())
    assert f"{counts.index[0]} {counts.iloc[0]:,}" in " ".join(
        rulesift_cli("inspect", EXAMPLE, *flags(LINES))[1].split()
    )
    inspection.save(tmp_path / "out")
    assert counts.index[0] in rulesift.open(tmp_path / "out").report()


def test_itemsets_alone_are_opened_too(spark, tmp_path):
    rulesift.mine(pd.DataFrame({"items": [["a", "b"]]}), min_count=1, no_rules=True).save(tmp_path / "out")
    opened = rulesift.open(tmp_path / "out")
    assert (opened.itemsets.count(), opened.rules) == (3, None)


LOCAL = pd.DataFrame(
    {"order": [1, 1, 2], "item": ["tea", "7", "7"], "at": pd.to_datetime(["2024-01-01"] * 3)}
)


@pytest.mark.parametrize(
    "frame",
    [
        LOCAL.astype({"order": "uint64", "item": "category"}),
        LOCAL.assign(item=["tea", 7, "7"], nothing=None).set_index("order"),
        pa.Table.from_pandas(LOCAL),
        pl.from_pandas(LOCAL),
        pl.from_pandas(LOCAL).with_columns(pl.col("item").cast(pl.Categorical)).lazy(),
    ],
    ids=["pandas", "mixed", "Arrow", "Polars", "lazy"],
)
def test_any_kind_of_frame_is_read(spark, frame):
    assert rulesift.inspect(frame, basket="order", item="item").top_items == [("7", 2), ("tea", 1)]


@pytest.mark.slow
def test_a_plain_prompt_needs_no_session(tmp_path):
    code = (
        "import pandas, rulesift\n"
        f"rulesift.run(pandas.read_csv({str(EXAMPLE)!r}), **{LINES | MINING}).save('out')\n"
        "print(rulesift.open('out').report())"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "burger buns" in done.stdout


@pytest.mark.parametrize("command", cli.list_commands(None))
def test_each_command_has_a_function_whose_keywords_an_editor_can_show(command):
    function = getattr(rulesift, command.replace("-", "_"))
    parameters = inspect.signature(function).parameters
    keywords = {name for name, each in parameters.items() if each.kind == each.KEYWORD_ONLY}
    options = {each.name for each in cli.get_command(None, command).params}
    assert function.__doc__
    assert keywords - {"fill_from"} <= options
    assert keywords or command == "predict"


def test_inspect_documents_every_option_of_reading():
    for name in InputSettings().values().keys() - ROLES.keys():
        assert (
            f"{name}: " in rulesift.inspect.__doc__ and name in inspect.signature(rulesift.inspect).parameters
        )


def test_a_misspelt_keyword_gets_the_nearest():
    with pytest.raises(rulesift.InputError, match="Did you mean min_support"):
        rulesift.mine(LOCAL, min_suport=0.1)
