"""Delays that have a limit and no peer."""

import os
import subprocess
import sys
import tempfile
from functools import partial

import gymnasium as gym
import numpy as np
from tasks import ARM, TASKS, rules_for
from timing import report, seconds, steady_rate

import synenv
from synenv.agents import StochasticSynapsePolicy
from synenv.bench.report.summary import duration


class Idle(gym.Env):
    """Costs next to nothing, so that what is timed is the learner."""

    observation_space, action_space = gym.spaces.Box(-1, 1, (4,)), gym.spaces.Discrete(2)
    seen = np.ones(4, np.float32)

    def __init__(self, ends):
        self.ends = ends

    def reset(self, *, seed=None, options=None):
        return self.seen, {}

    def step(self, action):
        return self.seen, 1.0, self.ends, False, {}


def python(*arguments, repeats=5, **variables):
    command, env = [sys.executable, *arguments], os.environ | variables
    start = partial(subprocess.run, command, check=True, capture_output=True, env=env)
    return min(seconds(start) for _ in range(repeats))


def command(line, **options):
    return python("-m", "synenv", *line.split(), **options)


def delays(folder):
    """What, its seconds, and their limit."""
    for rule, ends in (("A+", False), ("A+", True), ("A2", True)):
        step = 1 / steady_rate(StochasticSynapsePolicy(Idle(ends), rule, 0).learn)
        yield f"a step of learn: {rule}, {'one-step' if ends else 'long'} episodes", step, 10e-6
    short = partial(synenv.train, ARM, "spike-trace", 16, 20_000, 1)
    learning = short().seconds.sum()
    yield "16 runs of 20,000 steps on the arm: learning", learning, None
    yield "the same, with scoring", seconds(short), None
    extra = python("-c", "import synenv") - python("-c", "import gymnasium")
    yield "import synenv, beyond Gymnasium", extra, 0.05
    yield "synenv --help", command("--help"), 0.5
    yield "synenv list", command("list"), None
    for task, (env_id, arguments) in TASKS.items():
        if not arguments:  # a table cannot be given on the command line
            line = f"train {env_id} {rules_for(task)[0]}"
            yield f"synenv {line}", command(f"{line} --save {folder}/p.zip", repeats=2), None
    yield "synenv evaluate, of that last policy", command(f"evaluate {folder}/p.zip"), None
    for seeds in (20, 1024):
        line = f"train Monk3-v0 A2 --seeds {seeds}"
        yield f"synenv {line}", command(line, repeats=2), None
    for line in ("Monk3-v0 A2 --seeds 20", "Monk3-v0 A+", f"{ARM} spike-trace", f"{ARM} A+"):
        empty = {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=folder), "repeats": 1}
        yield f"the first 1,000 steps: {line}", command(f"train {line} --steps 1000", **empty), 15


def _text(time):
    return f"{time * 1e6:.2g} µs" if time < 1e-4 else duration(time)


def _row(what, taken, limit):
    verdict = f"{_text(limit)} {'met' if taken < limit else 'MISSED'}" if limit else ""
    return {"what": what, "takes": _text(taken), "limit": verdict}


def run():
    with tempfile.TemporaryDirectory() as folder:
        report("Delays", [_row(*delay) for delay in delays(folder)])
