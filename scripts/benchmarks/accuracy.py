"""IACD's accuracy beside a decision tree and a random forest on the same folds, as a Markdown table.

The tables are read, and the folds dealt, as by `rulesift cross-validate` with no option but --label class.
"""

import tempfile
import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import click
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from miners import DATA, session
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.tree import DecisionTreeClassifier

import rulesift
from rulesift.classify.bins import RowLayout
from rulesift.classify.raw_rows import RawRows
from rulesift.classify.settings import TrainSettings
from rulesift.classify.training import training_table
from rulesift.evaluation.assessment import figures_of_totals, overall_figures
from rulesift.evaluation.cross_validation import run_fold_in_memory
from rulesift.evaluation.trainer import Trainer
from rulesift.labelled.folds import folds_by_content
from rulesift.labelled.rows import CLASS

QUOTED = {"cba_quoted": "CBA", "cmar_quoted": "CMAR", "cpar_quoted": "CPAR"}


def further_tables(data: Path, folder: Path) -> Iterator[Path]:
    """Tables outside the paper's 16, among them many classes, rare classes and many missing cells."""
    yield from (
        data / f"uci/{name}.csv" for name in ("blood", "breast-p", "haberman", "mushroom", "coil2000")
    )
    chance = np.random.default_rng(0)
    digits, cancer = (
        load(as_frame=True).frame.rename(columns={"target": "class"})
        for load in (load_digits, load_breast_cancer)
    )

    def blanked(table: pd.DataFrame) -> pd.DataFrame:
        return table.mask(chance.random(table.shape) < 0.3).assign(**{"class": table["class"]})

    tables = {
        "breast-d": cancer,
        "breast-d, 30% missing": blanked(cancer),
        "digits": digits,
        "digits, 30% missing": blanked(digits),
        "digits, rare classes": digits[chance.random(len(digits)) < 0.75 ** digits["class"]],
    }
    for number, (name, table) in enumerate(tables.items()):
        (folder / str(number)).mkdir()
        table.to_csv(path := folder / str(number) / f"{name}.csv", index=False)
        yield path


def imodels_scores(x: np.ndarray, y: np.ndarray, is_test: np.ndarray, n_rules: int) -> dict[str, float]:
    """FIGS counts a split as a rule. RuleFit takes only two classes."""
    from imodels import FIGSClassifier, RuleFitClassifier

    x = SimpleImputer(strategy="median").fit(x[~is_test]).transform(x)
    peers = {"FIGS": FIGSClassifier(max_rules=max(n_rules, 2), random_state=0)}
    if len(set(y)) == 2:
        peers["RuleFit"] = RuleFitClassifier(max_rules=max(n_rules, 2), random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return {
            name: 100 * np.mean(peer.fit(x[~is_test], y[~is_test]).predict(x[is_test]) == y[is_test])
            for name, peer in peers.items()
        }


def score_fold(
    rows: RawRows, layout: RowLayout, n_folds: int, repeat: int, fold: int, with_imodels: bool
) -> dict[str, float]:
    paper, default = (
        run_fold_in_memory(Trainer(layout, TrainSettings(preset=preset)), rows, n_folds, repeat, fold)
        for preset in ("paper", "refined")
    )
    table = rows.table
    is_test = folds_by_content(table, n_folds, TrainSettings.seed, repeat) == fold - 1
    # scikit-learn's trees take missing numbers as they are.
    x, y = pd.get_dummies(table.drop_columns(CLASS).to_pandas()).to_numpy(float), table[CLASS].to_numpy()
    peers = {
        "Tree": DecisionTreeClassifier(random_state=0),
        "Forest": RandomForestClassifier(200, random_state=0),
    }
    return {
        "Paper preset": 100 * overall_figures(paper.assessment.confusion)["accuracy"],
        "Default": 100 * overall_figures(default.assessment.confusion)["accuracy"],
        "Its rules": default.n_rules,
        **{
            f"At most {length}": 100 * figures_of_totals(*default.assessment.by_length[length])["accuracy"]
            for length in (12, 25, 70)
        },
        **(imodels_scores(x, y, is_test, default.n_rules) if with_imodels else {}),
        **{
            name: 100 * peer.fit(x[~is_test], y[~is_test]).score(x[is_test], y[is_test])
            for name, peer in peers.items()
        },
    }


@click.command(help=__doc__)
@click.argument("tables", nargs=-1, type=Path)
@click.option("--data", type=Path, default=DATA, help="Holds uci/, and has expected/ beside it.")
@click.option("--further", is_flag=True, help="Ten other tables, in place of the paper's 16.")
@click.option("--imodels", is_flag=True, help="Add FIGS and RuleFit, with as many rules as the default has.")
@click.option("--repeats", default=3)
@click.option("--folds", default=10)
def main(
    tables: tuple[Path, ...], data: Path, further: bool, imodels: bool, repeats: int, folds: int
) -> None:
    quoted = pd.DataFrame()
    with session() as spark, tempfile.TemporaryDirectory() as folder:
        paths = [*tables, *(further_tables(data, Path(folder)) if further else ())]
        if not paths:
            quoted = pd.read_csv(data.parent / "expected/accuracy.csv", index_col="set")[list(QUOTED)].drop(
                "mean"
            )
            paths = [data / f"uci/{name}.csv" for name in quoted.index]
        sets = {}
        for path in paths:
            table = training_table(rulesift.read_table(spark, path), "class", TrainSettings())
            sets[path.stem] = table.rows(), table.layout
    trials = list(product(sets, range(1, repeats + 1), range(1, folds + 1)))
    scores = Parallel(-1)(
        delayed(score_fold)(*sets[name], folds, repeat, fold, imodels) for name, repeat, fold in trials
    )
    means = pd.DataFrame(scores, [name for name, _, _ in trials]).groupby(level=0, sort=False).mean()
    means = means.join(quoted.rename(columns=QUOTED))
    rows = {**means.T.to_dict("list"), "**Mean**": means.mean(skipna=False)}
    if imodels:
        rows["**Mean of two classes**"] = means.dropna(subset="RuleFit").mean()
    print(f"| Table | {' | '.join(means)} |\n|{' --- |' * (1 + means.shape[1])}")
    for name, values in rows.items():
        print(f"| {name} | {' | '.join(f'{value:.1f}' for value in values)} |".replace(" nan ", " "))


if __name__ == "__main__":
    main()
