"""Running the checks on a log, and finding the terms that would mend its model."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logsumexp

from mnl_gym.logs.checks.batches import Basis, Logged, TooWide, sample_of
from mnl_gym.logs.checks.departures import FAMILIES, Departures
from mnl_gym.logs.checks.families import families
from mnl_gym.logs.checks.logit import Departure, Logit
from mnl_gym.logs.checks.offers import Offers
from mnl_gym.logs.checks.order import stretches, times
from mnl_gym.logs.checks.prices import price_contrast
from mnl_gym.logs.checks.report import LEVEL, Check, Checks
from mnl_gym.logs.checks.scores import Scores, Statistic
from mnl_gym.logs.checks.tallies import dispersion, panels
from mnl_gym.logs.log import ChoiceLog, holds_counts
from mnl_gym.logs.noise import Noise
from mnl_gym.logs.shares import row_shares, row_utilities
from mnl_gym.logs.text import label_text
from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.likelihood import newton_fit

#: The most items whose effects are fitted while checking. The others' are estimated one by one.
ITEMS = 300
#: The likely size and the prior odds of item effects, and of each kind of substitution. The odds
#: are as high as they can be while an exact model's intervals stay under 1.5 times as wide.
_EFFECTS, _SUBSTITUTION = (0.5, 0.15), (0.25, 0.01)
#: From this chance of effects on, the figures have them too, and not only the intervals.
_LIKELY = 0.075
#: An offer is a usual one if it was made to this share of the visitors.
USUAL = 0.05
#: Visitors who differ can fail any of these checks, and often fail the others before the last.
_SIGNS_OF_VARIETY = {"items", "calibration", "replay", "substitution"}
_AUDIENCE = 0.01  #: the p-value below which offers are taken to have had audiences
_WEAK = 0.01  #: the prior's precision for a standardised feature


def check(log: ChoiceLog) -> Checks:
    """The checks of a log. Past `MAX_TERMS` terms, besides the items' constants, none is made."""
    try:
        return Examination(log).checks
    except TooWide:
        return Checks.of({}, [])


class Examination:
    """The checks of one log. If items may have effects, all but the first check allow for them.

    Args:
        log: the log to check.
        baseline: the log's items in an offer to replay, besides the usual ones.
    """

    def __init__(self, log: ChoiceLog, baseline: Ints | None = None) -> None:
        self.log, self.offers = log, Offers(log)
        #: The offers that were made so often that the model can be compared with their sales.
        self.usual = _usual(self.offers, baseline)
        #: The terms that would mend each failed check, and substitution in any case,
        #: with the prior precisions of their weights.
        self.remedies: dict[str, list[tuple[Departure, Floats]]] = {}
        self.doubts: set[str] = set()  #: the checks that failed in a way that matters
        self._found: dict[str, Check] = {}
        self._times = times(log)

        theta, shares = self._fit_features()
        model, precision, weights, curvature = self._fit_effects(theta, shares)
        utilities = model.utilities(weights)
        self.has_effects = True  #: whether the items may well have an appeal that features miss
        self._log_odds = [-np.inf]  # of each misfit
        fits = [(weights, curvature)]
        if self.logged.basis.replaces_constants:
            shares = row_shares(log.data, utilities)[0]
        else:
            fits.append((theta, self._check_items(model, theta, shares)))
        self._check_price(model, fits)
        self._check_dispersion(utilities)
        if not self.has_effects:
            model = Logit(self.logged, model.fitted[:0], 0 * model.offsets)
            precision, weights = _WEAK * np.eye(len(theta)), theta
            self.guide = theta, model.offsets
        self._check_departures(model, precision, weights, shares)
        usual = self.logged.usual == 0
        self.checks = Checks.of(self._found, panels(log, shares, usual, self._times))

    @property
    def chance_of_misfit(self) -> float:
        """How likely it is that there are item effects or substitution, seen by a check or not."""
        if self.doubts & _SIGNS_OF_VARIETY:
            return 1.0
        return float(expit(logsumexp(self._log_odds)))

    def _fit_features(self) -> tuple[Floats, Floats]:
        """The user's own model, less any constants for the items, and the rows' shares under it."""
        log, basis = self.log, Basis(self.log)
        number = np.full(len(self.offers.visits), -1)
        number[self.usual] = np.arange(len(self.usual))
        self.logged = Logged(log, log.data, basis, number[self.offers.kinds], self._times)
        # Counts are scaled as if each were one visit, so that the weak prior is weak for any units.
        weak = _WEAK * min(1.0, log.data.visits.mean()) * np.eye(basis.size)
        data = log.data._replace(features=basis(log.data.features))
        theta = newton_fit(data, weak, np.zeros(basis.size))[0]
        return theta, row_shares(data, row_utilities(data, theta))[0]

    def _fit_effects(self, theta: Floats, shares: Floats) -> tuple[Logit, Floats, Floats, Floats]:
        """Add an all but free effect for each item, and find what the log's visits are worth.

        Returns the model, its prior's precision, its weights, and their posterior's precision.
        """
        log, d, fitted = self.log, len(theta), busiest(self.log, ITEMS)
        sold, expected = log.times_bought, _expected_sales(log, shares)
        unit = min(1.0, log.data.visits.mean())
        excess = np.sum((sold - expected) ** 2 - unit * sold) / np.sum(expected**2)
        variance = np.log1p(max(excess, 0.0)) + 0.05
        effects = np.log((sold + unit / variance) / (expected + unit / variance))
        start, effects[fitted] = np.append(theta, effects[fitted]), 0.0
        model = Logit(self.logged, fitted, np.append(effects, 0.0))
        precision = np.diag(np.append(np.full(d, _WEAK), np.full(len(fitted), 1 / (1 + variance))))
        weights, curvature = model.fit(unit * precision, np.zeros(len(start)), start)

        self._terms = len(weights) - float(np.trace(np.linalg.solve(curvature, unit * precision)))
        self.noises = self.noises_of(model.utilities(weights))
        if not self.noises[0].plain:
            self.logged = replace(self.logged, data=self.noises[0].tempered())
            model = replace(model, logged=self.logged)
            weights, curvature = model.fit(precision, np.zeros(len(start)), weights)
        # An effect that rests on a few sales would carry their luck into the terms made from it.
        effects[fitted] = weights[d:]
        sure = np.maximum(sold, expected) >= 30 * self.noises[0].scale
        #: The θ and effects whose predictions the further terms are made from.
        self.guide = weights[:d], np.append(effects * sure, 0.0)
        return model, precision, weights, curvature

    def _check_items(self, model: Logit, theta: Floats, shares: Floats) -> Floats:
        """Test the effects at the features' own estimate, and return its posterior's precision."""
        log, d = self.log, len(theta)
        bare = replace(model, offsets=0 * model.offsets)
        _, gradient, hessian = bare.expand(np.append(theta, np.zeros(len(model.fitted))))
        scores = Scores.of(gradient, hessian, _WEAK * np.eye(d))
        if (statistic := scores.test(model.spans[1])).freedom:
            sold, expected = log.times_bought, _expected_sales(log, shares)
            worst = int(
                np.argmax(np.abs(sold - expected) / np.sqrt(expected + self.noises[0].scale))
            )
            finding = (
                f"{label_text(log.items[worst])} sold {sold[worst]:,.0f} where "
                f"{expected[worst]:,.0f} were expected"
            )
            self._note("items", p := self._p_value(model, statistic), finding)
            self.doubts |= {"items"} if p < LEVEL else set()
            self._log_odds.append(scores.log_odds(model.spans[1], *_EFFECTS))
            self.has_effects = bool(p < LEVEL or expit(self._log_odds[-1]) >= _LIKELY)
        return hessian[:d, :d] + _WEAK * np.eye(d)

    def _check_price(self, model: Logit, fits: list[tuple[Floats, Floats]]) -> None:
        """Sales must not rise with price in any of these fits. The first has the items' effects."""
        if (priced := price_contrast(self.log, self.logged.basis)) is None:
            return
        name, contrast = priced
        rising = [self._rising(model, contrast, *each) for each in fits]
        self._note("price", min(rising), f"sales rise with {name}")
        # Between items, a slope may only show that dear ones are better, which effects allow for.
        self.doubts |= {"price"} if rising[0] < LEVEL else set()

    def _rising(self, model: Logit, contrast: Floats, weights: Floats, curvature: Floats) -> float:
        """The one-sided p-value against a slope that is zero or negative."""
        slope, direction = contrast @ weights[: len(contrast)], np.zeros(model.spans[1].stop)
        direction[: len(weights)] = np.linalg.inv(curvature)[:, : len(contrast)] @ contrast
        z = float(slope / np.sqrt(contrast @ direction[: len(contrast)]))
        statistic = Statistic(z**2, 1.0, direction[None])
        return self._p_value(model, statistic) / 2 if z > 0 else 1 - statistic.p_value() / 2

    def _check_dispersion(self, utilities: Floats) -> None:
        """Compare neighbouring stretches of the log. If they differ, they become clusters."""
        noise = self.noises[0]
        self._roughness, self._stretches = 1.0, stretches(self._times)
        if self._stretches is not None:
            shares = row_shares(self.log.data, utilities)[0]
            p, ratio = dispersion(self.logged, shares, self._stretches)
            self._note("dispersion", p, f"sales vary {ratio:.1f} times as much as chance allows")
            if p < LEVEL:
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
        some = shares[sample_of(np.arange(len(shares)), 50_000)]
        split = families(self.log, self.offers.kinds, 0 * self.offers.kinds)
        pending = Departures(self.logged, some, split).by_check()
        if self._stretches is None:
            del pending["time"]
        every = tuple(each for own in pending.values() for each in own)
        wide = replace(model, departures=every, guide=self.guide)
        spans = {each.name: span for each, span in zip(every, wide.spans[2:], strict=True)}
        start = np.append(weights, np.zeros(wide.spans[-1].stop - len(weights)))
        scores = Scores.of(*wide.expand(start)[1:], precision)

        company = [spans[each.name] for each in pending["substitution"] if each.name != FAMILIES]
        suspects = {
            "replay": [spans[each.name] for each in pending["replay"]],
            "families": [spans[FAMILIES]] if FAMILIES in spans else [],
        }
        #: Which of those sold as if they had an audience, which substitution cannot explain.
        self.audiences = {
            name
            for name, own in suspects.items()
            if own and self._stands_apart(wide, scores, own, company)
        }

        def take_on(check: str) -> tuple[Ints, Floats]:
            """Note the check's terms as a remedy. Returns their places and prior precision."""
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
                if p < LEVEL:
                    doubted[check] = scores.sizes([spans[each.name] for each in own])[2]
            if not doubted:
                break
            check = max(doubted, key=doubted.__getitem__)
            self.doubts.add(check)
            scores = scores.given(*take_on(check))
        if unseen := pending.get("substitution"):
            self._log_odds += [scores.log_odds(spans[each.name], *_SUBSTITUTION) for each in unseen]
            take_on("substitution")

    def _stands_apart(
        self, model: Logit, scores: Scores, own: list[slice], company: list[slice]
    ) -> bool:
        """Whether the log wants these terms even after those for ordinary substitution."""
        if min(scores.test(span).p_value() for span in own) > _AUDIENCE:
            return False
        if count := sum(span.stop - span.start for span in company):
            places, precisions, _ = scores.sizes(company + own)
            scores = scores.given(places[:count], np.diag(precisions[:count]))
        return min(self._p_value(model, scores.test(span)) for span in own) < _AUDIENCE

    def _p_value(self, model: Logit, statistic: Statistic, slow: bool = False) -> float:
        """Allowing for visits that are alike. A `slow` change is not excused by its own size."""
        p = statistic.p_value(self._roughness if slow else 1.0)
        noises = [noise for noise in self.noises[: 1 if slow else None] if not noise.plain]
        if p > _AUDIENCE or not noises:
            return p
        found = [
            [n.along(change) for n in noises] for change in map(model.change, statistic.directions)
        ]
        return max(p, *(statistic.p_value(*each) for each in np.mean(found, axis=0)))

    def _note(self, key: str, p: float, finding: str) -> None:
        self._found[key] = Check.of(key, p, finding)


def busiest(log: ChoiceLog, most: int) -> Ints:
    """The items that were shown most often, up to so many."""
    shown = log.times_shown
    return np.sort(np.argsort(-shown, kind="stable")[: min(most, np.count_nonzero(shown))])


def _expected_sales(log: ChoiceLog, shares: Floats) -> Floats:
    return np.bincount(log.row_items, log.row_visits * shares, len(log.items)).astype(np.float64)


def _usual(offers: Offers, baseline: Ints | None) -> Ints:
    visits = offers.visits * (offers.sizes > 0)
    commonest = np.argsort(-visits, kind="stable")[:4]
    kinds = [commonest[0], *commonest[visits[commonest] >= USUAL * visits.sum()]]
    kinds += [] if baseline is None else [offers.find(baseline)]
    return np.array([kind for kind in dict.fromkeys(kinds) if kind >= 0], np.int64)
