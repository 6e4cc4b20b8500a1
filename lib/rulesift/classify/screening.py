"""Of a column's many categories, those that earn their place on rows that did not choose them.

Each row of a category is predicted from the rows before it. The Bayes factor says how much likelier that
makes their classes than the table's rates do, and is the same in any order. Meaningless codes lose by it.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, logsumexp

# A column with more categories than this is screened.
MANY_CATEGORIES = 30
# A category with this share of the rows is kept, since it may matter together with another column.
_COMMON = 0.02
# A meaningless column reaches a Bayes factor of 1,000 at most once in 1,000 tables.
_LEAST_OF_COLUMN, _LEAST_OF_CATEGORY = math.log(1000), math.log(10)
# The odds that a category which is kept truly differs.
_LEAST_ODDS = 4
# Trial priors: how many rows the table's rates count for, and the share of the categories that differ.
_PRIOR_ROWS = (2, 10, 50)
_SHARES_THAT_DIFFER = np.array([0.002, 0.01, 0.05, 0.2, 0.8])[:, None, None]


def informative_categories(counts: NDArray) -> NDArray:
    """From rows counted by [category, class]: the categories to keep, the most informative first."""
    counts = counts[:, counts.any(axis=0)]
    factors = np.array([_log_bayes_factors(counts, prior_rows) for prior_rows in _PRIOR_ROWS])
    # [share that differs, prior rows]
    of_column = np.logaddexp(np.log1p(-_SHARES_THAT_DIFFER), np.log(_SHARES_THAT_DIFFER) + factors).sum(
        axis=2
    )
    if logsumexp(of_column) - math.log(of_column.size) < _LEAST_OF_COLUMN:
        return np.array([], np.int64)
    best_share, best_prior = np.unravel_index(of_column.argmax(), of_column.shape)
    share, evidence, sizes = _SHARES_THAT_DIFFER[best_share].item(), factors[best_prior], counts.sum(axis=1)
    is_kept = (evidence >= max(_LEAST_OF_CATEGORY, math.log(_LEAST_ODDS * (1 - share) / share))) | (
        sizes >= _COMMON * sizes.sum()
    )
    ranked = np.argsort(-evidence.round(6), kind="stable")
    return ranked[is_kept[ranked]]


def _log_bayes_factors(counts: NDArray, prior_rows: float) -> NDArray:
    """Of the Dirichlet-multinomial, against the table's rates."""
    rates = counts.sum(axis=0) / counts.sum()
    by_class = gammaln(counts + prior_rows * rates) - gammaln(prior_rows * rates) - counts * np.log(rates)
    return by_class.sum(axis=1) - gammaln(counts.sum(axis=1) + prior_rows) + gammaln(prior_rows)
