"""The likelihood where most features are zero in each row, as with a constant for every item."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from mnl_gym.logs.shares import log_likelihood, row_shares, row_utilities
from mnl_gym.model import likelihood
from mnl_gym.model.arrays import Floats
from mnl_gym.model.likelihood import Choices

#: Below this many terms, dense arithmetic is faster however many zeros there are.
SPARSE_TERMS = 32


def compact(data: Choices) -> Choices:
    """`data`, with its features as a sparse array if that saves work."""
    return data._replace(features=compact_features(data.features))


def compact_features(x: Any) -> Any:
    if issparse(x) or x.shape[1] < SPARSE_TERMS or (x[:: len(x) // 499 + 1] != 0).mean() > 0.15:
        return x
    places = np.flatnonzero(x != 0)
    return csr_array((x.take(places), np.divmod(places, x.shape[1])), x.shape)


def dense(array: Any) -> Floats:
    values: Floats = array if isinstance(array, np.ndarray) else array.toarray()
    return values


def derivatives(data: Choices, theta: Floats) -> tuple[float, Floats, Floats]:
    """The negative log-likelihood, its gradient and its Hessian, for features of either kind."""
    x: Any = data.features
    if not issparse(data.features):
        return likelihood.derivatives(data, theta)
    utilities, seen = row_utilities(data, theta), np.repeat(data.visits, np.diff(data.starts))
    shares = row_shares(data, utilities)[0]
    expected = np.bincount(data.rows, seen * shares, x.shape[0])
    gradient = (expected - np.bincount(data.rows, data.bought, x.shape[0])) @ x
    # An offer's Hessian is the chosen vector's second moment less the square of its mean.
    shape = (len(data.visits), x.shape[0])
    means = csr_array((np.sqrt(seen) * shares, data.rows, data.starts), shape) @ x
    if means.nnz > 0.15 * means.shape[0] * means.shape[1]:
        means = means.toarray()
    moment = x.T @ x.multiply(expected[:, None])
    hessian = np.ascontiguousarray(dense(moment - means.T @ means))
    rounding = hessian.diagonal() <= 1e-13 * moment.diagonal()
    hessian[rounding], hessian[:, rounding] = 0.0, 0.0
    return -log_likelihood(data, utilities), gradient, hessian
