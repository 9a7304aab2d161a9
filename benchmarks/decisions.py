"""Whether `recommend`'s uplift interval is true of shops that its model does not describe.

    python benchmarks/decisions.py [--logs N] [--visits N] [--first-seed 30000] [WORLD ...]

Each shop has 12 items at prices from 5 to 15, and offers 3 to each visitor. Half of them see its
usual shelf, and the rest see items at random. From seed to seed, the usual shelf is the best there
is (so that any win is false), that of the items that earn most alone, or a random one. The model
is given the price, and whatever else the world's description says.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

import mnl_gym

ITEMS, CAPACITY, VISITS = 12, 3, 20_000
#: A true uplift of this share of the baseline's revenue counts as large.
LARGE = 0.15
SHELVES = np.array(list(combinations(range(ITEMS), CAPACITY)))


def logit(items: Any, utility: Any) -> Any:
    v = np.exp(utility)
    return v / (1 + v.sum(axis=-1, keepdims=True))


@dataclass
class Shop:
    """A logit shop with no surprises, which each world then changes."""

    generator: np.random.Generator
    shelf: str  #: "best", "good" or "random"
    visits: int = VISITS
    formula: str = "price"
    #: From offered items and their utilities to their chances. The last axis is the offer's.
    chances: Callable[[Any, Any], Any] = logit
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
        shelves = np.take_along_axis(SHELVES, np.argsort(-worth[SHELVES]), axis=1)
        self.usual = {
            "best": shelves[self.revenue(shelves).argmax()],
            "good": np.argsort(-worth)[:CAPACITY],
            "random": self.generator.permutation(ITEMS)[:CAPACITY],
        }[self.shelf]
        noise = self.generator.gumbel(size=(self.visits, ITEMS))
        self.shown = np.argsort(-(leaning + noise), axis=1)[:, :CAPACITY]
        self.shown[self.generator.random(self.visits) < 0.5] = self.usual

    def revenue(self, items: Any) -> Any:
        """Of one offer, or of each row of offers."""
        items = np.array(items, np.int64)
        utility = self.utility[:, items] + self.slots[: items.shape[-1]]
        return (self.chances(items, utility) * self.price[items]).sum(axis=-1).mean(axis=0)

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


def nests(shop: Shop, scale: float = 0.5) -> None:
    """A nested logit, whose three nests the log does not name."""
    nest = shop.generator.permutation(ITEMS) % 3

    def chances(items: Any, utility: Any) -> Any:
        together = nest[items][..., None] == nest[items][..., None, :]
        inclusive = np.log((together * np.exp(utility / scale)[..., None, :]).sum(axis=-1))
        return logit(items, utility / scale + (scale - 1) * inclusive)

    shop.utility, shop.chances = shop.utility + 1, chances
    shop.offer()


def faint_nests(shop: Shop) -> None:
    nests(shop, 0.8)


def compromise(shop: Shop) -> None:
    """An item gains from being neither the cheapest nor the dearest on offer."""

    def chances(items: Any, utility: Any) -> Any:
        price = shop.price[items]
        between = (price > price.min(-1, keepdims=True)) & (price < price.max(-1, keepdims=True))
        return logit(items, utility + 0.4 * between)

    shop.chances = chances
    shop.offer()


def loyal(shop: Shop) -> None:
    """Three visitors in ten want one item, and buy it if it is shown or else nothing."""
    fans = 0.3 * shop.generator.dirichlet(np.ones(ITEMS))
    shop.chances = lambda items, utility: fans[items] + 0.7 * logit(items, utility)
    shop.offer()


def habit(shop: Shop) -> None:
    """Each visitor has a favourite item, which gains 2."""
    shop.utility = shop.utility + 2 * np.eye(ITEMS)
    shop.classes = shop.generator.integers(ITEMS, size=shop.visits)
    shop.offer()


def halo(shop: Shop) -> None:
    """Each item helps or hurts each other one a little."""
    on = shop.generator.normal(0, 0.15, (ITEMS, ITEMS)) * (1 - np.eye(ITEMS))
    shop.chances = lambda items, utility: logit(
        items, utility + on[items[..., None], items[..., None, :]].sum(axis=-1)
    )
    shop.offer()


def anchoring(shop: Shop) -> None:
    """Visitors dislike paying more than the offer's average price."""

    def chances(items: Any, utility: Any) -> Any:
        above = shop.price[items] - shop.price[items].mean(axis=-1, keepdims=True)
        return logit(items, utility - 0.15 * above.clip(min=0))

    shop.chances = chances
    shop.offer()


def rankings(shop: Shop) -> None:
    """Each of 40 types has a fixed order of preference, and buys the first item that it finds."""
    luck = shop.generator.gumbel(size=(40, ITEMS + 1))
    shop.utility = shop.utility + luck[:, 1:] - luck[:, :1]
    shop.classes = shop.generator.integers(40, size=shop.visits)
    shop.chances = lambda _, utility: (utility == utility.max(-1, keepdims=True)) & (utility > 0)
    shop.offer()


def spending_limits(shop: Shop) -> None:
    """Most visitors will not pay above a limit of their own."""
    limits = np.array([9, 12, 14, 99, 99])[:, None]
    shop.utility = shop.utility + 0.1 * shop.price - 0.5 - 20 * (shop.price > limits)
    shop.classes = shop.generator.integers(len(limits), size=shop.visits)
    shop.offer()


def one_dud(shop: Shop) -> None:
    """The model is exact, but for one of the dearest items, which sells a quarter less."""
    shop.utility = shop.utility + 0.1 * shop.price - 0.5
    shop.utility[0, np.argsort(-shop.price)[shop.generator.integers(3)]] -= 0.3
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


def drift(shop: Shop, spread: float = 0.5, change: float = 0.7) -> None:
    """Each item's appeal moves steadily; the truth is that at the end."""
    shop.with_effects(spread)
    shop.offer()
    ago = np.linspace(1, 0, shop.visits)[:, None]
    shop.extra = ago * shop.generator.normal(0, change, ITEMS)[shop.shown]


def faint_drift(shop: Shop) -> None:
    drift(shop, 0.1, 0.25)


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


#: The study: each world, with its visits and its number of logs.
STUDY: list[tuple[Callable[[Shop], None], int, int]] = [
    *((world, VISITS, 200) for world in (exact, effects, traits, nests, mixture, personalised)),
    *((world, 3000, 200) for world in (nests, price_mixture, faintly_personalised)),
    *((world, 8000, 100) for world in (compromise, loyal, faint_nests)),
    *((world, 8000, 40) for world in (one_dud, habit, halo, faint_drift)),
    *((world, 8000, 40) for world in (anchoring, rankings, spending_limits)),
    (exact, 3000, 100),
    (effects, 600, 100),
    (small_effects, VISITS, 100),
    (faintly_personalised, VISITS, 40),
    *((world, VISITS, 20) for world in (drift, season, days, position)),
    *((world, VISITS, 20) for world in (own_shelves, loyal_usual, chasing_prices)),
    (seller, 2000, 20),
]
WORLDS = {world.__name__: world for world, _, _ in STUDY}


def trial(world: str, seed: int, visits: int = VISITS) -> dict[str, float]:
    """One log's outcome. A figure that does not apply is NaN."""
    shop = Shop(np.random.default_rng(seed), ("best", "good", "random")[seed % 3], visits)
    WORLDS[world](shop)
    log = shop.log() if shop.collected is None else shop.collected
    best = mnl_gym.recommend(log, CAPACITY, baseline=shop.usual.tolist())
    base, (low, high) = shop.revenue(best.baseline.items), best.uplift_interval
    gain, wins = shop.revenue(best.items) - base, best.verdict == "It beats the baseline."
    outcome = {
        "uplift covered": low - 1e-9 <= gain <= high + 1e-9,
        "if it changes": low <= gain <= high if best.items != best.baseline.items else np.nan,
        "revenue covered": best.revenue_interval[0] <= base + gain <= best.revenue_interval[1],
        "false wins": wins and gain <= 0,
        "if it is the best": wins and gain <= 0 if shop.shelf == "best" else np.nan,
        "false lower ends": low > 0 >= gain,
        "large": gain >= LARGE * base,
        "large wins called": wins if gain >= LARGE * base else np.nan,
        "checks pass": best.checks.passed,
        "distrusted": best.distrust is not None,
        "width": (high - low) / base,
    }
    if world == "exact":
        plain = mnl_gym.recommend(log, CAPACITY, baseline=shop.usual.tolist(), item_effects=False)
        outcome["Algorithm 1's width"] = np.ptp(plain.uplift_interval) / base
    return outcome


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("worlds", nargs="*", default=list(WORLDS))
    parser.add_argument("--logs", type=int)
    parser.add_argument("--visits", type=int)
    parser.add_argument("--first-seed", type=int, default=30_000)
    given = parser.parse_args()
    runs = [(w.__name__, given.visits or visits, given.logs or logs) for w, visits, logs in STUDY]
    for world, visits, logs in dict.fromkeys(run for run in runs if run[0] in given.worlds):
        outcomes = [trial(world, given.first_seed + k, visits) for k in range(logs)]
        means = pd.DataFrame(outcomes).astype(float).mean()
        figures = ", ".join(f"{name} {mean:.2%}" for name, mean in means.items())
        print(f"{world}, {logs} logs of {visits:,} visits: {figures}", flush=True)
