"""Time and peak memory of `recommend` and `evaluate` on logs of up to ten million rows.

    OMP_NUM_THREADS=1 python benchmarks/decisions_scale.py [--items 1000] [ROWS ...]

A visit shows 10 items, and every row has ten numbers of its own. Items have an appeal that those
miss, so that a check fails and its remedy is fitted. The peak includes the log itself.
"""

import argparse
import resource
import subprocess
import sys
import time

import numpy as np

import mnl_gym


def simulated(rows: int, items: int) -> mnl_gym.ChoiceLog:
    generator, visits = np.random.default_rng(0), rows // 10
    offers = generator.integers(items // 10, size=(visits, 10)) + items // 10 * np.arange(10)
    offers = generator.permuted(offers, axis=1)
    offers[::10] = offers[0]  # a usual shelf
    x = generator.standard_normal((visits, 10, 10))
    x[..., 0] = 1.0
    utilities = (
        x @ np.append(-3, np.linspace(-0.5, 0.5, 9)) + generator.normal(0, 0.5, items)[offers]
    )
    utilities = np.column_stack((utilities, np.zeros(visits)))
    picks = np.argmax(utilities + generator.gumbel(size=utilities.shape), axis=1)
    choices = np.column_stack((offers, np.full(visits, items)))[np.arange(visits), picks]
    return mnl_gym.ChoiceLog.from_arrays(x, offers, choices, generator.uniform(5, 15, items))


def measure(rows: int, items: int) -> None:
    small = simulated(20_000, 100)  # so that loading the kernels is not timed
    mnl_gym.evaluate(small, mnl_gym.recommend(small, 10).baseline.items)
    log, began = simulated(rows, items), time.process_time()
    usual = mnl_gym.recommend(log, 10).baseline.items
    recommended = time.process_time()
    mnl_gym.evaluate(log, usual)
    done, peak = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(
        f"{rows:>10,} rows, {items:,} items: recommend {recommended - began:.1f} s, "
        f"evaluate {done - recommended:.1f} s, peak {peak / 2**20:.2f} GB"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("rows", nargs="*", type=int, default=[1_000_000, 10_000_000])
    parser.add_argument("--items", type=int, default=1000)
    given = parser.parse_args()
    if len(given.rows) == 1:
        measure(given.rows[0], given.items)
    for rows in given.rows if len(given.rows) > 1 else ():  # a process each, for its own peak
        subprocess.run([sys.executable, __file__, f"--items={given.items}", str(rows)], check=True)
