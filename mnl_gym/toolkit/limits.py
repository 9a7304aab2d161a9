"""Refusals of problems that an agent cannot serve. Each raises `Unsupported`, with the reason."""

from mnl_gym.agent import Problem, Unsupported
from mnl_gym.logs.log import ChoiceLog, checked

#: Agents that estimate theta factor a d × d matrix every round.
MAX_DIM = 2_000


def require_online(problem: Problem) -> None:
    """Refuse a replay, where a log makes the offers.

    Args:
        problem: as the agent's constructor got it.
    """
    if not problem.controls_offers:
        raise Unsupported("this agent must choose its own offers, so it cannot learn from a replay")


def require_fixed_design(problem: Problem) -> None:
    """Refuse features that change from round to round.

    Args:
        problem: as the agent's constructor got it.
    """
    if not problem.fixed_design:
        raise Unsupported("this agent needs a fixed catalogue, but the features change every round")


def require_no_rules(problem: Problem) -> None:
    """Refuse a market with availability, stock or groups.

    Args:
        problem: as the agent's constructor got it.
    """
    if problem.has_rules:
        rule = "items that come and go" if problem.availability else "limits on groups"
        raise Unsupported(f"this agent needs every set of K items to be allowed, not {rule}")


def require_small_dim(problem: Problem) -> None:
    """Refuse more than 2,000 features.

    Args:
        problem: as the agent's constructor got it.
    """
    if problem.dim > MAX_DIM:
        raise Unsupported(f"this agent serves at most {MAX_DIM:,} features, not {problem.dim:,}")


def checked_log(log: object) -> ChoiceLog:
    """The argument of an offline agent's `fit`, if it is a log whose features are a plain array.

    Args:
        log: anything else raises `ValueError`.
    """
    return checked(log)
