"""The keywords that environments share, checked."""

import inspect
import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from mnl_gym.agent import Problem
from mnl_gym.envs.schedules import ByRound
from mnl_gym.model.arrays import Floats, Ints, floats, positive, shares, whole
from mnl_gym.model.rules import GroupLimit, make_rules, number_labels

#: The most numbers in a catalogue's features. Every observation holds a copy of them.
MAX_CATALOGUE = 20_000_000

#: Only a contextual market's features and revenues may change, and only a mixture has classes.
Kind = Literal["linear", "contextual", "mixture"]
#: A constant, an array with a leading axis of rounds, or a function of the round.
Varying = ArrayLike | ByRound | None
#: `f(items, utilities, features)` gives the chance that each offered item is bought.
ChoiceModel = Callable[[Ints, Floats, Floats], ArrayLike]


class Settings:
    """Checked keywords. Sizes follow any arrays given, and must agree with them if stated.

    docs/environments.md describes the keywords.
    """

    def __init__(
        self,
        kind: Kind,
        /,
        *,
        n_items: int | None = None,
        capacity: int | None = None,
        dim: int | None = None,
        horizon: int | None = None,
        n_classes: int | None = None,
        theta_norm: float | None = None,
        outside_weight: float = 1.0,
        instance_seed: int = 0,
        redraw_instance: bool = False,
        features: Varying = None,
        revenues: Varying = None,
        theta: Varying = None,
        weights: ArrayLike | None = None,
        item_effects: Varying = None,
        choice_model: ChoiceModel | None = None,
        available: Varying = None,
        stock: ArrayLike | None = None,
        groups: Iterable[Hashable] | None = None,
        group_limit: GroupLimit | None = None,
        feature_bound: float | None = None,
        revenue_bound: float | None = None,
        theta_bound: float | None = None,
        **unknown: object,
    ) -> None:
        changing, mixed = kind == "contextual", kind == "mixture"
        if unknown:
            known = ", ".join(Settings.__init__.__kwdefaults__ or ())
            raise ValueError(f"unknown setting {next(iter(unknown))!r}; the settings are {known}")
        if not mixed and (weights is not None or n_classes is not None):
            raise ValueError("weights and n_classes describe a mixture; use MixtureMNL-v0")
        if theta is not None and theta_norm is not None:
            raise ValueError("theta_norm scales a drawn theta, but theta is given, or the task's")
        if redraw_instance not in (True, False, None):
            raise ValueError(f"redraw_instance must be True or False, not {redraw_instance!r}")
        if choice_model is not None:
            check_function("choice_model", choice_model, "items", "utilities", "features")
        x = _catalogue("features", features, 2, changing)
        r = _catalogue("revenues", revenues, 1, changing)
        tastes = _given("theta", theta, *((1, 2, 3) if mixed else (1, 2)))
        if mixed and isinstance(tastes, np.ndarray):
            tastes = np.atleast_2d(tastes)
        effects, chances = _effects(item_effects), _availability(available)
        units = None if stock is None else _stock(stock)
        given_weights = None if weights is None else shares("weights", weights)
        labels = None if groups is None else _labels(groups)

        by_item = {"revenues": r, "item_effects": effects, "available": chances, "stock": units}
        n_items = _size(
            "n_items",
            n_items,
            30,
            features=_axis(x, -2),
            **{name: _axis(array, -1) for name, array in by_item.items()},
            groups=None if labels is None else len(labels),
        )
        dim = _size("dim", dim, 10, features=_axis(x, -1), theta=_axis(tastes, -1))
        listed = {name: _axis(array, -2) for name, array in by_item.items()}
        listed |= {"features": _axis(x, -3), "theta": _axis(tastes, -3 if mixed else -2)}
        rounds = _size("rounds", None, 0, **listed)
        classes = _size(
            "n_classes",
            n_classes,
            2 if mixed else 1,
            theta=_axis(tastes, -2) if mixed else None,
            weights=_axis(given_weights, 0),
        )
        check_table(n_items=n_items, dim=dim)
        check_table(n_items=n_items, n_classes=classes)
        check_table(n_classes=classes, dim=dim)
        capacity = min(4, n_items) if capacity is None else whole("capacity", capacity)
        if capacity > n_items:
            raise ValueError(f"capacity is {capacity}, but there are only {n_items} items")
        if horizon is None and listed["theta"] == 1:  # such as another market's `truth.theta`
            raise ValueError("theta has a leading axis of one round; drop it, or give horizon=1")
        horizon = (rounds or 10_000) if horizon is None else whole("horizon", horizon)
        if horizon > 10**18:
            raise ValueError("horizon may be at most 10**18")
        if 0 < rounds < horizon:
            short = next(name for name, count in listed.items() if count)
            raise ValueError(f"horizon is {horizon}, but {short} has {rounds} rounds")

        self.mixed, self.choice_model = mixed, choice_model
        self.features, self.revenues, self.theta = x, r, tastes
        self.item_effects, self.available = effects, chances
        self.stock = None if units is None else np.broadcast_to(units, n_items).astype(np.int64)
        self.rules = make_rules(n_items, capacity, None, labels, group_limit)
        self.weights = np.full(classes, 1 / classes) if given_weights is None else given_weights
        norm = 2.0 if theta_norm is None else theta_norm
        self.theta_norm = positive("theta_norm", norm, or_zero=True)
        self.instance_seed = whole("instance_seed", instance_seed, 0)
        self.redraw_instance = bool(redraw_instance)
        if theta_bound is not None:
            theta_bound = positive("theta_bound", theta_bound, or_zero=True)
        elif theta is None:
            theta_bound = self.theta_norm
        self.problem = Problem(
            n_items=n_items,
            capacity=capacity,
            dim=dim,
            horizon=horizon,
            fixed_design=not changing,
            controls_offers=True,
            outside_weight=positive("outside_weight", outside_weight),
            feature_bound=_bound("feature_bound", feature_bound, x, largest_norm),
            revenue_bound=_bound("revenue_bound", revenue_bound, r, np.max),
            theta_bound=theta_bound,
            availability=available is not None or stock is not None,
            groups=labels,
            group_limit=dict(group_limit) if isinstance(group_limit, Mapping) else group_limit,
        )


def check_table(**sides: int) -> None:
    """Refuse an array with these named sides, before it is built, if it would be too large."""
    if (size := math.prod(sides.values())) > MAX_CATALOGUE:
        raise ValueError(f"{' × '.join(sides)} may be at most {MAX_CATALOGUE:,}, not {size:,}")


def check_function(name: str, function: Any, *parameters: str) -> None:
    """Refuse what cannot be called with these positional arguments."""
    wanted = f"{name} must be a function of ({', '.join(parameters)})"
    if isinstance(function, type):
        raise ValueError(f"{wanted}, such as an instance of {function.__name__}, not the class")
    try:
        inspect.signature(function).bind(*parameters)
    except TypeError as error:
        raise ValueError(f"{wanted}: {error}") from None
    except ValueError:
        pass  # a compiled function may have no signature to read


def largest_norm(features: Floats) -> float:
    return float(np.sqrt(np.einsum("...k,...k->...", features, features).max()))


def _given(name: str, value: Varying, *ndims: int) -> Floats | ByRound | None:
    if callable(value):
        check_function(name, value, "round", "history", "generator")
        return value
    if value is None:
        return None
    return floats(name, value, *ndims, nonnegative=name == "revenues")


def _catalogue(name: str, value: Varying, ndim: int, changing: bool) -> Floats | ByRound | None:
    given = _given(name, value, ndim, ndim + 1)
    if not changing and (callable(given) or _axis(given, -ndim - 1) is not None):
        raise ValueError(
            f"{name} must be an array with {ndim} dimension(s) here; in ContextualMNL-v0 it can "
            "change by round"
        )
    return given


def _effects(value: Varying) -> float | Floats | ByRound | None:
    effects = _given("item_effects", value, 0, 1, 2)
    if isinstance(effects, np.ndarray) and effects.ndim == 0:
        return positive("item_effects, as a standard deviation,", float(effects), or_zero=True)
    return effects


def _availability(value: Varying) -> Floats | ByRound | None:
    chances = _given("available", value, 0, 1, 2)
    if isinstance(chances, np.ndarray):
        if ((chances < 0) | (chances > 1)).any():
            raise ValueError("available must hold chances from 0 to 1, or booleans")
        if chances.ndim == 2 and (chances % 1).any():
            raise ValueError("available must hold booleans when it is given by round")
    return chances


def _stock(value: ArrayLike) -> Floats:
    if callable(value) or isinstance(value, Mapping):
        raise ValueError("stock must be the units at the start: one number, or one for each item")
    units = floats("stock", value, 0, 1, nonnegative=True)
    if (units % 1).any() or (units > 1e18).any():
        raise ValueError("stock must hold whole numbers, of at most 10**18")
    return units


def _labels(groups: Iterable[Hashable]) -> tuple[Hashable, ...]:
    codes, labels = number_labels("groups", groups)
    plain = [label.item() if isinstance(label, np.generic) else label for label in labels]
    return tuple(plain[code] for code in codes)


def _axis(array: object, axis: int) -> int | None:
    """The length of an axis, counted from the last, if `array` is an array that has it."""
    return array.shape[axis] if isinstance(array, np.ndarray) and -axis <= array.ndim else None


def _size(name: str, stated: int | None, default: int, **implied: int | None) -> int:
    """The one value of a size that the keyword and the arrays agree on."""
    sizes = {source: size for source, size in implied.items() if size is not None}
    for source, size in sizes.items():
        if size == 0:
            raise ValueError(f"{source} is empty")
    if stated is not None:
        sizes[name] = whole(name, stated)
    if len(set(sizes.values())) > 1:
        claims = ", ".join(f"{source} gives {size}" for source, size in sizes.items())
        raise ValueError(f"the arguments disagree on {name}: {claims}")
    return next(iter(sizes.values()), default)


def _bound(
    name: str, stated: float | None, values: object, measure: Callable[[Floats], Any]
) -> float:
    """The stated bound, which the values must respect; else the values' own, or 1."""
    if isinstance(values, np.ndarray):
        largest = float(measure(values))
    else:
        largest = 1.0 if values is None else 0.0  # drawn values reach 1; a callable's come later
    if stated is None:
        return largest or 1.0
    if positive(name, stated) < largest * (1 - 1e-9):
        raise ValueError(f"{name} is {stated:g}, but the values reach {largest:g}")
    return max(float(stated), largest)
