"""`dqn`: deep Q-learning (Mnih et al. 2015), as Stable-Baselines3 trains it.

Assumes: few enough assortments for each to be an action, through `SubsetAction`.
Departures: the tuned settings do not discount, train at intervals, and use `SubsetPolicy` with a
    learning rate that falls to zero at the horizon.
"""

from typing import Any

from agents.rl.base import OffPolicyAgent
from mnl_gym.wrappers import SubsetAction, count_subsets

#: A gradient step values every assortment for each round of its batch.
MAX_SUBSETS = 50_000
#: The tuned policy marks each item as in or out of each assortment.
MAX_MARKS = 10_000_000

TUNED = {
    "learning_rate": 0.05,
    "buffer_size": 100_000,
    "learning_starts": 100,
    "batch_size": 64,
    "train_freq": 50,
    "gradient_steps": 1,
    "gamma": 0.0,
    "exploration_fraction": 0.1,
    "exploration_final_eps": 0.02,
}
GRID = {"learning_rate": (0.05, 0.1, 0.2), "exploration_fraction": (0.03, 0.1)}


class Dqn(OffPolicyAgent):
    """Stable-Baselines3's DQN, with one action for each assortment."""

    algorithm, tuned, grid = "DQN", TUNED, GRID
    actions = SubsetAction

    def _settings(self, tuned: bool) -> dict[str, Any]:
        count_subsets(self._problem, min(MAX_SUBSETS, MAX_MARKS // self._problem.n_items))
        return super()._settings(tuned)

    def _policy(self, **keywords: Any) -> dict[str, Any]:
        from agents.rl.policies import SubsetPolicy

        subsets = self._bridge.actions.subsets  # type: ignore[union-attr]
        return {"policy": SubsetPolicy, "policy_kwargs": keywords | {"subsets": subsets}}
