"""The market behind every environment: a supply of items, customers, and a benchmark."""

import math
from dataclasses import fields
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy import empty
from numpy.typing import ArrayLike

from mnl_gym.agent import Observation, Problem
from mnl_gym.envs.actions import INT64, INVALID, as_items, bad_action, read_offer
from mnl_gym.envs.choice_model import ModelledCustomers
from mnl_gym.envs.customers import LogitClasses, OneClass
from mnl_gym.envs.instance import Instance
from mnl_gym.envs.observation import nothing_offered, observation, observation_space
from mnl_gym.envs.render import Scene, render
from mnl_gym.envs.schedules import History, Round, Schedule
from mnl_gym.envs.settings import Kind, Settings
from mnl_gym.envs.supply import Supply
from mnl_gym.envs.tasks import with_task
from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.rules import keep_allowed
from mnl_gym.model.seeds import stream

Info = dict[str, Any]
Step = tuple[Observation, float, bool, bool, Info]

#: An offer may beat the best by this share of its revenue, through rounding, without an error.
ROUNDING = 1e-9


class Market(gym.Env[Observation, ArrayLike]):
    """Serves one customer a step. The registered environments are presets of it.

    Agents may read `problem`. The other attributes are the truth, for scoring and analysis.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 4}  # noqa: RUF012

    id: ClassVar[str]
    kind: ClassVar[Kind]

    supply: Supply
    truth: LogitClasses
    #: What regret is against: the next customer's best expected revenue or, with stock, the fluid
    #: bound's share of a round.
    best_revenue: float

    def __init__(self, *, render_mode: str | None = None, **keywords: Any) -> None:
        if render_mode is not None and render_mode not in self.metadata["render_modes"]:
            raise ValueError(f"render_mode must be 'ansi' or 'rgb_array', not {render_mode!r}")
        self.render_mode, self.keywords = render_mode, keywords
        self.settings = s = self._settle(keywords)
        self._declare(s.problem, s.problem.capacity)
        self.key = -1  #: seeds this episode's customers; negative until the first reset
        self.round = 0
        self.cumulative_regret = 0.0
        self._last: tuple[Ints, Any, Floats]  # the last customer's offer, choice and revenues
        if s.choice_model is not None:
            self.truth = ModelledCustomers()
        else:
            self.truth = OneClass() if len(s.weights) == 1 else LogitClasses()
        self._instance = Instance(s, s.instance_seed)
        self._open({})
        if not self._instance.moves:
            self._set_benchmark()

    @property
    def features(self) -> Floats:
        """`(N, d)` for the next customer."""
        return self.supply.features

    @property
    def revenues(self) -> Floats:
        """`(N,)` for the next customer."""
        return self.supply.revenues

    @property
    def utilities(self) -> Floats:
        """`(G, N)` for the next customer."""
        return self.truth.utilities

    @property
    def is_plain(self) -> bool:
        """Whether this is a logit, or a mixture, with no rules and nothing that moves."""
        return not (self._instance.moves or self._has_rules or self.settings.choice_model)

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        if options:
            raise ValueError(f"reset takes no options, but got {next(iter(options))!r}")
        super().reset(seed=seed)
        episode = int(self.np_random.integers(2**63))
        self.key, self.round, self.cumulative_regret = -1, 0, 0.0
        if self.settings.redraw_instance:
            self._redraw((episode << 64) + self.settings.instance_seed)
        self._open(self._instance.schedules(episode))
        if self._instance.moves or self.settings.redraw_instance:
            self._move()
            self._set_benchmark()
        self.key = int(stream(episode, "customers").integers(2**63))
        self._begin(episode)
        nothing = nothing_offered(self.problem, self._slots)
        self._last = (nothing[0].copy(), self._nothing, self.supply.revenues)
        s, info = self.supply, {"regret": 0.0, "cumulative_regret": 0.0, "expected_revenue": 0.0}
        obs = observation(s.features, s.revenues, *nothing, s.available, s.stock)
        return obs, (info | {"dropped": 0} if self._has_rules else info)

    def step(self, action: ArrayLike) -> Step:
        if self.key < 0:
            raise gym.error.ResetNeeded("call reset before step")
        problem, supply, slots = self.problem, self.supply, self._slots
        revenues, items = supply.revenues, as_items(action, problem)
        if self._has_rules:
            items, dropped = self._allowed(items, action)
        offered, x, r = empty(slots, INT64), empty(self._offered_shape), empty(slots)
        slot, value = self.truth.serve(items, revenues, offered, x, r, self.key, self.round)
        if slot == INVALID:
            raise bad_action(action, problem)

        info = self._score(value)
        if self._has_rules:
            info["dropped"] = dropped
        if slot < slots:
            choice, reward = offered[slot], r.item(slot)
            if supply.stock is not None:
                supply.sell(choice)
        else:
            choice, reward = self._nothing, 0.0
        if self.render_mode or self._instance.reads_history:
            self._last = (offered.copy(), choice, revenues)

        if self._instance.moves:
            self._next_round()
        obs = observation(
            supply.features,
            supply.revenues,
            offered,
            x,
            r,
            choice,
            self._slot_numbers[slot],
            supply.available,
            supply.stock,
        )
        return obs, reward, False, self.round >= problem.horizon, info

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        if self.key < 0:
            raise gym.error.ResetNeeded("call reset before render")
        score = (self.round, self.problem.horizon, self.cumulative_regret)
        scene = Scene(*score, self._last[2], *self._last_round(), self.supply.available)
        return render(self.render_mode, scene)

    def _settle(self, keywords: dict[str, Any]) -> Settings:
        return Settings(self.kind, **with_task(self.id, keywords))

    def _declare(self, problem: Problem, slots: int) -> None:
        """Set the problem and the spaces, for observations that show up to `slots` items."""
        self.problem, self._slots, self._has_rules = problem, slots, problem.has_rules
        self._offered_shape = (slots, problem.dim)
        self.action_space = spaces.MultiDiscrete([problem.n_items + 1] * problem.capacity)
        self.observation_space = observation_space(problem, slots, self.settings.stock)
        # Making a NumPy integer takes a tenth of a step, so these are made once.
        self._nothing, self._slot_numbers = np.int64(problem.n_items), list(np.arange(slots + 1))

    def _redraw(self, seed: int) -> None:
        """Take up another instance. A task builds its own, within the first one's bounds."""
        settings, p = self.settings, self.settings.problem
        if self.keywords.get("task") is not None:
            seed = int(stream(seed, "task instance").integers(2**32))
            bounds = {"feature_bound": p.feature_bound, "revenue_bound": p.revenue_bound}
            settings = self._settle(self.keywords | bounds | {"instance_seed": seed})
            for name in (field.name for field in fields(p) if field.name not in bounds):
                if getattr(settings.problem, name) != getattr(p, name):
                    raise ValueError(f"redraw_instance needs a task whose {name} never varies")
        self._instance = Instance(settings, seed)

    def _open(self, schedules: dict[str, Schedule]) -> None:
        """Stock the shop, and bring in the customers."""
        self.supply = Supply(self._instance, schedules)
        self.truth.take_up(self._instance, schedules)
        self._history: History = []

    def _move(self) -> None:
        self.supply.advance(self.round, self._history)
        self.truth.advance(self.round, self._history, self.supply.features)

    def _next_round(self) -> None:
        if self._instance.reads_history:
            self._history.append(self._last_round())
            if self.round >= self.problem.horizon:
                return  # a user's function need not know of any round past the horizon
        self._move()
        if self.supply.stock is None:
            self._set_benchmark()

    def _set_benchmark(self) -> None:
        supply, horizon = self.supply, self.problem.horizon
        if supply.stock is None:
            self.best_revenue = self.truth.best_revenue(supply.revenues, supply.rules)
        else:
            from mnl_gym.envs.fluid import fluid_bound  # it loads SciPy's solvers

            bound = fluid_bound(supply, self.truth, horizon, bool(self._instance.moves))
            self.best_revenue = bound / horizon

    def _allowed(self, items: Ints, action: ArrayLike) -> tuple[Ints, int]:
        """The items that the rules let through, lowest first, and how many they do not."""
        distinct = empty(self.problem.capacity, INT64)
        size = read_offer(items, self.problem.n_items, distinct)
        if size == INVALID:
            raise bad_action(action, self.problem)
        kept = keep_allowed(distinct[:size], self.supply.rules)
        return distinct[:kept], size - kept

    def _score(self, value: float) -> Info:
        """Count a round whose offer had the expected revenue `value`."""
        regret = self.best_revenue - value
        if not regret >= 0.0:  # negative or NaN
            # With stock the benchmark is an average over rounds, which one round may beat.
            stocked = self.supply.stock is not None
            if math.isnan(regret) or not (stocked or regret >= -ROUNDING * value):
                raise wrong_benchmark(value, self.best_revenue)
            regret = regret if stocked else 0.0
        self.round += 1
        self.cumulative_regret += regret
        return {
            "regret": regret,
            "cumulative_regret": self.cumulative_regret,
            "expected_revenue": value,
        }

    def _last_round(self) -> Round:
        offered, choice, _ = self._last
        return Round(offered[offered < self.problem.n_items], int(choice))

    def _begin(self, episode: int) -> None:
        """Prepare anything else for an episode, whose random streams come from `episode`."""


def wrong_benchmark(value: float, best: float) -> RuntimeError:
    return RuntimeError(
        f"an offer is expected to earn {value!r}, but the best was found to earn {best!r}, so "
        "regret would be wrong. Is choice_model.best exact, and is every utility finite?"
    )
