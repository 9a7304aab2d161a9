"""Running the checks on a log, and finding the terms that would mend its model."""

from dataclasses import replace

import numpy as np

from mnl_gym.logs.checks.batches import Basis, Logged, TooWide, sample_of
from mnl_gym.logs.checks.departures import Departures
from mnl_gym.logs.checks.logit import Departure, Logit
from mnl_gym.logs.checks.offers import Offers
from mnl_gym.logs.checks.prices import price_contrast
from mnl_gym.logs.checks.report import Check, Checks
from mnl_gym.logs.checks.scores import Scores, Statistic
from mnl_gym.logs.checks.tallies import dispersion, holds_counts, panels, stretches
from mnl_gym.logs.log import ChoiceLog
from mnl_gym.logs.noise import Noise
from mnl_gym.logs.shares import row_shares
from mnl_gym.logs.text import label_text
from mnl_gym.model.arrays import Floats, Ints

#: A model takes on a check's terms below this p-value, well before the check is said to fail.
DOUBT = 0.02
#: The most items whose effects are fitted while checking. The others' are estimated one by one.
ITEMS = 300
#: An offer is a usual one if it was made to this share of the visitors.
USUAL = 0.05
#: Visitors who differ show in these checks sooner than in that of substitution, which they upset
#: too. So a doubt in any of them brings in the terms for substitution, as a precaution.
_SIGNS_OF_VARIETY = {"items", "calibration", "replay"}
_WEAK = 0.01  #: the prior's precision for a standardised feature


def check(log: ChoiceLog) -> Checks:
    """The checks of a log. Past `MAX_TERMS` terms, besides the items' constants, none is made."""
    try:
        return Examination(log).checks
    except TooWide:
        return Checks.of({}, [])


class Examination:
    """The checks of one log. All but the first allow each item an effect, as decisions do.

    Args:
        log: the log to check.
        baseline: the log's items in an offer to replay, besides the usual ones.
    """

    def __init__(self, log: ChoiceLog, baseline: Ints | None = None) -> None:
        self.log, self.offers = log, Offers(log)
        #: The offers that were made so often that the model can be compared with their sales.
        self.usual = _usual(self.offers, baseline)
        #: By check, the terms that the log wants, and the prior precisions of their weights.
        self.remedies: dict[str, list[tuple[Departure, Floats]]] = {}
        self.doubts: set[str] = set()  #: the checks that called for a remedy
        self._found: dict[str, Check] = {}

        plain, theta = self._fit_features()
        shares = row_shares(log.data, plain.utilities(theta))[0]
        model, precision, weights = self._fit_effects(plain, theta, shares)
        self._check_dispersion(model, weights)
        self._check_departures(model, precision, weights, shares)
        usual = self.logged.usual == 0
        self.checks = Checks.of(self._found, panels(log, shares, usual))

    @property
    def randomised(self) -> bool:
        """Whether the propensities show that every visitor had the same chance of each offer."""
        if (chances := self.log.propensities) is None:
            return False
        kinds = self.offers.kinds
        by_offer = np.zeros(len(self.offers.visits))
        by_offer[kinds] = chances
        # Where offers seldom repeat, equal propensities for equal offers prove little.
        telling = len(by_offer) <= len(kinds) / 2 or len(np.unique(chances)) <= 10
        return telling and bool(np.allclose(chances, by_offer[kinds], rtol=1e-6, atol=0))

    def _fit_features(self) -> tuple[Logit, Floats]:
        """The user's own model, which also tells how much a count is worth."""
        log, basis = self.log, Basis(self.log)
        number = np.full(len(self.offers.visits), -1)
        number[self.usual] = np.arange(len(self.usual))
        self.logged = Logged(log, log.data, basis, number[self.offers.kinds])
        # Counts are scaled as if each were one visit, so that the weak prior is weak for any units.
        weak = _WEAK * min(1.0, log.data.visits.mean()) * np.eye(basis.size)
        model = Logit(self.logged, np.zeros(0, np.int64), np.zeros(len(log.items) + 1))
        return model, model.fit(weak, np.zeros(basis.size), np.zeros(basis.size))[0]

    def _fit_effects(
        self, plain: Logit, theta: Floats, shares: Floats
    ) -> tuple[Logit, Floats, Floats]:
        """Add an effect for each item, and check the sales by item and the sign of price."""
        log, d = self.log, len(theta)
        sold = log.times_bought
        expected = np.bincount(
            log.row_items, np.repeat(log.data.visits, log.sizes) * shares, len(sold)
        )
        unit = min(1.0, log.data.visits.mean())
        excess = np.sum((sold - expected) ** 2 - unit * sold) / np.sum(expected**2)
        variance = np.log1p(max(excess, 0.0)) + 0.05
        effects = np.log((sold + unit / variance) / (expected + unit / variance))
        fitted = busiest(log, ITEMS)
        start, effects[fitted] = np.append(theta, effects[fitted]), 0.0
        model = Logit(self.logged, fitted, np.append(effects, 0.0))
        precision = np.diag(np.append(np.full(d, _WEAK), np.full(len(fitted), 1 / variance)))
        weights, curvature = model.fit(unit * precision, np.zeros(len(start)), start)

        self._terms = d + len(fitted) * bool(excess > 0)
        self.noises = [Noise.of(log, model.utilities(weights), self._terms)]
        if not self.noises[0].plain:
            self.logged = replace(self.logged, data=self.noises[0].tempered())
            model = replace(model, logged=self.logged)
            weights, curvature = model.fit(precision, np.zeros(len(start)), weights)
        # An effect that rests on a few sales would carry their luck into the terms made from it.
        effects[fitted] = weights[d:]
        sure = np.maximum(sold, expected) >= 30 * self.noises[0].scale
        self.guide = weights[:d], np.append(effects * sure, 0.0)

        bare = replace(model, offsets=plain.offsets)
        _, gradient, hessian = bare.expand(np.append(theta, np.zeros(len(fitted))))
        scores = Scores.of(gradient, hessian, precision[:d, :d])
        by_item = scores.test(model.spans[1])
        #: How likely it is that the items have any appeal that the features miss.
        self.chance_of_effects = 1.0
        if not self.logged.basis.replaces_constants and by_item.freedom:
            self.chance_of_effects = scores.chance(model.spans[1])
            worst = int(np.argmax(np.abs(sold - expected) / np.sqrt(expected + unit)))
            finding = f"{{}} sold {sold[worst]:,.0f} where {expected[worst]:,.0f} were expected"
            self._note("items", p := self._p_value(model, by_item), finding, log.items[worst])
            self.doubts |= {"items"} if p < DOUBT else set()
        if priced := price_contrast(log, self.logged.basis):
            fits = (theta, hessian[:d, :d] + precision[:d, :d]), (weights, curvature)
            p = min(self._rising(model, priced[1], *each) for each in fits)
            self._note("price", p, "sales rise with {}", priced[0])
        return model, precision, weights

    def _rising(self, model: Logit, contrast: Floats, weights: Floats, curvature: Floats) -> float:
        """The one-sided p-value against a slope that is zero or negative."""
        slope, direction = contrast @ weights[: len(contrast)], np.zeros(model.spans[1].stop)
        direction[: len(weights)] = np.linalg.inv(curvature)[:, : len(contrast)] @ contrast
        z = slope / np.sqrt(contrast @ direction[: len(contrast)])
        statistic = Statistic(z**2, 1.0, direction[None])
        return self._p_value(model, statistic) / 2 if z > 0 else 1 - statistic.p_value() / 2

    def _check_dispersion(self, model: Logit, weights: Floats) -> None:
        """Compare neighbouring stretches of the log. If they differ, they become clusters."""
        utilities, noise = model.utilities(weights), self.noises[0]
        self._roughness, self._stretches = 1.0, stretches(self.log)
        if self._stretches is not None:
            shares = row_shares(self.log.data, utilities)[0]
            p, ratio = dispersion(self.logged, shares, self._stretches)
            self._note("dispersion", p, f"sales vary {ratio:.1f} times as much as chance allows")
            if p < DOUBT:
                self.doubts.add("dispersion")
                self._roughness = ratio
                self.noises = self.noises_of(utilities)
        if noise.scale > 1 and holds_counts(self.log):
            self._note("dispersion", 0.0, f"counts vary {noise.scale:,.1f} times as much as chance")

    def noises_of(self, utilities: Floats) -> list[Noise]:
        """Each way in which the visits may be alike, judged by a model with these utilities."""
        logs = [self.log]
        if "dispersion" in self.doubts:
            logs.append(replace(self.log, customers=self._stretches))
        return [Noise.of(log, utilities, self._terms) for log in logs]

    def _check_departures(
        self, model: Logit, precision: Floats, weights: Floats, shares: Floats
    ) -> None:
        """Test each kind of term. One misfit can mimic another, so the likeliest goes first."""
        pending = Departures(
            self.logged, shares[sample_of(np.arange(len(shares)), 50_000)]
        ).by_check()
        if self._stretches is None:
            del pending["time"]
        every = tuple(each for own in pending.values() for each in own)
        wide = replace(model, departures=every, guide=self.guide)
        spans = {each.name: span for each, span in zip(every, wide.spans[2:], strict=True)}
        start = np.append(weights, np.zeros(wide.spans[-1].stop - len(weights)))
        scores = Scores.of(*wide.expand(start)[1:], precision)

        def take_on(check: str) -> tuple[Ints, Floats]:
            own = pending.pop(check)
            places, precisions, _ = scores.sizes([spans[each.name] for each in own])
            ends = np.cumsum([each.root.shape[1] for each in own])
            self.remedies[check] = list(zip(own, np.split(precisions, ends[:-1]), strict=True))
            return places, np.diag(precisions)

        while pending:
            doubted = {}
            for check, own in pending.items():
                tests = {each.name: scores.test(spans[each.name]) for each in own}
                if not (tests := {name: test for name, test in tests.items() if test.freedom}):
                    continue
                worst = min(tests, key=lambda name: tests[name].p_value())
                p = 1 - (1 - self._p_value(wide, tests[worst], check == "time")) ** len(tests)
                self._note(check, p, f"clearest in {worst}")
                if p < DOUBT:
                    doubted[check] = scores.sizes([spans[each.name] for each in own])[2]
            if not doubted:
                break
            check = max(doubted, key=doubted.__getitem__)
            self.doubts.add(check)
            scores = scores.given(*take_on(check))
        if self.doubts & _SIGNS_OF_VARIETY and pending.get("substitution"):
            take_on("substitution")

    def _p_value(self, model: Logit, statistic: Statistic, slow: bool = False) -> float:
        """Allowing for visits that are alike. A `slow` change is not excused by its own size."""
        p = statistic.p_value(self._roughness if slow else 1.0)
        noises = [noise for noise in self.noises[: 1 if slow else None] if not noise.plain]
        if p > DOUBT or not noises:
            return p
        found = [
            [n.along(change) for n in noises] for change in map(model.change, statistic.directions)
        ]
        return max(p, *(statistic.p_value(*each) for each in np.mean(found, axis=0)))

    def _note(self, key: str, p: float, finding: str, label: object = "") -> None:
        self._found[key] = Check.of(key, p, finding.format(label_text(label)))


def busiest(log: ChoiceLog, most: int) -> Ints:
    """The items that were shown most often, up to so many."""
    shown = log.times_shown
    return np.sort(np.argsort(-shown, kind="stable")[: min(most, np.count_nonzero(shown))])


def _usual(offers: Offers, baseline: Ints | None) -> Ints:
    visits = offers.visits * (offers.sizes > 0)
    commonest = np.argsort(-visits, kind="stable")[:4]
    kinds = [commonest[0], *commonest[visits[commonest] >= USUAL * visits.sum()]]
    kinds += [] if baseline is None else [offers.find(baseline)]
    return np.array([kind for kind in dict.fromkeys(kinds) if kind >= 0], np.int64)
