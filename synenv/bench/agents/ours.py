"""Our own policies."""

import copy
from contextlib import closing
from dataclasses import asdict, dataclass, fields
from functools import partial
from typing import Any

from synenv.agents import DivergedError, SpikingPolicy
from synenv.agents.layered.blueprint import Blueprint
from synenv.agents.rules import Rule
from synenv.bench import in_lanes
from synenv.bench.agents.base import Agent
from synenv.bench.job import Job
from synenv.bench.one_by_one import Outcome, Recorder, gather
from synenv.bench.runs import Runs
from synenv.checks import all_of
from synenv.envs import lookup
from synenv.envs.spaces import Cells
from synenv.files import PathLike


@dataclass(frozen=True)
class PolicyAgent(Agent):
    policy: Any
    rule: Any

    has_policy_file = True

    def settings(self, env: Any, options: dict[str, Any]) -> dict[str, Any]:
        all_of(
            "option",
            options,
            [field.name for field in fields(self.policy.settings_type(self.rule))],
        )
        settings = self.policy(env, self.rule, 0, **options).settings
        # A suite must notice when a user's rule has changed under the same name.
        return asdict(settings) | (
            {"code": self.rule.code} if getattr(self.rule, "code", "") else {}
        )

    def _in_lanes(self, env: Any, options: dict[str, Any]) -> Blueprint | None:
        if not isinstance(self.rule, Rule) or not lookup.plain_classification(env):
            return None
        settings = self.policy.resolve(env, self.rule, options)
        cells = Cells(*lookup.spaces_of(env))
        return (
            None
            if settings.delayed
            else Blueprint(self.rule, settings, cells.inputs, cells.outputs)
        )

    def seeds_at_once(self, env: Any, options: dict[str, Any]) -> int:
        blueprint = self._in_lanes(env, options)
        return 256 if blueprint and blueprint.fastest_layout(256).seeds > 1 else 1

    def train(self, job: Job) -> Runs:
        if blueprint := self._in_lanes(job.env, job.options):
            return in_lanes.train(job, blueprint)

        def attached(trained: Any, seed: int) -> Any:
            policy = copy.deepcopy(trained)
            policy.set_env(job.make_env())
            return policy

        run = partial(self._run, job.make_env, job.scored_split, job.options, job.steps)
        compiled = self.policy is not SpikingPolicy and lookup.plain(job.env) is not None
        return gather(job, run, self.settings(job.env, job.options), attached, threads=compiled)

    def _run(
        self, make_env: Any, split: str, options: Any, steps: int | None, seed: int
    ) -> Outcome:
        with closing(make_env()) as env, closing(make_env()) as scored:
            policy = self.policy(env, self.rule, seed, **options).learn(0)  # sets up off the clock
            recorder = Recorder(scored, split, steps or policy.settings.max_steps)
            try:
                policy.learn(steps, callback=recorder.record, at=recorder.marks)
                recorder.finish(policy, policy.num_timesteps)
            except DivergedError:
                recorder.finish(None, policy.num_timesteps)
        policy.env = None  # it may not survive the way back from a worker
        return recorder.curve, policy

    def save(self, policy: Any, settings: Any, path: PathLike) -> None:
        policy.save(path)

    def load(self, path: PathLike, env: Any) -> Any:
        return self.policy.load(path, env)
