"""Sums that stand for everything an environment shows under fixed actions."""

import gymnasium as gym
import numpy as np

import mnl_gym  # noqa: F401

ROUNDS = 120


def fingerprint(env_id, keywords):
    """For each key of the observations and `info`, a sum in which order matters. Two episodes."""
    env, sums = gym.make(env_id, **keywords), {}
    problem = env.unwrapped.problem
    for seed in (5, None):
        steps = [env.reset(seed=seed)[0]]
        for t in range(ROUNDS):
            action = (7 * t + 3 * np.arange(problem.capacity)) % (problem.n_items + 1)
            obs, reward, _, _, info = env.step(action)
            steps.append(obs | info | {"reward": reward})
        for t, step in enumerate(steps, 1):
            for key, value in step.items():
                flat = np.ravel(value)
                sums[key] = sums.get(key, 0.0) + t * float(flat @ np.sqrt(1 + np.arange(flat.size)))
    return sums
