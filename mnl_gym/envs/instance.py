"""One instance of some settings: what was given, with the rest drawn from a seed."""

import math
from functools import partial

import numpy as np

from mnl_gym.envs.schedules import Called, Draw, Drawn, Listed, Schedule, listed_ahead
from mnl_gym.envs.settings import MAX_CATALOGUE, Settings
from mnl_gym.model.arrays import Bools, Floats
from mnl_gym.model.jit import kernel
from mnl_gym.model.seeds import stream

#: The fluid bound solves every round that differs, some tens of times.
MAX_STOCKED_ROUNDS = 100_000


class Instance:
    """Each quantity's constant value. For one that changes by round, `schedules` overrides it."""

    def __init__(self, settings: Settings, seed: int) -> None:
        self.settings = s = settings
        n, d = s.problem.n_items, s.problem.dim
        self._shapes = {
            "features": (n, d),
            "revenues": (n,),
            "available": (n,),
            "theta": (len(s.weights), d) if s.mixed else (d,),
            "item_effects": (n,),
        }

        def given_or(name: str, draw: Draw, purpose: str) -> Floats:
            given, shape = getattr(s, name), self._shapes[name]
            if isinstance(given, np.ndarray) and given.shape == shape:
                return given
            return draw(stream(seed, f"instance {purpose}"), shape)

        spread = s.item_effects if isinstance(s.item_effects, float) else 0.0
        self.features = given_or("features", draw_features, "features")
        self.revenues = given_or("revenues", draw_revenues, "revenues")
        self.theta = given_or("theta", lambda *a: s.theta_norm * draw_features(*a), "tastes")
        self.item_effects = given_or("item_effects", partial(_draw_effects, spread), "effects")

        #: How to draw each quantity that is drawn afresh every round.
        self._draws: dict[str, Draw] = {}
        if not s.problem.fixed_design:
            fresh = {"features": draw_contexts, "revenues": draw_revenues}
            self._draws = {name: draw for name, draw in fresh.items() if getattr(s, name) is None}
        self.available: Bools = np.ones(n, np.bool_)
        if isinstance(s.available, np.ndarray) and s.available.ndim < 2:
            self.available &= s.available > 0
            if (s.available % 1).any():
                self._draws["available"] = partial(_draw_available, s.available)

        #: The keywords of the quantities that change by round.
        self.moves = [
            name
            for name, shape in self._shapes.items()
            if name in self._draws
            or callable(given := getattr(s, name))
            or np.ndim(given) > len(shape)
        ]
        self.reads_history = any(callable(getattr(s, name)) for name in self.moves)

    def schedules(self, episode: int) -> dict[str, Schedule]:
        """One episode's schedule for each quantity that changes by round, under its keyword."""
        found = {name: self._schedule(name, episode) for name in self.moves}
        if not found or self.settings.stock is None:
            return found
        # The fluid bound needs every round now.
        horizon = self.settings.problem.horizon
        numbers = sum(math.prod(self._shapes[name]) for name in found)
        if horizon * numbers > MAX_CATALOGUE or horizon > MAX_STOCKED_ROUNDS:
            raise ValueError(
                f"with stock, {' and '.join(found)} can change for at most "
                f"{min(MAX_CATALOGUE // numbers, MAX_STOCKED_ROUNDS):,} rounds; lower horizon"
            )
        return listed_ahead(found, horizon)

    def _schedule(self, name: str, episode: int) -> Schedule:
        p, given, shape = self.settings.problem, getattr(self.settings, name), self._shapes[name]
        generator = stream(episode, f"context {name}")
        if name in self._draws:
            return Drawn(self._draws[name], shape, generator)
        if not callable(given):
            return Listed(given > 0 if name == "available" else given)
        bounds = {"features": p.feature_bound * (1 + 1e-9), "revenues": p.revenue_bound}
        return Called(name, given, shape, bounds.get(name, math.inf), generator)


def draw_features(generator: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    """Vectors along the last axis, uniform on the unit sphere."""
    return _normalised(generator.standard_normal(shape))


def draw_revenues(generator: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    return generator.uniform(0.5, 1.0, shape)


def draw_contexts(generator: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    """The same numbers as `draw_features`. A kernel draws them in under half the time."""
    x = np.empty(shape)
    _fill_normal(generator, x.reshape(-1))
    return _normalised(x)


@kernel
def _fill_normal(generator: np.random.Generator, values: Floats) -> None:
    for k in range(len(values)):
        values[k] = generator.standard_normal()


def _normalised(x: Floats) -> Floats:
    x /= np.sqrt(np.einsum("...k,...k->...", x, x))[..., None]
    return x


def _draw_effects(spread: float, generator: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    return generator.normal(0.0, spread, shape)


def _draw_available(
    chances: Floats, generator: np.random.Generator, shape: tuple[int, ...]
) -> Bools:
    return generator.random(shape) < chances
