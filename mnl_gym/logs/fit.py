"""`fit`: the maximum-likelihood estimate, with its errors."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import issparse
from scipy.special import stdtr, stdtrit

from mnl_gym.logs.log import ChoiceLog, checked, settled
from mnl_gym.logs.maximum import NoEstimate as NoEstimate
from mnl_gym.logs.maximum import maximise
from mnl_gym.logs.noise import Noise, single_visits
from mnl_gym.logs.shares import row_utilities
from mnl_gym.logs.sparse import compact, dense
from mnl_gym.logs.text import columns, report
from mnl_gym.model.arrays import Floats, positive, probability
from mnl_gym.model.pessimism import RIDGE, weak_ridge

if TYPE_CHECKING:
    from mnl_gym.logs.checks.report import Checks
    from mnl_gym.logs.reading.files import TableLike


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fit:
    """A multinomial logit fitted to a log."""

    log: ChoiceLog
    coef: Floats
    covariance: Floats  #: it allows for customers, weights and counts, as `notes` says
    df: Floats  #: of each error, for Student's t; infinite where visits are independent
    loglik: float
    ridge: float
    error_notes: tuple[str, ...] = ()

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
        return np.asarray(2 * stdtr(self.df, -np.abs(self.z)))

    @property
    def aic(self) -> float:
        return 2 * len(self.coef) - 2 * self.loglik

    @property
    def notes(self) -> list[str]:
        notes = [*self.log.notes, *self.error_notes]
        if (least := self.df.min()) < 30:
            notes.append(
                f"Intervals use Student's t, with as few as {least:.1f} degrees of freedom."
            )
        if self.log.purchases_only:
            notes.append("The log has no no-purchases, so the fit is conditional on purchase.")
        if self.ridge:
            notes.append(f"A ridge of {self.ridge:g} shrinks the estimates and their errors.")
        return notes

    def interval(self, level: float = 0.95) -> Floats:
        """`(d, 2)` each coefficient's confidence interval.

        Args:
            level: the chance that it holds the truth.
        """
        reach = stdtrit(self.df, 0.5 + probability("level", level) / 2) * self.stderr
        return np.column_stack((self.coef - reach, self.coef + reach))

    def check(self) -> "Checks":
        """Whether the log contradicts the model. The result has `passed`, `summary` and `plot`."""
        return self._checks

    @cached_property
    def _checks(self) -> "Checks":
        from mnl_gym.logs.checks.examine import check  # it loads pandas

        return check(self.log)

    def summary(self) -> str:
        """The estimates as a table, with every note."""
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
                self.check().line(),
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
            "clustered": bool(np.isfinite(self.df).any()),
            "checks": self.check().to_dict(),
            "notes": self.notes,
        }

    def predict(
        self,
        items: "Iterable[Hashable] | ChoiceLog | TableLike | None" = None,
        *,
        catalog: "TableLike | None" = None,
        no_purchase_rate: float | None = None,
    ) -> Any:
        """The chance that each item is bought, from one offer or in each of many situations.

        Args:
            items: the labels of one offer, by default the whole catalogue; or a log; or a table
                or file of situations laid out as the fitted log was, with or without outcomes.
            catalog: new items or new prices. For a table, it has the columns that the table lacks.
            no_purchase_rate: the share of visitors who bought nothing. Without it, a log of
                purchases gives shares of purchases.

        Returns:
            For one offer, each label's share, and no purchase's under None. For a log or a long
            table, an array with a probability for each row. Where a table's row is a whole visit,
            the array runs through the items of each visit in turn.
        """
        from mnl_gym.logs.predict import predict  # it loads pandas

        return predict(self.log, self.coef, items, catalog, no_purchase_rate)

    def score(self, log: "ChoiceLog | TableLike") -> float:
        """The log-likelihood of other choices under this fit. Higher is better.

        If either log holds only purchases, it is that of the purchases, given that they were made.

        Args:
            log: a part from `ChoiceLog.split`, another log with the formula's columns, or a table
                laid out as the fitted log was.
        """
        from mnl_gym.logs.predict import score

        return score(self.log, self.coef, log)


def fit(log: ChoiceLog, *, ridge: float = 0.0) -> Fit:
    """The maximum-likelihood estimate. Collinear or separating columns raise a ValueError.

    Args:
        log: what was shown and bought, as from `read_log`.
        ridge: a penalty that ignores the features' units, under which an estimate always exists.
            As a prior, it gives a typical item's utility a variance of `1 / ridge`.
    """
    log = settled(checked(log, wide=True))
    data = compact(log.data)
    penalty = ridge_matrix(log, ridge) if positive("ridge", ridge, or_zero=True) else None
    found = maximise(log, data, penalty)
    theta, loglik, covariance = found.theta, -found.loss, found.inverse()
    if penalty is not None:
        loglik += float(theta @ penalty @ theta) / 2
    df, notes = np.full(len(theta), np.inf), tuple[str, ...]()
    if log.customers is not None or not single_visits(data):
        noise = Noise.of(log, row_utilities(data, theta), len(theta))
        notes = noise.notes
        if not noise.plain:
            prior = 0 * covariance if penalty is None else covariance @ penalty @ covariance
            covariance, df = noise.covariance(data.features, covariance, prior)
    return Fit(
        log=log,
        coef=theta,
        covariance=covariance,
        df=df,
        loglik=loglik,
        ridge=ridge,
        error_notes=notes,
    )


def ridge_matrix(log: ChoiceLog, strength: float = RIDGE) -> Floats:
    """The weak ridge. Where only differences matter, in a log of purchases, it ignores offsets."""
    data = log.data
    if issparse(data.features) or len(log.names) > 500:  # the same, taking the rank to be full
        x = compact(data).features
        moment, mean = dense(x.T @ x) / x.shape[0], x.mean(axis=0) * log.purchases_only
        moment -= np.outer(mean, mean)
        floor = np.diag(1e-10 * np.where(moment.diagonal() > 0, moment.diagonal(), 1.0))
        return np.asarray(strength * (len(moment) * moment + floor))
    if log.purchases_only:
        moved = data.features - data.features[0]  # makes a constant column exactly zero
        moved -= moved.mean(axis=0)
        data = data._replace(features=moved)
    return weak_ridge(data, strength)


def inverse_root(hessian: Floats) -> Floats:
    """L such that L Lᵀ is the inverse, found in units that make the diagonal 1."""
    scale = np.sqrt(hessian.diagonal())
    values, vectors = np.linalg.eigh(hessian / np.outer(scale, scale))
    root: Floats = vectors / np.sqrt(values.clip(min=1e-16)) / scale[:, None]
    return root
