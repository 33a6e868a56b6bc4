"""Independent PPO: each neuron of a layered team is a linear PPO agent."""

import warnings
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

from synenv.agents import baselines
from synenv.bench.agents.base import Agent
from synenv.bench.job import Job
from synenv.bench.one_by_one import Outcome, Recorder, gather
from synenv.bench.runs import Runs

_OF_THE_TEAM = ("hidden", "actions")


def _team(make_env: Any, settings: dict[str, Any]) -> Any:
    from synenv.envs.teams import parallel_env

    return parallel_env(make_env(), **{name: settings[name] for name in _OF_THE_TEAM})


@dataclass(frozen=True)
class IndependentPPO(Agent):
    """Takes PPO's options. `hidden` and `actions` shape the team; `n_envs` counts its copies."""

    def settings(self, env: Any, options: dict[str, Any]) -> dict[str, Any]:
        from synenv.envs.teams import parallel_env
        from synenv.envs.teams.layered import LayeredTeam

        team = parallel_env(env)
        if not isinstance(team, LayeredTeam):
            raise ValueError(f"{self.name} trains layered teams, so not on a spiking task")
        usual = {"hidden": [len(layer) for layer in team.layers[:-1]], "actions": "binary"}
        settings = baselines.resolve(self.name, env, options, usual)
        _team(lambda: env, settings)
        return settings

    def train(self, job: Job) -> Runs:
        settings = self.settings(job.env, job.options)

        def policy(arrays: Any, seed: int) -> Any:
            with baselines.isolated():
                untrained = self._untrained(job.make_env, settings, seed)
            baselines.set_weights(untrained.model, arrays)
            return untrained

        steps = job.steps or settings["steps"]
        return gather(
            job,
            partial(self._run, job.make_env, job.scored_split, settings, steps),
            settings,
            policy,
        )

    def _untrained(self, make_env: Any, settings: dict[str, Any], seed: int) -> Any:
        from synenv.sb3 import TeamPolicy, TeamVecEnv

        env = TeamVecEnv(partial(_team, make_env, settings), settings["n_envs"])
        linear = {k: v for k, v in settings.items() if k not in _OF_THE_TEAM} | {"hidden": ()}
        with warnings.catch_warnings():  # the team's size, not the user, sets the rollout's
            warnings.filterwarnings("ignore", "You have specified a mini-batch size")
            return TeamPolicy(baselines.build_on(self.name, env, linear, seed))

    def _run(self, make_env: Any, split: str, settings: Any, steps: int, seed: int) -> Outcome:
        with baselines.isolated(), closing(make_env()) as scored:
            policy = self._untrained(make_env, settings, seed)
            model, recorder = policy.model, Recorder(scored, split, steps)
            # PPO counts every neuron at every layer's turn; we count the task's steps.
            each = len(policy.team.possible_agents) * len(policy.team.layers)
            sound = baselines.learn(
                model, steps * each, lambda _: recorder.record(policy, model.num_timesteps // each)
            )
            recorder.finish(policy if sound else None, model.num_timesteps // each)
            model.env.close()
        return recorder.curve, baselines.weights(model)
