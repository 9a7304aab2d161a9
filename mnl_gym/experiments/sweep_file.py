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
    "out": (str,),
}


def read_sweep_file(path: Path) -> dict[str, Any]:
    """The file's keys. An agent's file is found relative to it."""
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

    def locate(agent: Any) -> Any:
        if isinstance(agent, list) and agent:
            return [locate(agent[0]), *agent[1:]]
        if not isinstance(agent, str) or ".py:" not in agent:
            return agent
        file, _, rest = agent.partition(".py:")
        return f"{path.parent / Path(file).expanduser()}.py:{rest}"

    for key in ("envs", "agents"):
        if isinstance(sweep.get(key), str):
            sweep[key] = [sweep[key]]
    if isinstance(agents := sweep.get("agents", []), dict):
        return sweep | {"agents": {label: locate(agent) for label, agent in agents.items()}}
    return sweep | {"agents": [locate(agent) for agent in agents]}
