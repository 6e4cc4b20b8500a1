"""Seeded order lines with all that misleads a plain test: favourites, store ranges, seasons and guests."""

import numpy as np
import pandas as pd

N_ITEMS, N_STORES = 300, 5
LINES = {"basket": "order", "item": "item"}


def shop_log(
    seed: int, n_patterns: int = 0, n_customers: int = 1_000
) -> tuple[pd.DataFrame, list[frozenset[str]]]:
    """A year's lines, and the planted patterns of 2 to 4 items. Apart from those, no item draws another.

    A customer has a home store, 6 favourites and about 12 baskets. A store lacks a third of the range. A
    fifth of the items have a season. A sixth of the baskets are guests', who have tastes of their own.
    """
    chance = np.random.default_rng(seed)
    weights = 1 / (np.arange(N_ITEMS) + 15)
    customer = np.repeat(np.arange(n_customers), chance.geometric(1 / 12, n_customers))
    n_known = len(customer)
    customer = np.append(customer, np.full(n_known // 5, -1))
    n = len(customer)
    home = chance.integers(N_STORES, size=n_customers)[customer]
    store = np.where((customer < 0) | (chance.random(n) < 0.2), chance.integers(N_STORES, size=n), home)
    month = chance.integers(12, size=n)

    rates = chance.gamma(3, 2, (n, 1)) * weights / weights.sum()
    rates[n_known:] *= chance.choice([0.3, 4], N_ITEMS, p=[0.8, 0.2])
    favourites = chance.integers(N_ITEMS, size=(n_customers, 6))[customer[:n_known]]
    rates[np.arange(n_known)[:, None], favourites] += 0.5
    peak = chance.integers(12, size=N_ITEMS)
    is_in_season = (np.arange(12)[:, None] - peak) % 12 < 2
    rates *= np.where(chance.random(N_ITEMS) < 0.2, np.where(is_in_season, 4, 0.2), 1)[month]
    rates *= (chance.random((N_STORES, N_ITEMS)) < 2 / 3)[store]
    held = chance.random((n, N_ITEMS)) < rates

    ends = np.cumsum([2 + number % 3 for number in range(n_patterns)], dtype=int)
    patterns = np.split(chance.permutation(N_ITEMS), ends)[:-1]
    for pattern in patterns:
        held[:, pattern] |= chance.random((n, 1)) < chance.uniform(0.015, 0.03)
    orders, items = np.nonzero(held)
    lines = pd.DataFrame(
        {
            "order": orders,
            "item": np.char.add("item ", items.astype(str)),
            "customer_id": pd.Series(customer[orders], dtype="Int64").mask(customer[orders] < 0),
            "store": store[orders],
            "date": pd.to_datetime({"year": 2024, "month": month[orders] + 1, "day": 15}),
        }
    )
    return lines, [frozenset(f"item {item}" for item in pattern) for pattern in patterns]


def halves_by_customer(lines: pd.DataFrame, seed: int, column: str = "customer_id") -> list[pd.DataFrame]:
    """Each guest's basket goes its own way."""
    voters = pd.factorize(lines[column].astype("string").fillna("guest " + lines["order"].astype("string")))[
        0
    ]
    is_first = (np.random.default_rng(seed).random(voters.max() + 1) < 0.5)[voters]
    return [lines[is_first], lines[~is_first]]


def with_tie(lines: pd.DataFrame, cause: str, effect: str, share: float) -> pd.DataFrame:
    """That share of the baskets with one item also get the other."""
    added = lines[lines["item"] == cause].sample(frac=share, random_state=0).assign(item=effect)
    return pd.concat([lines, added])


def with_rivals(lines: pd.DataFrame, seed: int, share: float = 0.4) -> pd.DataFrame:
    """Half of the customers put `cola` or `diet cola`, and rarely both, in that share of their baskets."""
    chance = np.random.default_rng(seed)
    baskets = lines[lines["customer_id"].fillna(1) % 2 == 0].drop_duplicates("order")
    baskets = baskets[chance.random(len(baskets)) < share]
    draws = chance.random(len(baskets))
    return pd.concat(
        [lines, baskets[draws < 0.52].assign(item="cola"), baskets[draws > 0.48].assign(item="diet cola")]
    )


def with_local_tie(lines: pd.DataFrame, seed: int, stores: list[int]) -> pd.DataFrame:
    """`gin` and `tonic` are each in 6% of every store's baskets. Only in those stores do they go together."""
    chance = np.random.default_rng(seed)
    baskets = lines.drop_duplicates("order")
    has_gin, has_tonic, is_tied = chance.random((3, len(baskets))) < [[0.06], [0.06], [0.7]]
    has_tonic = np.where(is_tied & baskets["store"].isin(stores), has_gin, has_tonic)
    return pd.concat([lines, baskets[has_gin].assign(item="gin"), baskets[has_tonic].assign(item="tonic")])


def cafe_log(
    seed: int, n_pairs: int = 0, n: int = 20_000
) -> tuple[pd.DataFrame, list[frozenset[str]], list[frozenset[str]]]:
    """Half a year's lines, the planted pairs, and the pairs that a multi-buy offer put together for a month.

    A basket has about two of 60 items. Half of those belong to a time of day, and six sell on one day only.
    """
    chance, n_items, n_days = np.random.default_rng(seed), 60, 180
    day, hour = chance.integers(n_days, size=n), chance.integers(7, 19, n)
    weights = np.tile(1 / (np.arange(n_items) + 4), (n, 1))
    daypart = chance.integers(6, size=n_items)
    weights *= np.where(daypart > 2, 1, np.where(daypart == (hour[:, None] - 7) // 4, 3, 0.2))
    events, offers, pairs, _ = np.split(6 + chance.permutation(n_items - 6), [6, 12, 12 + 2 * n_pairs])
    for items in events.reshape(-1, 2):
        weights[:, items] = 0.5 * (day == chance.integers(n_days))[:, None]
    sizes = 1 + chance.poisson(1, n)
    # The items with the largest keys are a sample by weight, without replacement.
    keys = -chance.exponential(size=weights.shape) / np.maximum(weights, 1e-30)
    held = keys >= np.sort(keys, axis=1)[np.arange(n), -sizes][:, None]
    for one, other in pairs.reshape(-1, 2):
        held[:, other] |= held[:, one] & (chance.random(n) < 0.35)
    promoted = np.zeros_like(held)
    for items in offers.reshape(-1, 2):
        is_running = (day - chance.integers(n_days)) % n_days < 30
        promoted[:, items] = (is_running & (chance.random(n) < 0.1))[:, None]
    orders, items = np.nonzero(held | promoted)
    moments = np.datetime64("2024-01-01T00") + (24 * day + hour)[orders]
    lines = {
        "order": orders,
        "item": np.char.add("item ", items.astype(str)),
        "time": moments.astype("M8[s]"),
    }
    planted, offered = (
        [frozenset(f"item {item}" for item in pair) for pair in each.reshape(-1, 2)]
        for each in (pairs, offers)
    )
    return pd.DataFrame(lines | {"on_promotion": promoted[orders, items]}), planted, offered


def shuffled_log(seed: int, mean_size: float, n: int, n_items: int = 200) -> pd.DataFrame:
    """Lines whose items were swapped between baskets, which keeps every basket's size and every item's count.

    The commonest item is never bought alone.
    """
    chance = np.random.default_rng(seed)
    sizes = np.minimum(1 + chance.negative_binomial(3, 3 / (2 + mean_size), n), n_items // 2)
    orders, weights = np.arange(n).repeat(sizes), 1 / (np.arange(n_items) + 1.5)
    keys = np.unique(orders * n_items + chance.choice(n_items, len(orders), p=weights / weights.sum()))
    orders, items = np.divmod(keys, n_items)
    is_alone = np.bincount(orders)[orders] == 1
    items[is_alone & (items == 0)] = 1
    held = np.zeros((n, n_items), bool)
    held[orders, items] = True
    starts, sizes = np.searchsorted(orders, np.arange(n)), np.bincount(orders)
    for _ in range(20 * round(mean_size + 1)):
        one, other = chance.permutation(n)[: n // 2 * 2].reshape(2, -1)
        a, b = (starts[each] + chance.integers(sizes[each]) for each in (one, other))
        is_valid = (
            ~held[one, items[b]]
            & ~held[other, items[a]]
            & ~(is_alone[a] & (items[b] == 0))
            & ~(is_alone[b] & (items[a] == 0))
        )
        lines = np.append(a[is_valid], b[is_valid])
        held[orders[lines], items[lines]] = False
        items[lines] = items[np.append(b[is_valid], a[is_valid])]
        held[orders[lines], items[lines]] = True
    return pd.DataFrame({"order": orders, "item": items})
