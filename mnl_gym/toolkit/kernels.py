"""Pieces for an agent that compiles a hot loop of its own with `@kernel`.

Like all compiled code they check no shapes or bounds, so they belong behind `Shop` or `Units`,
which have checked the arrays. Import each by name, so that a change to it renews your cache.
"""

from mnl_gym.model.assortment import optimum, replace_least, sort_items
from mnl_gym.model.choice import revenue_of, softmax
from mnl_gym.model.jit import kernel, summing_kernel
from mnl_gym.model.likelihood import add_round
from mnl_gym.model.linalg import (
    add_outer,
    add_scaled,
    backward,
    cholesky,
    dot,
    forward,
    matvec,
    solve,
    widths,
)
from mnl_gym.model.rules import at_most, fits, keep_allowed
from mnl_gym.toolkit.learner import optimistic_offer

__all__ = [
    "add_outer",
    "add_round",
    "add_scaled",
    "at_most",
    "backward",
    "cholesky",
    "dot",
    "fits",
    "forward",
    "keep_allowed",
    "kernel",
    "matvec",
    "optimistic_offer",
    "optimum",
    "replace_least",
    "revenue_of",
    "softmax",
    "solve",
    "sort_items",
    "summing_kernel",
    "widths",
]
