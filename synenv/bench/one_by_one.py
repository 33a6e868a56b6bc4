"""Training one seed at a time, with the seeds spread over the cores."""

from collections.abc import Callable
from typing import Any

import joblib
import numpy as np

from synenv.bench.evaluation import score
from synenv.bench.job import Job
from synenv.bench.runs import POINT, Runs, checkpoints
from synenv.envs.base import Array
from synenv.simd.compiler import running_time

CURVE_POINTS = 20
CURVE_EPISODES = 10  # before the last point, which gets `evaluate`'s default

Outcome = tuple[Array, Any]  # a learning curve, and what rebuilds the trained policy


class Recorder:
    """Measures a learning curve, with the clock stopped while it scores or compiles."""

    def __init__(self, env: Any, split: str, last: int) -> None:
        self.env, self.split, self.marks = env, split, checkpoints(last, CURVE_POINTS)
        self.curve = np.zeros(len(self.marks), POINT)
        self._point, self._seconds, self._since = 0, 0.0, running_time()

    def record(self, policy: Any, steps: int | None = None) -> None:
        """Add a point if one is due."""
        steps = policy.num_timesteps if steps is None else steps
        if self.marks[self._point] <= steps < self.marks[-1]:
            self._measure(policy, steps, CURVE_EPISODES)

    def finish(self, policy: Any, steps: int) -> None:
        """Fill the rest of the curve. `policy` is None if it diverged."""
        self._measure(policy, steps, None)

    def _measure(self, policy: Any, steps: int, episodes: int | None) -> None:
        self._seconds += running_time() - self._since
        value = np.nan if policy is None else score(policy, self.env, self.split, episodes).score
        reward = getattr(getattr(policy, "brain", None), "sliding_reward", np.nan)
        self.curve[self._point :] = steps, value, self._seconds, reward
        self._point = int(np.searchsorted(self.marks, steps, "right"))
        self._since = running_time()


def gather(
    job: Job,
    run: Callable[[int], Outcome],
    settings: Any,
    policy: Callable[[Any, int], Any],
    threads: bool = False,
) -> Runs:
    """`run` each seed: in processes, or on `threads` if it spends its time in compiled code."""
    prefer = "threads" if threads else "processes"
    pool = joblib.Parallel(min(job.workers, len(job.seeds)), prefer=prefer, return_as="generator")
    outcomes = []
    for outcome in pool(joblib.delayed(run)(seed) for seed in job.seeds):
        outcomes.append(outcome)
        job.advance(1)
    curves, trained = zip(*outcomes, strict=True)

    def rebuilt(index: int) -> Any:
        return policy(trained[index], job.seeds[index])

    return job.runs(settings, np.stack(curves), rebuilt)
