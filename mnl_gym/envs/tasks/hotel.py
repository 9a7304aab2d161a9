"""A hotel with ten kinds of room, whose guests follow a model fitted to real bookings.

The bookings are those of Bodea, Ferguson and Garrow (2009), distributed with the R package RMM.
The figures are the maximum-likelihood fit of `Price + Room_Type` to its 1,315 bookings. It records
no one who left without booking, so that share is an assumption.
"""

import numpy as np

from mnl_gym.envs.tasks.task import Keywords, intercept_for
from mnl_gym.model.seeds import stream

PER_DOLLAR = -0.014852
#: Each room's fitted effect, and the quartiles of its price.
ROOMS = {
    "2 Double Beds Room 1": (0.0, 319, 405),
    "King Room 1": (0.132668, 270, 329),
    "King Room 2": (-1.345539, 279, 329),
    "King Room 3": (0.677961, 299, 399),
    "King Room 4": (0.356035, 349, 439),
    "Queen Room 1": (-0.647587, 286, 329),
    "Queen Room 2": (-1.032918, 299, 399),
    "Special Type Room 1": (-0.461599, 309, 399),
    "Suite 1": (-0.210683, 387, 519),
    "Suite 2": (1.398880, 482, 609),
}
CAPACITY, BOOKING = 4, 0.1


def hotel(seed: int) -> Keywords:
    """10 rooms whose appeal and price sensitivity are fitted to bookings; agents see only price."""
    effects, low, high = np.array(list(ROOMS.values())).T
    prices = np.round(stream(seed, "shop").uniform(low, high, len(ROOMS)))
    intercept = intercept_for(BOOKING, PER_DOLLAR * prices + effects, prices, capacity=CAPACITY)
    return {
        "features": np.column_stack((np.ones(len(prices)), prices)),
        "revenues": prices,
        "theta": np.array([intercept, PER_DOLLAR]),
        "item_effects": effects,
        "capacity": CAPACITY,
        "horizon": 20_000,
    }
