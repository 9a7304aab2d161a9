"""How fast `fit` is with standard errors, against xlogit and as the catalogue grows.

    pip install xlogit
    OMP_NUM_THREADS=1 python benchmarks/logs_fit.py

Times are of the process, and the least of a few runs after one that compiles the kernels.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from xlogit import MultinomialLogit

import mnl_gym


def timed(work: Callable[[], Any], runs: int) -> tuple[float, Any]:
    seconds = []
    for _ in range(runs):
        began = time.process_time()
        result = work()
        seconds.append(time.process_time() - began)
    return min(seconds), result


def against_xlogit(visits: int = 100_000, shown: int = 10, dim: int = 10) -> None:
    """From the same arrays to estimates and errors, so our time includes building the log."""
    generator = np.random.default_rng(0)
    x = generator.standard_normal((visits, shown, dim))
    theta = generator.standard_normal(dim) / np.sqrt(dim)
    choices = np.argmax(x @ theta + generator.gumbel(size=(visits, shown)), axis=1)
    offered, ids = np.tile(np.arange(shown), (visits, 1)), np.arange(visits).repeat(shown)
    chosen, names = (offered == choices[:, None]).ravel().astype(int), [*map(str, range(dim))]

    def ours() -> mnl_gym.Fit:
        log = mnl_gym.ChoiceLog.from_arrays(x, offered, choices, outside_weight=0, n_items=shown)
        return mnl_gym.fit(log)

    def theirs() -> MultinomialLogit:
        model = MultinomialLogit()
        model.fit(x.reshape(-1, dim), chosen, names, offered.ravel(), ids, verbose=0)
        return model

    fast, slow = np.inf, np.inf
    for _ in range(3):  # in turn, so that a busy spell does not fall on one side alone
        (ours_took, fit), (theirs_took, model) = timed(ours, 5), timed(theirs, 1)
        fast, slow = min(fast, ours_took), min(slow, theirs_took)
    print(
        f"{visits:,} visits, {shown} items, {dim} features: {fast:.3f} s, xlogit {slow:.2f} s, "
        f"{slow / fast:.0f} times as fast. Log-likelihoods differ by "
        f"{abs(fit.loglik - model.loglikelihood):.0e}, and errors by a share of "
        f"{np.abs(fit.stderr / model.stderr - 1).max():.0e}"
    )


def item_constants(n_items: int, visits: int, runs: int, shown: int = 5) -> tuple[float, float]:
    """Seconds to read and to fit `price + item`, where an item's price varies between visits."""
    generator = np.random.default_rng(0)
    items = generator.integers(n_items, size=(visits, 1)) + np.arange(shown)
    items = (items + generator.integers(n_items // shown, size=(visits, shown)) * shown) % n_items
    price, appeal = generator.uniform(1, 3, items.shape), generator.normal(0, 0.2, n_items)
    utilities = np.c_[1 + appeal[items] - price, np.zeros(visits)]
    picks = np.argmax(utilities + generator.gumbel(size=utilities.shape), axis=1)
    table = pd.DataFrame({"visit": np.arange(visits).repeat(shown), "item": items.ravel()})
    table = table.assign(price=price.ravel(), bought=(picks[:, None] == range(shown)).ravel())
    options = {"situation": "visit", "chosen": "bought", "features": "price + item"}
    reading, log = timed(lambda: mnl_gym.read_log(table, **options), runs)
    fitting, fit = timed(lambda: mnl_gym.fit(log), runs)
    print(
        f"{n_items:>5,} item constants, {visits:>7,} visits: read {reading:.2f} s, fit "
        f"{fitting:.2f} s, price {fit.coef[1]:.3f} ± {fit.stderr[1]:.3f} for a true -1"
    )
    return reading, fitting


if __name__ == "__main__":
    against_xlogit()
    few, many = (item_constants(n_items, 20_000, 3) for n_items in (40, 400))
    print(
        f"From 40 to 400 items, fit is {many[1] / few[1]:.1f} times slower, and "
        f"{sum(many) / sum(few):.1f} times with reading"
    )
    item_constants(5000, 200_000, 1)
