"""What a log cannot vouch for: some features, items beyond its reach, and unlikely revenues."""

from dataclasses import replace

import numpy as np

from mnl_gym.logs import diagnose
from mnl_gym.logs.catalog import Catalogue
from mnl_gym.logs.fit import NoEstimate, fit, inverse_root
from mnl_gym.logs.log import ChoiceLog
from mnl_gym.model.arrays import Bools, Floats, Ints


def screened(log: ChoiceLog) -> tuple[ChoiceLog, Bools, list[str]]:
    """The log with zeros for each feature that leaks the outcome or cancels out of every choice.

    Also returns which features remain, and notes, which are empty if the log has a plain estimate.
    """
    try:
        fit(log)
    except NoEstimate as error:
        trouble = error.reason
    else:
        return log, np.ones(len(log.names), np.bool_), []
    notes = [f"{trouble} A prior or weak ridge stands in for the plain estimate."]
    useless = diagnose.leaks(log)
    if log.purchases_only:
        useless |= diagnose.inert(log.data, diagnose.spread_at_zero(log.data))
    if useless.all():
        raise ValueError(f"{trouble} No other feature is left to learn from")
    if useless.any():
        notes.append(f"Left out: {', '.join(np.array(log.names)[useless])}.")
        data = log.data._replace(features=log.data.features * ~useless)
        log = replace(log, data=data, features=log.features * ~useless)
    return log, ~useless, notes


def beyond_reach(features: Floats, hessian: Floats, ridge: Floats) -> Bools:
    """The rows whose errors owe more to the ridge, which `hessian` includes, than to the log."""
    root = inverse_root(hessian)
    plain = features @ root
    prior = np.einsum("ij,ij->i", plain @ (root.T @ ridge @ root), plain)
    return np.asarray(prior > 0.5 * np.einsum("ij,ij->i", plain, plain))


def refuse_lone_earner(log: ChoiceLog, shelf: Catalogue, free: Ints) -> None:
    """Refuse to let one cell of a table decide, as a revenue without its decimal point would.

    An item that really costs ten times any other sells less. One that also earns ten times as much
    from each showing must be put in or left out by the user, and not be among the `free` items.
    """
    if len(shelf.labels) < 5 or not (log.design or shelf.stated):
        return
    earned, top = shelf.earned_per_showing(log), int(shelf.revenues.argmax())
    if top in free and all(
        each[top] >= 10 * np.delete(each, top).max() > 0 for each in (shelf.revenues, earned)
    ):
        raise ValueError(
            f"the revenue of {shelf.named([top])}, {shelf.revenues[top]:.12g}, is over ten times "
            "any other item's, yet it sells about as well. Correct that cell or, if it is right, "
            "name the item in must_include or exclude"
        )
