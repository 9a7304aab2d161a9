"""The posterior's mode and shape, for given evidence."""

from typing import NamedTuple

import numpy as np

from mnl_gym.model.arrays import Floats
from mnl_gym.toolkit.posterior.evidence import Evidence
from mnl_gym.toolkit.posterior.laplace import Curvature, Gaussian, climb
from mnl_gym.toolkit.posterior.prior import Prior


class Belief(NamedTuple):
    """The likeliest θ and item effects, and the Gaussian approximation around them."""

    theta: Floats
    effects: Floats
    curvature: Curvature
    shape: Gaussian


def believe(evidence: Evidence, prior: Prior, theta: Floats, effects: Floats) -> Belief:
    """The belief under this prior, found by starting from `theta` and `effects`."""
    return Belief(*climb(evidence, prior.precision, prior.mean, prior.spread, theta, effects))


def settle(evidence: Evidence, prior: Prior, n_items: int) -> Belief:
    """Fit and let `prior` learn, in turns, until neither moves."""
    belief = believe(evidence, prior, prior.mean, np.zeros(n_items))
    for _ in range(30):
        before = np.append(prior.precision.diagonal(), prior.spread)
        prior.learn(*belief)
        belief = believe(evidence, prior, belief.theta, belief.effects)
        if np.allclose(np.append(prior.precision.diagonal(), prior.spread), before, 0.01, 0):
            break
    return belief
