"""A published algorithm's two sets of constants, and the bounds that its theory needs."""

from collections.abc import Callable
from dataclasses import fields, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from mnl_gym.agent import Problem, Unsupported
from mnl_gym.model.arrays import positive
from mnl_gym.model.quantities import kappa_bound

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

C = TypeVar("C", bound="DataclassInstance")

#: The factor by which the customers must grow before a costly step is redone, or "every" round.
Refit = float | Literal["every"]
REFIT = 1.2


def choose_constants(name: str, overrides: dict[str, Any], tuned: C, theory: Callable[[], C]) -> C:
    """One of an agent's two sets of constants, with any that the caller set alone.

    Args:
        name: "tuned" or "theory".
        overrides: values for some fields. A number must be finite and not negative.
        tuned: a dataclass.
        theory: returns another. It is only called when needed, so it may raise `Unsupported`.
    """
    if name not in ("tuned", "theory"):
        raise ValueError(f"constants must be 'tuned' or 'theory', not {name!r}")
    known = [field.name for field in fields(tuned)]
    for key, value in overrides.items():
        if key not in known:
            raise ValueError(f"unknown option {key!r}; the constants are {', '.join(known)}")
        if isinstance(getattr(tuned, key), bool):
            if not isinstance(value, bool):
                raise ValueError(f"{key} must be true or false, not {value!r}")
        elif not isinstance(getattr(tuned, key), str):
            positive(key, value, or_zero=True)
    return replace(tuned if name == "tuned" else theory(), **overrides)


def growth_factor(refit: Refit) -> float:
    """An agent's `refit` option as a number, where 1 means every round.

    Args:
        refit: a factor of at least 1, or "every".
    """
    if refit == "every":
        return 1.0
    if not (isinstance(refit, Real) and float(refit) >= 1):
        raise ValueError(f"refit must be 'every' or a factor of at least 1, not {refit!r}")
    return float(refit)


def utility_bound(problem: Problem) -> float:
    """The papers' W or B: the bound on θ once features are scaled into the unit ball.

    Args:
        problem: one without a `theta_bound` is `Unsupported`.
    """
    if problem.theta_bound is None:
        raise Unsupported("theory constants need a bound on theta: pass theta_bound= to gym.make")
    return problem.theta_bound * problem.feature_bound


def worst_kappa(problem: Problem) -> float:
    """The lower bound on κ that theory constants use.

    Args:
        problem: one without a `theta_bound` is `Unsupported`.
    """
    kappa = kappa_bound(utility_bound(problem), problem.capacity, problem.outside_weight)
    if kappa < 1e-100:
        raise Unsupported("theta_bound × feature_bound is so large that the bound on κ vanishes")
    return kappa
