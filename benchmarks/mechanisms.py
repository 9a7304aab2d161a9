"""Whether the tuned OFU-MNL++ and Sup agents work as their sources mean them to: docs/sources.md.

python benchmarks/mechanisms.py [--seeds N] [AGENT ...]
"""

import argparse
from functools import partial

import numpy as np

import agents
from agents.online.mechanisms import elimination, task_env, warm_up

FIRST_SEED = 500
FIXED = ("default", "uniform-revenue", "popular-cheap", "n-item", "rare-purchases")
WARMING = (*FIXED, "lee-oh", "narrowing", "ice-cream", "hotel", "price-ladder", "long-tail")


def report_elimination(name: str, task: str, seeds: range) -> None:
    make = partial(agents.make, name)
    runs = [elimination(make, task_env(task, seed), seed) for seed in seeds]
    kept, pilot_wins, first_phase, first, last = np.mean(runs, axis=0)
    print(
        f"{name} on {task}: kept the optimum in {kept:.0%}, pilot beat zero in {pilot_wins:.0%}, "
        f"first phase {first_phase:.0f}, last fifth {last / first:.2f}"
    )


def report_warm_up(name: str, task: str, seeds: range) -> None:
    make = partial(agents.make, name)
    runs = [warm_up(make, task_env(task, seed, horizon=500), seed) for seed in seeds]
    rounds, distance, projections = np.transpose(runs)
    print(
        f"{name} on {task}: {rounds.min():.0f} to {rounds.max():.0f} warm-up rounds, held θ in "
        f"{np.mean(distance <= 1):.0%} ({distance.mean():.2f} radii away, at most "
        f"{distance.max():.2f}), projected in {np.mean(projections > 0):.0%}"
    )


STUDIES = {
    "ofu-mnl++": (report_warm_up, WARMING),
    "sup-linear-mnl": (report_elimination, FIXED),
    "supcb-mnl": (report_elimination, FIXED),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="*", metavar="AGENT", help=f"any of {', '.join(STUDIES)}")
    parser.add_argument("--seeds", type=int, default=30)
    arguments = parser.parse_args()
    for name in arguments.agents or STUDIES:
        if name not in STUDIES:
            parser.error(f"unknown agent {name!r}")
        report, tasks = STUDIES[name]
        for task in tasks:
            report(name, task, range(FIRST_SEED, FIRST_SEED + arguments.seeds))
