"""Stable-Baselines3's algorithms."""

from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

from synenv.agents import archive, baselines
from synenv.bench.agents.base import Agent
from synenv.bench.job import Job
from synenv.bench.one_by_one import Outcome, Recorder, gather
from synenv.bench.runs import Runs
from synenv.envs import lookup
from synenv.files import PathLike


@dataclass(frozen=True)
class BaselineAgent(Agent):
    has_policy_file = True

    def settings(self, env: Any, options: dict[str, Any]) -> dict[str, Any]:
        return baselines.resolve(self.name, env, options)

    def train(self, job: Job) -> Runs:
        settings = self.settings(job.env, job.options)

        def policy(trained: Any, seed: int) -> Any:
            return baselines.restore(self.name, job.make_env, settings, seed, *trained)

        steps = job.steps or settings["steps"]
        run = partial(self._run, job.make_env, job.scored_split, settings, steps)
        return gather(job, run, settings, policy)

    def _run(self, make_env: Any, split: str, settings: Any, steps: int, seed: int) -> Outcome:
        with baselines.isolated(), closing(make_env()) as scored:
            model = baselines.build(self.name, make_env, settings, seed)
            recorder = Recorder(scored, split, steps)
            sound = baselines.learn(model, steps, recorder.record)
            recorder.finish(model if sound else None, model.num_timesteps)
            model.env.close()
        return recorder.curve, (baselines.weights(model), model.num_timesteps)

    def save(self, policy: Any, settings: Any, path: PathLike) -> None:
        """In our own format, since Stable-Baselines3's is a pickle."""
        kept = {key: settings[key] for key in baselines.NETWORK if key in settings}
        manifest = {"agent": self.name, "settings": kept, "steps": policy.num_timesteps}
        archive.write(path, manifest | lookup.recipe(policy.env.envs[0]), baselines.weights(policy))

    def load(self, path: PathLike, env: Any) -> Any:
        with archive.reading(path) as (manifest, arrays):
            stored = manifest["settings"]
            network = {key: stored[key] for key in baselines.NETWORK if key in stored}
            settings = self.settings(env, network) | {"n_envs": 1}
            return baselines.restore(self.name, lambda: env, settings, 0, arrays, manifest["steps"])
