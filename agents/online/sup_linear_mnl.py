"""`sup-linear-mnl`: Han, Blanchet and Zhou, Algorithm 2; on changing features, Algorithm 3.

A first phase fills every bin and gives a pilot estimate. After it, level ℓ offers any surviving
assortment wider than 2^-ℓ; once there is none, it eliminates those with a low optimistic revenue.
Comments give the lines of Algorithm 2. Its pilot's bin, Ψ_{M+1}, is `bins[0]` here.

Assumes: few enough assortments to enumerate, 5,000,000 on a fixed catalogue and 40,000 on
    changing features; those must be i.i.d. during the first phase. Every set of K items is allowed,
    and each outcome arrives before the next offer. Theory needs `theta_bound`.
Checked against: the paper's listings and equations (4) to (8).
Departures: the first phase also fills the pilot's bin, and condition (4) has the ridge in V, as
    Lemmas 1 and 10 need. Where the paper allows any set, the first phase takes the K widest items
    (K at random in Algorithm 3's τ rounds), and a level takes the uncertain set with the best
    optimistic revenue at the level before; its own estimate would make its bin dependent. Revenues
    are divided by the round's largest. Algorithm 3's τ comes from Proposition 12, with its unstated
    constants at 1 and σ₀ = 1/d; the tuned constants use (4) in its place. On changing features a
    bin's estimate is exact only once the bin has grown by `refit`, and takes one Newton step a
    round in between.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from agents.online.elimination.bins import TYPICAL_KAPPA, checked_kappa, make_bins
from agents.online.elimination.survivors import Survivors, require_enumerable
from agents.online.elimination.width import attractions, curvature_width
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
    utility_bound,
    worst_kappa,
)


@dataclass(frozen=True)
class Constants:
    radius: float  #: w_i in standard errors, equation (6)
    threshold: float  #: level ℓ explores a set wider than this times 2^-ℓ
    margin: float  #: level ℓ eliminates a set this times 2^-ℓ below the best
    burn_in: float  #: each bin is filled until no ‖x‖ in V⁻¹ exceeds this, condition (4)
    rounds: float  #: τ, the random offers that start each bin
    ridge: float  #: λ
    unit_free: bool  #: whether the ridge takes the catalogue's shape
    levels: int | None = None  #: M; None is ⌈log₄(T / 16)⌉, as each level takes 4 times the rounds
    stop: float | None = None  #: the width at which exploring ends; None follows the listing
    radius_scale: float = 1.0  #: multiplies the radius


def theory(problem: Problem, kappa: float | None) -> Constants:
    d, k, t, w = problem.dim, problem.capacity, problem.horizon, utility_bound(problem)
    kappa, log_nt = kappa or worst_kappa(problem), math.log(max(problem.n_items * t, 2))
    algorithm_2 = Constants(
        radius=72 * math.sqrt(log_nt),
        threshold=1.0,
        margin=2.0**7,
        burn_in=math.sqrt(kappa) / (512 * max(math.sqrt(d * log_nt), w)),
        rounds=0,
        ridge=1.0,
        unit_free=False,
        levels=max(1, math.ceil(math.log2(t))),
    )
    if problem.fixed_design:
        return algorithm_2
    least_eigenvalue = 64 * max(k * math.sqrt(d * log_nt), math.sqrt(w))  # (28)
    sampling = (d * (math.sqrt(d) + math.sqrt(2 * math.log(t)))) ** 2
    rounds = (sampling + 2 * least_eigenvalue * d) / (k * kappa)
    levels = max(1, math.ceil(math.log(t)))
    return replace(algorithm_2, margin=2.0**2, burn_in=math.inf, rounds=rounds, levels=levels)


# A level's error in revenue is proportional to threshold / radius, which the margin must cover.
TUNED = Constants(
    radius=0.55, threshold=3.1, margin=0.25, burn_in=0.15, rounds=0, ridge=0.1, unit_free=True
)
GRID = {"threshold": (2.4, 3.1, 4.0), "margin": (0.18, 0.25, 0.35)}


class SupLinearMnl:
    """Elimination of assortments by levels, with widths that follow the revenue's curvature.

    Args:
        problem: what the seller knows.
        seed: for the first phase's random offers.
        constants: "tuned" or "theory".
        kappa: a lower bound on every p_i p_0. The smaller, the longer the first phase. By default
            theory takes the worst case for `theta_bound`, and the tuned constants take 0.04.
        refit: on changing features, a bin's growth between exact fits, or "every".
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
        kappa: float | None = None,  # line 1
        **overrides: Any,
    ) -> None:
        require_online(problem)
        require_enumerable(problem)
        ratio = 1.0 if kappa is None else checked_kappa(kappa) / TYPICAL_KAPPA
        tuned = replace(TUNED, burn_in=TUNED.burn_in * math.sqrt(ratio))
        self.constants = c = choose_constants(
            constants, overrides, tuned, lambda: theory(problem, kappa)
        )
        t, fixed = problem.horizon, problem.fixed_design
        self._radius = c.radius * c.radius_scale
        self._stop = (1 / t if fixed else 1 / math.sqrt(t)) if c.stop is None else c.stop
        self._problem, self._units = problem, Units(problem, c.unit_free)
        self._generator = stream(seed, "agent")

        levels = max(1, math.ceil(math.log(t / 16, 4))) if c.levels is None else c.levels  # line 2
        self.bins = make_bins(self._units, levels, c.ridge, refit)
        self.joins: int | None = 0  #: the bin that the latest offer's round joins; None is Ψ₀
        self.survivors: Survivors | None = None  #: A_ℓ, once the first phase is over
        self._level = 0
        self._pilot: Floats | None = None
        self._final: Ints | None = None  # line 16's offer, which a fixed catalogue repeats

    @property
    def theta(self) -> Floats:
        """The estimate from the fullest bin."""
        return max(self.bins, key=len).estimate.theta

    def act(self, obs: Observation) -> Ints:
        features, revenues, _ = self._units.catalogue(obs)

        while self._pilot is None:
            if (offer := self._burn_in_offer(features)) is not None:  # lines 3 to 6
                self.joins = self._level
                return offer
            self._level += 1
            if self._level == len(self.bins):
                self._pilot = self._fit_pilot()  # line 7

        if self._final is None or not self._problem.fixed_design:
            offer, self.joins = self._select(features, revenues, self._pilot)  # lines 8 to 24
            self._final = offer if self.joins is None else None
            return offer.copy()
        return self._final.copy()

    def update(self, obs: Observation) -> None:
        _, shown, slot = self._units.customer(obs)
        if self.joins is not None:
            self.bins[self.joins].add(shown, slot, self._pilot)  # lines 4 and 14

    def _burn_in_offer(self, features: Floats) -> Ints | None:
        """An offer for the bin that is being filled, or None if it is full."""
        c, own, capacity = self.constants, self.bins[self._level], self._problem.capacity
        if len(own) < c.rounds:  # Algorithm 3, line 3
            return self._generator.choice(len(features), capacity, replace=False)
        norms = own.gram_widths(features)
        if norms.max() > c.burn_in:  # line 3, (4)
            return np.argsort(-norms, kind="stable")[:capacity]  # line 4
        return None

    def _fit_pilot(self) -> Floats:
        """Equation (5). Every bin's Hessian is taken at this estimate from now on."""
        self.bins[0].estimate.refit()
        pilot = self.bins[0].estimate.mean.copy()
        for each in self.bins:
            each.take_hessian_at(pilot)
        return pilot

    def _select(self, features: Floats, revenues: Floats, pilot: Floats) -> tuple[Ints, int | None]:
        """One round of the elimination phase: the offer, and the bin that the round joins."""
        c, outside, last = self.constants, self._units.shop.outside, len(self.bins) - 1
        guess = features @ pilot
        # A fixed catalogue would pass the same levels as the last round did, so it resumes there.
        if self.survivors is None or not self._problem.fixed_design:  # line 9
            ranking = attractions(guess + self._radius * self.bins[0].widths(features), outside)
            self.survivors = Survivors(ranking, revenues, self._problem.capacity, last)
            self._level = 1
        survivors, weights = self.survivors, attractions(guess, outside)

        while True:  # line 10
            level, own = self._level, self.bins[self._level]
            w = self._radius * own.widths(features)  # (6)
            width = curvature_width(weights, w)  # line 11, (7)
            if (wide := survivors.wider_than(width, c.threshold / 2**level)) is not None:  # line 12
                return wide, level  # lines 13 and 14
            certain = level == last or survivors.all_within(width, self._stop)  # line 15
            best = survivors.best(attractions(own.utilities(features) + w, outside))  # (8), line 19
            if certain:
                return best, None  # lines 16 and 17
            survivors.eliminate(c.margin / 2**level)  # line 20
            self._level += 1  # line 21
