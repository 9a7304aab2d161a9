"""What the seller can offer this round."""

from mnl_gym.envs.instance import Instance
from mnl_gym.envs.schedules import History, Schedule
from mnl_gym.model.arrays import Bools, Floats, Ints
from mnl_gym.model.rules import Rules, only


class Supply:
    """This round's features, revenues and available items, and the rules that follow."""

    features: Floats  #: (N, d)
    revenues: Floats  #: (N,)
    available: Bools | None  #: (N,) in a market where items can be missing
    stock: Ints | None  #: (N,) the units left, in a market that counts them
    rules: Rules

    def __init__(self, instance: Instance, schedules: dict[str, Schedule]) -> None:
        settings = instance.settings
        self.features, self.revenues = instance.features, instance.revenues
        self.available, self.rules = None, settings.rules
        self.stock = None if settings.stock is None else settings.stock.copy()
        self._features, self._revenues = schedules.get("features"), schedules.get("revenues")
        self._listing, self._listed = schedules.get("available"), instance.available
        if settings.problem.availability:
            self._take_stock()

    def advance(self, t: int, history: History) -> None:
        """Move to round `t`."""
        if self._features:
            self.features = self._features.at(t, history)
        if self._revenues:
            self.revenues = self._revenues.at(t, history)
        if self._listing:
            self._listed = self._listing.at(t, history)
            self._take_stock()

    def sell(self, item: int) -> None:
        """Take one unit of `item` from the stock."""
        assert self.stock is not None
        self.stock[item] -= 1
        if self.stock[item] == 0:
            self._take_stock()

    def _take_stock(self) -> None:
        self.available = self._listed if self.stock is None else self._listed & (self.stock > 0)
        self.rules = only(self.available, self.rules)
