"""The three MONK's problems (Thrun et al., 1991). `data/README.md` credits the files."""

from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from synenv.envs import baseline_presets
from synenv.envs.classification import ClassificationEnv
from synenv.envs.declaration import Presets
from synenv.envs.task import Patterns, Task

ATTRIBUTES = (("a1", 3), ("a2", 3), ("a3", 2), ("a4", 3), ("a5", 4), ("a6", 2))
_ON_THE_PAPERS_NETWORK = ("feedforward", "BP", "WDBP", "Alopex", "WP", "SWNP")


def _read(name: str) -> NDArray[np.uint32]:
    """Rows of class, a1 to a6."""
    lines = files("synenv.envs").joinpath("data", name).read_text("ascii").splitlines()
    return np.loadtxt(lines, np.uint32, usecols=range(7))


def _one_hot(rows: NDArray[np.uint32]) -> Patterns:
    columns = [
        rows[:, column] == value
        for column, (_, values) in enumerate(ATTRIBUTES, start=1)
        for value in range(1, values + 1)
    ]
    inputs = np.where(np.stack(columns, axis=1), 1, -1).astype(np.float32)
    return Patterns(inputs, rows[:, 0].copy())


@cache
def monks_task(problem: int) -> Task:
    train, everything = _read(f"monks-{problem}.train"), _read(f"monks-{problem}.test")
    # UCI's test file holds all 432 robots. Match on attributes: MONK 3 trains on 6 wrong labels.
    seen = (everything[:, None, 1:] == train[None, :, 1:]).all(axis=2).any(axis=1)
    rows = {"train": train, "test": everything[~seen], "all": everything}
    splits = {name: _one_hot(table) for name, table in rows.items()}
    return Task(f"Monk{problem}-v0", {}, splits, ("class 0", "class 1"), ATTRIBUTES)


class MonksEnv(ClassificationEnv):
    """Classify a robot described by six attributes.

    Observation: a1 to a6, one-hot with values ascending: 17 values, each -1 or +1.
    Action: the class, 0 or 1.
    Reward: +1 if right, -1 if wrong.
    Start: the next pattern of the split, in an order shuffled every epoch.
    End: terminated after one step, with `info["is_success"]`.
    Arguments: `split` is "train" (the default), "test" (the other robots) or "all" (all 432).
    """

    problem: int
    team = {"hidden": 3}  # the paper's network
    presets: Presets = {name: {"hidden": 3} for name in _ON_THE_PAPERS_NETWORK}

    def __init__(self, split: str | None = None, render_mode: str | None = None) -> None:
        super().__init__(monks_task(self.problem), split, render_mode)


class Monk1Env(MonksEnv):
    """MONK 1: class 1 if a1 = a2 or a5 = 1."""

    problem = 1
    presets = {  # the rules' are those of Table I, here and below
        "A2": {"eta": 0.08, "lam": 0.005, "sigma": 1.8, "alpha": 0.4},
        **baseline_presets.MONK_1,
    }


class Monk2Env(MonksEnv):
    """MONK 2: class 1 if exactly two attributes have their first value."""

    problem = 2
    presets = {
        "A2": {"eta": 0.1, "lam": 0.003, "alpha": 0.2},
        "Ar-p": {"eta": 0.7, "lam": 0.025},
        "node-perturbation": {"eta": 0.03, "sigma": 1.3, "baseline_rate": 0.018},
        "exploratory-hebb": {"eta": 1.5, "sigma": 5.4, "rate": 0.068},
        "miconi": {"eta": 0.81, "max_change": 0.016, "kick_rate": 0.3},
        "hedonistic": {"eta": 0.31, "sigma": 12.0, "gain": 1.7},
        "r-stdp": {"network": "spiking", "eta": 0.0026, "bias": -2.0, "gain": 5.7},
        **baseline_presets.MONK_2,
    }


class Monk3Env(MonksEnv):
    """MONK 3: class 1 if (a5 = 3 and a4 = 1) or (a5 ≠ 4 and a2 ≠ 3), with noisy training labels."""

    problem = 3
    presets = {
        "A2": {"eta": 0.007, "lam": 0.004, "alpha": 1},
        "Ar-p": {"eta": 0.07, "lam": 0.001},
        **baseline_presets.MONK_3,
    }


Monk1VectorEnv, Monk2VectorEnv, Monk3VectorEnv = Monk1Env.vector, Monk2Env.vector, Monk3Env.vector
