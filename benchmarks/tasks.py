"""The tasks that every interface is timed on."""

from functools import partial

import gymnasium as gym
import numpy as np

import synenv  # noqa: F401  (it registers the ids)

ARM = "MechanicalArm-v0"


def random_table(rows, columns):
    inputs = np.random.default_rng(0).standard_normal((rows, columns), np.float32)
    return {"X": inputs, "y": inputs[:, 0] > 0}


# A short name, then the id and its arguments. The wide table trains on as many rows as MONK 2.
TASKS = {
    "parity": ("Parity-v0", {}),
    "MONK 1": ("Monk1-v0", {}),
    "MONK 2": ("Monk2-v0", {}),
    "MONK 3": ("Monk3-v0", {}),
    "784 inputs": ("Dataset-v0", random_table(225, 784)),
    "coincidence": ("Coincidence-v0", {}),
    "arm": (ARM, {}),
}
SPIKING = ("coincidence", "arm")
BY_INPUTS = {17: "MONK 2", 784: "784 inputs"}


def maker(task, make=gym.make):
    env_id, arguments = TASKS[task]
    return partial(make, env_id, **arguments)


def rules_for(task):
    return ("spike-trace", "wang-cai", "A+") if task in SPIKING else ("A2", "B1", "A+")
