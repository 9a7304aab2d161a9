"""Names, settings and options as text: `name[key=value,...]` in, and plain JSON values out."""

import ast
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mnl_gym.experiments.storage.digest import Digest

_WORDS = {"true": True, "false": False, "none": None, "inf": math.inf}
#: A longer array is shown by its shape and a digest.
_SHOWN = 12


def listed(given: Any) -> list[Any]:
    """One environment or agent, or several, as a list."""
    several = isinstance(given, Iterable) and not isinstance(given, str | type)
    return list(given) if several and not _is_pair(given) else [given]


def named(given: Any) -> tuple[Any, dict[str, Any]]:
    """A thing and its keywords, from `thing`, `"name[key=value]"` or `(thing, keywords)`."""
    if _is_pair(given):
        thing, keywords = named(given[0])
        return thing, keywords | dict(given[1])
    return parse_named(given) if isinstance(given, str) else (given, {})


def short_name(thing: Any) -> str:
    """A name without the folders of an absolute path, or else a class's or function's own."""
    if isinstance(thing, str):
        return Path(thing).name if Path(thing).is_absolute() else thing
    return str(getattr(thing, "__name__", None) or plain(thing))


def numbered(names: Iterable[str]) -> list[str]:
    """The names, with " #2" and so on after those that repeat."""
    seen, distinct = Counter[str](), []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return distinct


def parse_named(text: str) -> tuple[str, dict[str, Any]]:
    """`ucb-mnl[radius=2,refit=every]` as a name and its keywords."""
    opening = re.search(r"\[(?![^\[\]]*\].*\.py:)", text)  # but not of a pair in a file's path
    if not opening:
        return text.strip(), {}
    if not text.endswith("]"):
        raise ValueError(f"{text!r} lacks a closing bracket; write name[key=value,key=value]")
    pairs = map(split_pair, _split(text[opening.end() : -1]))
    return text[: opening.start()].strip(), {key: parse_value(value) for key, value in pairs}


def split_pair(text: str) -> tuple[str, str]:
    key, _, value = (part.strip() for part in text.partition("="))
    if not key.isidentifier() or not value:
        raise ValueError(f"expected key=value, not {text!r}")
    return key, value


def parse_value(text: str) -> Any:
    """A number, list, true, false or none; anything else is a string."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return _WORDS.get(text.lower(), text)


def parse_values(text: str) -> list[Any]:
    return [parse_value(part) for part in _split(text)]


def parse_grid(texts: Iterable[str]) -> dict[str, list[Any]]:
    """Each key's values, from `key=a,b`. A key that comes again adds to them."""
    grid: dict[str, list[Any]] = {}
    for key, text in map(split_pair, texts):
        grid.setdefault(key, []).extend(parse_values(text))
    return grid


def check_values(name: str, values: Any) -> None:
    if isinstance(values, str) or not isinstance(values, Collection) or len(values) == 0:
        raise ValueError(f"{name} needs a list of values, not {values!r}")


def parse_seeds(text: str) -> int | Sequence[int]:
    """A count `20`, a range `100-119` with both ends, or a list `3,5,8`."""
    if span := re.fullmatch(r"(\d+)-(\d+)", text):
        return range(int(span[1]), int(span[2]) + 1)
    return parse_values(text) if "," in text else parse_value(text)


def plain(value: Any) -> Any:
    """`value` as JSON can hold it. What it cannot hold is named, and told apart by a digest."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    name = getattr(value, "__name__", type(value).__name__)
    if isinstance(value, list | tuple | np.ndarray):
        try:
            array = value if isinstance(value, np.ndarray) else np.array(value, dtype=object)
        except ValueError:  # it lists arrays of different shapes
            array = np.fromiter(value, object)
        if array.size <= _SHOWN:
            return [plain(item) for item in value] if array.ndim else plain(array.item())
        name = f"array {'×'.join(map(str, array.shape))}"
    return f"{name} #{Digest(value).hex[:6]}"


def spell(keywords: Mapping[str, Any]) -> str:
    """Plain keywords as `key=value, key=value`."""
    return ", ".join(f"{key}={value}" for key, value in keywords.items())


def _is_pair(given: Any) -> bool:
    return isinstance(given, list | tuple) and len(given) == 2 and isinstance(given[1], Mapping)


def _split(text: str) -> list[str]:
    """Split at the commas outside brackets and quotes."""
    parts, depth, quote = [""], 0, ""
    for character in text:
        if quote:
            quote = "" if character == quote else quote
        elif character in "'\"" and not parts[-1][-1:].isalnum():  # not the one in O'Brien
            quote = character
        elif character == "," and depth == 0:
            parts.append("")
            continue
        else:
            depth += (character in "[({") - (character in "])}")
        parts[-1] += character
    return [part.strip() for part in parts if part.strip()]
