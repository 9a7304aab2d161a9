"""A sweep written as TOML. Its keys are the arguments of `compare`."""

import tomllib
from pathlib import Path
from typing import Any

_KEYS: dict[str, tuple[type, ...]] = {
    "envs": (list, str),
    "agents": (list, dict, str),
    "seeds": (int, list),
    "settings": (dict,),
    "sweep": (dict,),
    "batch": (int,),
    "jobs": (int,),
    "scheduler": (str,),
    "time_limit": (int, float),
    "out": (str,),
}


def read_sweep_file(path: Path) -> dict[str, Any]:
    """The file's keys. An agent's or environment's file is found relative to it."""
    try:
        sweep = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from None
    for key, value in sweep.items():
        if key not in _KEYS:
            raise ValueError(f"{path} has the unknown key {key!r}; the keys are {', '.join(_KEYS)}")
        if not isinstance(value, _KEYS[key]):
            kinds = " or ".join(kind.__name__ for kind in _KEYS[key]).replace("dict", "table")
            raise ValueError(f"in {path}, {key} must be of type {kinds}, not {value!r}")

    def locate(entry: Any) -> Any:
        if isinstance(entry, dict):
            return {label: locate(each) for label, each in entry.items()}
        if isinstance(entry, list):  # several, or a name followed by its keywords
            return [each if isinstance(each, dict) else locate(each) for each in entry]
        if not isinstance(entry, str) or ".py:" not in entry:
            return entry
        file, _, rest = entry.partition(".py:")
        return f"{path.parent / Path(file).expanduser()}.py:{rest}"

    return sweep | {key: locate(sweep[key]) for key in ("envs", "agents") if key in sweep}
