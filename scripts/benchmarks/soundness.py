"""How far the shortlist can be trusted, beside the top 20 by lift and by confidence.

Every run has default thresholds. The figures stand in docs/sifting.md.
"""

import argparse
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from miners import DATA, session
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

import rulesift
from rulesift.reading.baskets import load_baskets
from rulesift.reading.settings import InputSettings

Log = list[list[str]]
Sides = tuple[frozenset[str], frozenset[str]]

REAL_LOGS = {
    "Groceries": ("logs/groceries.csv", InputSettings(layout="lines")),
    "Online Retail": (
        "logs/online_retail",
        InputSettings(basket=("InvoiceNo",), item="Description", where="Quantity > 0"),
    ),
}
N_SYNTHETIC, N_REAL = 20, 3


def synthetic_log(seed: int, n_patterns: int) -> tuple[Log, list[frozenset[str]]]:
    """10,000 baskets of about 6 independent items out of 200, and patterns of 2 to 4 of the same items."""
    random = np.random.default_rng(seed)
    weights = 1 / (np.arange(200) + 10)
    held = random.random((10_000, 200)) < 6 * weights / weights.sum()
    ends = np.cumsum([2 + number % 3 for number in range(n_patterns)], dtype=int)
    patterns = np.split(random.permutation(200), ends)[:-1]
    for pattern in patterns:
        held[:, pattern] |= random.random((10_000, 1)) < random.uniform(0.01, 0.03)
    log = [[f"item {item}" for item in np.flatnonzero(row)] for row in held if row.any()]
    return log, [frozenset(f"item {item}" for item in pattern) for pattern in patterns]


def shuffled(log: Log, seed: int) -> Log:
    """Curveball trades (Strona et al.), which keep every basket's size and every item's count."""
    random = np.random.default_rng(seed)
    baskets = [set(basket) for basket in log]
    for _ in range(60):
        for one, other in random.permutation(len(baskets))[: len(baskets) // 2 * 2].reshape(-1, 2):
            common, traded = baskets[one] & baskets[other], sorted(baskets[one] ^ baskets[other])
            random.shuffle(traded)
            cut = len(baskets[one]) - len(common)
            baskets[one], baskets[other] = common.union(traded[:cut]), common.union(traded[cut:])
    return [sorted(basket) for basket in baskets]


def lifted_in(log: Log) -> Callable[[Sides], bool]:
    """Whether a rule's adjusted lift is above 1, computed here with sets and apart from rulesift."""
    band = [math.floor(math.log(len(basket), 1.25)) for basket in log]
    band_sizes, with_item = Counter(band), defaultdict(set)
    for number, basket in enumerate(log):
        for item in basket:
            with_item[item].add(number)

    def lifted(rule: Sides) -> bool:
        x, y = (set.intersection(*(with_item[item] for item in side)) for side in rule)
        y_by_band = Counter(band[number] for number in y)
        return len(x & y) > sum(y_by_band[band[number]] / band_sizes[band[number]] for number in x)

    return lifted


def three_lists(spark: SparkSession, log: Log) -> dict[str, list[Sides]]:
    run = rulesift.run(spark.createDataFrame(pd.DataFrame({"items": log}), "items array<string>"))
    lists = {"shortlist": [pick.rule for pick in run.sifted.shortlist.picks]}
    for name, value in {
        "lift": "n * n_both / (n_antecedent * n_consequent)",
        "confidence": "n_both / n_antecedent",
    }.items():
        best = run.mined.rules.orderBy(F.expr(value).desc(), F.desc("n_both"), "rule_id").limit(20)
        lists[f"top 20 by {name}"] = best.select("antecedent", "consequent").collect()
    spark.catalog.clearCache()
    return {
        name: [(frozenset(rule.antecedent), frozenset(rule.consequent)) for rule in rules]
        for name, rules in lists.items()
    }


def real_logs(spark: SparkSession, data: Path) -> Iterator[tuple[str, Log]]:
    for name, (path, settings) in REAL_LOGS.items():
        rows = load_baskets(spark, str(data / path), settings).to_frame().collect()
        yield name, sorted(sorted(row["items"]) for row in rows)


def null(spark: SparkSession, _: Path) -> Iterator[dict]:
    for seed in range(N_SYNTHETIC):
        for name, rules in three_lists(spark, synthetic_log(seed, 0)[0]).items():
            yield {"log": "independent", "list": name, "empty": int(not rules), "false rules": len(rules)}


def planted(spark: SparkSession, _: Path) -> Iterator[dict]:
    for seed in range(N_SYNTHETIC):
        log, patterns = synthetic_log(seed, 10)
        for name, rules in three_lists(spark, log).items():
            hits = [sum(x | y <= pattern for x, y in rules) for pattern in patterns]
            found = np.count_nonzero(hits)
            yield {
                "log": "ten patterns",
                "list": name,
                "exactly the ten": int(found == len(rules) == 10),
                "patterns found": found,
                "repeats": sum(hits) - found,
                "false rules": len(rules) - sum(hits),
            }


def shuffles(spark: SparkSession, data: Path) -> Iterator[dict]:
    for source, log in real_logs(spark, data):
        for seed in range(N_REAL):
            for name, rules in three_lists(spark, shuffled(log, seed)).items():
                yield {"log": source, "list": name, "empty": int(not rules), "false rules": len(rules)}


def halves(spark: SparkSession, data: Path) -> Iterator[dict]:
    for source, log in real_logs(spark, data):
        for seed in range(N_REAL):
            order = np.random.default_rng(seed).permutation(len(log))
            mined, held_out = ([log[number] for number in half] for half in np.array_split(order, 2))
            lifted = lifted_in(held_out)
            for name, rules in three_lists(spark, mined).items():
                yield {"log": source, "list": name, "rules": len(rules), "hold": sum(map(lifted, rules))}


TRIALS = {"null": null, "planted": planted, "shuffled": shuffles, "halves": halves}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="*", default=list(TRIALS), help=", ".join(TRIALS))
    parser.add_argument("--data", type=Path, default=DATA)
    arguments = parser.parse_args()
    with session() as spark:
        for trial in arguments.trials:
            runs = pd.DataFrame(TRIALS[trial](spark, arguments.data)).assign(runs=1)
            print(
                f"\n{trial}: sums over the runs\n{runs.groupby(['log', 'list']).sum().to_string()}",
                flush=True,
            )


if __name__ == "__main__":
    main()
