"""The claims of Lee and Oh's slides (ICML 2025), measured. The slides show no experiment.

Every study uses the sizes of the authors' earlier code: 100 items with new features every round,
5 features, offers of 5 and 3,000 rounds. θ has the norm B, 1 unless it is varied,
and the agents are told B.
"""

import math
from collections.abc import Callable, Sequence
from itertools import combinations, product
from time import process_time
from typing import Any

import gymnasium as gym
import numpy as np

from mnl_gym.agent import make_agent, problem_of
from mnl_gym.experiments.compare import Progress, compare
from mnl_gym.experiments.paper.reproduction import Cell, Line, Reproduction
from mnl_gym.experiments.row import raise_any_failure
from mnl_gym.experiments.statistics import half_width
from mnl_gym.model import confidence
from mnl_gym.model.arrays import Floats
from mnl_gym.model.seeds import stream
from mnl_gym.toolkit import MirrorDescent, Units

ENV = "ContextualMNL-v0"
SIZES = {"n_items": 100, "dim": 5, "capacity": 5, "horizon": 3_000}
BOUNDS, CAPACITIES = (1, 2, 4, 8), (1, 2, 5, 10, 20, 50)

#: Each online bound, and the agent whose theory constants give its step size and ridge.
RADII: dict[str, tuple[str, dict[str, Any]]] = {
    "OFU-MNL++, planning": ("ofu-mnl++", {}),
    "Theorem 1, every round": ("ofu-mnl++", {"warm_up": False}),
    "Lee and Oh (2024)": ("ofu-mnl+", {}),
}
#: In the order of their regret bounds, the best first.
RANKED = ("ofu-mnl++", "ofu-mnl+", "ucb-mnl")
CONSTANTS: dict[str, dict[str, Any]] = {
    "theory": {"constants": "theory"},
    "scaled": {"constants": "theory", "radius_scale": 0.1},
    "tuned": {},
}
TIMED: dict[str, tuple[str, dict[str, Any]]] = {
    "ofu-mnl++": ("ofu-mnl++", {}),
    "ofu-mnl+": ("ofu-mnl+", {}),
    "ucb-mnl": ("ucb-mnl", {}),
    "ucb-mnl, as published": ("ucb-mnl", {"refit": "every"}),
}
#: A busy machine only ever adds time, so timings are the least of a few runs.
MAX_TIMED_RUNS = 3


def radius_against_b(seeds: int, jobs: int, progress: Progress) -> Reproduction:
    """Theorem 1: the radius grows with B unless a warm-up confines the updates."""
    rows, notes = _radii("theta_norm", BOUNDS, seeds, progress)
    return Reproduction("radius-b", "The online radius against B", "B", 1, rows, notes)


def radius_against_k(seeds: int, jobs: int, progress: Progress) -> Reproduction:
    """Theorem 1: the radius is free of K, where the earlier one grows."""
    rows, notes = _radii("capacity", CAPACITIES, seeds, progress)
    return Reproduction("radius-k", "The online radius against K", "K", 1, rows, notes)


def regret_against_b(seeds: int, jobs: int, progress: Progress) -> Reproduction:
    """Theorem 2: OFU-MNL++ has the least regret, and by more as B grows."""
    players: dict[str, tuple[str, dict[str, Any]]] = {name: (name, {}) for name in RANKED}
    players["ofu-mnl++, no warm-up"] = ("ofu-mnl++", {"warm_up": False})
    entrants = {
        f"{label}: {column}": (name, own | options)
        for label, (name, own) in players.items()
        for column, options in CONSTANTS.items()
    }
    results = compare(
        ENV,
        entrants | {"random": ("random", {})},
        seeds=seeds,
        settings=SIZES,
        sweep={"theta_norm": BOUNDS},
        jobs=jobs,
        progress=progress,
    )
    raise_any_failure(results.rows)

    rows, regrets = [], {}
    for bound, scenario in zip(BOUNDS, results.scenarios(), strict=True):
        *played, random = (row.values("regret") for row in scenario)
        regrets[bound] = own = dict(zip(entrants, played, strict=True))
        figures = {p: {c: Cell.mean(own[f"{p}: {c}"]) for c in CONSTANTS} for p in players}
        rows.append(Line(bound, figures | {"random": dict.fromkeys(CONSTANTS, Cell.mean(random))}))
    notes = [
        f"Mean ± standard error over {seeds:,} instances.",
        "Scaled constants are theory's, with a tenth of the radius as in the authors' code.",
        f"The bounds' order, best first, is {', '.join(RANKED)}.",
        *(_order_note(column, regrets) for column in CONSTANTS),
    ]
    return Reproduction("regret-b", "Regret against B", "B", 1, rows, notes)


def time_against_t(seeds: int, jobs: int, progress: Progress) -> Reproduction:
    """The slides' table: a round costs O(1) with mirror descent, and O(t) with a refit."""
    runs, horizon = min(seeds, MAX_TIMED_RUNS), SIZES["horizon"]
    times: dict[str, list[Floats]] = {label: [] for label in TIMED}
    for done, (seed, label) in enumerate(product(range(runs), TIMED), 1):
        times[label].append(_microseconds(label, seed))
        progress(done, runs * len(TIMED))

    def cell(label: str, t: int) -> dict[str, Cell]:
        least = min(each[t // 2 : t].mean() for each in times[label])
        return {"microseconds": Cell(float(least), None, runs)}

    ends = (horizon // 30, horizon // 10, horizon // 3, horizon)
    rows = [Line(t, {label: cell(label, t) for label in TIMED}) for t in ends]
    notes = [
        f"The agent's mean CPU time a round from t/2 to t, in the fastest of {runs} runs.",
        "As published, UCB-MNL refits every round. Ours refits as its customers grow by a fifth.",
    ]
    return Reproduction("time-t", "Time a round against t", "t", 1, rows, notes)


SLIDES: dict[str, Callable[[int, int, Progress], Reproduction]] = {
    "radius-b": radius_against_b,
    "radius-k": radius_against_k,
    "regret-b": regret_against_b,
    "time-t": time_against_t,
}


def _market(seed: int, **changes: float) -> gym.Env[Any, Any]:
    keywords: dict[str, Any] = {**SIZES, "theta_norm": 1, **changes}
    return gym.make(ENV, instance_seed=seed, **keywords)


def _radii(
    keyword: str, values: Sequence[int], seeds: int, progress: Progress
) -> tuple[list[Line], list[str]]:
    rows, misses = [], 0
    for place, value in enumerate(values):
        errors = []
        for seed in range(seeds):
            errors.append(_errors(_market(seed, **{keyword: value}), seed))
            progress(place * seeds + seed + 1, len(values) * seeds)
        figures, env = {}, _market(0, **{keyword: value})
        for label, own in zip(RADII, np.transpose(errors), strict=True):
            radius, c = _radius(label, env), _constants(label, env)
            figures[label] = {
                "radius": Cell(radius),
                "less its ridge term": Cell(math.sqrt(radius**2 - 4 * c.bound**2 * c.ridge)),
                "measured error": Cell.mean(own),
            }
            misses += int((own > radius).sum())
        rows.append(Line(value, figures))
    notes = [
        f"Radii after {SIZES['horizon']:,} rounds. The ridge term is the 4B²λ under their root.",
        "The error is ‖w - w*‖ in the norm of H, under theory constants and random offers.",
        f"Mean ± standard error over {seeds:,} instances; {misses} errors exceeded their radius.",
        "The planning state is kept in the ball here, as theory's warm-up would outlast the run.",
    ]
    return rows, notes


def _constants(label: str, env: gym.Env[Any, Any]) -> Any:
    name, options = RADII[label]
    agent: Any = make_agent(name, env, constants="theory", **options)
    return agent.constants


def _radius(label: str, env: gym.Env[Any, Any]) -> float:
    p, c = problem_of(env), _constants(label, env)
    if RADII[label][0] == "ofu-mnl+":
        return confidence.radius_2024(p.horizon, p.dim, p.capacity, c.bound, c.step_size, c.ridge)
    return confidence.radius_2025(p.horizon, p.dim, c.bound, c.step_size, c.ridge, c.delta)


def _errors(env: gym.Env[Any, Any], seed: int) -> list[float]:
    """How far each bound's estimate ends from the truth, when all see the same customers."""
    units, generator = Units(problem_of(env), unit_free=False), stream(seed, "agent")
    constants = [_constants(label, env) for label in RADII]
    states = [MirrorDescent(units, c.ridge, c.step_size, c.bound) for c in constants]
    obs = env.reset(seed=seed)[0]
    for _ in range(units.problem.horizon):
        obs = env.step(units.shop.random(obs, generator))[0]
        for state in states:
            state.update(obs)
    truth = env.get_wrapper_attr("truth").theta[0]
    return [math.sqrt((s.mean - truth) @ s.hessian @ (s.mean - truth)) for s in states]


def _microseconds(label: str, seed: int) -> Floats:
    """The CPU time of each round's `act` and `update`."""
    env, (name, options) = _market(seed), TIMED[label]
    agent, obs = make_agent(name, env, seed, **options), env.reset(seed=seed)[0]
    spent = np.zeros(SIZES["horizon"])
    for t in range(len(spent)):
        began = process_time()
        offer = agent.act(obs)
        paused = process_time()
        obs = env.step(offer)[0]
        resumed = process_time()
        agent.update(obs)
        spent[t] = paused - began + process_time() - resumed
    return 1e6 * spent


def _order_note(column: str, regrets: dict[int, dict[str, Floats]]) -> str:
    """The pairs whose paired 95% interval shows the opposite of the bounds' order."""
    reversals = []
    for better, worse in combinations(RANKED, 2):
        bounds = []
        for bound, own in regrets.items():
            excess = own[f"{better}: {column}"] - own[f"{worse}: {column}"]
            if excess.mean() > half_width(excess):
                bounds.append(str(bound))
        if bounds:
            reversals.append(f"{worse} beats {better} at B = {', '.join(bounds)}")
    return f"With {column} constants, {'; '.join(reversals) or 'no pair is shown to be reversed'}."
