"""`mle-ucb`: Chen, Wang and Zhou (2020), "Dynamic assortment optimization with changing
contextual information", Algorithm 1 with its greedy swapping heuristic.

Random K-sets give a pilot estimate, and later fits stay near it. The bonus belongs to the whole
assortment, not to its items, so the index is maximised by local search.

Assumes: contexts that are i.i.d., or a fixed catalogue, during the random rounds.
Checked against: the formulas of the JMLR paper.
Departures: a ridge keeps the information matrix invertible. The fit is exact only once the
    customers have grown by `refit`; in between, one Newton step a round is projected onto the
    pilot's ball. In a fixed design an offer is repeated, with no new search, until its own count
    has grown by the fourth root of `refit`. `refit="every"` undoes both.
"""

import math
from dataclasses import dataclass
from typing import Any

from agents.online.mle_ucb_search import search
from mnl_gym import Observation, Problem, Unsupported
from mnl_gym.toolkit import (
    REFIT,
    Estimate,
    Floats,
    Ints,
    Refit,
    Units,
    choose_constants,
    growth_factor,
    require_online,
    stream,
)

#: A search makes about K moves, each among K(N − K + 1) sets, whose indices cost K² or more.
MAX_SEARCH = 30_000_000


@dataclass(frozen=True)
class Constants:
    radius: float  #: ω
    pilot_rounds: int  #: T_0
    reach: float  #: τ, how far a fit may lie from the pilot
    ridge: float
    unit_free: bool  #: whether the ridge, the pilot's ball and the bonus take the catalogue's scale
    radius_scale: float = 1.0  #: multiplies ω


def theory(problem: Problem) -> Constants:
    t = problem.horizon
    return Constants(
        radius=math.sqrt(problem.dim * math.log(t * problem.capacity)),
        pilot_rounds=math.ceil(math.sqrt(t)),
        reach=t ** (-1 / 8),
        ridge=1e-3,
        unit_free=False,
    )


TUNED = Constants(radius=0.1, pilot_rounds=10, reach=100.0, ridge=0.4, unit_free=True)
GRID = {"radius": (0.04, 0.1, 0.25), "ridge": (0.15, 0.4, 1.0)}


class MleUcb:
    """Optimism about whole assortments, around a local maximum-likelihood estimate."""

    grid = GRID

    def __init__(
        self,
        problem: Problem,
        seed: int | None = None,
        constants: str = "tuned",
        refit: Refit = REFIT,
        **overrides: Any,
    ) -> None:
        require_online(problem)
        if (problem.n_items - problem.capacity + 1) * problem.capacity**4 > MAX_SEARCH:
            raise Unsupported(f"the local search needs (N − K + 1) K⁴ to be at most {MAX_SEARCH:,}")
        self.constants = c = choose_constants(constants, overrides, TUNED, lambda: theory(problem))
        self._problem, self._generator = problem, stream(seed, "agent")
        self.estimate = Estimate(Units(problem, c.unit_free), c.ridge, refit)
        self._piloting = True
        self._patience = growth_factor(refit) ** 0.25 - 1 if problem.fixed_design else 0.0
        self._shown: dict[bytes, int] = {}  # how often each offer has been made, if that matters
        self._repeats = 0  # of the current offer, before the next search
        self._available = b""  # at the last search

    @property
    def theta(self) -> Floats:
        return self.estimate.theta

    def act(self, obs: Observation) -> Ints:
        c, estimate, shop = self.constants, self.estimate, self.estimate.shop
        features, revenues, rules = estimate.units.catalogue(obs)
        if estimate.customers < c.pilot_rounds:
            return shop.random(obs, self._generator)
        if self._piloting:
            estimate.confine(c.reach)
            self._piloting = False
        available = rules[1].tobytes()
        if self._repeats == 0 or available != self._available:
            largest = revenues.max() if c.unit_free else 0.0
            self._offer = search(
                features,
                revenues / (largest or self._problem.revenue_bound),
                rules,
                shop.outside,
                estimate.mean,
                estimate.hessian,
                max(float(c.radius_scale * c.radius), 1e-100),
                shop.random(obs, self._generator),
            )
            self._repeats, self._available = 1, available
            if self._patience:
                made = self._shown.get(self._offer.tobytes(), 0)
                self._repeats += int(self._patience * made)
                self._shown[self._offer.tobytes()] = made + self._repeats
        self._repeats -= 1
        return self._offer.copy()

    def update(self, obs: Observation) -> None:
        self.estimate.update(obs)
