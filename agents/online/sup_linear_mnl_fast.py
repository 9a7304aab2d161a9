"""`sup-linear-mnl-fast`: SupLinearMNL's independent bins and levels, in time polynomial in N and K.

A level tests one assortment in place of all: the best for the earlier levels' upper bounds, raised
by `boost` times this level's widths. If that set is wide it is offered, and the round joins this
level's bin. If it is narrow, the level updates the bounds, eliminates items and passes the round
on. Other good sets may still be wide then: a narrow candidate bounds only how far a set's
optimistic revenue can exceed the best true one. docs/sup-linear-mnl-fast.md has the argument.

Assumes: contexts and availability that do not depend on past outcomes, for the bins to be
    independent. Each outcome arrives before the next offer.
"""

import math
from dataclasses import dataclass

import numpy as np

from agents.online.elimination.bins import make_bins, stands_still
from agents.online.elimination.width import attractions, curvature_terms, set_width
from mnl_gym import Observation, Problem
from mnl_gym.toolkit import REFIT, Floats, Ints, Refit, Rules, Units, positive, require_online
from mnl_gym.toolkit.kernels import add_scaled, kernel, optimum, replace_least, revenue_of

GRID = {"radius": (0.09, 0.125, 0.18), "ridge": (0.02, 0.05, 0.12)}

#: Level 1's threshold. With the default constants an empty bin is a few times wider.
_WIDEST = 2.0


@dataclass
class _Alive:
    """The items that have survived the levels so far."""

    items: Ints
    features: Floats
    revenues: Floats  #: divided by the round's largest
    rules: Rules
    upper: Floats  #: each item's upper bound on its utility
    precision: Floats  #: that bound's weight against a later level's

    def only(self, kept: Ints) -> "_Alive":
        if len(kept) == len(self.items):
            return self
        capacity, available, groups, limits = self.rules
        rules = capacity, available, groups[kept] if len(groups) else groups, limits
        features, revenues = self.features.take(kept, axis=0), self.revenues[kept]
        return _Alive(
            self.items[kept], features, revenues, rules, self.upper[kept], self.precision[kept]
        )


class SupLinearMnlFast:
    """Elimination of items by levels.

    Args:
        problem: what the seller knows.
        seed: unused, as this agent draws nothing.
        radius: an item's width w, in standard errors.
        boost: the candidate's optimism, in widths.
        ridge: each bin's penalty, shaped like the catalogue.
        margin: the elimination margin, in thresholds.
        ratio: one level's threshold over the next's.
        refit: where the catalogue changes, a bin's growth between exact fits, or "every".
        radius_scale: multiplies the radius.
    """

    grid = GRID
    late_outcomes = False

    def __init__(
        self,
        problem: Problem,
        seed: int | None = None,
        radius: float = 0.125,
        boost: float = 4.0,
        ridge: float = 0.05,
        margin: float = 0.5,
        ratio: float = math.sqrt(2),
        refit: Refit = REFIT,
        radius_scale: float = 1.0,
    ) -> None:
        require_online(problem)
        self._radius = positive("radius", radius) * positive("radius_scale", radius_scale)
        self._margin, self._ratio = positive("margin", margin), positive("ratio", ratio)
        self._boost = positive("boost", boost, or_zero=True)
        if ratio < 1.1:
            raise ValueError(f"ratio must be at least 1.1, not {ratio!r}")
        self._units, self._resumes = Units(problem), stands_still(problem)

        # As in Algorithm 3, the last threshold is at most 1/√T.
        levels = 1 + math.ceil(math.log(_WIDEST * math.sqrt(problem.horizon), ratio))
        self.bins = make_bins(self._units, levels, ridge, refit)  #: bin 0 stays empty
        self.joins: int | None = None  #: the bin that the latest offer's round joins, if any
        self._level = 1
        self._alive: _Alive | None = None

    @property
    def theta(self) -> Floats:
        """The estimate from the fullest bin."""
        return max(self.bins, key=len).estimate.theta

    def act(self, obs: Observation) -> Ints:
        catalogue, outside = self._units.catalogue(obs), self._units.shop.outside
        if self._alive is None or not self._resumes:
            self._level, self._alive = 1, self._available(*catalogue)

        while self._level < len(self.bins):
            alive, own = self._alive, self.bins[self._level]
            upper, revenues, rules = alive.upper, alive.revenues, alive.rules
            threshold = _WIDEST / self._ratio ** (self._level - 1)
            w = self._radius * own.widths(alive.features)
            offer, width = _candidate(upper, w, self._boost, revenues, rules, outside)
            if width > threshold:
                self.joins = self._level
                return alive.items[offer]
            _average_in(upper, alive.precision, own.utilities(alive.features), w)
            kept = survivors(upper, revenues, rules, outside, self._margin * threshold)
            self._level, self._alive = self._level + 1, alive.only(kept)

        alive, self.joins = self._alive, None
        return alive.items[optimum(alive.upper, alive.revenues, alive.rules, outside, 0.0)]

    def update(self, obs: Observation) -> None:
        _, shown, slot = self._units.customer(obs)
        if self.joins is not None:
            # The level before serves as the pilot: its estimate owes nothing to this bin.
            self.bins[self.joins].add(shown, slot, self.bins[self.joins - 1].estimate.mean)

    def _available(self, features: Floats, revenues: Floats, rules: Rules) -> _Alive:
        capacity, available, groups, limits = rules
        alive = _Alive(
            np.arange(len(features)),
            features.copy(),
            revenues / (revenues.max() or 1.0),
            (capacity, available[:0].copy(), groups, limits),
            upper=features @ self._units.centre,
            precision=np.zeros(len(features)),
        )
        return alive.only(np.flatnonzero(available)) if len(available) else alive


@kernel
def _candidate(
    upper: Floats, w: Floats, boost: float, revenues: Floats, rules: Rules, outside: float
) -> tuple[Ints, float]:
    """The best assortment for the utilities `upper + boost * w`, and its width (7)."""
    raised = upper.copy()
    add_scaled(raised, boost, w)
    items = optimum(raised, revenues, rules, outside, 0.0)
    weights = attractions(upper[items], outside)
    shares, peaks = curvature_terms(weights, w[items])
    return items, set_width(shares, weights, peaks, np.arange(len(items)))


@kernel
def _average_in(upper: Floats, precision: Floats, utilities: Floats, w: Floats) -> None:
    """Make each bound the mean of the levels' own, weighted by 1/w²; so it holds if they all do."""
    for i in range(len(w)):
        weight = 1.0 / max(w[i] * w[i], 1e-200)  # a row of zeros has no width
        precision[i] += weight
        upper[i] += weight / precision[i] * (utilities[i] + w[i] - upper[i])


@kernel
def survivors(
    utilities: Floats, revenues: Floats, rules: Rules, outside: float, margin: float
) -> Ints:
    """The items that are in a set earning at least τ, and earn τ themselves; τ = best - `margin`.

    A set earns τ if its gains v(r - τ) add up to τ, so an item's best set is itself and the K - 1
    largest gains. An item that is among those is counted twice, but survives either way. Limits on
    groups lower τ but do not bind those sets, so under them some further items may survive.
    """
    best, capacity = optimum(utilities, revenues, rules, outside, 0.0), rules[0]
    tau = revenue_of(utilities, revenues, best, outside, 0.0) - max(margin, 1e-12)
    gains = attractions(utilities, outside)
    largest, holders = np.zeros(capacity), np.zeros(capacity, np.int64)
    for i in range(len(gains)):
        gains[i] *= revenues[i] - tau
        if gains[i] > largest[0]:
            replace_least(largest, holders, gains[i], i)
    needed = tau
    for k in range(1, capacity):  # the heap's root is the K-th largest
        needed -= largest[k]
    kept, count = np.empty(len(gains), np.int64), 0
    for i in range(len(gains)):
        if gains[i] >= needed and revenues[i] >= tau:
            kept[count] = i
            count += 1
    return kept[:count]
