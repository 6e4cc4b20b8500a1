"""Categories that are rare or new. A model knows them as UNSEEN, and the learner as a column's last level."""

from dataclasses import dataclass, replace

import numpy as np

from rulesift.classify.bins import BinnedFeature
from rulesift.classify.rules import MISSING, UNSEEN, Condition
from rulesift.classify.samples import BinnedSample
from rulesift.classify.voting import Vote


@dataclass(frozen=True)
class RareCategories:
    features: tuple[BinnedFeature, ...]
    # The columns in which training has rows with such categories.
    pooled: frozenset[int]

    @classmethod
    def of(cls, features: tuple[BinnedFeature, ...], sample: BinnedSample) -> "RareCategories":
        return cls(features, frozenset(np.flatnonzero((sample.codes == UNSEEN).any(axis=1)).tolist()))

    def learners_features(self) -> tuple[BinnedFeature, ...]:
        return tuple(
            replace(feature, categories=(*feature.categories, "")) if at in self.pooled else feature
            for at, feature in enumerate(self.features)
        )

    def learners_sample(self, sample: BinnedSample) -> BinnedSample:
        last_levels = np.array([feature.n_levels + 1 for feature in self.features], np.uint8)
        return sample._replace(codes=np.minimum(sample.codes, last_levels[:, None]))

    def models_vote(self, vote: Vote) -> Vote:
        rules = [
            replace(rule, conditions=tuple(map(self._condition, rule.conditions))) for rule in vote.rules
        ]
        return replace(vote, rules=tuple(rules))

    def _condition(self, condition: Condition) -> Condition:
        """Where no rows speak for them, they meet a condition that reads as `not these`."""
        (column, codes), feature = condition, self.features[condition.column]
        if column in self.pooled:
            return Condition(column, tuple(UNSEEN if code > feature.n_levels else code for code in codes))
        n_accepted = len(set(codes) - {MISSING})
        if not feature.is_number and n_accepted > max(feature.n_levels / 2, 1):
            return Condition(column, (*codes, UNSEEN))
        return condition
