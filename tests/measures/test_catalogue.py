import pytest

from rulesift import register_measure, unregister_measure
from rulesift.errors import InputError
from rulesift.measures.catalogue import DEFAULT, FURTHER, find_measure, resolve_measures


def test_every_name_and_alias_finds_its_own_measure():
    for measure in DEFAULT + FURTHER:
        assert all(find_measure(name.upper()) is measure for name in (measure.name, *measure.aliases))


def test_the_default_is_the_forty_and_groups_extend_it():
    assert len(resolve_measures()) == len(resolve_measures(())) == 40
    assert list(resolve_measures(["default,leverage", "lift"]))[39:] == ["yule_y", "leverage"]
    assert len(resolve_measures("all")) == 40 + len(FURTHER)


def test_a_column_takes_the_name_that_it_was_asked_by():
    chosen = resolve_measures(["chiSquared", "Certainty", "antecedent support", "RLD", "rld"])
    assert {column: measure.name for column, measure in chosen.items()} == {
        "chiSquared": "chi_squared",
        "certainty": "loevinger",
        "antecedent support": "coverage",
        "RLD": "rld",
    }


def test_a_misspelt_name_gets_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'conviction'"):
        resolve_measures(["convicton"])


def test_a_file_registers_measures_beside_the_default_or_the_named_ones(tmp_path):
    file = tmp_path / "mine.py"
    file.write_text("import rulesift\nrulesift.register_measure(lambda t: t.b, name='misses')\n")
    try:
        assert list(resolve_measures([str(file)]))[39:] == ["yule_y", "misses"]
        assert list(resolve_measures(["lift", str(file)])) == ["lift", "misses"]
    finally:
        unregister_measure("misses")
    assert len(resolve_measures()) == 40


def test_a_missing_or_broken_file_is_named(tmp_path):
    file = tmp_path / "mine.py"
    with pytest.raises(InputError, match="does not exist"):
        resolve_measures([str(file)])
    file.write_text("def (")
    with pytest.raises(InputError, match=r"mine\.py' failed: SyntaxError"):
        resolve_measures([str(file)])


@pytest.mark.parametrize(
    ("function", "name", "message"),
    [
        (lambda t: t.a, "", "cannot be named '<lambda>'"),
        (lambda t: t.a, "Odds_Ratio", "is taken"),
        (lambda t: t.a, "n_both", "is taken"),
        (lambda t: max(t.a, t.b), "scalar_code", "failed on a trial"),
        (lambda t: [1, 2, 3], "wrong_length", "failed on a trial"),
    ],
)
def test_a_bad_measure_is_refused_when_it_is_registered(function, name, message):
    with pytest.raises(InputError, match=message):
        register_measure(function, name=name)
