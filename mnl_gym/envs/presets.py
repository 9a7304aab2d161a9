"""The three simulated environments. `OfflineMNL-v0` is in `replay.py`."""

from mnl_gym.envs.market import Market


class LinearMNL(Market):
    """A fixed catalogue.

    Model: item i has utility `features[i] @ theta + item_effects[i]`, and buying nothing has the
        attraction `outside_weight`.
    Keywords: those in docs/environments.md.
    Regret: against each round's best allowed offer or, with stock, the fluid bound.
    """

    id, kind = "LinearMNL-v0", "linear"


class ContextualMNL(Market):
    """Features and revenues that change every round.

    Model: as `LinearMNL-v0`.
    Keywords: as `LinearMNL-v0`, but `features` and `revenues` may each be left out (drawn afresh),
        an array with or without a leading axis of rounds, or a callable
        `(round, history, generator)`, where `history` lists each past `Round`.
    Regret: as `LinearMNL-v0`.
    """

    id, kind = "ContextualMNL-v0", "contextual"


class MixtureMNL(Market):
    """A fixed catalogue, and customers in hidden classes.

    Model: with probability `weights[g]`, a customer follows the MNL of `theta[g]`.
    Keywords: as `LinearMNL-v0`, with `theta` `(G, d)`, `weights` and `n_classes`.
    Regret: as `LinearMNL-v0`, with the exact optimum of the mixture.
    """

    id, kind = "MixtureMNL-v0", "mixture"
