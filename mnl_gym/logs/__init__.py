"""Logs of choices: holding, reading and fitting them."""
