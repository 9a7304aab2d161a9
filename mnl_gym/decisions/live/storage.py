"""A seller as one file. It holds what happened, and not what was learned from it."""

import secrets
from dataclasses import asdict, dataclass, replace
from os import PathLike
from typing import Any

import numpy as np

from mnl_gym.decisions.live.book import Book, Entry
from mnl_gym.logs.archive import Arrays, Header, labels_of, reading, write
from mnl_gym.logs.items import Items
from mnl_gym.logs.log import ChoiceLog
from mnl_gym.logs.reading.design import Design
from mnl_gym.logs.store import pack, unpack

FORMAT, VERSION = "mnl-gym seller", 1


@dataclass
class SellerState:
    """All that a seller is made from."""

    seed: int
    rules: dict[str, Any]  #: the keywords of `shop_rules`, as plain data
    past: ChoiceLog | None
    versions: list[Items]  #: the catalogues, today's last
    book: Book


def save_state(state: SellerState, path: str | PathLike[str]) -> None:
    book, entries = state.book, state.book.entries()
    header: Header = {
        "format": FORMAT,
        "version": VERSION,
        "seed": state.seed,
        "rules": state.rules,
        "max_unanswered": book.max_unanswered,
        "made": book.made,
        "design": asdict(state.versions[-1].design),
        "unavailable": state.versions[-1].unavailable,
        "catalogues": [
            {
                "labels": v.labels,
                "values": v.values,
                "revenues": v.revenues.tolist(),
                "groups": v.groups,
            }
            for v in state.versions
        ],
    }
    offers = [(e.id, e.version, len(e.places), e.slot) for e in entries]
    arrays: Arrays = {
        "offers": np.array(offers, np.int64).reshape(-1, 4),
        "places": np.concatenate([np.zeros(0, np.int64), *(e.places for e in entries)]),
    }
    if state.past is not None:
        header["past"], own = pack(state.past)
        arrays |= {f"past/{name}": array for name, array in own.items()}
    write(path, header, arrays)


def load_state(path: str | PathLike[str]) -> SellerState:
    with reading(path, "seller", VERSION) as (header, arrays):
        design, past = Design(**header["design"]), None
        versions = [
            Items.of(
                labels_of(v["labels"]), v["values"], np.array(v["revenues"]), design, v["groups"]
            )
            for v in header["catalogues"]
        ]
        versions[-1] = replace(versions[-1], unavailable=header.get("unavailable", []))
        if "past" in header:
            own = {n.removeprefix("past/"): a for n, a in arrays.items() if n.startswith("past/")}
            past = ChoiceLog(**unpack(header["past"], own))
        places, ends = arrays["places"], arrays["offers"][:, 2].cumsum().tolist()
        entries = (
            Entry(id_, version, places[end - size : end], slot)
            for (id_, version, size, slot), end in zip(arrays["offers"].tolist(), ends, strict=True)
        )
        book = Book(header["max_unanswered"], secrets.randbits(32), header["made"], entries)
        return SellerState(header["seed"], header["rules"], past, versions, book)
