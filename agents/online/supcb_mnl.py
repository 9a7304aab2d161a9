"""`supcb-mnl`: Oh and Iyengar (2021), "Multinomial logit contextual bandits", supCB-MNL.

Elimination of assortments by levels, each with its own bin of rounds. A set is as wide as its
widest item in the norm of the bin's Gram matrix V, which ignores how informative an offer was, so
the radius must pay 1/κ.

Assumes: few enough assortments to enumerate, 5,000,000 on a fixed catalogue and 40,000 on
    changing features. Every set of K items is allowed, and each outcome arrives before the next
    offer. Theory needs `theta_bound`, and i.i.d. features during the first phase.
Unchecked: the radius, margin, levels and stopping width are from memory of the paper. The first
    phase aims at its burn-in, λ_min(V) ≥ d²/κ⁴, as Han, Blanchet and Zhou quote it.
Departures: each bin has a random first phase of its own, and a ridge. A level takes the uncertain
    set with the best optimistic revenue at the level before; its own estimate would make its bin
    dependent. Revenues are divided by the round's largest. On changing features a bin's estimate
    is exact only once the bin has grown by `refit`, and takes one Newton step a round in between.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

from agents.online.elimination.bins import TYPICAL_KAPPA, checked_kappa, make_bins
from agents.online.elimination.survivors import Survivors, require_enumerable
from agents.online.elimination.width import attractions, widest_item
from agents.online.mechanisms import check_elimination
from mnl_gym import Observation, Problem
from mnl_gym.toolkit import (
    REFIT,
    Floats,
    Ints,
    Refit,
    Units,
    choose_constants,
    require_online,
    stream,
    worst_kappa,
)


@dataclass(frozen=True)
class Constants:
    radius: float  #: α
    threshold: float  #: level ℓ explores a set wider than this times 2^-ℓ
    margin: float  #: level ℓ eliminates a set this times 2^-ℓ below the best
    rounds: float  #: the least number of random offers that start each bin
    burn_in: float  #: they go on until no ‖x‖ in V⁻¹ exceeds this
    ridge: float  #: λ
    unit_free: bool  #: whether the ridge takes the catalogue's shape
    levels: int | None = None  #: L; None is ⌊log₂(T) / 2⌋
    stop: float | None = None  #: the width at which exploring ends; None is 1/√T
    radius_scale: float = 1.0  #: multiplies the radius


def theory(problem: Problem, kappa: float | None) -> Constants:
    kappa, t = kappa or worst_kappa(problem), max(problem.horizon, 2)
    return Constants(
        radius=5 / kappa * math.sqrt(2 * math.log(t * problem.n_items * math.log2(t))),
        threshold=1.0,
        margin=2.0,
        # A random offer adds at most K/d to the least eigenvalue of V, on average.
        rounds=problem.dim**3 / problem.capacity / kappa**2 / kappa**2,
        burn_in=math.inf,
        ridge=1.0,
        unit_free=False,
    )


# A level's error in revenue is proportional to threshold / radius, which the margin must cover.
TUNED = Constants(
    radius=2.6, threshold=2.8, margin=0.5, rounds=0, burn_in=0.14, ridge=0.03, unit_free=True
)
GRID = {"threshold": (2.2, 2.8, 3.5), "margin": (0.25, 0.35, 0.5, 0.7)}


class SupCbMnl:
    """Elimination of assortments by levels, with widths from the Gram matrix.

    Args:
        problem: what the seller knows.
        seed: for the first phase's random offers.
        constants: "tuned" or "theory".
        refit: on changing features, a bin's growth between exact fits, or "every".
        kappa: a lower bound on every p_i p_0. It sets the first phase's length, and theory's
            radius. By default theory takes the worst case, and the tuned constants take 0.04.
        **overrides: any of `Constants`.
    """

    grid, grid_check = GRID, staticmethod(check_elimination)
    late_outcomes = False

    def __init__(
        self,
        problem: Problem,
        seed: int | None = None,
        constants: str = "tuned",
        refit: Refit = REFIT,
        kappa: float | None = None,
        **overrides: Any,
    ) -> None:
        require_online(problem)
        require_enumerable(problem)
        ratio = 1.0 if kappa is None else checked_kappa(kappa) / TYPICAL_KAPPA
        tuned = replace(TUNED, burn_in=TUNED.burn_in * math.sqrt(ratio))
        self.constants = c = choose_constants(
            constants, overrides, tuned, lambda: theory(problem, kappa)
        )
        self._radius = c.radius * c.radius_scale
        self._stop = 1 / math.sqrt(problem.horizon) if c.stop is None else c.stop
        self._problem, self._units = problem, Units(problem, c.unit_free)
        self._generator = stream(seed, "agent")

        levels = max(1, int(math.log2(problem.horizon) / 2)) if c.levels is None else c.levels
        self.bins = make_bins(self._units, levels, c.ridge, refit)  #: bin 0 stays empty
        self.joins: int | None = 1  #: the bin that the latest offer's round joins, if any
        self.survivors: Survivors | None = None  #: A_ℓ, once the first phase is over
        self._level = 1
        self._final: Ints | None = None  # the offer that a fixed catalogue repeats in the end

    @property
    def theta(self) -> Floats:
        """The estimate from the fullest bin."""
        return max(self.bins, key=len).estimate.theta

    def act(self, obs: Observation) -> Ints:
        c, (features, revenues, _) = self.constants, self._units.catalogue(obs)

        while self.survivors is None and self._level < len(self.bins):  # the first phase
            own = self.bins[self._level]
            if len(own) < c.rounds or own.gram_widths(features).max() > c.burn_in:
                self.joins = self._level
                return self._generator.choice(len(features), self._problem.capacity, replace=False)
            self._level += 1

        if self._final is None or not self._problem.fixed_design:
            offer, self.joins = self._select(features, revenues)
            self._final = offer if self.joins is None else None
            return offer.copy()
        return self._final.copy()

    def update(self, obs: Observation) -> None:
        _, shown, slot = self._units.customer(obs)
        if self.joins is not None:
            self.bins[self.joins].add(shown, slot)

    def _select(self, features: Floats, revenues: Floats) -> tuple[Ints, int | None]:
        """One round of the elimination phase: the offer, and the bin that the round joins."""
        c, outside, last = self.constants, self._units.shop.outside, len(self.bins) - 1
        # A fixed catalogue would pass the same levels as the last round did, so it resumes there.
        if self.survivors is None or not self._problem.fixed_design:
            ranking = attractions(features @ self._units.centre, outside)  # no estimate yet
            self.survivors = Survivors(ranking, revenues, self._problem.capacity, last)
            self._level = 1
        survivors = self.survivors

        while True:
            level, own = self._level, self.bins[self._level]
            w = self._radius * own.gram_widths(features)
            width, threshold = widest_item(2 * w), c.threshold / 2**level
            certain = survivors.all_within(width, self._stop)
            if not certain and (wide := survivors.wider_than(width, threshold)) is not None:
                return wide, level
            best = survivors.best(attractions(own.utilities(features) + w, outside))
            if certain or level == last:
                return best, None
            survivors.eliminate(c.margin / 2**level)
            self._level += 1
