"""What is done about each check that fails, and when nothing can be."""

import numpy as np

from mnl_gym.decisions.crowd import Crowd
from mnl_gym.decisions.targeting import targeting
from mnl_gym.logs.catalog import Catalogue
from mnl_gym.logs.checks.examine import Examination
from mnl_gym.logs.checks.prices import price_columns
from mnl_gym.logs.checks.report import NAMES, Checks
from mnl_gym.logs.defaults import defaults
from mnl_gym.logs.log import ChoiceLog

_ALLOWANCES = {
    "items": "each item has an appeal of its own",
    "calibration": "sales may bend away from the model's curve",
    "dispersion": "the errors follow how much sales really vary",
    "substitution": "similar items take more sales from each other",
    "position": "each item is judged at the average place in the list",
    "time": "the figures are for the end of the log, taken as the latest, and the "
    "intervals cover its average too",
    "replay": "the intervals cover both the usual offer's own sales and what the other visits "
    "predict for it",
}


def allowances(exam: Examination) -> list[str]:
    """How the figures allow for the checks that failed, and for what the log could not rule out."""
    texts = [text for key, text in _ALLOWANCES.items() if NAMES[key] in exam.checks.failed]
    return [*texts, "misfits that the log is too small to show"]


def distrust(exam: Examination, crowd: Crowd, item_effects: bool) -> str | None:
    """Why a gain cannot be vouched for, even with the remedies; or None."""
    log, failed = exam.log, exam.checks.failed
    if not item_effects:
        return "the log contradicts the model" if failed else None
    if "price" in exam.doubts and price_columns(log)[0] in log.varying:
        return "sales rise with price, so prices seem to have followed demand"
    if NAMES["price"] in failed and _repriced(log, crowd.shelf):
        return "dearer items sell more in the log, so it cannot say what a new price would do"
    return targeting(exam, crowd)


def _repriced(log: ChoiceLog, shelf: Catalogue) -> bool:
    """Whether the catalogue changes a price that the log never moved.

    While an item keeps its one price, its own effect makes up for a wrong slope.
    """
    name, known = price_columns(log)[0], shelf.logged >= 0
    if name in log.varying or name not in shelf.stated:
        return False
    logged = np.array(defaults(log).values[name])[shelf.logged[known]]
    return not np.allclose(np.array(shelf.values[name])[known], logged)


def checks_text(checks: Checks, allowed: list[str]) -> str:
    """The checks' outcome and what was done about it, for a summary."""
    return checks.line() + (f" Allowed for: {'; '.join(allowed)}." if allowed else "")
