"""What figures and tables call the scenarios, settings and measures."""

import re
from collections.abc import Sequence
from typing import Any

from mnl_gym.envs.tasks import unversioned
from mnl_gym.experiments.notation import numbered
from mnl_gym.experiments.row import Row
from mnl_gym.logs.text import printable

_SYMBOLS = {"n_items": "N", "capacity": "K", "dim": "d", "horizon": "T", "theta_norm": "|θ|"}
_SETTINGS = {
    "n_items": "Items N",
    "capacity": "Capacity K",
    "dim": "Features d",
    "horizon": "Horizon T",
    "theta_norm": "Norm of θ",
}
#: The measures by which agents can be ranked; the lowest wins.
SCORES = {
    "regret": "Total regret",
    "late_regret": "Regret in the last fifth",
    "gap": "Final gap",
    "loss": "Share of the best revenue lost",
    "late_loss": "Share lost in the last fifth",
}
_CURVES = {
    "regret": "Cumulative regret",
    "gap": "Gap",
    "loss": "Share of revenue lost",
    "seconds_per_round": "Time a round (µs)",
    "theta_error": "Error of the estimate of θ",
    "dropped": "Items dropped",
}


def curve_name(measure: str) -> str:
    return _CURVES.get(measure) or f"Cumulative {measure.replace('_', ' ')}"


def setting_name(setting: str) -> str:
    return _SETTINGS.get(setting) or setting.replace("_", " ").capitalize()


def scenario_titles(rows: Sequence[Row], given: Sequence[str] | None = None) -> list[str]:
    """For one row of each scenario: its name, and the settings that tell it from its namesakes."""
    if given is not None:
        titles = [given] if isinstance(given, str) else list(given)
        if len(titles) != len(rows):
            raise ValueError(f"give {len(rows)} titles, one for each scenario, not {len(titles)}")
        return [printable(str(title)) for title in titles]
    titles = []
    for row in rows:
        namesakes = [_settings(other) for other in rows if other.name == row.name]
        own = [
            f"{_SYMBOLS.get(key, key.replace('_', ' '))} = {value}"
            for key, value in _settings(row).items()
            if any(other.get(key) != value for other in namesakes)
        ]
        titles.append(printable(", ".join([unversioned(row.name), *own])))
    return numbered(titles)


def split_math(text: str, math: bool) -> list[str]:
    """Plain text at the even places and, if `math`, each `$formula$` at the odd ones."""
    return re.split(r"(\$[^$]+\$)", printable(text)) if math else [printable(text)]


def _settings(row: Row) -> dict[str, Any]:
    return row.settings | {"batch": row.batch}
