"""`pasta`: Dong, Mo, Qi, Shi, Fang and Tarokh (2023), "PASTA: pessimistic assortment
optimization".

The set holds every θ whose mean negative log-likelihood is within α of the least. The
recommendation is the assortment whose worst revenue over that set is greatest.

Assumes: independent situations; the guarantee needs the best assortment itself in the log, and
    the theory constants need `theta_bound`.
Checked against: a summary, for the set and the max-min. Unchecked: α, which the source gives
    only as an order, here with a constant of 1; and the authors' alternation.
Departures: a ridge stands for the bound on θ. The authors alternate between the best assortment
    and a few descent steps, and return the last. Here each descent runs to the assortment's worst
    case, the next assortment is the best for each item's least utility so far, and the best worst
    case is returned. Like theirs, the search can miss the exact max-min. On a replay it refits once
    the customers have grown by `refit`, and for the last step.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from agents.offline.base import LinearAgent, LogSummary
from mnl_gym import Problem, confidence
from mnl_gym.model import newton_fit
from mnl_gym.toolkit import Floats, Refit, choose_constants, positive, utility_bound
from mnl_gym.toolkit.kernels import softmax

ALTERNATIONS = 30


@dataclass(frozen=True)
class Constants:
    slack: float  #: nα, by which the summed negative log-likelihood may exceed its least
    ridge: float  #: λ, in the features' shape
    radius_scale: float = 1.0  #: multiplies the set's radius, √(2nα)


def theory(problem: Problem) -> Constants:
    slack = problem.dim * math.log(max(utility_bound(problem), 1) / confidence.DELTA)
    return Constants(slack, ridge=0.01)


TUNED = Constants(slack=4.5, ridge=0.01)
GRID = {"slack": (2.0, 4.5, 10.0), "ridge": (0.01, 0.1, 1.0)}


class Pasta(LinearAgent):
    """Assortment-wise pessimism over a likelihood-ratio set."""

    grid = GRID

    def __init__(
        self,
        problem: Problem,
        seed: int | None = None,
        constants: str = "tuned",
        refit: Refit = 2.0,
        **overrides: Any,
    ) -> None:
        super().__init__(problem, refit, unit_free=True)
        self.constants = choose_constants(constants, overrides, TUNED, lambda: theory(problem))
        positive("ridge", self.constants.ridge)

    def _learn(self, evidence: LogSummary) -> None:
        data, x, revenues = evidence.data, evidence.features, evidence.revenues
        if revenues is None:
            raise ValueError("pasta weighs whole assortments, so the log needs revenues")
        c, outside = self.constants, self._shop.outside
        ridge = confidence.weak_ridge(data, c.ridge, x)
        self._mean = theta = newton_fit(data, ridge, np.zeros(len(ridge)))[0]
        radius = c.radius_scale * math.sqrt(2 * c.slack)
        region = confidence.LikelihoodSet(theta, radius, data, ridge)

        models, tried, best = [theta], set(), -math.inf
        self._models = np.array(models)  # those whose least utilities led to the recommendation
        utilities = x @ theta
        for _ in range(ALTERNATIONS):
            items = self._shop.best({"revenues": revenues}, utilities)
            if len(items) == 0 or items.tobytes() in tried:
                break
            tried.add(items.tobytes())
            harm = partial(_harm, x[items], revenues[items] / revenues.max(), outside)
            worst = region.argmax(harm)
            if (guarantee := -harm(worst)[0]) > best:
                best, self._models = guarantee, np.array(models)
            models.append(worst)
            utilities = np.minimum(utilities, x @ worst)

    def _utilities(self, evidence: LogSummary, features: Floats) -> Floats:
        utilities: Floats = np.min([features @ theta for theta in self._models], axis=0)
        return utilities


def _harm(shown: Floats, revenues: Floats, outside: float, theta: Floats) -> tuple[float, Floats]:
    """-log R(S | θ) and its gradient. The logarithm stays steep where the revenue nears 0."""
    chances = shown @ theta
    earnings = chances + np.log(revenues)
    harm = softmax(chances, outside)[1] - softmax(earnings, -math.inf)[1]
    return harm, (chances - earnings) @ shown
