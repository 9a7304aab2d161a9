"""A comparison that spends its seeds where agents are close, and `adaptive`'s margin in it."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

import mnl_gym
from mnl_gym.experiments.statistics import paired_difference

PUBLISHED = [
    *("ofu-mnl++", "ofu-mnl+", "ofu-mnl", "ucb-mnl", "ts-mnl", "mle-ucb", "sup-linear-mnl"),
    *("supcb-mnl", "epoch-ucb", "epoch-ts", "mtss", "restarted"),
]
#: Reports count their seeds from here. Tests and examples play lower ones, and tuning far higher.
FIRST_SEED = 5_000
#: After each stage but the last, this many published agents go on, if they are within this factor
#: of the best of them.
CUTS = ((4, 2.0), (2, 1.3))


def play(
    task: str, names: Iterable[str], seeds: range, out: Path, **options: object
) -> pd.DataFrame:
    """A line for each run, with `seeds` counted from `FIRST_SEED`. A stopped benchmark resumes."""
    seeds = range(FIRST_SEED + seeds.start, FIRST_SEED + seeds.stop)
    folder = out / f"{task}-{seeds.start}"
    results = mnl_gym.compare(task, list(names), seeds=seeds, out=folder, report=False, **options)
    if results.failed:
        raise SystemExit(results.failed[0].reason)
    return results.frame().query("status == 'ok'").assign(task=task.rpartition("-v")[0])


def race(
    task: str, names: Sequence[str], stages: Sequence[int], out: Path, **options: object
) -> pd.DataFrame:
    """Everyone plays the first stage's seeds, and `adaptive` and its close rivals the rest."""
    runs = play(task, names, range(stages[0]), out, **options)
    for begin, end, (count, factor) in zip(stages, stages[1:], CUTS, strict=False):
        means = by_seed(runs).dropna(axis=1).filter(PUBLISHED).mean().nsmallest(count)
        close = means.index[means <= factor * means.min()]
        runs = pd.concat(
            [runs, play(task, ["adaptive", *close], range(begin, end), out, **options)]
        )
    return runs


def by_seed(runs: pd.DataFrame, measure: str = "regret") -> pd.DataFrame:
    """One task's runs, as seeds by agents."""
    return runs.pivot(index="seed", columns="agent", values=measure)


def tied(ours: pd.Series, best: pd.Series) -> bool:
    """Whether a paired t interval cannot put `ours` behind."""
    return bool(paired_difference(ours.to_numpy(), best.to_numpy())[1][0] <= 0)


def ratio(ours: np.ndarray, theirs: np.ndarray) -> str:
    """The geometric mean over tasks, from `[task, seed]`, with a 95% interval by resampling."""
    picks = np.random.default_rng(0).integers(ours.shape[1], size=(2000, ours.shape[1]))
    resampled = np.log(ours[:, picks].mean(axis=2) / theirs[:, picks].mean(axis=2)).mean(axis=0)
    low, high = np.exp(np.quantile(resampled, [0.025, 0.975]))
    middle = np.exp(np.log(ours.mean(axis=1) / theirs.mean(axis=1)).mean())
    return f"{middle:.2f} ({low:.2f} to {high:.2f})"


def print_margin(runs: pd.DataFrame) -> None:
    """`adaptive` against whichever published agent did best on the same seeds."""
    print("\n| Task | `adaptive` loses | Best published | It loses | Ratio of regrets |")
    print("|---|--:|---|--:|---|")
    pairs = []
    for task, own in runs.groupby("task", sort=False):
        regret, loss = by_seed(own).dropna(axis=1), by_seed(own, "loss").mean()
        best = regret.filter(PUBLISHED).mean().idxmin()
        pairs.append(pair := regret[["adaptive", best]].to_numpy().T)
        print(
            f"| {task} | {loss['adaptive']:.1%} | `{best}` | {loss[best]:.1%} |",
            f"{ratio(*pair[:, None])} |",
        )
    print(f"| Geometric mean | | | | {ratio(*np.swapaxes(pairs, 0, 1))} |")
