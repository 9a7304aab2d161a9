"""Stable-Baselines3 draws from NumPy's and torch's global generators. This gives it its own."""

from typing import Any

import numpy as np
import torch

from agents.rl.scaling import Scaling


class Sandbox:
    """Within it, torch has one thread and the global generators continue a private stream.

    The policy's inputs then come from the bridge, which has applied the scaling.
    """

    def __init__(self, seed: int, scaling: Scaling) -> None:
        self._scaling = scaling
        self._numpy: Any = np.random.RandomState(seed).get_state()
        self._torch = torch.Generator().manual_seed(seed).get_state()
        self._threads = 1

    def __enter__(self) -> None:
        self._swap()

    def __exit__(self, *_: object) -> None:
        self._swap()

    def _swap(self) -> None:
        self._scaling.applied = not self._scaling.applied
        theirs = np.random.get_state(legacy=False), torch.get_rng_state(), torch.get_num_threads()  # noqa: NPY002
        np.random.set_state(self._numpy)  # noqa: NPY002
        torch.set_rng_state(self._torch)
        torch.set_num_threads(self._threads)
        self._numpy, self._torch, self._threads = theirs
