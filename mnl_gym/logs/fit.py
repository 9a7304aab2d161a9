"""`fit`: the maximum-likelihood estimate, with its errors."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtr, ndtri

from mnl_gym.logs import diagnose
from mnl_gym.logs.log import ChoiceLog
from mnl_gym.logs.shares import clustered_covariance, outside_option
from mnl_gym.logs.text import columns, report
from mnl_gym.model.arrays import Floats, positive, probability
from mnl_gym.model.choice import softmax
from mnl_gym.model.likelihood import Choices, derivatives, newton_fit
from mnl_gym.model.linalg import cholesky, solve
from mnl_gym.model.pessimism import RIDGE, weak_ridge

if TYPE_CHECKING:
    from mnl_gym.logs.reading.files import TableLike

#: With fewer customers than this, clustered errors tend to be too small.
FEW_CUSTOMERS = 30


class NoEstimate(ValueError):
    """The likelihood has no single maximum; `reason` names the features to blame."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason if reason.endswith("?") else reason + "."

    def __str__(self) -> str:
        return f"{self.reason} Drop a term, or give ridge={RIDGE} (--ridge) for a finite estimate"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fit:
    """A multinomial logit fitted to a log."""

    log: ChoiceLog
    coef: Floats
    covariance: Floats  #: clustered by customer, if the log names them
    loglik: float
    ridge: float

    def __repr__(self) -> str:
        return f"<Fit: {len(self.coef)} terms, log-likelihood {self.loglik:.4f}>"

    @property
    def names(self) -> tuple[str, ...]:
        return self.log.names

    @property
    def stderr(self) -> Floats:
        return np.sqrt(self.covariance.diagonal())

    @property
    def z(self) -> Floats:
        return np.divide(self.coef, self.stderr, np.zeros(len(self.coef)), where=self.stderr > 0)

    @property
    def pvalues(self) -> Floats:
        return 2 * ndtr(-np.abs(self.z))

    @property
    def aic(self) -> float:
        return 2 * len(self.coef) - 2 * self.loglik

    @property
    def notes(self) -> list[str]:
        notes = [*self.log.notes, *clustering_notes(self.log)]
        if self.log.purchases_only:
            notes.append("The log has no no-purchases, so the fit is conditional on purchase.")
        if self.ridge:
            notes.append(f"A ridge of {self.ridge:g} shrinks the estimates and their errors.")
        return notes

    def interval(self, level: float = 0.95) -> Floats:
        """`(d, 2)` each coefficient's confidence interval."""
        reach = ndtri(0.5 + probability("level", level) / 2) * self.stderr
        return np.column_stack((self.coef - reach, self.coef + reach))

    def summary(self) -> str:
        log, table = self.log, (self.coef, self.stderr, self.z, self.pvalues, *self.interval().T)
        return report(
            [
                f"Multinomial logit: {len(log):,} situations, {log.data.visits.sum():,.0f} visits, "
                f"{log.data.bought.sum():,.0f} purchases, {len(log.items):,} items\n"
                f"Log-likelihood {self.loglik:.4f}, AIC {self.aic:.2f}",
                columns(
                    ["", "estimate", "std err", "z", "P>|z|", "[0.025", "0.975]"],
                    [
                        (name, coef, error, f"{z:.2f}", f"{p:.3f}", low, high)
                        for name, coef, error, z, p, low, high in zip(
                            self.names, *table, strict=True
                        )
                    ],
                ),
            ],
            self.notes,
        )

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain data, ready for JSON."""
        by_term = {
            "coef": self.coef,
            "stderr": self.stderr,
            "z": self.z,
            "p": self.pvalues,
            "interval": self.interval(),
        }
        return {
            "loglik": self.loglik,
            "aic": self.aic,
            **{key: dict(zip(self.names, v.tolist(), strict=True)) for key, v in by_term.items()},
            "situations": len(self.log),
            "purchases_only": self.log.purchases_only,
            "clustered": self.log.customers is not None,
            "notes": self.notes,
        }

    def predict(
        self,
        items: Iterable[Hashable] | None = None,
        *,
        catalog: "TableLike | None" = None,
        no_purchase_rate: float | None = None,
    ) -> dict[Hashable, float]:
        """Each item's share when `items` are shown, and under the key None, no purchase's.

        `catalog` describes new items or new prices; all its items are shown unless `items` says
        otherwise. A log of purchases gives shares of purchases, unless given `no_purchase_rate`.
        """
        from mnl_gym.logs.catalog import Catalogue

        shelf = Catalogue.of(self.log, catalog, revenues=False)
        offer = shelf.find("items", shelf.labels if items is None else items)
        outside, origin = self.log.data.outside, np.zeros(len(self.coef))
        if no_purchase_rate is not None:
            outside, origin = outside_option(self.log, self.coef, no_purchase_rate)
        shares = (shelf.features[offer] - origin) @ self.coef
        nothing = softmax(shares, outside)[0]
        predicted = {shelf.labels[i]: float(p) for i, p in zip(offer, shares, strict=True)}
        return predicted | ({None: nothing} if outside > -np.inf else {})


def fit(log: ChoiceLog, *, ridge: float = 0.0) -> Fit:
    """The maximum-likelihood estimate. Collinear or separating columns raise a ValueError.

    A `ridge` adds a penalty that ignores the features' units, under which an estimate always
    exists. As a prior, it gives a typical item's utility a variance of `1 / ridge`.
    """
    data = checked(log).data
    if positive("ridge", ridge, or_zero=True):
        penalty = ridge_matrix(log, ridge)
        theta, loss, hessian, _ = newton_fit(data, penalty, np.zeros(len(penalty)))
        loss -= float(theta @ penalty @ theta) / 2
    else:
        theta, loss, hessian = _maximise(log)
    root = inverse_root(hessian)
    covariance = root @ root.T
    if log.customers is not None:
        covariance = clustered_covariance(log, theta, covariance)
    return Fit(log=log, coef=theta, covariance=covariance, loglik=-loss, ridge=ridge)


def checked(log: object) -> ChoiceLog:
    if not isinstance(log, ChoiceLog):
        raise ValueError(f"log must be a ChoiceLog, as from read_log, not {type(log).__name__}")
    return log


def ridge_matrix(log: ChoiceLog, strength: float = RIDGE) -> Floats:
    """The weak ridge. Where only differences matter, in a log of purchases, it ignores offsets."""
    data = log.data
    if log.purchases_only:
        moved = data.features - data.features[0]  # makes a constant column exactly zero
        data = data._replace(features=moved - moved.mean(axis=0))
    return weak_ridge(data, strength)


def inverse_root(hessian: Floats) -> Floats:
    """L such that L Lᵀ is the inverse, found in units that make the diagonal 1."""
    scale = np.sqrt(hessian.diagonal())
    values, vectors = np.linalg.eigh(hessian / np.outer(scale, scale))
    root: Floats = vectors / np.sqrt(values.clip(min=1e-16)) / scale[:, None]
    return root


def clustering_notes(log: ChoiceLog) -> list[str]:
    if log.customers is None:
        return []
    count = int(log.customers.max()) + 1
    doubt = ", too few to trust them" if count < max(FEW_CUSTOMERS, len(log.names)) else ""
    return [f"Errors are clustered over {count:,} customers{doubt}."]


def _maximise(log: ChoiceLog) -> tuple[Floats, float, Floats]:
    data, d = log.data, len(log.names)
    if reason := diagnose.never_bought(log):
        raise NoEstimate(reason)
    # A sample shows that the columns are independent, and starts Newton's method near its end.
    sample = _thinned(data, min(16, len(log) // (200 * d)))
    spread, start = diagnose.spread_at_zero(sample), np.zeros(d)
    found = None
    if diagnose.collinearity(sample, spread, log.names):
        if reason := diagnose.collinearity(data, diagnose.spread_at_zero(data), log.names):
            raise NoEstimate(reason)
    elif sample is not data:
        start = newton_fit(sample, spread / len(sample.visits), start)[0]
        found = _sprint(data, start)
    theta, loss, hessian, converged = found or newton_fit(data, np.zeros((d, d)), start)
    if reason := diagnose.separation(log, theta, loss, hessian):
        raise NoEstimate(reason)
    if not converged:
        raise NoEstimate(diagnose.outlier(log))
    return theta, loss, hessian


def _sprint(data: Choices, theta: Floats) -> tuple[Floats, float, Floats, bool] | None:
    """Full Newton steps from a good start, for as long as they converge as fast as they should.

    The last step is too short to change the Hessian, which saves a pass over the log.
    """
    previous = np.inf
    while True:
        loss, gradient, hessian = derivatives(data, theta)
        step = solve(cholesky(hessian), gradient)
        theta, decrement = theta - step, float(step @ gradient)
        if not decrement < previous / 10:
            return None
        if decrement < 1e-8 * min(1.0, data.visits.mean()):
            return theta, loss - decrement / 2, hessian, True
        previous = decrement


def _thinned(data: Choices, stride: int) -> Choices:
    """Every `stride`-th situation."""
    if stride < 4:
        return data
    sizes = np.diff(data.starts)[::stride]
    starts = np.concatenate(([0], sizes.cumsum()))
    kept = np.arange(starts[-1]) + np.repeat(data.starts[:-1:stride] - starts[:-1], sizes)
    features, visits = data.features[data.rows[kept]], data.visits[::stride].copy()
    rows, forced = np.arange(len(kept)), data.forced[::stride].copy()
    return Choices(features, rows, starts, data.bought[kept], visits, data.outside, forced)
