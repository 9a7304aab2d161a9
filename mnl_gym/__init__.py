"""Environments, experiments and log analysis for multinomial logit assortment bandits.

Importing the package registers its Gymnasium environments. The public names are listed in
`__init__.pyi` and load on first use, which keeps numba and pandas out of the import.
"""

import gymnasium
import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

for _id in ("LinearMNL", "ContextualMNL", "MixtureMNL", "OfflineMNL"):
    _replays = _id == "OfflineMNL"
    gymnasium.register(
        f"{_id}-v0",
        entry_point=f"mnl_gym.envs.{'replay' if _replays else 'presets'}:{_id}",
        vector_entry_point=None if _replays else f"mnl_gym.envs.vector:vector_{_id[:-3].lower()}",
        # The market checks the order of calls itself, for less than a wrapper costs.
        order_enforce=False,
        disable_env_checker=True,
    )
