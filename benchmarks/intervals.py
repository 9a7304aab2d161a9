"""How often the interval for mean regret holds the true mean: the table in docs/experiments.md.

python benchmarks/intervals.py

Each agent's 200 runs in a task stand for all its runs, and small comparisons are drawn from them.
"""

import numpy as np

import mnl_gym
from mnl_gym.experiments.statistics import band, half_width

TASKS = ["default", "popular-cheap", "hidden-appeal"]
AGENTS = ["greedy", "ofu-mnl+", "ts-mnl"]
DRAWS = 20_000


def main() -> None:
    rows = mnl_gym.compare(TASKS, AGENTS, seeds=200, settings={"horizon": 2000}).rows
    generator = np.random.default_rng(0)
    print("| Seeds | This interval | Its worst pair | Plain t | Its worst pair |")
    for seeds in (5, 10, 30):
        ours, plain = [], []
        for row in rows:
            samples = generator.choice(row.runs, (seeds, DRAWS))
            mean, low, high = band(samples)
            ours.append(np.mean((low <= row.regret) & (row.regret <= high)))
            plain.append(np.mean(abs(mean - row.regret) <= half_width(samples)))
        cells = [f"{summary(own):.0%} |" for own in (ours, plain) for summary in (np.mean, np.min)]
        print(f"| {seeds} |", *cells)


if __name__ == "__main__":
    main()
