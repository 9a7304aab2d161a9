"""`Seller` in a simulated shop: the figures of docs/live.md.

python benchmarks/seller.py [weeks] [coverage] [speed]

A shop has 30 items with hidden appeal and 500 visitors a day. Each day a tenth of the items are
out of stock, and the outcomes are recorded at night, in a random order.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd

import agents
import mnl_gym
from mnl_gym.envs.tasks.shops import hidden_appeal

COLUMNS = {"item": "product", "features": "price + stars + new + local", "revenue": "price"}
CAPACITY = 6


class Shop:
    def __init__(self, seed: int, n_items: int = 30) -> None:
        self.keywords = truth = hidden_appeal(seed, n_items)
        self.labels = [f"p{k}" for k in range(n_items)]
        self.catalog = pd.DataFrame(
            truth["features"][:, 1:], columns=["price", "stars", "new", "local"]
        )
        self.catalog["product"] = self.labels
        self.utilities = truth["features"] @ truth["theta"] + truth["item_effects"]
        self.prices, self.generator = truth["revenues"], np.random.default_rng([seed, 16])

    def seller(self, **options: object) -> mnl_gym.Seller:
        return mnl_gym.Seller(self.catalog, capacity=CAPACITY, **COLUMNS | options)

    def chances(self, labels: list[str]) -> np.ndarray:
        attractions = np.exp(self.utilities[[int(label[1:]) for label in labels]])
        return attractions / (1 + attractions.sum())

    def revenue(self, labels: list[str]) -> float:
        return self.chances(labels) @ self.prices[[int(label[1:]) for label in labels]]

    def visit(self, labels: list[str]) -> str | None:
        return [*labels, None][
            np.searchsorted(self.chances(labels).cumsum(), self.generator.random())
        ]

    def random_log(self, visits: int) -> mnl_gym.ChoiceLog:
        rows = []
        for visit in range(visits):
            shown = self.generator.choice(self.labels, CAPACITY, replace=False).tolist()
            bought = self.visit(shown)
            rows += [(visit, label, int(label == bought)) for label in shown]
        table = pd.DataFrame(rows, columns=["visit", "product", "bought"])
        table = table.merge(self.catalog, on="product")
        return mnl_gym.read_log(table, situation="visit", chosen="bought", **COLUMNS)

    def day(self, seller: mnl_gym.Seller, visitors: int = 500) -> float:
        """Serve a day's visitors, and return the share of the best revenue that was lost."""
        in_stock = self.generator.permutation(len(self.labels)) >= len(self.labels) // 10
        available = np.compress(in_stock, self.labels).tolist()
        offers = [seller.offer(available) for _ in range(visitors)]
        for k in self.generator.permutation(visitors):
            seller.record(offers[k].id, self.visit(offers[k].items))
        best = mnl_gym.best_assortment(self.utilities, self.prices, CAPACITY, available=in_stock)
        earned = np.mean([self.revenue(offer.items) for offer in offers])
        return 1 - earned / self.revenue([self.labels[k] for k in best])


def weeks() -> None:
    cold, warm = [], []
    for seed in range(5_000, 5_030):
        shop = Shop(seed)
        seller = shop.seller(seed=seed)
        cold.append(np.reshape([shop.day(seller) for _ in range(28)], (4, 7)).mean(axis=1))
        seller = shop.seller(seed=seed, log=shop.random_log(5_000))
        warm.append(np.mean([shop.day(seller) for _ in range(7)]))
    print("lost in weeks 1 to 4:", *(f"{loss:.1%}" for loss in np.mean(cold, axis=0)))
    print(f"worst fourth week: {np.max(cold, axis=0)[3]:.1%}")
    print(f"lost in week 1, after 5,000 random visits: {np.mean(warm):.1%}")


def coverage() -> None:
    hits = []
    for seed in range(5_000, 5_050):
        shop = Shop(seed)
        seller = shop.seller(seed=seed)
        for _ in range(10):
            shop.day(seller)
        best = mnl_gym.recommend(seller.log, CAPACITY)
        usual = mnl_gym.evaluate(seller.log, best.baseline.items).estimates["model"]
        new, old = shop.revenue(best.items), shop.revenue(best.baseline.items)
        claims = (
            (best.revenue_interval, new),
            (best.uplift_interval, new - old),
            (usual.interval, old),
        )
        hits.append([low - 1e-9 <= truth <= high + 1e-9 for (low, high), truth in claims])
    print("coverage of the revenue, the uplift and evaluate's estimate:", np.mean(hits, axis=0))


def speed() -> None:
    def seconds(work: Callable[[], object]) -> float:
        began = time.process_time()
        work()
        return time.process_time() - began

    for n_items in (30, 1_000):
        shop = Shop(0, n_items)
        seller, env = shop.seller(), gym.make("LinearMNL-v0", **shop.keywords)
        shop.day(seller)
        spent = 0.0
        for _ in range(20_000):
            began = time.perf_counter()
            offer = seller.offer()
            spent += time.perf_counter() - began
            seller.record(offer.id, shop.visit(offer.items))
        rounds = mnl_gym.run(env, agents.make("adaptive", env)).seconds.sum()
        print(f"{n_items} items: offer takes {50 * spent:.0f} µs, or {spent / rounds:.1f} rounds")
    shop = Shop(0)
    seller = shop.seller()
    with tempfile.TemporaryDirectory() as folder:
        for days in (20, 180):
            for _ in range(days):
                shop.day(seller)
            seller.save(path := Path(folder, "shop.seller"))
            took = seconds(lambda path=path: mnl_gym.Seller.load(path))
            print(f"load takes {took:.2f} s for {len(seller.log):,} visits")


if __name__ == "__main__":
    for study in (weeks, coverage, speed):
        if study.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            study()
