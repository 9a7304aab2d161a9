"""What is done about each check that fails, and when nothing can be."""

import numpy as np

from mnl_gym.logs.catalog import Catalogue
from mnl_gym.logs.checks.examine import Examination
from mnl_gym.logs.checks.prices import price_columns
from mnl_gym.logs.checks.report import NAMES, Checks
from mnl_gym.logs.log import ChoiceLog

_ALLOWANCES = {
    "items": "each item has an appeal of its own",
    "calibration": "sales may bend away from the model's curve",
    "dispersion": "the errors follow how much sales really vary",
    "substitution": "similar items take more sales from each other",
    "position": "each item is judged at the average place in the list",
    "time": "the figures are for the end of the log, and the intervals cover its average too",
    "replay": "the intervals cover both the usual offer's own sales and what the other visits "
    "predict for it",
}


def allowances(exam: Examination) -> list[str]:
    """How the figures allow for the checks that failed or came close."""
    failed = {key for key, name in NAMES.items() if name in exam.checks.failed}
    return [text for key, text in _ALLOWANCES.items() if key in exam.doubts | failed]


def distrust(exam: Examination, shelf: Catalogue, item_effects: bool) -> str | None:
    """Why a gain cannot be vouched for, even with the remedies; or None."""
    log, failed = exam.log, exam.checks.failed
    if not item_effects:
        return "the log contradicts the model" if failed else None
    if NAMES["price"] in failed and _prices_matter(log, shelf):
        return "sales rise with price, so prices seem to have followed demand"
    company = exam.doubts & {"calibration", "substitution"}
    if company and not exam.randomised and exam.offers.in_families():
        return (
            "an item's sales depend on the kind of offer that it was in, as they would if "
            "different visitors were shown different offers"
        )
    return None


def _prices_matter(log: ChoiceLog, shelf: Catalogue) -> bool:
    """If each item keeps its one price, its own effect makes up for a wrong slope."""
    name, logged = price_columns(log)[0], shelf.logged[shelf.logged >= 0]
    unchanged = np.allclose(shelf.features[shelf.logged >= 0], log.features[logged])
    return name in log.varying or not unchanged


def checks_text(checks: Checks, allowed: list[str]) -> str:
    """The checks' outcome and what was done about it, for a summary."""
    return checks.line() + (f" Allowed for: {'; '.join(allowed)}." if allowed else "")
