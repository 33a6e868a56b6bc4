import zipfile

import gymnasium as gym
import numpy as np
import pytest
from helpers import Quadrants, same_weights
from sklearn.datasets import load_digits

import synenv
from synenv.agents import StochasticSynapsePolicy as Policy


@pytest.mark.parametrize(("problem", "floor"), [(1, 0.995), (2, 0.995), (3, 0.96)])
def test_the_default_rule_solves_the_monks_problems(problem, floor):
    assert Policy(f"Monk{problem}-v0").rule == "A+"
    assert synenv.train(f"Monk{problem}-v0", "A+", 4, 200_000).scores.mean() > floor


def test_parity_needs_the_hidden_layer_to_learn():
    shared = {"seeds": 3, "steps": 200_000, "env_kwargs": {"bits": 6}}
    assert synenv.train("Parity-v0", "A+", **shared).scores.min() == 1
    frozen = synenv.train("Parity-v0", "A+", frozen=True, **shared)
    assert frozen.scores.max() < 0.9
    untrained = Policy(gym.make("Parity-v0", bits=6), seed=0)
    assert np.array_equal(frozen.policy(0).weights[0], untrained.weights[0])


def test_it_reads_digits():
    X, y = load_digits(return_X_y=True)
    assert (
        synenv.train("Dataset-v0", "A+", 2, 300_000, env_kwargs={"X": X, "y": y}).scores.min()
        > 0.96
    )


@pytest.mark.parametrize("options", [{}, {"hidden": 21, "stuck": 0.2, "synapse": "bernoulli"}])
def test_compiled_and_stepwise_loops_agree_to_the_bit(options):
    envs = gym.make("Monk2-v0"), gym.Wrapper(gym.make("Monk2-v0"))
    assert same_weights(*(Policy(env, seed=1, **options).learn(3000) for env in envs))


@pytest.mark.parametrize("rewards", [(0, 1), (-5000, -4000)])
def test_the_scale_of_reward_does_not_matter(rewards):
    assert synenv.evaluate(Policy(Quadrants(rewards), seed=0).learn(3000), Quadrants()).score > 0.95


def test_a_thousand_copies_teach_as_well_as_one():
    envs = gym.vector.VectorWrapper(gym.make_vec("Monk2-v0", 1000))
    assert synenv.evaluate(Policy(envs, seed=0).learn(200_000), "Monk2-v0").score > 0.97


class Gamble(gym.Env):
    """Action 0 usually pays the most, but action 1 pays more on average."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, 0.6 if action else self.np_random.choice([1, -1], p=[0.7, 0.3]), True, False, {}


def test_it_prefers_the_higher_mean_to_the_likelier_win():
    assert Policy(Gamble(), seed=0).learn(20_000).predict(0, deterministic=True)[0] == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env_id", "steps", "floor"), [("CartPole-v1", 30_000, 475), ("Pendulum-v1", 200_000, -250)]
)
def test_it_learns_from_delayed_reward(env_id, steps, floor):
    assert synenv.evaluate(Policy(env_id, seed=0).learn(steps), env_id, episodes=20).score >= floor


class Endless(gym.Env):
    """Pays 1 for ever."""

    observation_space, action_space = gym.spaces.Box(-1, 1, (1,)), gym.spaces.Discrete(2)

    def __init__(self, terminates):
        self.terminates = terminates

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        over = self.steps == 2
        return np.zeros(1, np.float32), 1.0, over and self.terminates, over, {}


def test_truncation_bootstraps_and_termination_does_not():
    def value(terminates):
        policy = Policy(
            Endless(terminates),
            seed=0,
            gamma=0.9,
            critic_lam=0,
            critic_output_eta=0.02,
            frozen=True,
            sigma=1e-3,
        )
        bias_weight = policy.learn(20_000).brain.weights("critic")[1][0, -1]
        return bias_weight * policy.settings.direct * policy.settings.bias

    # The critic's unit of reward is 10 (1 − γ) = 1. Half of the terminating steps have a next one.
    assert value(False) == pytest.approx(1 / (1 - 0.9), rel=0.02)
    assert value(True) == pytest.approx(1 / (1 - 0.9 / 2), rel=0.02)


@pytest.mark.slow
@pytest.mark.baselines
def test_it_is_a_stable_baselines3_algorithm(tmp_path):
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.callbacks import CheckpointCallback, EvalCallback
    from stable_baselines3.common.env_util import make_vec_env
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    from synenv.sb3 import StochasticSynapse

    model = StochasticSynapse(
        "MlpPolicy", make_vec_env("CartPole-v1", 2), seed=0, tensorboard_log=tmp_path
    )
    scoring = EvalCallback(
        make_vec_env("CartPole-v1", seed=0), eval_freq=5000, best_model_save_path=tmp_path
    )
    model.learn(20_000, [scoring, CheckpointCallback(5000, tmp_path)])
    assert isinstance(model, BaseAlgorithm)
    assert scoring.best_mean_reward > 400
    logged = EventAccumulator(str(tmp_path / "StochasticSynapse_1")).Reload().Tags()["scalars"]
    assert {"rollout/ep_rew_mean", "eval/mean_reward"} <= set(logged)
    assert (
        synenv.evaluate(
            StochasticSynapse.load(tmp_path / "best_model"), "CartPole-v1", episodes=5
        ).score
        > 400
    )
    checkpoint = tmp_path / "rl_model_20000_steps.zip"
    assert {name.rpartition(".")[2] for name in zipfile.ZipFile(checkpoint).namelist()} == {
        "json",
        "npy",
    }
    resumed = StochasticSynapse.load(checkpoint, env="CartPole-v1")
    assert same_weights(resumed.policy, model.policy)
    assert resumed.learn(100, reset_num_timesteps=False).num_timesteps == 20_100
    resumed.set_parameters(model.get_parameters())
    assert same_weights(resumed.policy, model.policy)


@pytest.mark.baselines
def test_the_sb3_algorithm_learns_what_the_policy_does():
    from synenv.sb3 import StochasticSynapse

    model = StochasticSynapse("MlpPolicy", "Monk1-v0", "A2", seed=3).learn(2000)
    assert same_weights(model.policy, Policy("Monk1-v0", "A2", 3).learn(2000))
