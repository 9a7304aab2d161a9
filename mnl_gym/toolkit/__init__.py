"""What agents are built from. The built-in agents use nothing else."""

from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.seeds import stream
from mnl_gym.toolkit.shop import Shop

__all__ = ["Floats", "Ints", "Shop", "stream"]
