"""One posterior over θ and an effect for each item, for `adaptive`, `recommend` and `Seller`.

Like `toolkit.kernels`, these pieces check no shapes or bounds, so they belong behind `Shop`.
"""

from mnl_gym.toolkit.posterior.belief import Belief, settle
from mnl_gym.toolkit.posterior.crowding import marginal_utilities
from mnl_gym.toolkit.posterior.evidence import Evidence, customers, evidence_of
from mnl_gym.toolkit.posterior.hits import with_hits
from mnl_gym.toolkit.posterior.laplace import (
    Curvature,
    Gaussian,
    add_sales,
    deviations,
    draw,
    gaussian,
)
from mnl_gym.toolkit.posterior.online import Posterior
from mnl_gym.toolkit.posterior.prior import Prior

__all__ = [
    "Belief",
    "Curvature",
    "Evidence",
    "Gaussian",
    "Posterior",
    "Prior",
    "add_sales",
    "customers",
    "deviations",
    "draw",
    "evidence_of",
    "gaussian",
    "marginal_utilities",
    "settle",
    "with_hits",
]
