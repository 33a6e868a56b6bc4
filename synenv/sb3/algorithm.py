"""`StochasticSynapsePolicy` as a Stable-Baselines3 algorithm."""

import time
from pathlib import Path
from typing import Any, Self

import gymnasium as gym
import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.utils import safe_mean

from synenv.agents import StochasticSynapsePolicy
from synenv.agents.engine import GOING, TERMINATED, TRUNCATED
from synenv.agents.stepwise import Learner
from synenv.checks import one_of
from synenv.envs import lookup

_STEPS_A_ROLLOUT = 1_024


class _Spaces(gym.Env[Any, Any]):
    """Stands in for a VecEnv whose copies are out of reach or changed by its wrappers."""

    def __init__(self, observation_space: Any, action_space: Any) -> None:
        self.observation_space, self.action_space = observation_space, action_space


class StochasticSynapse(BaseAlgorithm):
    """Works with callbacks, loggers and VecEnvs. It saves a synenv policy file, with no pickle.

    Args:
        policy: Always "MlpPolicy".
        rule: As in `StochasticSynapsePolicy`, which also takes `policy_kwargs` and other keywords.
    """

    policy: Any

    def __init__(
        self,
        policy: Any = "MlpPolicy",
        env: Any = None,
        rule: str = "A+",
        *,
        seed: int | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        tensorboard_log: str | None = None,
        stats_window_size: int = 100,
        verbose: int = 0,
        device: Any = "cpu",
        **options: Any,
    ) -> None:
        loaded = isinstance(policy, StochasticSynapsePolicy)
        if not loaded:
            one_of("policy", policy, ["MlpPolicy"])
            if env is None:
                raise ValueError("StochasticSynapse needs an env")
        super().__init__(
            StochasticSynapsePolicy,  # type: ignore[arg-type]
            lookup.make(env) if isinstance(env, str) else env,
            learning_rate=0.0,
            stats_window_size=stats_window_size,
            tensorboard_log=tensorboard_log,
            verbose=verbose,
            device="cpu",
            support_multi_env=True,
            seed=policy.seed if loaded and seed is None else seed,
        )
        options = (policy_kwargs or {}) | options
        if loaded and options:
            raise ValueError(f"a loaded policy keeps its settings, so {min(options)} cannot be set")
        self.policy = (
            policy if loaded else StochasticSynapsePolicy(self._one_env(), rule, seed, **options)
        )
        if self.env is not None:
            self.policy.set_env(self._one_env())
        self.policy.env = None
        self.observation_space = self.policy.observation_space
        self.action_space = self.policy.action_space
        self.num_timesteps = self.policy.num_timesteps
        self._setup_model()

    def _one_env(self) -> Any:
        """A copy, if it shows the VecEnv's spaces: it picks the rule's preset."""
        spaces = self.observation_space, self.action_space
        first = getattr(getattr(self.env, "unwrapped", None), "envs", [None])[0]
        fits = isinstance(first, gym.Env) and lookup.spaces_of(first) == spaces
        return first if fits else _Spaces(*spaces)

    def _setup_model(self) -> None:
        if self.env is not None and self.seed is not None:
            self.env.seed((self.seed + self.num_timesteps) % (1 << 31))

    def learn(
        self,
        total_timesteps: int,
        callback: Any = None,
        log_interval: int = 1,
        tb_log_name: str = "StochasticSynapse",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        """`log_interval` counts rollouts of 1,024 steps."""
        if self.env is None:
            raise ValueError("this model has no environment: pass env= to load()")
        last, callback = self._setup_learn(
            total_timesteps, callback, reset_num_timesteps, tb_log_name, progress_bar
        )
        learner = Learner(self.policy.brain, self.policy.cells, self.env.num_envs)
        callback.on_training_start(locals(), globals())
        going, rollouts = True, 0
        while going and self.num_timesteps < last:
            callback.on_rollout_start()
            end = min(last, self.num_timesteps + _STEPS_A_ROLLOUT)
            while going and self.num_timesteps < end:
                going = self._step(learner, callback)
            self.policy.check_sound()
            callback.on_rollout_end()
            self._update_current_progress_remaining(self.num_timesteps, last)
            rollouts += 1
            if log_interval and rollouts % log_interval == 0:
                self.dump_logs()
        callback.on_training_end()
        return self

    def _step(self, learner: Learner, callback: Any) -> bool:
        env: Any = self.env
        encode = learner.cells.encode
        actions = learner.act(encode(self._last_obs)[0], learner.everyone)
        new_obs, rewards, dones, infos = env.step(actions)
        after, endings = encode(new_obs)[0].copy(), np.where(dones, TERMINATED, GOING)
        for copy in dones.nonzero()[0].tolist():
            if infos[copy].get("TimeLimit.truncated"):
                after[copy] = encode(infos[copy]["terminal_observation"])[0]
                endings[copy] = TRUNCATED
        learner.reward(after, learner.everyone, np.array(rewards, float), endings)
        self._last_obs = new_obs
        self.num_timesteps += env.num_envs
        self._update_info_buffer(infos, dones)
        callback.update_locals(locals())
        return bool(callback.on_step())

    def dump_logs(self) -> None:
        for key, name in (("r", "ep_rew_mean"), ("l", "ep_len_mean")):
            if self.ep_info_buffer:
                self.logger.record(
                    f"rollout/{name}", safe_mean([e[key] for e in self.ep_info_buffer])
                )
        if self.ep_success_buffer:
            self.logger.record("rollout/success_rate", safe_mean(self.ep_success_buffer))
        seconds = max(time.time_ns() - self.start_time, 1) / 1e9
        self.logger.record(
            "time/fps", int((self.num_timesteps - self._num_timesteps_at_start) / seconds)
        )
        self.logger.record("time/total_timesteps", self.num_timesteps, exclude="tensorboard")
        self.logger.dump(self.num_timesteps)

    def get_parameters(self) -> dict[str, Any]:
        return {
            "policy": {name: array.copy() for name, array in self.policy.brain.stored().items()}
        }

    def set_parameters(
        self, load_path_or_dict: Any, exact_match: bool = True, device: Any = "auto"
    ) -> None:
        given = load_path_or_dict
        parameters = given if isinstance(given, dict) else self.load(given).get_parameters()
        self.policy.restore(parameters["policy"])

    def save(self, path: Any, exclude: Any = None, include: Any = None) -> None:
        self.policy.save(path if Path(path).suffix else f"{path}.zip")

    @classmethod
    def load(
        cls,
        path: Any,
        env: Any = None,
        device: Any = "auto",
        custom_objects: Any = None,
        print_system_info: bool = False,
        force_reset: bool = True,
        **arguments: Any,
    ) -> Self:
        """`custom_objects` is for pickles, so it is not needed."""
        policy = StochasticSynapsePolicy.load(path if Path(path).is_file() else f"{path}.zip")
        return cls(policy, env, **arguments)
