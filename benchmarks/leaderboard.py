"""Every agent on every task that it can serve: the tables and figures of docs/results.md.

python benchmarks/leaderboard.py shop | online | unseen | offline [--quick] [--jobs 2]

Runs are stored under --out, so it resumes. The quick mode has 3 seeds and no generic RL.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from race import PUBLISHED, by_seed, play, print_margin, race, tied
from unseen_shops import register_families

from mnl_gym.envs.tasks import SUITES
from mnl_gym.experiments.report.tables import number
from mnl_gym.experiments.statistics import estimate

ONLINE = ["adaptive", *PUBLISHED, "sup-linear-mnl-fast", "greedy", "top-revenue", "random"]
OFFLINE = ["lcb-mle", "lcb-mle-v2", "pasta", "rank-breaking", "greedy", "top-revenue", "random"]
#: The seeds played by the end of each stage.
STAGES = {"shop": (6, 18, 72), "online": (8, 20, 60), "unseen": (4, 10, 32)}


def standings(runs: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """By agent and task: regret as a multiple of the best agent's, and whether the two are tied.

    Each multiple is taken on the seeds that the agent played. Only those who played them all
    can be best or tied.
    """
    multiples, ties = {}, {}
    for task, own in runs.groupby("task", sort=False):
        regret = by_seed(own)
        best = regret[regret.dropna(axis=1).mean().idxmin()]
        multiples[task] = regret.apply(lambda r, best=best: r.mean() / best[r.notna()].mean())
        ties[task] = regret.dropna(axis=1).apply(tied, best=best)
    table = pd.DataFrame(multiples)
    order = np.log(table).mean(axis=1).sort_values().index
    return table.loc[order], pd.DataFrame(ties).reindex(order).eq(True)


def draw(multiples: pd.DataFrame, ties: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(8.5, 1.3 + 0.25 * len(multiples)), dpi=120, layout="constrained")
    axes = figure.subplots()
    axes.imshow(multiples, cmap="cividis_r", norm=LogNorm(1, 30), aspect="auto")
    for (i, j), value in np.ndenumerate(multiples):
        text = "n/a" if np.isnan(value) else f"{value:.{int(value < 10)}f}"
        style = {"color": "white" if value > 5 else "black", "ha": "center", "va": "center"}
        tie = ties.iloc[i, j]
        axes.text(j, i, text + "*" * int(tie), weight="bold" if tie else None, **style)
    tasks = [task.replace("-", "-\n") for task in multiples.columns]
    axes.set_xticks(range(len(tasks)), tasks, fontsize=8)
    axes.set_yticks(range(len(multiples)), multiples.index)
    axes.set_title("Mean regret as a multiple of each task's best (* best, or tied with it)")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    figure.savefig(path)


def print_gaps(runs: pd.DataFrame) -> None:
    cells = runs.groupby(["agent", "task"], sort=False).gap.agg(lambda v: number(*estimate(v)))
    table = cells.unstack(sort=False)
    print("| Final gap |", " | ".join(table.columns), "|\n|---|" + "--:|" * table.shape[1])
    for name, row in table.iterrows():
        print(f"| `{name}` |", " | ".join(row), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=[*STAGES, "offline"])
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("results/leaderboard"))
    flags = parser.parse_args()
    suite, out, jobs = flags.suite, flags.out, flags.jobs
    tasks = register_families() if suite == "unseen" else SUITES[suite]
    if suite == "offline":
        seeds = range(3 if flags.quick else 30)
        print_gaps(pd.concat(play(task, OFFLINE, seeds, out, jobs=jobs) for task in tasks))
        return
    names = ["adaptive", *PUBLISHED] if suite == "unseen" else ONLINE
    stages = (3,) if flags.quick else STAGES[suite]
    runs = pd.concat(race(task, names, stages, out, jobs=jobs) for task in tasks)
    print_margin(runs)
    if suite != "unseen" and not flags.quick:  # generic RL is slow and far behind
        generic = (play(task, ["ppo"], range(2), out / "rl", jobs=jobs) for task in tasks)
        runs = pd.concat([runs, *generic])
    runs.to_csv(out / f"{suite}.csv", index=False)
    draw(*standings(runs), out / f"{suite}.png")


if __name__ == "__main__":
    main()
