"""Runs on disk: `store` keeps them, and `reuse` decides which of them still hold."""
