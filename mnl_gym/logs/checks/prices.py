"""Which of a model's columns is the price, and what raising it does to the features."""

import re

import numpy as np

from mnl_gym.logs.checks.batches import Basis, sample_of
from mnl_gym.logs.log import ChoiceLog
from mnl_gym.model.arrays import Floats

#: "unit_price" and "CostPerKg", but not "coffee" or "feedback".
_PRICE = re.compile(r"(?<![A-Za-z])(?i:price|(cost|fare|fee)s?(?-i:(?![a-z])))")


def price_columns(log: ChoiceLog) -> list[str]:
    """The numeric columns of the model that are the revenue, or are named like a price."""
    if design := log.design:
        names = [name for name in design.numeric if name not in design.levels]
        earning = [name for name in names if name == design.revenue]
    else:
        names, earning = list(log.names), []
        if log.row_revenues is not None:
            some = sample_of(np.arange(len(log.row_items)), 1000)
            same = log.data.features[log.data.rows[some]] == log.row_revenues[some, None]
            earning = [name for name, flag in zip(names, same.all(axis=0), strict=True) if flag]
    return list(dict.fromkeys([*earning, *filter(_PRICE.search, names)]))


def price_contrast(log: ChoiceLog, basis: Basis) -> tuple[str, Floats] | None:
    """The price's column, and how the average item's features move when prices rise a little."""
    for name in price_columns(log)[:1]:
        if design := log.design:
            prices = np.array(design.typical[name])
            dearer = prices + 0.01 * np.abs(prices).mean()
            raised = design.catalogue(design.typical | {name: dearer.tolist()}, len(prices))
        else:
            raised = log.features + (np.array(log.names) == name)
        contrast = np.average(basis(raised) - basis(log.features), 0, log.times_shown)
        if np.isfinite(contrast).all() and contrast.any():
            return name, contrast
    return None
