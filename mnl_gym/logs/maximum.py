"""Finding the likelihood's maximum in few passes over a log, or the reason why it has none."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, lapack

from mnl_gym.logs import diagnose
from mnl_gym.logs.log import ChoiceLog, some_situations
from mnl_gym.logs.sparse import SPARSE_TERMS, derivatives
from mnl_gym.model.arrays import Floats
from mnl_gym.model.likelihood import Choices
from mnl_gym.model.pessimism import RIDGE

#: Newton's method ends with a step by which no term moves a utility this far. The Hessian is from
#: before that step, so the errors are exact to about a tenth of it.
PRECISION = 1e-6
#: The same for a log of `LARGE` situations, where it saves one of three passes.
LARGE_PRECISION, LARGE = 2e-3, 50_000


class NoEstimate(ValueError):
    """The likelihood has no single maximum; `reason` names the features to blame."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason if reason.endswith("?") else reason + "."

    def __str__(self) -> str:
        return f"{self.reason} Drop a term, or give ridge={RIDGE} (--ridge) for a finite estimate"


class Point(NamedTuple):
    """The penalised loss at θ, and Newton's step from there."""

    theta: Floats
    loss: float
    step: Floats
    decrement: float  #: the step's squared length in standard errors
    factor: Floats  #: the Cholesky factor of the Hessian, in `units`
    units: Floats  #: those that make the Hessian's diagonal 1

    def inverse(self) -> Floats:
        """Of the Hessian."""
        half = np.tril(lapack.dpotri(self.factor, lower=True)[0])
        half += np.tril(half, -1).T
        inverse: Floats = half * self.units * self.units[:, None]
        return inverse


def maximise(log: ChoiceLog, data: Choices, penalty: Floats | None) -> Point:
    """The estimate from `data`, which is the log's. Without a `penalty` there may be none."""
    d, n = len(log.names), len(log)
    start, sample = np.zeros(d), data
    if penalty is None:
        if reason := diagnose.never_bought(log, data):
            raise NoEstimate(reason)
        # A sample shows that the columns are independent, and starts the search near its end.
        if (stride := min(24, n // (200 * d))) >= 4 and d < SPARSE_TERMS:
            sample = some_situations(data, np.arange(0, n, stride))[0]
            gathered = sample.features.take(sample.rows, axis=0)
            sample = sample._replace(features=gathered, rows=np.arange(len(gathered)))
        spread = diagnose.spread_at_zero(sample)
        if sample is not data and diagnose.collinearity(sample, spread, log.names):
            sample, spread = data, diagnose.spread_at_zero(data)
        if reason := diagnose.collinearity(sample, spread, log.names):
            raise NoEstimate(reason)
    sizes = diagnose.magnitudes(sample.features)
    if sample is not data:
        start = _newton(log, sample, spread / len(sample.visits), start, sizes / 0.1).theta
    precision = LARGE_PRECISION if n >= LARGE else PRECISION
    return _newton(log, data, penalty, start, sizes / precision)


def _newton(
    log: ChoiceLog, data: Choices, penalty: Floats | None, start: Floats, fineness: Floats
) -> Point:
    """Take steps until each coefficient's is below `1 / fineness`."""

    def at(theta: Floats) -> Point:
        return _point(data, penalty, theta)

    here, visit = at(start), float(data.visits.mean())
    for _ in range(200):
        if np.abs(here.step * fineness).max() < 1 or here.decrement < 1e-16 * visit:
            return here._replace(theta=here.theta + here.step, loss=here.loss - here.decrement / 2)
        # Long steps that gain next to nothing follow the tail of an exponential. Beyond it the
        # loss is flat if the data are separated, and falls again if one extreme value made it.
        tail = penalty is None and here.decrement < 1e-5 * visit
        if tail and (far := at(here.theta + 30 * here.step)).loss < here.loss - here.decrement / 2:
            if not far.decrement > here.decrement:
                raise NoEstimate(diagnose.separation(log, far.theta - here.theta))
            here = far
        elif better := _search(data, at, here):
            here = better
        else:
            break
    if penalty is None:
        raise NoEstimate(diagnose.outlier(log))
    return here


def _search(data: Choices, at: Callable[[Floats], Point], here: Point) -> Point | None:
    """Newton's step, shortened until it lowers the loss."""
    length = 1.0
    if here.decrement > 1000 or not np.abs(here.step).max() < 10:
        # A step where the loss is flat can be astronomical; no utility needs to move that far.
        length = min(1.0, 1e4 / np.abs(data.features @ here.step).max())
    for _ in range(50):
        trial = at(here.theta + length * here.step)
        if trial.loss <= here.loss - 0.1 * length * here.decrement + 1e-11 * abs(here.loss):
            return trial
        length /= 4
    return None


def _point(data: Choices, penalty: Floats | None, theta: Floats) -> Point:
    loss, gradient, hessian = derivatives(data, theta)
    if penalty is not None:
        pull = penalty @ theta
        loss, gradient = loss + float(pull @ theta) / 2, gradient + pull
        hessian += penalty
    size = np.sqrt(hessian.diagonal())
    units = np.divide(1, size, np.zeros(len(size)), where=size > 0)
    hessian *= units
    hessian *= units[:, None]
    for jitter in (1e-15, 1e-12, 1e-9, 1e-6, len(size)):  # separation leaves it singular
        np.fill_diagonal(hessian, 1 + jitter)
        factor, failed = lapack.dpotrf(hessian.T, lower=True)
        if not failed:
            break
    step = -units * cho_solve((factor, True), units * gradient, check_finite=False)
    return Point(theta, loss, step, -float(step @ gradient), factor, units)
