"""`adaptive` with each of its ideas switched off, with late outcomes, and against the clock.

python benchmarks/adaptive.py [ablation] [batches] [cost]

Ratios are of mean regret on paired seeds. leaderboard.py has its margin over other agents.
"""

import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
from race import by_seed, play, ratio

import agents
import mnl_gym
from mnl_gym.envs.tasks.shops import HORIZON, hidden_appeal
from mnl_gym.envs.tasks.task import Keywords, intercept_for

STORE = Path("results/adaptive")
SHOPS = ("hidden-appeal-v1", "price-ladder-v1", "hotel-v1")
EXACT = ("default-v1", "popular-cheap-v1", "mixture-v1")
#: Each idea's switch, and the tasks that it is meant for.
IDEAS = [
    ("item_effects=false", SHOPS),
    ("forgetting=false", ("drifting-tastes-v1", "jumping-tastes-v1", "fads-v1")),
    ("group_effects=false", ("price-ladder-v1",)),
    ("crowding=false", ("nested-v1",)),
    ("rushes=false", ("weekends-v1",)),
    ("novelty=false", ("launches-v1",)),
    ("ranks=false", ("reviews-v1",)),
    ("trade_offs=false", ("quality-v1",)),
    ("hits=false", ("bestsellers-v1",)),
    ("learn_prior=false", SHOPS + EXACT),
    ("optimism=0", SHOPS + EXACT),
    ("sampling=0", SHOPS + EXACT),
    ("sampling=0", ("bestsellers-v1",)),
]


def weekends(seed: int) -> Keywords:
    """`hidden-appeal`, with 400 visitors a day and twice the odds of buying at weekends."""
    shop, days = hidden_appeal(seed), np.arange(HORIZON) // 400
    return shop | {"theta": shop["theta"] + np.outer(days % 7 >= 5, [np.log(2), 0, 0, 0, 0])}


def fads(seed: int) -> Keywords:
    """`hidden-appeal`, where halfway each item's appeal passes to the next."""
    shop, late = hidden_appeal(seed), np.arange(HORIZON)[:, None] >= HORIZON // 2
    effects = shop["item_effects"]
    return shop | {"item_effects": np.where(late, np.roll(effects, 1), effects)}


def launches(seed: int) -> Keywords:
    """`hidden-appeal`, where half the items arrive on the way, with a novelty that wears off."""
    shop = hidden_appeal(seed)
    arrival = np.where(np.arange(60) % 2, np.linspace(0, HORIZON, 60), -np.inf)
    age = np.arange(HORIZON)[:, None] // 100 * 100 - arrival
    novelty = 0.6 * np.exp(-age.clip(0) / 4_000)
    return shop | {"item_effects": shop["item_effects"] + novelty, "available": age >= 0}


def reviews(seed: int) -> Keywords:
    """`hidden-appeal` with 200 items, whose counts of reviews grow steeply with their appeal."""
    shop = hidden_appeal(seed, n_items=200)
    counts = np.random.default_rng(seed).lognormal(3 + 2 * shop["item_effects"], 1).round()
    features, theta = np.c_[shop["features"], counts], np.r_[shop["theta"], 0]
    return shop | {"features": features, "theta": theta, "feature_bound": None}


def quality(seed: int) -> Keywords:
    """40 items whose price follows their quality, which nearly makes up for it. 3% buy."""
    grade, markup, appeal = np.random.default_rng(seed).standard_normal((3, 40))
    prices = (100 + 20 * grade + 8 * markup).round()
    features, tastes = np.c_[np.ones(40), prices, grade], np.array([-0.06, 1.0])
    level = intercept_for(0.03, features[:, 1:] @ tastes + 0.15 * appeal, prices, capacity=4)
    shop = {"features": features, "revenues": prices, "capacity": 4, "horizon": HORIZON}
    return shop | {"theta": np.r_[level, tastes], "item_effects": 0.15 * appeal}


def bestsellers(seed: int) -> Keywords:
    """`hidden-appeal` with 300 items, six of which have five times the appeal that they had."""
    shop = hidden_appeal(seed, n_items=300, spread=0.4)
    return shop | {"item_effects": shop["item_effects"] + np.log(5) * (np.arange(300) < 6)}


def regrets(tasks: tuple[str, ...], name: str, batch: int = 1) -> np.ndarray:
    folder = STORE / f"{name}-{batch}"
    runs = (play(task, [name], range(96), folder, batch=batch) for task in tasks)
    return np.array([by_seed(each).squeeze() for each in runs])


def ablation() -> None:
    for family in (weekends, fads, launches, reviews, quality, bestsellers):
        mnl_gym.register_task(f"{family.__name__}-v1", "LinearMNL-v0", family)
    print("| Switched off | On | Regret over `adaptive`'s |\n|---|---|---|")
    for option, tasks in IDEAS:
        found = ratio(regrets(tasks, f"adaptive[{option}]"), regrets(tasks, "adaptive"))
        print(f"| `{option}` | {', '.join(task[:-3] for task in tasks)} | {found} |", flush=True)


def batches() -> None:
    late, prompt = regrets(SHOPS[:1], "adaptive", batch=500), regrets(SHOPS[:1], "adaptive")
    print("regret with batches of 500, over that without:", ratio(late, prompt))


def cost() -> None:
    def microseconds(name: str, env: gym.Env) -> np.ndarray:
        return 1e6 * mnl_gym.run(env, agents.make(name, env, seed=0), seed=0).seconds

    cases = {
        "default": gym.make("LinearMNL-v0"),
        "hidden-appeal": gym.make("LinearMNL-v0", task="hidden-appeal"),
        "ContextualMNL-v0": gym.make("ContextualMNL-v0"),
        "lee-oh": gym.make("ContextualMNL-v0", task="lee-oh"),
    }
    for n in (1_000, 10_000, 100_000):
        cases[f"{n:,} items"] = gym.make("LinearMNL-v0", n_items=n, horizon=2_000)
    print("| Problem | `adaptive`, µs a round | Over `ofu-mnl++` |\n|---|--:|--:|")
    for label, env in cases.items():
        ours, theirs = (microseconds(name, env).mean() for name in ("adaptive", "ofu-mnl++"))
        print(f"| {label} | {ours:,.0f} | {ours / theirs:.1f} |")
    for env_id in ("LinearMNL-v0", "ContextualMNL-v0"):
        tenths = microseconds("adaptive", gym.make(env_id, horizon=300_000)).reshape(10, -1)
        print(env_id, "by tenths of 300,000 rounds:", tenths.mean(axis=1).round())


if __name__ == "__main__":
    for study in (ablation, batches, cost):
        if study.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            study()
