"""Learn to tell a ring from its centre, from reward alone."""

import numpy as np

import synenv

points = np.random.default_rng(0).normal(size=(1000, 2))
labels = np.where(np.linalg.norm(points, axis=1) > 1.2, "ring", "centre")
runs = synenv.train("Dataset-v0", "A+", steps=50_000, env_kwargs={"X": points, "y": labels})
print("test accuracy:", runs.scores[0], runs.policy(0).classify([[0, 0], [2, 1]]))
