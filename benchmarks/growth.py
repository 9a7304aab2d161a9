"""How a round's cost grows when one size is multiplied by ten, and two runs at the extremes.

python benchmarks/growth.py [tenfold] [large_catalogues] [a_million_rounds]

`a_million_rounds` takes a minute or two, so it runs only when named.
"""

import pickle
import sys

import gymnasium as gym
import numpy as np

import agents
import mnl_gym

USUAL = {"n_items": 30, "dim": 10, "capacity": 4, "horizon": 3_000}
TENFOLD = {
    "usual": {},
    "N × 10": {"n_items": 300},
    "d × 10": {"dim": 100},
    "K × 10, N × 10": {"n_items": 300, "capacity": 40},
    "T × 10": {"horizon": 30_000},
}
AGENTS = [
    *("adaptive", "ofu-mnl++", "ofu-mnl+", "ofu-mnl", "ucb-mnl", "ts-mnl", "mle-ucb"),
    *("sup-linear-mnl", "sup-linear-mnl-fast", "supcb-mnl", "epoch-ucb", "epoch-ts", "mtss"),
    "greedy",
]


def tenfold() -> None:
    print("| µs a round |", " | ".join(TENFOLD), "|")
    envs = [("LinearMNL-v0", USUAL | change) for change in TENFOLD.values()]
    for name in AGENTS:
        costs = (
            row.values("seconds_per_round") for row in mnl_gym.compare(envs, [name], seeds=1).rows
        )
        print(f"| `{name}` |", *(f"{1e6 * c[0]:.0f} |" if len(c) else "refused |" for c in costs))


def large_catalogues() -> None:
    for n_items in (10_000, 100_000):
        env = gym.make("LinearMNL-v0", n_items=n_items, dim=32, horizon=50)
        cost = np.median(mnl_gym.run(env, agents.make("ofu-mnl++", env)).seconds)
        print(f"ofu-mnl++ at N={n_items:,}, d=32: {1e3 * cost:.1f} ms a round")


def a_million_rounds() -> None:
    for name in ("ofu-mnl++", "adaptive"):
        env = gym.make("ContextualMNL-v0", n_items=10, capacity=3, dim=4, horizon=10**6)
        agent = agents.make(name, env)
        result = mnl_gym.run(env, agent)
        regret, seconds = (array.reshape(10, -1) for array in (result.regret, result.seconds))
        print(
            f"{name}, second and last tenth of 1,000,000 rounds:",
            f"{1e6 * seconds[1].mean():.1f} and {1e6 * seconds[-1].mean():.1f} µs a round,",
            f"regret {regret[1].sum():.3f} and {regret[-1].sum():.3f};",
            f"{len(pickle.dumps(agent)) / 1e3:,.0f} kB of state;",
            f"running total off by {abs(env.unwrapped.cumulative_regret - regret.sum()):.0e}",
        )


if __name__ == "__main__":
    usual = {part.__name__: part for part in (tenfold, large_catalogues)}
    for name in sys.argv[1:] or usual:
        (usual | {"a_million_rounds": a_million_rounds})[name]()
