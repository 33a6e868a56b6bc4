"""Users' own agents, and the fixed controllers."""

import inspect
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

from synenv.agents.base import DEFAULT_STEPS
from synenv.bench.agents.base import Agent
from synenv.bench.job import Job
from synenv.bench.one_by_one import Outcome, Recorder, gather
from synenv.bench.runs import Runs
from synenv.checks import all_of


@dataclass(frozen=True)
class OutsideAgent(Agent):
    """`make(env, seed, **options)` gives an object with `predict`, and `learn` if it learns."""

    make: Callable[..., Any]

    def settings(self, env: Any, options: dict[str, Any]) -> dict[str, Any]:
        parameters = list(inspect.signature(self.make).parameters.values())[2:]
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
            all_of("option", options, [parameter.name for parameter in parameters])
        plain = (bool, int, float, str, tuple)
        return {p.name: p.default for p in parameters if isinstance(p.default, plain)} | options

    def train(self, job: Job) -> Runs:
        settings, steps = self.settings(job.env, job.options), job.steps or DEFAULT_STEPS
        run = partial(self._run, job.make_env, job.scored_split, job.options, steps)
        return gather(job, run, settings, lambda trained, seed: trained)

    def _run(self, make_env: Any, split: str, options: Any, steps: int, seed: int) -> Outcome:
        with closing(make_env()) as env, closing(make_env()) as scored:
            policy, taken = self.make(env, seed, **options), 0
            recorder = Recorder(scored, split, steps)
            if hasattr(policy, "learn"):
                # Without this, a Stable-Baselines3 model would start its count and episode anew.
                keeps_count = "reset_num_timesteps" in inspect.signature(policy.learn).parameters
                extra = {"reset_num_timesteps": False} if keeps_count else {}
                for mark in recorder.marks.tolist():
                    if mark > taken:
                        policy.learn(mark - taken, **extra)
                        taken = getattr(policy, "num_timesteps", mark) if keeps_count else mark
                        recorder.record(policy, taken)
            recorder.finish(policy, taken)
        return recorder.curve, policy
