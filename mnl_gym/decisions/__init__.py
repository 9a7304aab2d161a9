"""Decisions from a log: recommendations, off-policy evaluation and simulators."""
