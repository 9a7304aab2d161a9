"""Tables 2 and 3: two confidence regions as the burn-in constant ζ grows (Appendix F.1)."""

import math
from functools import partial
from itertools import product

import gymnasium as gym
import numpy as np
from joblib import Parallel, cpu_count, delayed

from mnl_gym.experiments.compare import Progress
from mnl_gym.experiments.paper.reproduction import Cell, Line, Reproduction
from mnl_gym.logs.log import ChoiceLog
from mnl_gym.model import confidence, pessimism
from mnl_gym.model.arrays import Floats
from mnl_gym.model.likelihood import derivatives

NORMS = (0.5, 0.841, 1.41, 2.37, 4.0)
PAPER = {
    "zeta": (0.130, 0.134, 0.141, 0.160, 0.335),
    "theorem1": (2.563, 2.831, 3.147, 4.052, 5.617),
    "lemma9": (3.495, 3.480, 3.420, 3.270, 2.852),
}

DIM, COPIES = 6, 500
#: The printed blocks overlap and hold the last item. This reading gives Table 3.
OFFERS = ([0, 1, 2], [3, 4], [5])
RIDGE = 0.01


def table3() -> Reproduction:
    rows = [
        Line(norm, {"zeta": {"paper": Cell(printed), "ours": Cell(_zeta(norm))}})
        for norm, printed in zip(NORMS, PAPER["zeta"], strict=True)
    ]
    note = f"ζ depends on the offers alone, so it has no error. The Hessian has a ridge of {RIDGE}."
    return Reproduction("table3", "Table 3: the burn-in constant ζ", "W", 3, rows, [note])


def table2(seeds: int, jobs: int, progress: Progress) -> Reproduction:
    calls = (delayed(_ratios)(*case) for case in product(NORMS, range(seeds)))
    trials = []
    for trial in Parallel(min(jobs, cpu_count()), return_as="generator")(calls):
        trials.append(trial)
        progress(len(trials), len(NORMS) * seeds)
    rows = []
    for k, norm in enumerate(NORMS):
        figures, samples = {}, trials[k * seeds : (k + 1) * seeds]
        by_method = np.array(samples).transpose(1, 2, 0)
        for method, ratios in zip(("theorem1", "lemma9"), by_method, strict=True):
            figures[method] = {
                "paper": Cell(PAPER[method][k]),
                **dict(zip(("tuned", "theory", "bare"), map(Cell.mean, ratios), strict=True)),
                "bare max": Cell(float(ratios[-1].max()), None, len(samples)),
            }
        rows.append(Line(round(_zeta(norm), 3), figures))
    notes = [
        "A ratio above 1 is an interval that missed. The paper does not state its radii.",
        "tuned: the normal quantile. theory: the printed radius. bare: one standard error at the "
        "truth for Theorem 1, and √d of them for Lemma 9. bare max: its largest over the seeds.",
    ]
    return Reproduction(
        "table2", "Table 2: the largest error over its interval", "zeta", 3, rows, notes
    )


def _simulate(norm: float, seed: int) -> tuple[ChoiceLog, Floats]:
    """A log of F.1.2, and the true θ."""
    features = np.eye(DIM)
    features[-1] = DIM**-0.5
    theta = norm * features[-1]
    env = gym.make(
        "OfflineMNL-v0",
        features=features,
        theta=theta,
        capacity=3,
        horizon=COPIES * len(OFFERS),
        logging_policy=lambda t, _: OFFERS[t % len(OFFERS)],
    )
    env.reset(seed=seed)
    return env.get_wrapper_attr("log"), theta


def _true_hessian(log: ChoiceLog, theta: Floats) -> Floats:
    return derivatives(log.data, theta)[2] + RIDGE * np.eye(DIM)


def _zeta(norm: float) -> float:
    log, theta = _simulate(norm, 0)
    return pessimism.burn_in(log.data, _true_hessian(log, theta)).width


def _ratios(norm: float, seed: int) -> list[list[float]]:
    """The CI ratio of Theorem 1 and of Lemma 9, each with the tuned, theory and bare radius."""
    log, theta = _simulate(norm, seed)
    tuned, lemma9 = confidence.tuned_interval(log), confidence.gradient_set(log, theta_bound=norm)
    hessian, ridge = _true_hessian(log, theta), pessimism.weak_ridge(log.data)
    bands = (tuned, confidence.theorem1_interval(log), confidence.Band(tuned.theta, 1.0, hessian))
    sets = (
        confidence.GradientSet(tuned.theta, tuned.radius, log.data, ridge),
        lemma9,
        confidence.Band(lemma9.theta, math.sqrt(DIM), hessian + lemma9.ridge),
    )
    return [list(map(partial(_ratio, theta), regions)) for regions in (bands, sets)]


def _ratio(theta: Floats, region: confidence.Region) -> float:
    """The largest error of a coordinate, over how far the region reaches on the truth's side."""
    error = theta - region.theta
    towards = np.diag(np.where(error < 0, -1.0, 1.0))
    return float((np.abs(error) / (region.upper(towards) - towards @ region.theta)).max())
