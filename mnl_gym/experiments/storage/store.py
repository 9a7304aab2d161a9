"""A folder of results: `sweep.json` names the current sweep, and `runs/` has a file for each run.

A run's file is named `DIGEST.SERIES-SEED.json`, and `DIGEST.SERIES` is its row's key. Files of
earlier sweeps stay, ready to be reused, but only those that `sweep.json` names are ever shown.
"""

import json
import re
import uuid
from base64 import b64encode
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from mnl_gym.experiments.ledger import checkpoints
from mnl_gym.experiments.outcome import Outcome

FORMAT = {"format": "mnl-gym sweep", "version": 2}
#: The files that a report may write.
STANDARD_FIGURES = ("regret", "final", "sweep", "time")
_TEXTS = ("report.html", "summary.csv", "summary.tex", "runs.csv")
_FIGURES = [
    f"{stem}.{kind}" for stem in (*STANDARD_FIGURES, "measure-*") for kind in ("png", "pdf")
]


class Store:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        if self.folder.is_file():
            raise ValueError(f"{folder} is a file; results go in a folder")
        self._manifest = self.folder / "sweep.json"
        self._lock = FileLock(self.folder / ".lock")

    def lock(self) -> FileLock:
        """To be held while the manifest or the report is written. Its holder may take it again."""
        return self._lock

    def begin(self, sweep: dict[str, Any], finished: bool) -> None:
        """Make `sweep` the current one. The report stays only if it is this finished sweep's."""
        if not self._manifest.exists():
            self.report_files()  # refuses someone else's folder, before anything is made in it
        (self.folder / "runs").mkdir(parents=True, exist_ok=True)
        with self._lock:
            if self._manifest.exists() and self.sweep() == sweep and finished:
                return
            for path in self.report_files():
                path.unlink()
            write_atomically(self._manifest, json.dumps(FORMAT | sweep, indent=1).encode())

    def sweep(self) -> dict[str, Any]:
        if not self._manifest.is_file():
            raise ValueError(f"{self.folder} holds no results: it has no sweep.json")
        try:
            sweep: dict[str, Any] = json.loads(self._manifest.read_bytes())
            found = {key: sweep.pop(key) for key in FORMAT}
        except (ValueError, KeyError, TypeError, AttributeError):
            raise ValueError(f"{self._manifest} is damaged, or is not mnl-gym's") from None
        if found not in (FORMAT, FORMAT | {"version": 1}):
            raise ValueError(f"{self._manifest} is {found}, but this mnl-gym reads {FORMAT}")
        if missing := {"seeds", "swept", "versions", "rows"} - sweep.keys():
            raise ValueError(f"{self._manifest} is damaged: it has no {min(missing)!r}")
        return sweep

    def report_files(self) -> list[Path]:
        """The last report's files: its page, its tables, and the figures that its page holds.

        Raises a ValueError if a report here would overwrite files that are someone else's.
        """
        found = [path for name in (*_TEXTS, *_FIGURES) for path in self.folder.glob(name)]
        page = self.folder / "report.html"
        html = page.read_bytes() if page in found else b""
        ours = b"<title>mnl-gym: " in html if page in found else self._has_sweep()
        if found and not ours:
            raise ValueError(f"the report would overwrite {found[0]}; choose another folder")
        drawn = {p.stem for p in found if p.suffix == ".png" and b64encode(p.read_bytes()) in html}
        return [path for path in found if path.name in _TEXTS or path.stem in drawn]

    def save(self, key: str, seed: int, outcome: Outcome) -> None:
        record = {"version": FORMAT["version"], **vars(outcome)}
        self._path(key, seed).parent.mkdir(exist_ok=True)
        write_atomically(
            self._path(key, seed), json.dumps(record, default=np.ndarray.tolist).encode()
        )

    def load(self, key: str, seed: int, horizon: int) -> Outcome | None:
        """None for a run that is missing, or that a power cut left unreadable."""
        try:
            record = json.loads(self._path(key, seed).read_bytes())
            if record.pop("version") == 1:
                record = _from_version_1(record, horizon)
            curves = {name: np.array(curve) for name, curve in record.pop("curves").items()}
            return Outcome(**record, curves=curves)
        except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
            return None

    def series(self) -> dict[str, dict[str, list[int]]]:
        """The seeds that are stored, by digest and then by key."""
        found: dict[str, dict[str, list[int]]] = {}
        for path in self.folder.glob("runs/*.json"):
            if name := re.fullmatch(r"(([0-9a-f]{24})\.[0-9a-f]+)-(\d+)", path.stem):
                found.setdefault(name[2], {}).setdefault(name[1], []).append(int(name[3]))
        return found

    def newest(self, series: dict[str, list[int]], horizon: int) -> tuple[str, dict[int, Outcome]]:
        """The newest key with finished runs, and those. Any others are removed, to be retried."""
        for key in sorted(series, reverse=True):
            runs = {}
            for seed in series[key]:
                if (outcome := self.load(key, seed, horizon)) and outcome.status == "ok":
                    runs[seed] = outcome
                else:
                    self._path(key, seed).unlink(missing_ok=True)
            if runs:
                return key, runs
        return "", {}

    def _has_sweep(self) -> bool:
        try:
            return bool(self.sweep())
        except ValueError:
            return False

    def _path(self, key: str, seed: int) -> Path:
        return self.folder / "runs" / f"{key}-{seed}.json"


def _from_version_1(record: dict[str, Any], horizon: int) -> dict[str, Any]:
    """Version 1 had five measures and two curves, and its runs all reached the horizon."""
    if record["status"] != "ok":
        return record | {"curves": {}}
    names = ("regret", "late_regret", "gap", "reward", "seconds_per_round")
    curves = {name: record[f"{name}_curve"] for name in ("regret", "gap")}
    return {
        "status": "ok",
        "exact": record["exact"],
        "measures": {name: record[name] for name in names} | {"rounds": float(horizon)},
        "curves": curves | {"round": checkpoints(horizon)},
    }


def write_atomically(path: Path, contents: bytes) -> None:
    """Afterwards `path` is whole: new, or as it was."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(contents)
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)
