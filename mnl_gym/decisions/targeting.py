"""Signs that different visitors were shown different things, for reasons that the log omits.

An item that is shown to those who like it looks better than it is. No model of the log alone can
undo that, so all that can be done is to notice it.
"""

import numpy as np

from mnl_gym.decisions.crowd import Crowd
from mnl_gym.logs.checks.batches import sample_of
from mnl_gym.logs.checks.examine import Examination
from mnl_gym.logs.checks.families import families, shown_matrix

#: Families this strong leave too few mixed offers to show how their audiences differ.
_SEPARATE = 1.5
#: Offers that lean to a visitor's budget bias the figures long before their sales show it. So
#: this test is at the 5% level, and not at the checks' own.
_BY_PRICE = 1.645


def targeting(exam: Examination, crowd: Crowd) -> str | None:
    """The sign that offers were made for unrecorded audiences, if there is one."""
    if not (exam.has_effects or exam.chance_of_misfit == 1):
        return None  # audiences with tastes of their own would have upset the features' fit
    if len(exam.offers.visits) == 1 or _randomised(exam) or _scheduled(exam):
        return None
    if "replay" in exam.audiences:
        return "the usual offer seems to have been shown to a different kind of visitor"
    found = families(exam.log, exam.offers.kinds, crowd.reduced(32).of_situation)
    # A few shelves that do not fit one model may each have had an audience.
    separate = "substitution" in exam.doubts if found is None else found.strength > _SEPARATE
    if separate or "families" in exam.audiences:
        return "the offers and their sales look as if they were made for different visitors"
    if found is not None and found.by_price > _BY_PRICE:
        return "dear items were often shown together, perhaps to visitors who mind prices less"
    return None


def _randomised(exam: Examination) -> bool:
    """Whether the propensities show that every visitor had the same chance of each offer."""
    if (chances := exam.log.propensities) is None:
        return False
    # Where offers seldom repeat, equal propensities for equal offers prove little.
    telling = len(exam.offers.visits) <= len(chances) / 2 or len(np.unique(chances)) <= 10
    return telling and bool(exam.offers.agree(chances).all())


def _scheduled(exam: Examination) -> bool:
    """Whether offers that were made at about the same time are much more alike than others."""
    if (times := exam.logged.times) is None:
        return False
    some = sample_of(np.flatnonzero(exam.log.sizes > 0), 20_000)
    rows = shown_matrix(exam.log)[some[np.argsort(times[some], kind="stable")]]
    lag = len(some) // 200 + 1  # past the visits of one customer
    near = rows[lag:].multiply(rows[:-lag]).sum() / max(len(some) - lag, 1)
    anywhere, size = np.sum(rows.mean(axis=0) ** 2), rows.sum() / len(some)
    return bool(near - anywhere > 0.2 * (size - anywhere))
