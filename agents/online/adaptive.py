"""`adaptive`: explore mainly what playing greedily would not teach.

Each round starts from the greedy assortment and its Fisher information F. Playing greedily for the
m rounds left would turn the posterior's precision H into about H + 2mF. The uncertainty that
survives this, σ̃, is what only exploration can remove: it is large for items left out of a fixed
catalogue's assortment, and near zero when the contexts are diverse. An item's utility is raised by

    σ²/2  +  curiosity × σ  +  optimism × σ̃ log(1 + m p σ̃² / 10)  +  sampling × a draw like σ̃.

The first term gives the posterior mean of its attraction. With p its chance of selling if swapped
in, m p σ̃² says how well it could still be learned. So optimism, like a finite-horizon Gittins
index, fades when purchases are too rare or the horizon too near. The draw moves similar items
together, which optimism about each cannot.

Assumes: any contexts, in any units. It has no regret bound; its evidence is empirical.
"""

import math

import numpy as np

from agents.shared.history import shown_features
from agents.shared.posterior import Posterior
from agents.shared.setup import require_online
from mnl_gym.agent import Observation, Problem
from mnl_gym.model.arrays import Floats, Ints, positive
from mnl_gym.model.assortment import optimum
from mnl_gym.model.choice import softmax
from mnl_gym.model.jit import kernel
from mnl_gym.model.likelihood import add_round
from mnl_gym.model.linalg import add_scaled, backward, cholesky, matvec, widths
from mnl_gym.model.rules import at_most
from mnl_gym.model.seeds import stream


class Adaptive:
    """The agent to try first. Its options are there to switch ideas off, not to be tuned."""

    def __init__(
        self,
        problem: Problem,
        seed: int | None = None,
        *,
        curiosity: float | None = None,
        optimism: float = 0.2,
        sampling: float = 0.33,
        foresight: float = 2.0,
        learn_prior: bool = True,
    ) -> None:
        require_online(problem)
        if curiosity is None:  # diverse contexts leave no σ̃, so the other bonuses do nothing there
            curiosity = 0.25 if problem.fixed_design else 0.6
        given = {"curiosity": curiosity, "optimism": optimism, "sampling": sampling}
        self._weights = np.array([positive(*item, or_zero=True) for item in given.items()])
        self._foresight = positive("foresight", foresight, or_zero=True)
        self._problem, self._outside = problem, math.log(problem.outside_weight)
        self._posterior = Posterior(problem, learn_prior)
        self._generator = stream(seed, "agent")
        self._fisher = np.zeros((problem.dim, problem.dim))  # F, averaged if contexts change
        self._round = self._next_plan = 0

    def act(self, obs: Observation) -> Ints:
        problem, posterior, t = self._problem, self._posterior, self._round
        if t >= self._next_plan:
            # In a fixed design, half a percent more data hardly changes the plan.
            self._next_plan = t + 1 + t // 200 if problem.fixed_design else t
            if t == 0 and problem.fixed_design:
                posterior.revenues = obs["revenues"].copy()
            posterior.observe(obs["features"])
            self._offer = _plan(
                obs["features"],
                obs["revenues"],
                posterior.theta,
                posterior.hessian,
                self._fisher,
                1.0 if problem.fixed_design else max(0.1, 1 / (t + 1)),
                max(problem.horizon - t, 0),
                self._foresight,
                self._weights,
                self._generator.standard_normal(problem.dim),
                problem.capacity,
                self._outside,
            )
        return self._offer.copy()

    def update(self, obs: Observation) -> None:
        self._posterior.add(shown_features(obs), obs["chosen_slot"])
        self._round += 1


@kernel
def _plan(
    features: Floats,
    revenues: Floats,
    theta: Floats,
    hessian: Floats,
    fisher: Floats,
    freshness: float,
    remaining: int,
    foresight: float,
    weights: Floats,
    noise: Floats,
    capacity: int,
    outside: float,
) -> Ints:
    """The offer. `fisher` moves a share `freshness` of the way to the greedy offer's F."""
    curiosity, optimism, sampling = weights[0], weights[1], weights[2]
    utilities = matvec(features, theta)
    greedy = optimum(utilities, revenues, at_most(capacity), outside, 0.0)
    shown = np.empty((len(greedy), len(theta)))
    for k, i in enumerate(greedy):
        for a in range(len(theta)):
            shown[k, a] = features[i, a]
    add_scaled(fisher, -freshness, fisher)
    add_round(fisher, freshness, shown, len(greedy), theta, outside)
    shares = matvec(shown, theta)
    idle, log_total = softmax(shares, outside)
    if len(greedy) == capacity:  # a newcomer would take the weakest item's place
        log_total += math.log(max(1.0 - shares.min(), idle, 1e-300))

    foreseen = hessian.copy()
    add_scaled(foreseen, foresight * remaining, fisher)
    lower = cholesky(foreseen)
    now, left = widths(cholesky(hessian), features), widths(lower, features)
    for i in range(len(utilities)):
        utilities[i] += now[i] * (now[i] / 2 + curiosity)
        share = min(0.25, math.exp(utilities[i] - log_total))
        utilities[i] += optimism * left[i] * math.log1p(remaining * share * left[i] ** 2 / 10)
    add_scaled(utilities, sampling, matvec(features, backward(lower, noise)))
    return optimum(utilities, revenues, at_most(capacity), outside, 0.0)
