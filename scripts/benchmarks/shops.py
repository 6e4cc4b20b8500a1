"""How far the shortlist and `compare` can be trusted on shops' logs, where customers come back.

Runs have default thresholds. The figures are in docs/sifting.md, docs/comparing.md and docs/retail.md.
"""

import argparse
import tempfile
from collections.abc import Iterator
from itertools import chain, permutations, product
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from miners import DATA, session
from shop_logs import (
    LINES,
    cafe_log,
    halves_by_customer,
    shop_log,
    shuffled_log,
    with_local_tie,
    with_rivals,
    with_tie,
)

import rulesift
from rulesift.log.sides import Sides
from rulesift.stats.questions import Questions
from rulesift.stats.tester import RuleTester

N_LOGS = 20


def picked(lines: pd.DataFrame, **options: object) -> list[tuple[frozenset[str], frozenset[str]]]:
    found = rulesift.run(lines, **options)
    found.release()
    return [
        (frozenset(pick.rule.antecedent), frozenset(pick.rule.consequent))
        for pick in found.sifted.shortlist.picks
    ]


def null(_: Path) -> Iterator[dict]:
    for seed in range(N_LOGS):
        rules = picked(shop_log(seed)[0], **LINES)
        yield {"log": "no affinity", "empty": int(not rules), "false rules": len(rules)}


def planted(_: Path) -> Iterator[dict]:
    for seed in range(N_LOGS):
        lines, patterns = shop_log(seed, n_patterns=10)
        rules = picked(lines, **LINES)
        hits = [sum(x | y <= pattern for x, y in rules) for pattern in patterns]
        found = np.count_nonzero(hits)
        yield {
            "log": "ten patterns",
            "found": found,
            "repeats": sum(hits) - found,
            "false rules": len(rules) - sum(hits),
        }


def cafes(_: Path) -> Iterator[dict]:
    """Times of day, one-day events and multi-buy offers, with no affinity and with five planted pairs."""
    for seed, n_pairs in product(range(N_LOGS), (0, 5)):
        lines, pairs, offers = cafe_log(seed, n_pairs)
        found = rulesift.run(lines, measures="confidence,lift", **LINES)
        found.release()
        shortlist = found.sifted.shortlist
        listed, promoted = (
            {frozenset(rule.antecedent + rule.consequent) for rule in rules.itertuples()}
            for rules in (shortlist.to_pandas(), shortlist.promotions_to_pandas())
        )
        yield {
            "log": f"{n_pairs} pairs",
            "empty": int(not listed),
            "found": len(listed & set(pairs)),
            "false rules": len(listed - set(pairs)),
            "offers found, of 3": len(promoted & set(offers)),
        }


def sizes(_: Path) -> Iterator[dict]:
    """Shuffled logs. The lift is the median among the pairs of the 20 commonest items."""
    for mean_size, n in product((1.5, 2, 4, 27), (50_000, 1_000_000)):
        lines = shuffled_log(0, mean_size, n)
        found = rulesift.run(lines, measures="confidence,lift", **LINES)
        items = pa.array(lines["item"].value_counts().index[:20].astype(str), pa.string())
        pairs = np.array(list(permutations(range(20), 2)), np.int32)
        questions = Questions.about_rules(Sides(items, pairs[:, :1], pairs[:, 1:]))
        lifts = RuleTester.of(found.mined.baskets, 200).evidence(items, questions).adjusted_lift
        found.release()
        yield {
            "log": f"{n:,} baskets of {len(lines) / n:.1f}",
            "median adjusted lift": np.median(lifts),
            "false rules": len(found.sifted.shortlist.picks),
        }


def changes(_: Path) -> Iterator[dict]:
    """Two halves of the customers. Then one gets a new tie, and loses half the sales of ten items."""
    for seed in range(N_LOGS):
        old, same = halves_by_customer(shop_log(seed, n_patterns=10, n_customers=2_000)[0], seed)
        by_sales = old["item"].value_counts().index
        cause, effect = by_sales[[20, 100]]
        tie = {cause, effect}
        is_lost = same["item"].isin(by_sales[:10]) & (np.random.default_rng(seed).random(len(same)) < 0.5)
        new = with_tie(same[~is_lost], cause, effect, 0.3)
        logs = [rulesift.mine(each, measures="lift", **LINES) for each in (old, same, new)]
        none, one = (rulesift.compare(logs[0], each) for each in logs[1:])
        headlines = [{*each.change["antecedent"], *each.change["consequent"]} for each in one.headlines]
        yield {
            "log": "halves",
            "empty": int(not none.count() and not none.item_changes.count()),
            "planted change first": int(headlines[:1] == [tie]),
            "headlines on neither of its items": sum(not items & tie for items in headlines),
        }
        none.sparkSession.catalog.clearCache()


def groups(_: Path) -> Iterator[dict]:
    """Stores that differ in range and customers, with one tie. Then groups of customers, with ten."""
    for seed in range(N_LOGS):
        lines, _ = shop_log(seed)
        ties = {
            "a tie in every store": range(5),
            "a tie in one store": [0],
            "a tie in all but one": range(1, 5),
        }
        for log, stores in ties.items():
            rows = differences(with_local_tie(lines, seed, list(stores)), "store")
            planted = [row for row in rows if {*row.antecedent, *row.consequent} == {"gin", "tonic"}]
            direction = "stronger" if len(stores) == 1 else "weaker"
            yield {
                "log": log,
                "empty": int(not rows),
                "found": int(any((row.store, row.direction) == ("0", direction) for row in planted)),
                "on other items": len(rows) - len(planted),
            }
        lines, _ = shop_log(seed, n_patterns=10)
        # Guests have tastes of their own, so their lifts truly differ.
        lines = lines.dropna(subset="customer_id")
        rows = differences(lines.assign(segment=lines["customer_id"] % 8), "segment")
        yield {"log": "ten patterns in every segment", "empty": int(not rows)}


def differences(lines: pd.DataFrame, by: str) -> list:
    found = rulesift.run(lines, by=by, max_length=3, **LINES)
    rows = found.sifted.differences.collect()
    found.release()
    return rows


def substitutes(_: Path) -> Iterator[dict]:
    """Asks about a planted rival, and about three best sellers, which have none."""
    for seed in range(N_LOGS):
        lines = with_rivals(shop_log(seed, n_patterns=10)[0], seed)
        mined = rulesift.mine(lines, min_count=1_000, **LINES)
        rivals = list(rulesift.related(mined, "cola").substitutes["code"])
        yield {"log": "planted", "found": int("diet cola" in rivals), "false": len({*rivals} - {"diet cola"})}
        best_sellers = lines["item"][lines["item"].str.startswith("item")].value_counts().index[:3]
        n_false = sum(len(rulesift.related(mined, item).substitutes) for item in best_sellers)
        yield {"log": "best sellers", "empty": int(not n_false), "false": n_false}
        mined.release()


def households(data: Path) -> Iterator[dict]:
    """The top 100 on half of the Complete Journey's households, and their adjusted lift in the other half."""
    lines = pd.read_parquet(data / "logs/journey/transactions.parquet").rename(columns={"basket_id": "order"})
    lines = lines.merge(pd.read_parquet(data / "logs/journey/products.parquet"), how="left", on="product_id")
    for column in ("product_id", "product_type"):
        log = lines[["order", "household_id", "store_id", "transaction_timestamp", "quantity"]]
        log = log.assign(item=lines[column].astype("string").str.split().str.join(" ")).dropna()
        mined, held_out = halves_by_customer(log[log.quantity > 0], 0, "household_id")
        lifts = adjusted_lifts(held_out, picked(mined, top=100, **LINES))
        yield {
            "log": f"Journey by {column}",
            "rules": len(lifts),
            "above 1.1": sum(lift > 1.1 for lift in lifts),
        }


def pairs_that_hold(data: Path) -> Iterator[dict]:
    """Every sound pair rule of half of the Journey's households, and its adjusted lift in the other half."""
    lines = pd.read_parquet(data / "logs/journey/transactions.parquet").query("quantity > 0")
    lines = lines.rename(columns={"basket_id": "order"}).assign(item=lines["product_id"].astype(str))
    mined, held_out = halves_by_customer(lines, 0, "household_id")
    sound = rulesift.run(mined, max_length=2, **LINES).sifted.sound_rules.collect()
    lifts = adjusted_lifts(
        held_out, [(frozenset(rule.antecedent), frozenset(rule.consequent)) for rule in sound]
    )
    n_baskets = held_out.groupby("item").order.nunique()
    for rule, lift in zip(sound, lifts, strict=True):
        is_common = n_baskets.reindex([*rule.antecedent, *rule.consequent], fill_value=0).min() >= 10
        yield {
            "log": f"{'10 or more' if is_common else 'fewer'} baskets of each",
            "above 1.1": int(lift > 1.1),
        }


def journey_types(data: Path) -> pd.DataFrame:
    lines = pd.read_parquet(data / "logs/journey/transactions.parquet").query("quantity > 0")
    lines = lines.merge(pd.read_parquet(data / "logs/journey/products.parquet"), on="product_id")
    lines = lines.assign(order=lines["basket_id"], item=lines["product_type"].str.split().str.join(" "))
    kept = [
        "order",
        "item",
        "household_id",
        "store_id",
        "transaction_timestamp",
        "sales_value",
        "product_category",
    ]
    return lines[kept].dropna()


def actions(data: Path) -> Iterator[dict]:
    """Bundles from half of the Journey's households, and the prospects of its first half-year."""
    lines, options = journey_types(data), LINES | {"max_length": 2, "measures": "lift"}
    mined, held_out = halves_by_customer(lines, 0, "household_id")
    for items in rulesift.run(mined, **options).sifted.bundles["items"]:
        lifts = adjusted_lifts(
            held_out, [(frozenset(items[:at]), frozenset([items[at]])) for at in range(1, len(items))]
        )
        yield {"log": "bundles", "hold": int(np.prod(lifts) > 1.5)}
    shuffled = mined.assign(item=np.random.default_rng(0).permutation(mined["item"]))
    yield {"log": "shuffled", "bundles": len(rulesift.run(shuffled, **options).sifted.bundles)}

    first, second = (
        lines[(lines["transaction_timestamp"].dt.month > 6) == is_later] for is_later in (False, True)
    )
    before, after = (pd.crosstab(each["household_id"], each["item"]) for each in (first, second))
    volume = pd.qcut(before.sum(axis=1), 10, labels=False)
    for rule in rulesift.run(first, category="product_category", **options).sifted.opportunities.itertuples():
        takes_up = (
            after.reindex(index=before.index, columns=[rule.then_items], fill_value=0)[rule.then_items] > 0
        )
        never, times = before[rule.then_items] == 0, before[rule.if_items]
        prospects, rates = never & (times >= 2), takes_up[never & (times == 0)].groupby(volume).mean()
        like = volume[prospects].map(rates).fillna(rates.mean()).sum()
        yield {
            "log": "opportunities",
            "prospects": prospects.sum(),
            "took it up": takes_up[prospects].sum(),
            "like customers": like,
        }


def nights(data: Path) -> Iterator[dict]:
    """Sixty nights of the Journey's types, each with the 28 days before it."""
    lines, earlier = journey_types(data), None
    days = lines["transaction_timestamp"].dt.tz_localize(None).dt.normalize()
    with tempfile.TemporaryDirectory() as folder:
        for day in pd.date_range(end=days.max(), periods=60):
            window = lines[days.between(day - pd.Timedelta(days=27), day)]
            found = rulesift.run(window, previous=folder, max_length=2, measures="lift", **LINES)
            found.save(folder, overwrite=True)
            found.release()
            listed = {frozenset(chain(*pick.rule.sides)) for pick in found.sifted.shortlist.picks}
            for rule in found.sifted.news.query("change == 'new'").itertuples():
                print(f"  {day:%d %b}: {rule.if_items} -> {rule.then_items}")
            yield {
                "log": "Journey",
                "listed": len(listed),
                "entered": len(listed - (earlier or listed)),
                "left": len((earlier or listed) - listed),
            }
            earlier = listed


def adjusted_lifts(lines: pd.DataFrame, rules: list[tuple[frozenset[str], frozenset[str]]]) -> list[float]:
    """Computed here with pandas, apart from rulesift. It is 0 for a rule that never occurs."""
    by_basket = lines.groupby("order")
    bands = np.floor(np.log(by_basket["item"].nunique()) / np.log(1.25))
    kinds = [bands, by_basket.store_id.first(), by_basket.transaction_timestamp.min().dt.to_period("M")]
    holders = lines.groupby("item").order.agg(set)
    lifts = []
    for sides in rules:
        x, y = (
            pd.Series(
                bands.index.isin(set.intersection(*(holders.get(item, set()) for item in side))), bands.index
            )
            for side in sides
        )
        chances = pd.Series(1.0, bands.index)
        for kind in kinds * 2:
            chances *= (y.groupby(kind).transform("sum") / chances.groupby(kind).transform("sum")).fillna(0)
        lifts.append((x & y).sum() / max(chances.clip(upper=1)[x].sum(), 1e-12))
    return lifts


def crowded(_: Path) -> Iterator[dict]:
    """Where chance combinations of common items use up the budget."""
    chance = np.random.default_rng(0)
    held = chance.random((5_000, 1_000)) < np.linspace(0.02, 0.36, 1_000)
    held[:, :20] = (chance.random((5_000, 10)) < 0.02).repeat(2, axis=1)
    rules = picked(pd.DataFrame({"items": [np.flatnonzero(row) for row in held]}))
    pairs = [{str(item), str(item + 1)} for item in range(0, 20, 2)]
    yield {"log": "long baskets", "found": sum(x | y in pairs for x, y in rules), "rules": len(rules)}

    table = pd.DataFrame(chance.choice(["a", "b", "c"], (10_000, 300), p=[0.6, 0.3, 0.1])).add_prefix("c")
    table[["c0", "c1"]] = np.where(chance.random((10_000, 1)) < 0.18, "rare", table[["c0", "c1"]])
    rules = picked(table, layout="table")
    yield {
        "log": "wide table",
        "found": sum(x | y == {"c0=rare", "c1=rare"} for x, y in rules),
        "rules": len(rules),
    }


TRIALS = {
    each.__name__: each
    for each in (
        null,
        planted,
        cafes,
        sizes,
        changes,
        groups,
        substitutes,
        households,
        pairs_that_hold,
        actions,
        nights,
        crowded,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="*", default=list(TRIALS), help=", ".join(TRIALS))
    parser.add_argument("--data", type=Path, default=DATA)
    arguments = parser.parse_args()
    with session():
        for trial in arguments.trials:
            runs = pd.DataFrame(TRIALS[trial](arguments.data)).assign(runs=1)
            print(f"\n{trial}: sums over the runs\n{runs.groupby('log').sum().to_string()}", flush=True)


if __name__ == "__main__":
    main()
