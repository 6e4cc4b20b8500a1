import re
import subprocess
import sys

import pytest

from rulesift.commands.failures import explained_failures
from rulesift.commands.terminal import print_table, showing_progress
from rulesift.errors import RulesiftError
from rulesift.progress import log, stage


def show_a_stage():
    with showing_progress(), stage("Reading [red]"):
        log.warning("s3a://key:secret@bucket has \x1b[2J\nin it")


def test_without_a_terminal_the_log_is_plain_timestamped_lines(capsys):
    show_a_stage()
    out, err = capsys.readouterr()
    lines = re.findall(r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[+-]\d\d:\d\d (.*)$", err, re.MULTILINE)
    assert out == "" and len(lines) == err.count("\n") == 4
    assert lines[:3] == ["INFO Reading [red]", r"WARNING s3a://***@bucket has \x1b[2J", "WARNING in it"]
    assert re.fullmatch(r"INFO Reading \[red\]: [\d.]+ s", lines[3])


def test_on_a_terminal_a_finished_stage_is_ticked_off(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    show_a_stage()
    err = capsys.readouterr().err
    assert "✓" in err and "Reading [red]" in err and "Warning: s3a://***@bucket" in err
    assert "\x1b[2J" not in err


def test_a_table_shows_items_as_text(capsys):
    print_table("Rules", ["item", "n"], [["[bold]phở :smile:\x1b[2J", 12345], ["牛奶", None]])
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[-2:]]
    assert rows == [["[bold]phở", r":smile:\x1b[2J", "12,345"], ["牛奶"]]


@pytest.mark.parametrize(
    ("failure", "way_out"),
    [
        ("java.lang.OutOfMemoryError: Java heap space", "--driver-memory"),
        ("java.io.IOException: No space left on device", "Make room"),
        ("Python worker exited unexpectedly (crashed)", "memoryOverhead"),
        ('No FileSystem for scheme "gs"', "connector"),
    ],
)
def test_a_failure_of_the_platform_is_a_few_lines_with_a_way_out(failure, way_out):
    with pytest.raises(RulesiftError, match=way_out) as explained, explained_failures():
        raise RuntimeError(failure + "\n\tat org.apache.spark.Somewhere" * 100)
    assert explained.value.exit_code == 1 and "Somewhere" not in str(explained.value)


def test_a_bug_keeps_its_traceback():
    with pytest.raises(KeyError), explained_failures():
        raise KeyError("lift")


def test_help_imports_neither_spark_nor_the_numeric_libraries():
    command = [sys.executable, "-X", "importtime", "-c", "from rulesift.commands.cli import main; main()"]
    shown = subprocess.run([*command, "--help"], capture_output=True, text=True, check=True)
    assert "compare-samplers" in shown.stdout
    assert not re.findall(r"\| +(pyspark|numpy|numba|pandas|pyarrow)$", shown.stderr, re.MULTILINE)
