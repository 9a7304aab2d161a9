"""Wrappers that suit the environments to generic RL libraries, and one that records a log."""

from mnl_gym.wrappers.actions import SubsetAction, TopKAction, count_subsets
from mnl_gym.wrappers.observations import FlatObservation
from mnl_gym.wrappers.record import RecordLog

__all__ = ["FlatObservation", "RecordLog", "SubsetAction", "TopKAction", "count_subsets"]
