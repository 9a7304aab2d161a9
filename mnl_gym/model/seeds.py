"""Independent random streams, one for each purpose."""

import zlib

import numpy as np


def stream(seed: int | None, purpose: str) -> np.random.Generator:
    """A generator unrelated to `default_rng(seed)` and to the same seed's other purposes.

    Gymnasium gives `reset(seed=s)` and `action_space.seed(s)` the stream `default_rng(s)`.
    Sharing it would tie an agent's draws to its customers'.

    Args:
        seed: None gives fresh randomness.
        purpose: any text. Each text has a stream of its own.
    """
    key = zlib.crc32(f"mnl_gym/{purpose}".encode())
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(key,)))
