"""`Posterior`: follows customers as they come, and learns how quickly to forget them.

Several memories see the same customers, and forget different things at different rates. Each is
scored on its forecasts of customers that it has not seen yet, and the best one speaks for all. A
memory that falls far behind takes over the leader's evidence: after a jump in tastes, the slow ones
thereby start afresh from what the quickest has found. The prior learns from the memory that never
forgets, since faded evidence makes the effects look smaller than they are.
"""

import itertools
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mnl_gym.logs.checks.order import times
from mnl_gym.logs.log import ChoiceLog, part_of
from mnl_gym.model.arrays import Floats
from mnl_gym.model.seeds import stream
from mnl_gym.toolkit.posterior.belief import Belief, believe
from mnl_gym.toolkit.posterior.evidence import Evidence, evidence_of, joined, no_evidence, predicted
from mnl_gym.toolkit.posterior.fading import merged
from mnl_gym.toolkit.posterior.prior import Guesses, Prior
from mnl_gym.toolkit.posterior.rush import Rush, turnout_of
from mnl_gym.toolkit.posterior.scales import likeness
from mnl_gym.toolkit.posterior.terms import Terms

#: Each memory's rates of forgetting, as the variance by which a utility may move with each sale:
#: through tastes, and through the item's own appeal. Slow ones follow drifts, quick ones jumps.
TASTE_MEMORIES = ((2e-4, 0.0), (3e-3, 0.0))
#: Appeal fades more slowly than forecasts would have it, since what is forgotten is explored again.
APPEAL_MEMORIES = ((0.0, 4e-5), (0.0, 6e-3))
#: The lead in log-likelihood at which a memory gives up its own evidence.
LEAD = 6.0
#: The memories that forget start this far behind, as a young model's errors look like change.
HANDICAP = 4.0
#: No change can be told from chance in fewer sales than this.
FIRST_SALES = 40
#: The rows that are kept one by one. Older ones are merged, so that time and memory stay flat.
WINDOW = 2_000
#: The most rows from which the prior takes the units of features that change.
SAMPLE = 1_000
#: A seller who trusts the features too much never tries the items that would correct that, while
#: the opposite mistake mends itself. So these lean towards effects. Dearness has an elasticity too.
GUESSES = Guesses(slopes=0.25, per_feature=0.06, trend=0.06, elasticity=0.6, effects=0.8, power=3.0)
#: If the first two catalogues are less alike than this, every customer brings new features. An
#: item's number is then only a slot, and this is the guess at its effect.
SLOT_LIKENESS, SLOT_EFFECTS = 0.4, 0.03


@dataclass
class _Memory:
    rates: tuple[float, float]
    score: float
    evidence: Evidence
    belief: Belief


class Posterior:
    """What is known of θ, the coefficients of `terms`, and of each item's effect.

    Its methods trust their arguments.

    Args:
        features: `(N, d)` the catalogue.
        revenues: `(N,)` its revenues.
        outside: the utility of buying nothing.
        groups: each item's label, if the items of a group may share an appeal.
        crowding: whether items of one kind may take sales from each other.
        item_effects: whether items have an appeal that the features miss.
        forgetting: whether tastes and appeal may change.
        rushes: whether more or fewer may buy for a while.
        novelty: whether items may sell differently while they are new.
        ranks: whether a skewed feature may count by its rank.
        trade_offs: whether features that go together may have large slopes that cancel.
        learn_prior: whether the prior's scales follow the data.
    """

    def __init__(
        self,
        features: Floats,
        revenues: Floats,
        outside: float,
        *,
        groups: Sequence[Hashable] | None = None,
        crowding: bool = True,
        item_effects: bool = True,
        forgetting: bool = True,
        rushes: bool = True,
        novelty: bool = True,
        ranks: bool = True,
        trade_offs: bool = True,
        learn_prior: bool = True,
    ) -> None:
        self.terms = terms = Terms(features, revenues, groups, crowding, novelty, ranks)
        centred = terms.of(features)[:, : terms.dim]
        self._sample, self._range = (centred, revenues), (centred.min(axis=0), centred.max(axis=0))
        guesses = GUESSES._replace(effects=GUESSES.effects * item_effects, trade_offs=trade_offs)
        self.prior = Prior(centred, revenues, outside, guesses, terms.extras)
        self.sales = self.visits = 0.0
        self.rush, self._rushes = Rush(), rushes
        self._surveys = 0
        self._forgetting = forgetting
        self._next_lesson = 0.0 if learn_prior else np.inf
        evidence = no_evidence(len(self.prior.mean), outside)
        belief = believe(evidence, self.prior, self.prior.mean, np.zeros(len(features)))
        self._leader = _Memory((0.0, 0.0), 0.0, evidence, belief)
        self._memories = [self._leader]

    @property
    def belief(self) -> Belief:
        """The belief of the memory that has forecast best. It leaves out the `rush`."""
        return self._leader.belief

    @property
    def theta(self) -> Floats:
        """That belief's θ, for the features as they were given."""
        return self.terms.basis @ self.belief.theta

    def survey(self, terms: Floats, revenues: Floats) -> None:
        """Note a catalogue whose features change, in case it shows more of their range."""
        self.terms.note(revenues)
        centred = terms[:, : self.terms.dim]
        self._surveys += 1
        if (
            self._surveys == 2
            and likeness(centred, self._sample[0][: len(centred)]) < SLOT_LIKENESS
        ):
            effects = min(self.prior.guesses.effects, SLOT_EFFECTS)
            self.prior.guesses = self.prior.guesses._replace(effects=effects, power=1.0)
        low = np.minimum(self._range[0], centred.min(axis=0))
        high = np.maximum(self._range[1], centred.max(axis=0))
        rows, earned = (part[:SAMPLE] for part in self._sample)
        too_few = len(rows) < min(20 * centred.shape[1], SAMPLE)
        if too_few or (high - low > 2 * (self._range[1] - self._range[0])).any():
            self._sample = np.concatenate((centred, rows)), np.concatenate((revenues, earned))
            self._range = low, high
            self.prior.rescale(*self._sample)

    def add_log(self, log: ChoiceLog) -> None:
        """Learn from a log. One that is sorted by outcome, say, must not pass for a change."""
        when = times(log) if len(log) else np.zeros(0)
        order = np.argsort(stream(0, "shuffle").random(len(log)) if when is None else when)
        self.add(evidence_of(part_of(log, order)), timed=when is not None)

    def add(self, new: Evidence, timed: bool = True) -> None:
        """Learn from more customers, who came in this order if they are `timed`."""
        sales = np.append(0.0, new.bought.cumsum())[new.starts]
        # A long stretch is taken in parts, since tastes may have changed within it.
        edges = [0, len(new.visits)]
        if (parts := int(min(sales[-1] / 20, 200))) > 1:
            inner = np.searchsorted(sales, np.arange(1, parts) * sales[-1] / parts)
            edges = np.union1d(edges, inner).tolist()
        for begin, end in itertools.pairwise(edges):
            sold, rows = sales[end] - sales[begin], slice(new.starts[begin], new.starts[end])
            self.terms.age(new.items[new.cells[rows]], self.sales, self.sales + sold)
            part = self.terms.of_offers(new, begin, end, self.belief.theta, self.belief.effects)
            self.sales += sold
            if timed and self.sales >= FIRST_SALES:
                part = self._in_rush(part) if self._rushes else part
                if self._forgetting:
                    self._compete(part)
            for memory in self._memories:
                self._remember(memory, part, timed * sold)
            if self.sales >= self._next_lesson:
                self._next_lesson = min(1.2 * self.sales + 1, self.sales + 200)
                self.prior.learn(*self._memories[0].belief)
        self.visits += new.visits.sum()

    def _in_rush(self, new: Evidence) -> Evidence:
        """These customers, with their keenness to buy counted as a longer exposure."""
        self.rush.follow(turnout_of(new, self.belief))
        return new._replace(exposures=new.exposures * math.exp(self.rush.size))

    def _compete(self, new: Evidence) -> None:
        """Score each memory on these customers, and choose the leader."""
        has_effects = self.prior.guesses.effects > SLOT_EFFECTS
        wanted = TASTE_MEMORIES + APPEAL_MEMORIES if has_effects else TASTE_MEMORIES
        for rates in wanted[len(self._memories) - 1 :]:
            self._memories.append(replace(self._leader, rates=rates, score=-HANDICAP))
        for memory in self._memories:
            theta, effects, _, _ = memory.belief
            memory.score -= predicted(new, len(new.visits), theta, effects)[0]
        self._leader = leader = max(self._memories, key=lambda memory: memory.score)
        for memory in self._memories:
            if memory.score < leader.score - LEAD:
                memory.score = leader.score - LEAD
                memory.evidence, memory.belief = leader.evidence, leader.belief

    def _remember(self, memory: _Memory, new: Evidence, sales: float) -> None:
        old, (theta, effects, _, _) = memory.evidence, memory.belief
        offers, n_items, (tastes, appeal) = len(old.visits), len(effects), memory.rates
        moves = self.prior.moves
        if tastes or appeal:
            old = merged(old, offers, theta, effects, moves, tastes * sales, appeal * sales)
        elif offers > 2 and len(old.cells) - old.starts[1] > WINDOW:
            early = merged(old, 2 * offers // 3, theta, effects, moves, 0.0, 0.0)
            old = joined(early, old, 2 * offers // 3, n_items)
        memory.evidence = joined(old, new, 0, n_items)
        memory.belief = believe(memory.evidence, self.prior, theta, effects)
