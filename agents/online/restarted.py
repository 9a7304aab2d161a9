"""`restarted`: any agent, begun afresh at an interval. It is the usual answer to moving tastes."""

from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

import agents
from mnl_gym import Abilities, Agent, Observation, Problem
from mnl_gym.toolkit import Shop, require_online, stream, whole

#: The published agent and the interval that did best on the tasks whose tastes move.
AGENT, EVERY = "mtss", 13_300
GRID = {"agent": ("mtss", "epoch-ts", "ts-mnl"), "every": (10_000, 13_300, 16_700)}


class Restarted:
    """Forgets everything after each `every` offers.

    Args:
        problem: each fresh agent gets it, with the rounds until the next restart as its horizon.
        seed: the first agent's. Later ones get seeds that are drawn from it.
        agent: a name or a class, as for `agents.make`.
        every: the offers between restarts.
        **options: for the agent.
    """

    grid, grid_tasks = GRID, ("drifting-tastes-v1", "jumping-tastes-v1")

    def __init__(
        self,
        problem: Problem,
        seed: int | None = None,
        agent: Any = AGENT,
        every: int = EVERY,
        **options: Any,
    ) -> None:
        require_online(problem)
        self._shop, self._agent, self._options = Shop(problem), agent, options
        self._every, self._seeds = whole("every", every), stream(seed, "restarts")
        self._offers = 0
        self._waiting = 0  # offers whose outcomes have not arrived
        self._stale = 0  # those of them that an earlier agent made
        self.current = self._fresh(seed)
        self.late_outcomes = Abilities.of(self.current).late_outcomes

    @property
    def theta(self) -> Any:
        return self.current.theta  # type: ignore[attr-defined]

    def act(self, obs: Observation) -> ArrayLike:
        if self._offers and self._offers % self._every == 0:
            self.current, self._stale = self._fresh(int(self._seeds.integers(2**32))), self._waiting
        offer = self.current.act(obs)
        self._offers += 1
        self._waiting += 1
        return offer

    def update(self, obs: Observation) -> None:
        if self._stale:
            self._shop.customer(obs)
            self._stale -= 1
        else:
            self.current.update(obs)
        self._waiting = max(self._waiting - 1, 0)

    def _fresh(self, seed: int | None) -> Agent:
        left = self._shop.problem.horizon - self._offers
        problem = replace(
            self._shop.problem, horizon=left if 0 < left < self._every else self._every
        )
        return agents.make(self._agent, problem, seed, **self._options)
