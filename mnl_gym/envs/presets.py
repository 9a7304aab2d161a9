"""The three simulated environments. `OfflineMNL-v0` is in `replay.py`."""

from mnl_gym.envs.market import Market


class LinearMNL(Market):
    """A fixed catalogue.

    Model: item i has utility `features[i] @ theta`, and buying nothing has `outside_weight`.
    Keywords: those of `Settings`, and `task`.
    Regret: against the best assortment.
    """

    id = "LinearMNL-v0"


class ContextualMNL(Market):
    """Features and revenues that change every round.

    Model: as `LinearMNL-v0`.
    Keywords: those of `Settings`, and `task`. `features` and `revenues` may each be left out
        (drawn afresh), an array with or without a leading axis of rounds, or a callable
        `(round, history, generator)`, where `history` lists each past `Round`.
    Regret: against each round's best assortment.
    """

    id, changing = "ContextualMNL-v0", True


class MixtureMNL(Market):
    """A fixed catalogue, and customers in hidden classes.

    Model: with probability `weights[g]`, a customer follows the MNL of `theta[g]`.
    Keywords: those of `Settings`, with `theta` `(G, d)`, `weights` and `n_classes`, and `task`.
    Regret: against the exact optimum of the mixture.
    """

    id, mixed = "MixtureMNL-v0", True
