"""Whether `recommend`'s uplift interval is true of shops that its model does not describe.

    python benchmarks/decisions.py [--logs 200] [--first-seed 10000] [WORLD ...]

Each shop has 12 items at prices from 5 to 15, and offers 3 to each of 20,000 visitors. Half of
them see its usual shelf, which is a good one in even seeds and a random one in odd seeds. The
rest see items at random. The model is given the price, and whatever else the world's name says.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

import mnl_gym

ITEMS, CAPACITY, VISITS = 12, 3, 20_000
#: A true uplift of this share of the baseline's revenue counts as large.
LARGE = 0.15


@dataclass
class Shop:
    """A logit shop with no surprises, which each world then changes."""

    generator: np.random.Generator
    good_shelf: bool
    visits: int = VISITS
    formula: str = "price"
    nests: Any = None
    columns: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.price = self.generator.uniform(5, 15, ITEMS).round(2)
        #: (classes, items); the classes are equally common
        self.utility = (self.generator.uniform(-1, 1) - 0.2 * self.price)[None]
        self.classes = np.zeros(self.visits, np.int64)
        self.extra: Any = 0.0  #: on the logged rows' utilities, but not on today's
        self.slots = np.zeros(CAPACITY)  #: the utility of each place
        self.shown: Any = None
        self.collected: mnl_gym.ChoiceLog | None = None

    def with_effects(self, spread: float = 0.5) -> None:
        self.utility = self.utility + self.generator.normal(0, spread, ITEMS)

    def with_classes(self) -> None:
        """Bargain hunters, and others who mind prices little; each class has its favourites."""
        tastes = np.stack((2 - 0.4 * self.price, -0.5 - 0.05 * self.price))
        self.utility = tastes + self.generator.normal(0, 0.7, (2, ITEMS))
        self.classes = self.generator.integers(2, size=self.visits)

    def offer(self, leaning: Any = 0.0) -> None:
        """Show the usual shelf to half of the visitors, and to the rest a draw by `leaning`."""
        worth = np.exp(self.utility).mean(axis=0) * self.price
        ranking = np.argsort(-worth) if self.good_shelf else self.generator.permutation(ITEMS)
        self.usual = ranking[:CAPACITY]
        noise = self.generator.gumbel(size=(self.visits, ITEMS))
        self.shown = np.argsort(-(leaning + noise), axis=1)[:, :CAPACITY]
        self.shown[self.generator.random(self.visits) < 0.5] = self.usual

    def chances(self, items: Any, utility: Any) -> Any:
        v = np.exp(utility)
        if self.nests is not None:  # a nested logit of scale 0.5
            together = self.nests[items][..., None] == self.nests[items][..., None, :]
            v = v**2 / np.sqrt((together * v[..., None, :] ** 2).sum(axis=-1))
        return v / (1 + v.sum(axis=-1, keepdims=True))

    def revenue(self, items: Any) -> float:
        items = np.array(items, np.int64)
        utility = self.utility[:, items] + self.slots[: len(items)]
        return float(np.mean(self.chances(items, utility) @ self.price[items]))

    def log(self) -> mnl_gym.ChoiceLog:
        shown = self.shown
        utility = self.utility[self.classes[:, None], shown] + self.slots + self.extra
        ends = self.chances(shown, utility).cumsum(axis=1)
        picks = (self.generator.random((self.visits, 1)) > ends).sum(axis=1, keepdims=True)
        columns = {
            "visit": np.arange(self.visits)[:, None],
            "item": shown,
            "price": self.price[shown],
        }
        columns |= {"bought": picks == np.arange(CAPACITY)} | self.columns
        table = pd.DataFrame(
            {n: np.broadcast_to(c, shown.shape).ravel() for n, c in columns.items()}
        )
        return mnl_gym.read_log(
            table, situation="visit", chosen="bought", features=self.formula, revenue="price"
        )


def exact(shop: Shop) -> None:
    shop.offer()


def effects(shop: Shop) -> None:
    shop.with_effects()
    shop.offer()


def traits(shop: Shop) -> None:
    """Weekend visitors buy more and mind prices less, and some items are shown mostly to them."""
    shop.utility = shop.utility + np.stack((0 * shop.price, 0.5 + 0.05 * shop.price))
    shop.classes = shop.generator.integers(2, size=shop.visits)
    shop.formula, shop.columns = "price * weekend", {"weekend": shop.classes[:, None]}
    shop.offer(shop.generator.normal(0, 1, (2, ITEMS))[shop.classes])


def nests(shop: Shop) -> None:
    shop.nests = shop.generator.permutation(ITEMS) % 3
    shop.utility = shop.utility + 1
    shop.offer()


def mixture(shop: Shop) -> None:
    shop.with_classes()
    shop.offer()


def price_mixture(shop: Shop) -> None:
    """The classes differ only in how they mind prices, which leaves little trace in the items."""
    shop.with_classes()
    shop.utility = np.stack((2 - 0.4 * shop.price, 0.5 - 0.08 * shop.price))
    shop.offer()


def personalised(shop: Shop, strength: float = 2.0) -> None:
    """Each hidden class is more often shown what it likes."""
    shop.with_classes()
    shop.offer((shop.utility - shop.utility.mean(axis=0))[shop.classes] * strength)


def faintly_personalised(shop: Shop) -> None:
    personalised(shop, 0.3)


def small_effects(shop: Shop) -> None:
    shop.with_effects(0.07)
    shop.offer()


def seller(shop: Shop) -> None:
    """The log is that of a `Seller`, whose offers follow what it has learned."""
    effects(shop)
    catalog = pd.DataFrame({"item": range(ITEMS), "price": shop.price})
    live = mnl_gym.Seller(
        catalog, item="item", features="price", revenue="price", capacity=CAPACITY
    )
    for draw in shop.generator.random(shop.visits):
        items = list((offer := live.offer()).items)
        pick = np.searchsorted(shop.chances(items, shop.utility[0, items]).cumsum(), draw)
        live.record(offer.id, [*items, None][pick])
    shop.collected = live.log


def own_shelves(shop: Shop) -> None:
    """Each hidden class has a shelf of its own, which it sees four times in five."""
    shop.with_classes()
    shop.offer()
    shelves = np.argsort(-np.exp(shop.utility) * shop.price, axis=1)[:, :CAPACITY]
    shop.shown = shop.generator.random((shop.visits, ITEMS)).argsort()[:, :CAPACITY]
    own = shop.generator.random(shop.visits) < 0.8
    shop.usual, shop.shown[own] = shelves[0], shelves[shop.classes[own]]


def loyal_usual(shop: Shop) -> None:
    """One hidden class mostly sees the usual shelf, and the other mostly the random ones."""
    shop.with_classes()
    shop.offer()
    usual = (shop.shown == shop.usual).all(axis=1)
    shop.classes = (usual ^ (shop.generator.random(shop.visits) < 0.15)) * 1


def drift(shop: Shop) -> None:
    """Each item's appeal moves steadily; the truth is that at the end."""
    shop.with_effects()
    shop.offer()
    ago = np.linspace(1, 0, shop.visits)[:, None]
    shop.extra = ago * shop.generator.normal(0, 0.7, ITEMS)[shop.shown]


def season(shop: Shop) -> None:
    """The usual shelf ran in the first half, when fewer bought."""
    shop.with_effects()
    shop.offer()
    shop.shown = shop.shown[np.argsort(~(shop.shown == shop.usual).all(axis=1), kind="stable")]
    shop.extra = -0.4 * (np.arange(shop.visits) < shop.visits / 2)[:, None]


def days(shop: Shop) -> None:
    """The shelf changes daily for 200 days, and so does each item's appeal."""
    shop.with_effects()
    shop.offer()
    day = np.arange(shop.visits) * 200 // shop.visits
    shop.shown = shop.shown[day]
    shop.extra = shop.generator.normal(-0.045, 0.3, (200, ITEMS))[day[:, None], shop.shown]


def position(shop: Shop) -> None:
    """Earlier places sell more, and a ranker puts its favourites there. The model has the slot."""
    shop.with_effects()
    shop.slots = np.array([0.5, 0, -0.5])
    shop.formula, shop.columns = "price + C(slot)", {"slot": np.arange(CAPACITY)}
    shop.offer(shop.generator.normal(0, 1, ITEMS))


def chasing_prices(shop: Shop) -> None:
    """Prices rise on visits with more demand, which the log does not show."""
    shop.with_effects()
    shop.offer()
    demand = shop.generator.normal(size=(shop.visits, 1))
    shop.columns = {"price": (shop.price[shop.shown] + 0.8 * demand).round(2)}
    shop.extra = (0.5 - 0.2 * 0.8) * demand


#: Each world, and its visits.
WORLDS: dict[str, tuple[Callable[[Shop], None], int]] = {
    world.__name__: (world, VISITS)
    for world in (
        *(exact, effects, traits, nests, mixture, personalised),
        *(price_mixture, small_effects, drift, season, days, position),
        *(faintly_personalised, own_shelves, loyal_usual, chasing_prices),
    )
} | {"few_visits": (effects, 600), "few_nests": (nests, 3000), "seller": (seller, 2000)}


def trial(world: str, seed: int) -> dict[str, float]:
    """One log's outcome. A figure that does not apply is NaN."""
    build, visits = WORLDS[world]
    build(shop := Shop(np.random.default_rng(seed), seed % 2 == 0, visits))
    log = shop.log() if shop.collected is None else shop.collected
    best = mnl_gym.recommend(log, CAPACITY, baseline=shop.usual.tolist())
    base, (low, high) = shop.revenue(best.baseline.items), best.uplift_interval
    gain, wins = shop.revenue(best.items) - base, best.verdict == "It beats the baseline."
    outcome = {
        "uplift covered": low - 1e-9 <= gain <= high + 1e-9,
        "if it changes": low <= gain <= high if best.items != best.baseline.items else np.nan,
        "revenue covered": best.revenue_interval[0] <= base + gain <= best.revenue_interval[1],
        "false wins": wins and gain <= 0,
        "large": gain >= LARGE * base,
        "large wins called": wins if gain >= LARGE * base else np.nan,
        "checks pass": best.checks.passed,
        "distrusted": best.distrust is not None,
        "width": (high - low) / base,
    }
    if build is exact:
        plain = mnl_gym.recommend(log, CAPACITY, baseline=shop.usual.tolist(), item_effects=False)
        outcome["Algorithm 1's width"] = np.ptp(plain.uplift_interval) / base
    return outcome


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("worlds", nargs="*", default=list(WORLDS))
    parser.add_argument("--logs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=10_000)
    given = parser.parse_args()
    for world in given.worlds:
        seeds = range(given.first_seed, given.first_seed + given.logs)
        means = pd.DataFrame([trial(world, seed) for seed in seeds]).astype(float).mean()
        print(f"{world:<21}", ", ".join(f"{n} {v:.1%}" for n, v in means.items()), flush=True)
