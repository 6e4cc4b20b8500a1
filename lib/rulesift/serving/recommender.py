"""One basket's list from a stored recommender."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from rulesift.errors import InputError
from rulesift.reading.values.cleaning import clean_cell
from rulesift.recommending.learned.kernels import BOUGHT_BEFORE, POPULAR, Sparse
from rulesift.recommending.learned.weighted import BECAUSE_BOUGHT, PAST_ITEMS, UNIT
from rulesift.recommending.settings import MAX_TOP, RecommendSettings
from rulesift.recommending.stored import Learned
from rulesift.results.opening import open_result


@dataclass(frozen=True)
class Offer:
    """The same as a row of `recommendations/`. Its fields can also be read as `offer["item"]`."""

    item: str
    # Null for an item that only fills the list, as is `because`.
    score: float | None
    because: str | None
    item_code: str

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


class Recommender:
    """It is safe to share among threads."""

    def __init__(self, learned: Learned) -> None:
        self._rules = {fill: learned.offering(1, fill=fill) for fill in (False, True)}
        rules = learned.rules
        self._codes, self._inputs = rules.names.to_pylist(), rules.input_names.to_pylist()
        self._numbers = {code: number for number, code in enumerate(self._codes)}
        keys = zip(rules.matcher.keys.to_pylist(), rules.matcher.owners.to_pylist(), strict=True)
        self._by_key = {key: self._numbers[code] for key, code in keys}
        self._by_name = {name: number for number, name in enumerate(self._inputs[: len(self._codes)])}
        self._pairs = defaultdict(list)
        for number, (one, other) in enumerate(rules.inputs.pairs.tolist(), len(self._codes)):
            self._pairs[one].append((other, number))
        # So that the first caller does not wait for the kernel.
        self.recommend([])

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Recommender":
        """From the `--out` folder of `rulesift recommend MINED`."""
        return cls(Learned.opened(open_result(path, commands=("recommend",))))

    def recommend(
        self,
        items: Iterable[Any],
        top: int = RecommendSettings.top,
        *,
        history: Iterable[Any] = (),
        fill: bool = False,
    ) -> list[Offer]:
        """The best items that a basket lacks. Those that are not known are passed over.

        Args:
            items: Codes or names. The basket may be empty.
            top: How many to offer.
            history: The customer's earlier baskets, each a list of items. A flat list is one basket.
            fill: Fill a short list with best sellers.
        """
        if isinstance(items, str) or not 1 <= top <= MAX_TOP:
            raise InputError(f"Give a list of items, and a `top` from 1 to {MAX_TOP:,}.")
        held = self._known(items)
        inputs = sorted(
            [*held, *(pair for one in held for other, pair in self._pairs.get(one, ()) if other in held)]
        )
        basket = Sparse(
            np.array([0, len(inputs)], np.int64), np.array(inputs, np.int32), np.ones(len(inputs), np.int32)
        )
        _, offered, scores, reasons = self._rules[fill].best_items(basket, self._shares(list(history)), top)
        return [
            Offer(
                self._inputs[item],
                None if reason == POPULAR else score / UNIT,
                self._because(reason),
                self._codes[item],
            )
            for item, score, reason in zip(offered.tolist(), scores.tolist(), reasons.tolist(), strict=True)
        ]

    def _because(self, reason: int) -> str | None:
        return (
            None if reason == POPULAR else BECAUSE_BOUGHT if reason == BOUGHT_BEFORE else self._inputs[reason]
        )

    def _shares(self, history: list[Any]) -> Sparse:
        is_flat = any(isinstance(each, str) or not isinstance(each, Iterable) for each in history)
        baskets = [history] if is_flat else history
        counts = Counter(number for basket in baskets for number in self._known(basket))
        kept = sorted(sorted(counts, key=lambda number: (-counts[number], number))[:PAST_ITEMS])
        shares = np.array([counts[number] / len(baskets) for number in kept], np.float64)
        return Sparse(np.array([0, len(kept)], np.int64), np.array(kept, np.int32), shares)

    def _known(self, items: Iterable[Any]) -> set[int]:
        """As a `Matcher` finds them, but by dictionaries, which need not be built again for each call."""
        texts = {clean_cell(str(item)) for item in items if item is not None}
        numbers = {self._numbers[text] for text in texts if text in self._numbers}
        if others := [text for text in texts if text not in self._numbers]:
            keys = self._rules[False].matcher.spelling.key(pa.array(others, pa.string())).to_pylist()
            found = (
                self._by_key.get(key, self._by_name.get(text)) for key, text in zip(keys, others, strict=True)
            )
            numbers |= {number for number in found if number is not None}
        return numbers
