"""A log's fields as an archive's header and arrays, and back."""

import zipfile
from dataclasses import asdict
from os import PathLike
from typing import Any, Protocol

import numpy as np
from scipy.sparse import csr_array, issparse

from mnl_gym.logs.archive import Arrays, Header, labels_of
from mnl_gym.logs.reading.design import Design
from mnl_gym.model.arrays import Floats
from mnl_gym.model.likelihood import Choices

#: Version 1 lacks `data.forced`, sparse features, the fields from `columns` on, and some of the
#: design's.
FORMAT, VERSION = "mnl-gym log", 2

#: Each array's type and axes: n situations, R rows, F feature vectors, N items and d features.
_ARRAYS = {
    "data.features": (np.float64, "Fd"),
    "data.rows": (np.int64, "R"),
    "data.starts": (np.int64, "s"),
    "data.bought": (np.float64, "R"),
    "data.visits": (np.float64, "n"),
    "data.forced": (np.bool_, "n"),
    "row_items": (np.int64, "R"),
    "row_revenues": (np.float64, "R"),
    "features": (np.float64, "Nd"),
    "revenues": (np.float64, "N"),
    "propensities": (np.float64, "n"),
    "customers": (np.int64, "n"),
    "chronology": (np.int64, "n"),
    "baskets": (np.float64, "n"),
    "sparse.data": (np.float64, "z"),
    "sparse.indices": (np.int64, "z"),
    "sparse.indptr": (np.int64, "p"),
}
#: The fields that map names to arrays, and those arrays' axes.
_MAPPINGS = {"columns": "F", "panels": "n"}
_TUPLES = ("items", "names", "varying", "notes")


class _Log(Protocol):
    """A `ChoiceLog`. Its other fields are read with `vars`; this one is worked out on demand."""

    @property
    def features(self) -> Floats: ...


def pack(log: _Log) -> tuple[Header, Arrays]:
    """A log as an archive's header and arrays."""
    fields: dict[str, Any] = vars(log) | {"features": log.features}
    data, design = fields["data"], fields["design"]
    header = {
        "format": FORMAT,
        "version": VERSION,
        "outside": None if data.outside == -np.inf else data.outside,
        "design": asdict(design) if design else None,
        **{name: fields[name] for name in _TUPLES},
        "withdrawn": fields["withdrawn"],
        "provisional": fields["provisional"],
        **{name: list(fields[name]) for name in _MAPPINGS},
    }
    every = fields | {f"data.{name}": value for name, value in data._asdict().items()}
    if issparse(data.features):
        x = every.pop("data.features")
        every |= {f"sparse.{part}": getattr(x, part) for part in ("data", "indices", "indptr")}
    arrays = {name: every[name] for name in _ARRAYS if every.get(name) is not None}
    if not len(data.forced):
        del arrays["data.forced"]
    for name in _MAPPINGS:
        arrays |= {f"{name}.{k}": array for k, array in enumerate(fields[name].values())}
    return header, arrays


def is_saved_log(path: str | PathLike[str]) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return "header.npy" in archive.namelist()


def unpack(header: Header, arrays: Arrays) -> dict[str, Any]:
    """The keywords of `ChoiceLog`. Kernels check no indices, so the arrays are checked here."""
    sizes = {"N": len(header["items"]), "d": len(header["names"])}
    kind: type
    for name, array in arrays.items():
        if (family := name.partition(".")[0]) in _MAPPINGS:
            kind, axes = np.float64 if array.dtype.kind == "f" else np.int64, _MAPPINGS[family]
        else:
            kind, axes = _ARRAYS[name]
        shape = tuple(sizes.setdefault(a, size) for a, size in zip(axes, array.shape, strict=False))
        if (
            array.dtype.kind != np.dtype(kind).kind
            or array.ndim != len(axes)
            or array.shape != shape
        ):
            raise ValueError(f"{name} has the wrong type or shape")
        signed = array.ndim == 2 or (kind is np.float64 and family in ("columns", "sparse"))
        if not np.isfinite(array).all() or (not signed and array.min(initial=0) < 0):
            raise ValueError(f"{name} holds impossible values")
        arrays[name] = np.ascontiguousarray(array, kind)  # Windows may have saved 32-bit integers
    if "sparse.data" in arrays:
        shape = (sizes.setdefault("F", sizes["p"] - 1), sizes["d"])
        x = csr_array(
            tuple(arrays.pop(f"sparse.{part}") for part in ("data", "indices", "indptr")), shape
        )
        x.check_format()
        arrays["data.features"] = x
    for family in _MAPPINGS:
        names = header.get(family, [])
        arrays[family] = {name: arrays.pop(f"{family}.{k}") for k, name in enumerate(names)}
    starts = arrays["data.starts"]
    if (
        (len(starts), starts[0], starts[-1]) != (sizes["n"] + 1, 0, sizes["R"])
        or (np.diff(starts) < 0).any()
        or arrays["data.rows"].max(initial=0) >= sizes["F"]
        or arrays["row_items"].max(initial=0) >= sizes["N"]
    ):
        raise ValueError("its rows are out of range")
    outside = -np.inf if header["outside"] is None else float(header["outside"])
    parts = {name[5:]: arrays.pop(name) for name in list(arrays) if name.startswith("data.")}
    header["items"] = labels_of(header["items"])
    fields: dict[str, Any] = {"row_revenues": None, "revenues": None} | arrays
    fields |= {name: tuple(header[name]) for name in _TUPLES}
    fields["withdrawn"] = tuple(labels_of(header.get("withdrawn", [])))
    fields["provisional"] = int(header.get("provisional", 0))
    design = Design(**header["design"]) if header["design"] else None
    return fields | {"data": Choices(**parts, outside=outside), "design": design}
