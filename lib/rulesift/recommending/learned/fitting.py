"""From counts to weights.

With G the counts and P the inverse of G + λI, EASE's weight from i to j is -P[i, j] / P[j, j]. The commonest
items, the *head*, are inverted exactly. Each other item, of the *tail*, gets its column of P from a
regression on its nearest neighbours, so the work grows only in proportion to their number.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from rulesift.measures.tails import Floats
from rulesift.recommending.learned.counting import BASKET_WEIGHT
from rulesift.recommending.learned.inputs import Inputs, Matrix, for_kernels, largest, only, rows_of
from rulesift.recommending.learned.kernels import largest_in_rows, regress_on_head, regress_on_neighbours

HEAD_ITEMS = 4_000
TAIL_NEIGHBOURS = 100
# Of each input's weights, this many of the largest are kept, whatever their sign.
KEPT_WEIGHTS = 100


def head_of(inputs: Inputs, n_items: int) -> NDArray[np.int64]:
    """The numbers of that many items, and then of the pairs."""
    return np.append(np.arange(min(n_items, len(inputs.items))), np.arange(len(inputs.items), len(inputs)))


def narrowed(is_head: NDArray[np.bool_], counts: Matrix) -> Matrix:
    """What fitting needs: the head's counts among itself, and each tail item's own and largest."""
    rows = rows_of(counts)
    # An item's count with itself must not lose a tie.
    sizes = np.where(is_head[rows], 0, counts.data + (rows == counts.indices)).astype(np.float64)
    are_nearest = largest_in_rows(counts.indptr.astype(np.int64), sizes, TAIL_NEIGHBOURS + 1)
    return only(counts, are_nearest | (is_head[rows] & is_head[counts.indices]))


def fit_dense(counts: Floats, pairs: NDArray[np.int64], ridge: float) -> Floats:
    """The weights from each input to each item. The pairs are the last rows of the counts."""
    inverse = _inverse(counts, ridge)
    return _without_barred(inverse @ _into_weights(inverse, pairs), pairs)


def fit_weights(counts: Matrix, inputs: Inputs, ridge: float, is_offered: NDArray[np.bool_]) -> Matrix:
    """A row for each input, and a column for each item. Only items that are offered have weights."""
    counts = (counts / BASKET_WEIGHT).sorted_indices()
    head, n_items = head_of(inputs, HEAD_ITEMS), len(inputs.items)
    n_head_items = len(head) - len(inputs.pairs)
    inverse = _inverse(counts[head][:, head].toarray(), ridge)
    place_in_head = np.full(len(inputs), -1)
    place_in_head[head] = np.arange(len(head))
    of_tail = for_kernels(counts, np.float64), np.arange(n_head_items, n_items), place_in_head
    on_head = regress_on_head(*of_tail, inverse)
    on_all, diagonal = regress_on_neighbours(*of_tail, on_head, ridge)
    # A row for each item of the tail, with the weights that lead to it.
    from_head, from_all = (
        only(Matrix((each, counts.indices, counts.indptr), counts.shape), each != 0)
        for each in (on_head, on_all)
    )
    inverse_of_tail = sparse.diags(-diagonal) @ from_all[:, head]
    inverse -= (from_head[:, head].T @ inverse_of_tail).toarray()

    into_weights = _into_weights(inverse, inputs.pairs)
    among_head = _without_barred(inverse @ into_weights, inputs.pairs) * is_offered[:n_head_items]
    to_head = sparse.eye(len(inputs), format="csc")[:, head] @ _largest_of_dense(among_head)
    to_head += inverse_of_tail @ into_weights
    weights = sparse.hstack([to_head, from_all[n_head_items:n_items].T], "csr").sorted_indices()
    return largest(weights, KEPT_WEIGHTS, np.abs(weights.data) * is_offered[weights.indices])


def _largest_of_dense(weights: Floats) -> Matrix:
    n_rows, n_columns = weights.shape
    is_kept = largest_in_rows(np.arange(n_rows + 1) * n_columns, np.abs(weights).ravel(), KEPT_WEIGHTS)
    rows, columns = np.divmod(np.flatnonzero(is_kept), n_columns)
    return Matrix((weights[rows, columns], (rows, columns)), weights.shape)


def _inverse(counts: Floats, ridge: float) -> Floats:
    ridged = counts.T.copy(order="F")
    ridged[np.diag_indices(len(counts))] += ridge
    factor, _ = linalg.lapack.dpotrf(ridged, lower=True, overwrite_a=True)
    inverse, _ = linalg.lapack.dpotri(factor, lower=True, overwrite_c=True)
    return np.ascontiguousarray(inverse + np.tril(inverse, -1).T)


def _barred(pairs: NDArray[np.int64], n_items: int) -> Iterator[NDArray[np.int64]]:
    """For each item, the inputs that would give it away: itself, and the pairs that hold it."""
    return (np.append(item, n_items + np.flatnonzero((pairs == item).any(axis=1))) for item in range(n_items))


def _into_weights(inverse: Floats, pairs: NDArray[np.int64]) -> sparse.csc_matrix:
    """What the inverse is multiplied by to give the weights. Without pairs, it divides by the diagonal."""
    rows = list(_barred(pairs, len(inverse) - len(pairs)))
    data = [-np.linalg.inv(inverse[np.ix_(barred, barred)])[:, 0] for barred in rows]
    indptr = np.cumsum([0, *map(len, rows)])
    return sparse.csc_matrix((np.concatenate(data), np.concatenate(rows), indptr), (len(inverse), len(rows)))


def _without_barred(weights: Floats, pairs: NDArray[np.int64]) -> Floats:
    for item, barred in enumerate(_barred(pairs, weights.shape[1])):
        weights[barred, item] = 0
    return weights
