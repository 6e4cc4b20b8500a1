"""How near cross-validation on two years of hotel bookings comes to the ROC AUC of the year after."""

from pathlib import Path

import click
import pandas as pd
from miners import DATA, session
from sklearn.metrics import roc_auc_score

import rulesift

_KNOWN_AFTERWARDS = ["reservation_status", "reservation_status_date"]


@click.command(help=__doc__)
@click.option("--data", type=Path, default=DATA, help="Holds tables/.")
@click.option("--folds", default=5)
def main(data: Path, folds: int) -> None:
    rows = pd.read_csv(data / "tables/hotel_bookings.csv.gz").drop(columns=_KNOWN_AFTERWARDS)
    parts = rows[["arrival_date_year", "arrival_date_month", "arrival_date_day_of_month"]].astype(str)
    rows["arrival"] = pd.to_datetime(parts.agg(" ".join, axis=1), format="%Y %B %d")
    earlier, later = rows[rows["arrival_date_year"] < 2017], rows[rows["arrival_date_year"] == 2017]
    with session():
        model = rulesift.train(earlier, "is_canceled")
        predicted = rulesift.predict(model, later).select("is_canceled", "probability_yes").toPandas()
        print(f"the next year: {roc_auc_score(predicted['is_canceled'], predicted['probability_yes']):.3f}")
        for name, options in {"equal rows together": {}, "by time": {"fold_by_time": "arrival"}}.items():
            metrics = rulesift.cross_validate(earlier, "is_canceled", folds=folds, **options).metrics
            print(f"{name}: {metrics['classes'][1]['roc_auc']:.3f}")


if __name__ == "__main__":
    main()
