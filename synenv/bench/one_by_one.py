"""Training one seed at a time, in worker processes: baselines, and outside environments."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from functools import partial
from typing import Any

import joblib
import numpy as np

from synenv.agents import DivergedError, StochasticSynapsePolicy, baselines
from synenv.agents.cohort import Blueprint, Networks
from synenv.bench.evaluation import metric_of, score
from synenv.bench.job import Job
from synenv.bench.runs import POINT, Array, Runs, checkpoints

CURVE_POINTS = 20
CURVE_EPISODES = 10  # before the last point, which gets `evaluate`'s default

Outcome = tuple[Array, Any]  # a learning curve, and what rebuilds the trained policy


class Recorder:
    """Measures a learning curve, with the clock stopped while it scores."""

    def __init__(self, env: Any, split: str, last: int) -> None:
        self.env, self.split, self.marks = env, split, checkpoints(last, CURVE_POINTS)
        self.curve = np.zeros(len(self.marks), POINT)
        self._point, self._seconds, self._since = 0, 0.0, time.thread_time()

    def record(self, policy: Any, final: bool = False, diverged: bool = False) -> None:
        """Add a point if one is due. A `final` point fills the rest of the curve."""
        steps = policy.num_timesteps
        if not final and not self.marks[self._point] <= steps < self.marks[-1]:
            return
        self._seconds += time.thread_time() - self._since
        episodes = None if final else CURVE_EPISODES
        value = np.nan if diverged else score(policy, self.env, self.split, episodes).score
        reward = getattr(policy, "sliding_reward", np.nan)
        self.curve[self._point :] = steps, value, self._seconds, reward
        self._point = int(np.searchsorted(self.marks, steps, "right"))
        self._since = time.thread_time()


def train_rule(job: Job, blueprint: Blueprint) -> Runs:
    def policy(network: Any, seed: int) -> StochasticSynapsePolicy:
        return StochasticSynapsePolicy.of(blueprint, network, job.make_env(), seed)

    run = partial(_run_rule, job.make_env, job.scored_split, blueprint, job.steps)
    return _gather(job, run, asdict(blueprint.settings), policy)


def _run_rule(
    make_env: Any, split: str, blueprint: Blueprint, steps: int | None, seed: int
) -> Outcome:
    with closing(make_env()) as env, closing(make_env()) as scored:
        policy = StochasticSynapsePolicy.of(
            blueprint, Networks.newborn(blueprint, [seed]), env, seed
        )
        policy.learn(0)  # compiles, off the clock
        recorder = Recorder(scored, split, steps or blueprint.settings.max_steps)
        try:
            policy.learn(steps, callback=recorder.record, at=recorder.marks)
            recorder.record(policy, final=True)
        except DivergedError:
            recorder.record(policy, final=True, diverged=True)
    return recorder.curve, policy.network()


def train_baseline(job: Job) -> Runs:
    settings = baselines.resolve(job.agent, job.env, job.options)
    steps = job.steps or settings["steps"]

    def policy(trained: Any, seed: int) -> Any:
        return baselines.restore(job.agent, job.make_env, settings, seed, *trained)

    run = partial(_run_baseline, job.make_env, job.scored_split, job.agent, settings, steps)
    return _gather(job, run, settings, policy)


def _run_baseline(
    make_env: Any, split: str, name: str, settings: Any, steps: int, seed: int
) -> Outcome:
    with baselines.isolated(), closing(make_env()) as scored:
        model = baselines.build(name, make_env, settings, seed)
        recorder = Recorder(scored, split, steps)
        sound = baselines.learn(model, steps, recorder.record)
        recorder.record(model, final=True, diverged=not sound)
        model.env.close()
    return recorder.curve, (baselines.weights(model), model.num_timesteps)


def _gather(
    job: Job, run: Callable[[int], Outcome], settings: Any, policy: Callable[[Any, int], Any]
) -> Runs:
    pool = joblib.Parallel(min(job.workers, len(job.seeds)), return_as="generator")
    outcomes = []
    for outcome in pool(joblib.delayed(run)(seed) for seed in job.seeds):
        outcomes.append(outcome)
        job.advance(1)
    curves, trained = zip(*outcomes, strict=True)
    return Runs(
        *(job.name, job.agent, settings, metric_of(job.env), np.array(job.seeds), np.stack(curves)),
        lambda index: policy(trained[index], job.seeds[index]),
    )
