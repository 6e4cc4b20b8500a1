import click
import pytest

from rulesift.commands.options import job_command
from rulesift.engine.sessions.settings import SessionSettings
from rulesift.errors import InputError
from rulesift.mining.settings import MiningSettings
from rulesift.reading.settings import InputSettings


@job_command("demo", InputSettings, MiningSettings)
@click.argument("source", metavar="INPUT")
def demo(job, source):
    return {
        "source": source,
        "out": job.out,
        "overwrite": job.overwrite,
        **job.options,
        **job.session.values(),
    }


@pytest.fixture
def parse(tmp_path):
    def with_config(text, *flags):
        (tmp_path / "job.toml").write_text(text, encoding="utf-8-sig")
        return demo.main([*flags, "--config", str(tmp_path / "job.toml")], standalone_mode=False)

    return with_config


JOB = """
input = "log.csv"
out = "result"
basket = "order"
min_support = 0.01
time = "day"
since = 2024-03-01
no-rules = true
overwrite = true
[conf]
spark.sql.ansi.enabled = false
"""


def test_a_settings_file_can_stand_for_the_whole_command_line(parse):
    expected = {
        "source": "log.csv",
        "out": "result",
        "basket": ("order",),
        "min_support": 0.01,
        "since": "2024-03-01",
        "no_rules": True,
        "overwrite": True,
        "conf": ("spark.sql.ansi.enabled=false",),
    }
    assert expected.items() <= parse(JOB).items()


def test_flags_win_also_over_another_way_of_saying_the_same(parse):
    options = parse(JOB, "other.csv", "--basket", "a", "--basket", "b", "--no-overwrite", "--min-count", "5")
    expected = {"source": "other.csv", "basket": ("a", "b"), "overwrite": False, "min_support": None}
    assert expected.items() <= options.items()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("min-suport = 0.1", "Did you mean `min-support`"),
        ("[mining]\nx = 1", "`mining` in .* is not an option of `rulesift demo`"),
        ("since = yesterday", "not TOML.*line 1"),
        ('no-rules = "no"', "true or false"),
        ("min-count = [1, 2]", "takes one"),
        ("min-count = 1\nmin_count = 2", "repeats"),
        ("min-count = 2.5", "not a valid integer"),
    ],
)
def test_a_mistake_in_a_settings_file_is_named(parse, text, message):
    with pytest.raises((InputError, click.UsageError), match=message) as refused:
        parse(text, "log.csv", "--out", "result")
    assert refused.value.exit_code == 2


def test_a_missing_settings_file_is_named():
    with pytest.raises(InputError, match=r"gone\.toml cannot be read"):
        demo.main(["--config", "gone.toml"], standalone_mode=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"master": "local[2]", "remote": "sc://localhost"}, "one of them"),
        ({"master": "sc://localhost"}, "use --remote"),
        ({"master": "local[0]"}, "one of local"),
        ({"remote": "localhost"}, "sc://"),
        ({"driver_memory": "8"}, "use 8g"),
        ({"driver_memory": "100m"}, "512m"),
        ({"conf": ("spark.x",)}, "has the form"),
    ],
)
def test_a_wrong_way_to_reach_spark_is_refused_before_it_starts(options, message):
    with pytest.raises(InputError, match=message):
        SessionSettings(**options)
