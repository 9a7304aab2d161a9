"""Choosing an offer, and how far an interval must reach when the same log chose it.

Whatever wins was flattered by chance, so an ordinary interval's lower end is too high. We redraw
the estimate's error, see which offers would then win, and take a lower end that holds for all of
them at once. Where one offer wins clearly, this is the ordinary interval.
"""

from dataclasses import replace

import numpy as np

from mnl_gym.decisions.constraints import Rules
from mnl_gym.decisions.forecast import Showings
from mnl_gym.decisions.outlook import Outlook, quantile
from mnl_gym.decisions.search import best_on_average, improved
from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.seeds import stream

#: The most kinds of visitor in the exact search, under quick rules and under slow ones.
KINDS, FEW_KINDS = 32, 8
_DRAWS, _FEW_DRAWS = 200, 16
#: Estimates lie further apart than the truth, and so hide ties. Magnified errors find them again.
#: A prior that learns the items' spread has already drawn them together, and needs less.
_MAGNIFY, _MAGNIFY_SHRUNK = 6.0, 2.0


class Chooser:
    """Finds the best offers under an outlook, for rules that are `quick` or not."""

    def __init__(self, outlook: Outlook, quick: bool) -> None:
        self.outlook, self.revenues = outlook, outlook.shelf.revenues
        self.crowd = outlook.crowd.reduced(KINDS if quick else FEW_KINDS)
        #: `(kinds, N, slots)` against buying nothing
        self.utilities, self._gradient = replace(outlook.apart, crowd=self.crowd).alone()
        self.typical = self.crowd.shares @ self.utilities[:, :, 0]  #: (N,)
        self.errors = outlook.item_errors(self._gradient)
        #: By how much of its revenue an offer that was found might fall short of the best.
        self.shortfall = 0.0

    def best(
        self, rules: Rules, shift: Floats, polish: bool = True, also: Ints | None = None
    ) -> Ints:
        """The best offer when `shift` `(N,)` is added to the utilities.

        The exact search may have a simpler model, or fewer visitors, than the figures will have.
        With `polish`, its answer, or `also` if that is better, is then improved for those.
        """
        outlook, utilities = self.outlook, self.utilities + shift[:, None]
        offer, short = best_on_average(rules, utilities, self.crowd.shares, self.revenues, 0.0)
        if short and rules.sums is not None:
            raise ValueError(
                "these rules are too hard to solve exactly for visitors who differ so much; use "
                "fewer rules or items, or fix the visitors' columns in the catalogue"
            )
        self.shortfall = max(self.shortfall, short)
        exact = not short and self.crowd is outlook.crowd and outlook.apart is outlook.forecast
        if exact or not polish:
            return offer
        forecast = replace(outlook.forecast, crowd=outlook.crowd.reduced(8 * KINDS))

        def value(offers: list[Ints]) -> Floats:
            showings = Showings.to_all(offers, forecast.crowd.shares)
            earned = forecast.revenues(showings, shift.clip(min=-1e3))
            return earned.reshape(len(offers), -1) @ forecast.crowd.shares

        if also is not None and value([offer, also]).argmax():
            offer = also
        margins = self.revenues - value([offer])[0] / 2
        return improved(rules, offer, np.exp((self.typical + shift).clip(max=50)) * margins, value)

    def arranged(self, offer: Ints) -> Ints:
        """These items in their best slots, if there are slots."""
        if not (self.crowd.slots and len(offer)):
            return offer
        rules = self.crowd.seated(Rules(offer, offer[:0], len(offer), len(offer)))
        return self.best(rules, np.zeros(len(self.revenues)))

    def rivals(self, rules: Rules, shift: Floats, winner: Ints) -> list[Ints]:
        """The winner, and the offers that might as well have won."""
        generator, root = stream(0, "rivals"), self.outlook.apart.posterior.root
        count = (_DRAWS if rules.quick else _FEW_DRAWS) // 2
        loadings, doubts = self._gradient @ root, self.outlook.apart.doubts
        noise = loadings @ generator.standard_normal((len(root), count))
        noise += doubts[:, None] * generator.standard_normal((len(doubts), count))
        noise *= (
            self.errors / np.hypot(np.linalg.norm(loadings, axis=1), doubts).clip(min=1e-300)
        )[:, None]
        found, unseated = {winner.tobytes(): winner}, replace(rules, seats=None)
        magnify = _MAGNIFY_SHRUNK if self.outlook.item_effects else _MAGNIFY
        for error in magnify * np.vstack((noise.T, -noise.T)):
            offer = unseated.best(self.typical + shift + error, self.revenues, 0.0)
            assert offer is not None
            if set(offer.tolist()) != set(winner.tolist()):
                found[offer.tobytes()] = offer
        return list(found.values())

    def reaches(self, rivals: list[Ints], baseline: Ints, level: float) -> tuple[float, float]:
        """The standard errors below the winner's revenue, and below its gain on the baseline."""
        z, forecast = quantile(level), replace(self.outlook.forecast, crowd=self.crowd)
        if len(rivals) == 1:
            return z, z
        worth = forecast.worth(Showings.to_all([baseline, *rivals], self.crowd.shares))
        loose = worth.loose[:, : len(self.revenues)]
        loadings = np.hstack(
            (worth.gradient @ forecast.posterior.root, loose[:, loose.any(axis=0)])
        )
        draws = stream(0, "luck").standard_normal((loadings.shape[1], _DRAWS // 2))

        def reach(rows: Floats) -> float:
            luck = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-300) @ draws
            most = np.append(luck.max(axis=0), -luck.min(axis=0))
            return max(z, float(most.mean() + z * most.std()))

        return reach(loadings[1:]), reach(loadings[1:] - loadings[0])
