"""What agents are built from. The built-in agents use nothing else."""

from mnl_gym.model.arrays import Bools, Floats, Ints, floats, positive, probability, whole
from mnl_gym.model.rules import Rules
from mnl_gym.model.seeds import stream
from mnl_gym.toolkit.constants import (
    REFIT,
    Refit,
    choose_constants,
    growth_factor,
    utility_bound,
    worst_kappa,
)
from mnl_gym.toolkit.descent import MirrorDescent
from mnl_gym.toolkit.estimate import Estimate
from mnl_gym.toolkit.history import History
from mnl_gym.toolkit.learner import Learner
from mnl_gym.toolkit.limits import (
    checked_log,
    require_fixed_design,
    require_no_rules,
    require_online,
    require_small_dim,
)
from mnl_gym.toolkit.shop import Shop
from mnl_gym.toolkit.units import Units

__all__ = [
    "REFIT",
    "Bools",
    "Estimate",
    "Floats",
    "History",
    "Ints",
    "Learner",
    "MirrorDescent",
    "Refit",
    "Rules",
    "Shop",
    "Units",
    "checked_log",
    "choose_constants",
    "floats",
    "growth_factor",
    "positive",
    "probability",
    "require_fixed_design",
    "require_no_rules",
    "require_online",
    "require_small_dim",
    "stream",
    "utility_bound",
    "whole",
    "worst_kappa",
]
