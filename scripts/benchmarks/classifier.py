"""`rulesift train` and `predict` on 500,000 and 5 million rows of 20 columns, with a 2 GB driver."""

import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from whole_jobs import timed_command

_ROWS_PER_FILE = 250_000


def write_table(folder: Path, n_rows: int) -> Path:
    """15 numbers and 5 categories. Three classes depend on five of them, and 5% of labels are redrawn."""
    folder.mkdir()
    chance = np.random.default_rng(0)
    for start in range(0, n_rows, _ROWS_PER_FILE):
        x, kinds = (
            chance.normal(size=(15, _ROWS_PER_FILE)),
            chance.choice(list("abcdef"), (5, _ROWS_PER_FILE)),
        )
        label = np.select([(x[0] > 0.5) & (kinds[0] < "d"), x[1] + x[2] * x[3] > 0.7], [0, 1], 2)
        label = np.where(chance.random(len(label)) < 0.05, chance.integers(3, size=len(label)), label)
        columns = {f"x{at}": values for at, values in enumerate([*x, *kinds])}
        pd.DataFrame({**columns, "label": label}).to_parquet(folder / f"{start:010}.parquet")
    return folder


@click.command(help=__doc__)
def main() -> None:
    totals = []
    for n_rows in (500_000, 5_000_000):
        with tempfile.TemporaryDirectory() as folder:
            table, model, out = write_table(Path(folder, "table"), n_rows), f"{folder}/model", f"{folder}/out"
            totals.append(0.0)
            for job in (
                ["train", table, "--label", "label", "--out", model],
                ["predict", model, table, "--out", out],
            ):
                seconds, peaks = timed_command(*job, "--driver-memory", "2g")
                totals[-1] += seconds
                print(f"{n_rows:,} rows, {job[0]}: {seconds:.1f} s ({peaks})", flush=True)
            rows = pq.read_table(f"{out}/predictions", columns=["label", "prediction"]).to_pandas()
            print(f"  right on {(rows['label'] == rows['prediction']).mean():.1%} of {len(rows):,} rows")
    print(f"Ten times the rows cost {totals[1] / totals[0]:.1f} times the time")


if __name__ == "__main__":
    main()
