"""`sac`: soft actor-critic (Haarnoja et al. 2018), as Stable-Baselines3 trains it.

Assumes: nothing of the choice model. Its action is a score for each item, through `TopKAction`.
Departures: the tuned settings do not discount, train at intervals, fix the weight of entropy, and
    use `ScorePolicy` with a learning rate that falls to zero at the horizon.
"""

from typing import Any

from agents.rl.base import OffPolicyAgent
from mnl_gym.wrappers import TopKAction

TUNED = {
    "learning_rate": 0.2,
    "buffer_size": 100_000,
    "learning_starts": 100,
    "batch_size": 256,
    "train_freq": 32,
    "gradient_steps": 1,
    "gamma": 0.0,
    "ent_coef": 0.0003,
}
GRID = {"learning_rate": (0.05, 0.1, 0.2), "ent_coef": (0.0003, 0.001)}


class Sac(OffPolicyAgent):
    """Stable-Baselines3's SAC, which scores each item."""

    algorithm, tuned, grid = "SAC", TUNED, GRID
    actions = TopKAction

    def _policy(self, **keywords: Any) -> dict[str, Any]:
        from agents.rl.policies import ScorePolicy

        return {"policy": ScorePolicy, "policy_kwargs": keywords}
