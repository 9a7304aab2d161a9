"""`mtss`: Wan, Ge and Song (2022), "Towards scalable and robust structured bandits".

Meta Thompson sampling: `epoch-ts` with a prior that comes from the features. An item's chance of
ending an epoch unsold, b = 1 / (1 + v), is Beta with the precision φ and the mean
(1 + logistic(xᵀγ)) / 2, and γ is normal. Each epoch draws γ from its posterior, then each b given
that γ, and offers the best assortment for the attractions 1/b − 1.

Assumes: a fixed catalogue. Under that mean, no features make an item outdraw buying nothing.
Checked against: the authors' description in the CausalDM book, for the model and the steps. The
    source takes φ and γ's prior as known, so the theory constants are only neutral values.
Departures: the source redraws a batch of γ with PyMC at a fixed interval. This does so by
    elliptical slice sampling, whenever the epochs have grown by `refit`. `sharpness` narrows
    each b's draw, as in `epoch-ts`. The tuned mean reaches attractions up to `ceiling`, where the
    source's stops at 1: an item beyond its reach drives γ ever farther out, until other items are
    never tried.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import minimize
from scipy.special import digamma, expit, polygamma

from agents.online.epochs import EpochAgent, draw_log_attractions
from mnl_gym import Observation, Problem
from mnl_gym.toolkit import (
    REFIT,
    Floats,
    Refit,
    Units,
    choose_constants,
    growth_factor,
    positive,
    stream,
)
from mnl_gym.toolkit.kernels import backward, cholesky, dot, kernel, matvec

#: The most draws of γ in a batch, and the steps of the chain that are discarded before them.
BATCH, BURN_IN = 100, 10
#: xᵀγ is cut off here, where an item's mean attraction is 10⁻¹³.
MAX_SCORE = 30.0


@dataclass(frozen=True)
class Constants:
    precision: float  #: φ
    ceiling: float  #: the greatest attraction that the features can give an item
    ridge: float  #: the precision of γ's prior, whose mean is 0
    sharpness: float  #: multiplies both parameters of each b's posterior, as in `epoch-ts`
    unit_free: bool  #: whether γ's prior takes the catalogue's shape
    radius_scale: float = 1.0  #: multiplies a draw's spread, by dividing `sharpness` by its square


THEORY = Constants(precision=50.0, ceiling=1.0, ridge=1.0, sharpness=1.0, unit_free=False)
TUNED = Constants(precision=100.0, ceiling=10.0, ridge=0.06, sharpness=16.0, unit_free=True)
GRID = {"precision": (30.0, 100.0, 300.0), "sharpness": (8.0, 16.0, 32.0)}


class Prior(NamedTuple):
    precision: float  #: φ
    most_sold: float  #: the greatest mean of 1 − b, which is 1/2 in the source


class Mtss(EpochAgent):
    """Thompson sampling for each item, with a prior that is learned from the features.

    Args:
        problem: what the seller knows.
        seed: for its draws.
        constants: "tuned" or "theory".
        refit: the factor by which the epochs grow between batches of γ, or "every".
        **overrides: any of `Constants`.
    """

    grid = GRID

    def __init__(
        self,
        problem: Problem,
        seed: int | None = None,
        constants: str = "tuned",
        refit: Refit = REFIT,
        **overrides: Any,
    ) -> None:
        super().__init__(problem)
        self.constants = c = choose_constants(constants, overrides, TUNED, lambda: THEORY)
        ceiling = positive("ceiling", c.ceiling)
        self._prior = Prior(positive("precision", c.precision), ceiling / (1 + ceiling))
        self._ridge = positive("ridge", c.ridge)
        self._sharpness = (
            positive("sharpness", c.sharpness) / positive("radius_scale", c.radius_scale) ** 2
        )
        self._units, self._generator = Units(problem, c.unit_free), stream(seed, "agent")
        self._growth, self._due = growth_factor(refit), 0.0
        self._mode = np.zeros(problem.dim)
        self._turn = 0  # draws used so far

    def log_attractions(self, obs: Observation) -> Floats:
        if self.epoch >= self._due:
            self._due = max(self._growth * self.epoch, self.epoch + 1)
            self._renew(self._units.catalogue(obs)[0])
        self._turn += 1
        gamma = self.gammas[self._turn % len(self.gammas)]
        counts = self.epochs, self.purchases
        idle, sold = _posteriors(self._rows, gamma, self._prior, *counts, self._sharpness)
        return draw_log_attractions(self._generator, idle, sold)

    def _renew(self, features: Floats) -> None:
        """Draw a batch of γ, in coordinates where its prior is standard normal."""
        lower = cholesky(self._ridge * self._units.metric)
        self._rows = np.ascontiguousarray(solve_triangular(lower, features.T, lower=True).T)
        seen = self.epochs + self.purchases > 0
        data = self._rows[seen], self._prior, self.epochs[seen], self.purchases[seen]
        self._mode = minimize(_loss_and_slope, self._mode, data, "L-BFGS-B", jac=True, tol=1e-5).x
        count = int(min(BATCH, self._due - self.epoch + 1))
        root = cholesky(_curvature(self._mode, *data))
        self.gammas = _slice_sample(self._mode, root, count, self._generator, *data)


@kernel
def _beta(score: float, prior: Prior) -> tuple[float, float]:
    """The parameters of b's Beta prior, for xᵀγ = `score`."""
    sold = prior.precision * prior.most_sold / (1 + math.exp(min(score, MAX_SCORE)))
    return prior.precision - sold, sold


@kernel
def _posteriors(
    rows: Floats, gamma: Floats, prior: Prior, epochs: Floats, purchases: Floats, scale: float
) -> tuple[Floats, Floats]:
    idle, sold = np.empty(len(rows)), np.empty(len(rows))
    for i, score in enumerate(matvec(rows, gamma)):
        a, c = _beta(score, prior)
        idle[i], sold[i] = scale * (a + epochs[i]), scale * (c + purchases[i])
    return idle, sold


@kernel
def _loss(gamma: Floats, rows: Floats, prior: Prior, epochs: Floats, purchases: Floats) -> float:
    """Minus the log of γ's posterior, with each b integrated out."""
    loss = dot(gamma, gamma) / 2
    for i, score in enumerate(matvec(rows, gamma)):
        a, c = _beta(score, prior)
        loss += math.lgamma(a) - math.lgamma(a + epochs[i])
        if purchases[i] > 0:
            loss += math.lgamma(c) - math.lgamma(c + purchases[i])
    return loss


def _shapes(gamma: Floats, rows: Floats, prior: Prior) -> tuple[Floats, Floats, Floats]:
    """`_beta` for every row, and the first parameter's slope in the score."""
    scores = np.minimum(rows @ gamma, MAX_SCORE)
    sold = prior.precision * prior.most_sold * expit(-scores)
    return prior.precision - sold, sold, sold * expit(scores)


def _loss_and_slope(
    gamma: Floats, rows: Floats, prior: Prior, epochs: Floats, purchases: Floats
) -> tuple[float, Floats]:
    a, c, slope = _shapes(gamma, rows, prior)
    pull = digamma(a) - digamma(a + epochs) - digamma(c) + digamma(c + purchases)
    return _loss(gamma, rows, prior, epochs, purchases), gamma + (slope * pull) @ rows


def _curvature(
    gamma: Floats, rows: Floats, prior: Prior, epochs: Floats, purchases: Floats
) -> Floats:
    """The loss's Gauss-Newton matrix."""
    a, c, slope = _shapes(gamma, rows, prior)
    bend = np.array([1, -1, 1, -1]) @ polygamma(1, [a, a + epochs, c, c + purchases])
    matrix: Floats = np.eye(len(gamma)) + rows.T * (slope**2 * bend) @ rows
    return matrix


@kernel
def _slice_sample(
    mode: Floats,
    root: Floats,
    count: int,
    generator: np.random.Generator,
    rows: Floats,
    prior: Prior,
    epochs: Floats,
    purchases: Floats,
) -> Floats:
    """Elliptical slice sampling (Murray, Adams and MacKay 2010) of γ = mode + root⁻ᵀ u.

    The posterior is written as a standard normal in u times what is left. The chain is exact for
    any `mode` and `root`, and its draws are nearly independent if they fit the posterior.
    """
    d = len(mode)
    draws, u, trial = np.empty((count, d)), np.zeros(d), np.empty(d)
    height = -_loss(mode, rows, prior, epochs, purchases)
    for step in range(-BURN_IN, count):
        other = np.array([generator.standard_normal() for _ in range(d)])
        floor = height + math.log(generator.random())
        angle = 2 * math.pi * generator.random()
        low, high = angle - 2 * math.pi, angle
        while True:
            for a in range(d):
                trial[a] = u[a] * math.cos(angle) + other[a] * math.sin(angle)
            gamma = backward(root, trial)
            for a in range(d):
                gamma[a] += mode[a]
            height = dot(trial, trial) / 2 - _loss(gamma, rows, prior, epochs, purchases)
            if height >= floor or high - low < 1e-12:
                break
            low, high = (angle, high) if angle < 0 else (low, angle)
            angle = low + (high - low) * generator.random()
        for a in range(d):
            u[a], draws[max(step, 0), a] = trial[a], gamma[a]
    return draws
