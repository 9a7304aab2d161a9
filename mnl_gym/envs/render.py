"""A round as text or as a picture."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mnl_gym.model.arrays import Bools, Floats, Ints


class Scene(NamedTuple):
    """The last customer's round, and the score so far."""

    round: int
    horizon: int
    regret: float
    revenues: Floats  #: as that customer saw them
    offered: Ints  #: it may be padded with N
    choice: int
    available: Bools | None = None


def render(mode: str | None, scene: Scene) -> str | NDArray[np.uint8] | None:
    if mode is None:
        return None
    status = f"round {scene.round}/{scene.horizon}, regret {scene.regret:.3f}"
    if scene.available is not None:
        status += f", {scene.available.sum()} items available"
    offered = scene.offered[scene.offered < len(scene.revenues)]
    return (_text if mode == "ansi" else _picture)(status, scene.revenues, offered, scene.choice)


def _text(status: str, revenues: Floats, offered: Ints, choice: int) -> str:
    bought = f"item {choice}" if choice < len(revenues) else "nothing"
    return f"{status}\noffered {offered.tolist()}, bought {bought}\n"


def _picture(status: str, revenues: Floats, offered: Ints, choice: int) -> NDArray[np.uint8]:
    """The catalogue's revenues as bars, with the last offer and purchase picked out."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.2), dpi=100, layout="constrained")
    axes = figure.subplots()
    for label, colour, items in (
        ("catalogue", "#CCCCCC", np.arange(len(revenues))),
        ("offered", "#0072B2", offered),
        ("bought", "#E69F00", offered[offered == choice]),
    ):
        width = float(np.clip(300 / len(revenues), 1.5, 20))
        axes.vlines(items, 0, revenues[items], colour, label=label, linewidth=width)
    axes.set(title=status, xlabel="item", ylabel="revenue", ylim=(0, None))
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    pixels, (columns, rows) = FigureCanvasAgg(figure).print_to_buffer()  # type: ignore[no-untyped-call]
    return np.frombuffer(pixels, np.uint8).reshape(rows, columns, 4)[..., :3].copy()
