"""Time and peak memory to read and fit a CSV file of up to ten million rows.

    OMP_NUM_THREADS=1 python benchmarks/logs_scale.py [ROWS ...]

A visit shows 10 of 1,000 items. Every row has ten numbers of its own, so no two rows can share a
feature vector. The largest file takes 0.9 GB of temporary disk.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

FEATURES = [f"x{k}" for k in range(10)]
THETA = np.linspace(-0.5, 0.5, 10)


def write(path: Path, rows: int) -> None:
    import pandas as pd
    import pyarrow as pa
    from pyarrow import csv

    generator, block = np.random.default_rng(0), 50_000
    with path.open("wb") as file:
        for first in range(0, rows // 10, block):
            x = generator.standard_normal((block, 10, 10)).round(4)
            utilities = np.column_stack((x @ THETA - 2, np.zeros(block)))
            picks = np.argmax(utilities + generator.gumbel(size=utilities.shape), axis=1)
            table = pd.DataFrame(x.reshape(-1, 10), columns=FEATURES).assign(
                visit=np.repeat(first + np.arange(block), 10),
                item=(generator.integers(100, size=(block, 10)) + 100 * np.arange(10)).ravel(),
                bought=(picks[:, None] == np.arange(10)).ravel().astype(int),
            )
            csv.write_csv(pa.table(table), file, csv.WriteOptions(include_header=first == 0))


def measure(path: str) -> None:
    from mnl_gym import fit, read_log

    began = time.process_time()
    log = read_log(path, situation="visit", item="item", chosen="bought", features=FEATURES)
    read = time.process_time()
    error = np.abs(fit(log).coef[1:] - THETA).max()
    done, peak = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(
        f"{len(log.row_items):>10,} rows: read {read - began:.1f} s, fit {done - read:.1f} s, "
        f"peak {peak / 2**20:.2f} GB, largest error {error:.4f}"
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(sys.argv[2])
    else:
        for rows in map(int, sys.argv[1:] or [1_000_000, 3_000_000, 10_000_000]):
            with tempfile.TemporaryDirectory() as folder:
                write(path := Path(folder) / "log.csv", rows)
                subprocess.run([sys.executable, __file__, "--measure", path], check=True)
