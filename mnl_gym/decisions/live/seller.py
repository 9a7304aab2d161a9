"""`Seller`: `adaptive` behind a shop's own labels, with outcomes that come when they come."""

import math
import threading
import zlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd

from mnl_gym.agent import Problem, find_agent
from mnl_gym.decisions.live.book import NOTHING, Book, Entry
from mnl_gym.decisions.live.past import continuing
from mnl_gym.decisions.live.shelf import Shelf
from mnl_gym.decisions.live.storage import SellerState, load_state, save_state
from mnl_gym.decisions.rules import Counts, Labels, rule_columns
from mnl_gym.logs.items import Items, log_of
from mnl_gym.logs.log import ChoiceLog
from mnl_gym.logs.reading import cells
from mnl_gym.logs.reading.columns import Names
from mnl_gym.logs.reading.files import TableLike
from mnl_gym.logs.reading.spelling import key, match
from mnl_gym.model.arrays import whole
from mnl_gym.model.seeds import stream


@dataclass(frozen=True)
class Offer:
    """What to show one visitor."""

    id: int  #: to give to `Seller.record`
    items: list[Hashable]  #: in the catalogue's labels


class Seller:
    """Makes an offer to each visitor, and learns from the outcomes. Threads may share one.

    Args:
        catalog: a table or file with a row for each item.
        item: its column of labels; by default the log's, or else `"item"`.
        features: a formula over its columns, as for `read_log`; by default the log's, or none.
        revenue: its column of what a sale earns; by default the log's.
        capacity: the most items in an offer.
        log: past visits to start from.
        seed: for exploring.
        must_include: items that are offered whenever they are available.
        exclude: items that are never offered.
        min_items: the fewest items in an offer, if that many are available.
        at_most: one column, and the most items for each of its values, as for `recommend`.
        max_unanswered: how many offers can await an outcome. Past that the oldest is dropped, as
            if it had never been made.
    """

    def __init__(
        self,
        catalog: TableLike,
        *,
        item: Names | None = None,
        features: Names | None = None,
        revenue: str | None = None,
        capacity: int,
        log: ChoiceLog | None = None,
        seed: int = 0,
        must_include: Labels = (),
        exclude: Labels = (),
        min_items: int = 0,
        at_most: Counts | None = None,
        max_unanswered: int = 100_000,
    ) -> None:
        groups = rule_columns(at_most)["groups"]
        if log is None:
            items = Items.read(
                catalog,
                item=item or "item",
                features=features or "1",
                revenue=revenue,
                groups=groups,
            )
        else:
            items, log = continuing(log, catalog, item, features, revenue, groups)
        rules = {
            "capacity": whole("capacity", capacity),
            "must_include": _as_text(must_include),
            "exclude": _as_text(exclude),
            "min_items": whole("min_items", min_items, 0),
            "at_most": {column: _counts(most) for column, most in (at_most or {}).items()},
        }
        seed = whole("seed", seed, 0)
        stamp = zlib.crc32(f"{seed} {len(log or ())}".encode())
        book = Book(whole("max_unanswered", max_unanswered), stamp)
        self._start(SellerState(seed, rules, log, [items], book))

    def offer(self, available: Iterable[Hashable] | None = None) -> Offer:
        """The offer for the next visitor.

        Args:
            available: the labels of the items in stock. By default all are, but for any that the
                catalogue marks in the log's `available` column.
        """
        with self._lock:
            shelf, book, versions = self._shelf, self._state.book, self._state.versions
            on_sale = shelf.on_sale(available)
            for entry in book.release():
                self._agent.update(self._observation(entry))
            obs = {"features": shelf.features, "revenues": shelf.revenues, "available": on_sale}
            places = np.sort(shelf.places[self._agent.act(obs, partial(shelf.best, on_sale))])
            labels = versions[-1].labels
            return Offer(book.add(len(versions) - 1, places), [labels[k] for k in places.tolist()])

    def record(self, offer_id: int, bought: Hashable | None = None) -> None:
        """Note an offer's outcome, once, at any later time. A refused call changes nothing.

        Args:
            offer_id: the offer's `id`.
            bought: the label of the item bought, or None if the visitor bought nothing.
        """
        with self._lock:
            book, slot = self._state.book, NOTHING
            entry = book.unanswered(whole("offer_id", offer_id, 0))
            if bought is not None:
                labels = self._state.versions[entry.version].labels
                shown = [labels[k] for k in entry.places.tolist()]
                if (slot := _slot(bought, shown, labels)) < 0:
                    raise ValueError(
                        f"{bought!r} was not in offer {offer_id}, which had {shown}. For no "
                        "purchase, give None"
                    )
            book.answer(entry.id, slot)

    def update_catalog(self, catalog: TableLike) -> None:
        """Sell from this catalogue from now on. What was learned of each label is kept.

        Args:
            catalog: the whole catalogue, with the same columns as before.
        """
        with self._lock:
            last = self._state.versions[-1]
            items = Items.read(catalog, like=last.design, groups=list(last.groups))
            self._learn_afresh([*self._state.versions, items])

    @property
    def log(self) -> ChoiceLog:
        """The starting log, and then every offer with an outcome, in the order they were made."""
        with self._lock:
            book = self._state.book
            log = self._log(self._state.versions, answered := book.answered())
            return replace(log, provisional=len(answered) - len(book.ready()))

    def save(self, path: str | PathLike[str]) -> None:
        """Write one versioned file. A failure leaves any earlier file as it was.

        Args:
            path: the file, under any name.
        """
        with self._lock:
            save_state(self._state, path)
            self._learn_afresh(self._state.versions)  # as `load` does, so that both go on alike

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """The seller that `save` wrote, with its unanswered offers.

        Args:
            path: the file.
        """
        seller = cls.__new__(cls)
        seller._start(load_state(path))
        return seller

    def _start(self, state: SellerState) -> None:
        self._state, self._lock = state, threading.Lock()
        self._learn_afresh(state.versions)

    def _learn_afresh(self, versions: list[Items]) -> None:
        """Give the whole log to a new agent. If `versions` is refused, nothing changes."""
        state, book = self._state, self._state.book
        log = self._log(versions, book.ready())
        shelf = Shelf(versions, log, state.rules)
        problem = Problem(
            n_items=len(log.items),
            capacity=min(state.rules["capacity"], len(log.items)),
            dim=len(log.names),
            horizon=1,  # `adaptive` takes a shop that outlives its horizon to have no end in sight
            fixed_design=True,
            controls_offers=True,
            outside_weight=math.exp(log.data.outside),
            feature_bound=float(np.linalg.norm(shelf.features, axis=1).max()),
            revenue_bound=float(shelf.revenues.max()),
            theta_bound=None,
            availability=True,
            **shelf.grouping,
        )
        seed = int(stream(state.seed, "seller").integers(2**31)) + book.made
        agent: Any = find_agent("adaptive")(problem, seed)
        self._agent, self._shelf, state.versions = agent.fit(log), shelf, versions
        book.release()

    def _log(self, versions: list[Items], entries: Sequence[Entry]) -> ChoiceLog:
        version = np.array([entry.version for entry in entries], np.int64)
        slots = np.array([entry.slot for entry in entries], np.int64)
        offers = [entry.places for entry in entries]
        return log_of(versions, version, offers, slots, self._state.past)

    def _observation(self, entry: Entry) -> dict[str, Any]:
        items, features = self._shelf.as_shown(entry.version, entry.places)
        sold = entry.slot != NOTHING
        return {
            "offered": items,
            "offered_features": features,
            "choice": items[entry.slot] if sold else len(self._shelf.revenues),
            "chosen_slot": entry.slot if sold else len(items),
        }


def _slot(bought: Hashable, shown: list[Hashable], labels: Sequence[Hashable]) -> int:
    """Where `bought`, in any spelling that the catalogue allows, is among those `shown`; or -1."""
    if isinstance(bought, bool | np.bool_) or bought is pd.NA:  # False would pass for the label 0
        return -1
    if bought not in shown and (place := match([bought], labels)[0]) >= 0:
        bought = labels[place]
    return shown.index(bought) if bought in shown else -1


def _as_text(labels: Labels) -> list[Any]:
    """Labels in a form that JSON keeps."""
    listed = [labels] if isinstance(labels, str) or not isinstance(labels, Iterable) else labels
    return [parts if len(parts := key(label)) > 1 else parts[0] for label in listed]


def _counts(most: int | Mapping[Any, int]) -> int | dict[str, int]:
    if not isinstance(most, Mapping):
        return whole("at_most", most, 0)
    return {cells.text(value): whole("at_most", count, 0) for value, count in most.items()}
