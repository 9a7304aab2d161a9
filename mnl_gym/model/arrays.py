"""Array types, and checks that turn a caller's argument into one or name what is wrong."""

import math
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def floats(
    name: str, value: ArrayLike, *ndims: int, nonnegative: bool = False, minus_inf: bool = False
) -> Floats:
    """A finite, C-ordered copy of `value` with one of the given numbers of dimensions.

    Args:
        name: the argument's name, for the `ValueError`.
        value: what the caller gave.
        *ndims: the numbers of dimensions that it may have.
        nonnegative: whether to refuse a negative number.
        minus_inf: whether to allow -inf.
    """
    try:
        array = np.array(value, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from None
    if array.ndim not in ndims:
        wanted = " or ".join(map(str, ndims))
        raise ValueError(f"{name} must have {wanted} dimension(s), but has shape {array.shape}")
    if not (array < np.inf if minus_inf else np.isfinite(array)).all():
        raise ValueError(f"{name} holds NaN or an infinite value")
    if nonnegative and (array < 0).any():
        raise ValueError(f"{name} must not be negative, but holds {array.min():g}")
    return array


def indices(name: str, value: ArrayLike, ndim: int, most: int) -> Ints:
    """A copy of `value` as whole numbers from 0 to `most`."""
    if isinstance(value, np.ndarray) and value.dtype.kind == "i" and value.ndim == ndim:
        in_range = value.size and 0 <= value.min() <= value.max() <= most
        if in_range:
            return np.array(value, np.int64, order="C")
    array = floats(name, value, ndim)
    wrong = (array < 0) | (array > most) | (array != np.floor(array))
    if wrong.any():
        raise ValueError(
            f"{name} must hold whole numbers from 0 to {most}, not {array[wrong][0]:g}"
        )
    return array.astype(np.int64)


def distinct_items(name: str, value: ArrayLike, n_items: int) -> Ints:
    """A copy of `value` as an offer from a catalogue of `n_items`."""
    items = indices(name, value, 1, n_items - 1)
    if len(set(items.tolist())) < len(items):
        raise ValueError(f"{name} lists an item twice: {items.tolist()}")
    return items


def flags(name: str, value: ArrayLike, length: int) -> Bools:
    """A copy of `value` as `length` booleans."""
    array = floats(name, value, 1)
    if len(array) != length or ((array != 0) & (array != 1)).any():
        raise ValueError(f"{name} must hold a boolean for each of the {length} items")
    return array.astype(np.bool_)


def shares(name: str, value: ArrayLike) -> Floats:
    """A vector of probabilities that sum to 1."""
    array = floats(name, value, 1, nonnegative=True)
    if abs(array.sum() - 1) > 1e-6:
        raise ValueError(f"{name} must sum to 1, not {array.sum():g}")
    return array / float(array.sum())


def whole(name: str, value: object, least: int = 1) -> int:
    """A whole number that is at least `least`.

    Args:
        name: the argument's name, for the `ValueError`.
        value: what the caller gave.
        least: the smallest that it may be.
    """
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, at least {least}, not {value!r}")
    return int(value)


def positive(name: str, value: object, *, or_zero: bool = False) -> float:
    """A finite number above zero.

    Args:
        name: the argument's name, for the `ValueError`.
        value: what the caller gave.
        or_zero: whether to allow zero.
    """
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and (number > 0 or (or_zero and number == 0)):
            return number
    kind = "non-negative" if or_zero else "positive"
    raise ValueError(f"{name} must be a finite {kind} number, not {value!r}")


def probability(name: str, value: object) -> float:
    """A number strictly between 0 and 1.

    Args:
        name: the argument's name, for the `ValueError`.
        value: what the caller gave.
    """
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {value!r}")
    return float(value)
