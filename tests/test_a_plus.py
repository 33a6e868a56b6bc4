import zipfile

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import MultiBinary, MultiDiscrete
from helpers import Quadrants, same_weights
from plus_reference import Net, Noise, Reference
from scipy.special import softmax
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import r2_score

import synenv
from synenv.agents import StochasticSynapsePolicy as Policy
from synenv.agents.plus.settings import CELLS, PlusSettings
from synenv.agents.stepwise import Trainee
from synenv.bench.probe.comparison import probe
from synenv.bench.probe.plus import gradients
from synenv.envs.compiled.dynamics import GOING, TERMINATED, TRUNCATED


@pytest.mark.parametrize(("problem", "floor"), [(1, 0.995), (2, 0.995), (3, 0.96)])
def test_the_default_rule_solves_the_monks_problems(problem, floor):
    assert Policy(f"Monk{problem}-v0").rule == "A+"
    assert synenv.train(f"Monk{problem}-v0", "A+", 4, 50_000).scores.mean() > floor


def test_parity_needs_the_hidden_layer_to_learn():
    shared = {"seeds": 3, "steps": 50_000, "env_kwargs": {"bits": 8}}
    assert synenv.train("Parity-v0", "A+", **shared).scores.min() == 1
    frozen = synenv.train("Parity-v0", "A+", frozen=True, **shared)
    assert frozen.scores.max() < 0.9
    untrained = Policy(gym.make("Parity-v0", bits=8), seed=0)
    assert np.array_equal(frozen.policy(0).weights[0], untrained.weights[0])


def test_few_inputs_and_many_classes_are_not_decayed_away():
    X, y = make_blobs(400, centers=10, cluster_std=0.3, random_state=0)
    assert synenv.train("Dataset-v0", "A+", 1, 50_000, env_kwargs={"X": X, "y": y}).scores > 0.9


def test_it_reads_digits():
    X, y = load_digits(return_X_y=True)
    assert (
        synenv.train("Dataset-v0", "A+", 2, 100_000, env_kwargs={"X": X, "y": y}).scores.min()
        > 0.96
    )


@pytest.mark.parametrize("options", [{}, {"hidden": (21, 9), "stuck": 0.2, "synapse": "bernoulli"}])
def test_compiled_and_stepwise_loops_agree_to_the_bit(options):
    envs = gym.make("Monk2-v0"), gym.Wrapper(gym.make("Monk2-v0"))
    assert same_weights(*(Policy(env, seed=1, **options).learn(3000) for env in envs))


@pytest.mark.parametrize("rewards", [(0, 1), (-5000, -4000), (1e9, 1e9 + 1)])
def test_the_scale_of_reward_does_not_matter(rewards):
    assert synenv.evaluate(Policy(Quadrants(rewards), seed=0).learn(3000), Quadrants()).score > 0.95


def test_a_thousand_copies_teach_as_well_as_one():
    envs = gym.vector.VectorWrapper(gym.make_vec("Monk2-v0", 1000))
    assert synenv.evaluate(Policy(envs, seed=0).learn(20_000), "Monk2-v0").score > 0.97


class Bandit(gym.Env):
    """Pays `pay(x, action, random)`, for x uniform in ±1⁴, `wait` steps later."""

    observation_space = gym.spaces.Box(-1, 1, (4,))

    def __init__(self, pay, actions=None, wait=0):
        self.pay, self.action_space, self.wait = pay, actions or gym.spaces.Discrete(2), wait

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.due = self.np_random.uniform(-1, 1, 4).astype(np.float32), []
        return self.x, {}

    def step(self, action):
        self.due.append(float(self.pay(self.x, action, self.np_random)))
        over = len(self.due) > self.wait
        return np.zeros(4, np.float32), self.due[0] * over, over, False, {}


X = np.random.default_rng(0).uniform(-1, 1, (1000, 4)).astype(np.float32)


def answers(env, steps, **options):
    return Policy(env, seed=0, **options).learn(steps).predict(X, deterministic=True)[0]


def likelier_win(x, action, random):
    return 0.6 if action else 1 if random.random() < 0.7 else -1


def jackpot(x, action, random):
    return 40 * (random.random() < 0.05) if action else 1


@pytest.mark.parametrize(("pay", "wait"), [(likelier_win, 0), (jackpot, 0), (jackpot, 1)])
def test_it_prefers_the_higher_mean(pay, wait):
    assert answers(Bandit(pay, wait=wait), 60_000).mean() > 0.9


def test_it_tells_rare_rewards_apart():
    env = Bandit(lambda x, a, random: random.random() < (0.06 if a == (x[0] > 0) else 0.02))
    assert (answers(env, 100_000) == (X[:, 0] > 0)).mean() > 0.9


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-4, 50)])
def test_a_box_action_is_predicted_as_it_was_trained(scale, offset):
    env = Bandit(lambda x, a, _: offset - scale * float(a[0] - x[0]) ** 2, gym.spaces.Box(-3, 3))
    assert r2_score(X[:, 0], answers(env, 30_000)[:, 0]) > 0.95


@pytest.mark.parametrize(
    ("space", "right"),
    [
        (MultiDiscrete([3, 2], start=[-1, 5]), lambda x: [np.round(1.5 * x[0]), 5 + (x[1] > 0)]),
        (MultiBinary((2, 2)), lambda x: (x > 0).reshape(2, 2)),
    ],
)
def test_it_learns_actions_of_several_parts(space, right, tmp_path):
    def pay(x, action, _):
        assert action in space
        return np.sum(action == np.array(right(x)))

    Policy(Bandit(pay, space), seed=0).learn(8000).save(tmp_path / "parts.zip")
    actions = Policy.load(tmp_path / "parts.zip").predict(X, deterministic=True)[0]
    assert actions.dtype == space.dtype
    assert (actions == [right(x) for x in X]).mean() > 0.93


class Listener(gym.Wrapper):
    def step(self, action):
        self.heard = [*getattr(self, "heard", []), action]
        return np.zeros(4, np.float32), 0.0, False, False, {}


@pytest.mark.parametrize("memory", [0, 0.99])
def test_noise_memory_slows_the_noise_of_discrete_actions(memory):
    env = Listener(Bandit(None))
    Policy(env, seed=0, noise_memory=memory, actor_eta=0).learn(5000)
    assert np.mean(env.heard) == pytest.approx(0.5, abs=0.15)
    # Sheppard's formula, for how often two correlated normals differ in sign.
    assert np.abs(np.diff(env.heard)).mean() == pytest.approx(np.arccos(memory) / np.pi, rel=0.25)


@pytest.mark.parametrize(
    ("space", "length", "options"),
    [
        (gym.spaces.Discrete(3), 1, {"hidden": 21, "cell": "bump", "decay": 0.01, "draws": 1}),
        (gym.spaces.Discrete(2), 1, {"hidden": (19, 7, 33), "draws": 40, "components": 2}),
        (gym.spaces.Discrete(3), 5, {"hidden": (9, 17), "cell": "bump", "explore": 0.3}),
        (gym.spaces.Box(-1, 1, (3,)), 5, {"hidden": (20, 12), "components": 2}),
        (MultiDiscrete([2, 3]), 4, {"hidden": ()}),
    ],
)
def test_it_follows_its_equations(space, length, options):
    policy = Policy(Bandit(None, space), seed=3, eta_steps=50, actor_steps=50, **options)
    brain, reference, random = policy.brain, Reference(policy), np.random.default_rng(0)
    trainee, seen = Trainee(brain, 1), random.normal(5, 2, (41, 1, 4)).astype(np.float32)
    seen[..., 1] += 3 * seen[..., 0]
    for t in range(40):
        action = trainee.act(seen[t], trainee.everyone)
        expected = reference.act(seen[t, 0], trainee.memories["zeta"][0])
        assert action.ravel() == pytest.approx(expected, abs=2e-3)
        over, reward = t % length == length - 1, random.normal(3, 2)
        terminated = over and (length == 1 or t % 2 == 0)
        noise = Noise(brain.state["generator"][0])
        reference.learn(reward, seen[t + 1, 0], terminated, over, noise)
        ending = TERMINATED if terminated else TRUNCATED if over else GOING
        trainee.reward(seen[t + 1], trainee.everyone, np.array([reward]), np.array([ending]))
    for net in ("actor", "critic", "average"):
        for ours, theirs in zip(brain.weights(net), getattr(reference, net).w, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=2e-3)


@pytest.mark.parametrize("cell", ["rectifier", "bump"])
def test_the_probes_gradient_is_that_of_the_expected_reward(cell):
    settings, random = PlusSettings(hidden=(5, 4), cell=cell, sigma=0.3), np.random.default_rng(0)
    net = Net(settings, [random.normal(size=shape) for shape in ((5, 3), (4, 6), (3, 8))])
    u, centres = random.normal(size=3), [CELLS[cell]] * 2
    found = gradients(settings, net.w, centres, u[None], np.array([1]))
    for w, gradient in zip(net.w, found, strict=True):
        nudge, rewards = 1e-6 * random.normal(size=w.shape), []
        for _ in range(2):
            rewards.append(2 * softmax(net.respond(u) / settings.output_noise)[1] - 1)
            w += nudge
        assert (gradient[0] * nudge).sum() == pytest.approx(np.diff(rewards)[0], rel=1e-3)


def test_every_layer_of_a_deep_network_climbs_the_gradient():
    policy = Policy("Monk2-v0", seed=0, hidden=(16, 16, 16)).learn(300)
    *hidden, outputs = policy.weights
    # Near q = 0, predicting the reward and raising it have the same gradient.
    policy.brain.set_weights([*hidden, 0.02 * outputs])
    assert (probe(policy, samples=6000)["cosine"] > 0.8).tolist() == [True] * 4


@pytest.mark.parametrize("options", [{"synapse": "binary"}, {"synapse": "bernoulli"}])
def test_a_deep_network_learns_on_other_synapses(options):
    policy = Policy("Monk1-v0", seed=0, hidden=(24, 24), draws=16, **options).learn(8000)
    assert synenv.evaluate(policy, "Monk1-v0").score > 0.95


def test_levels_and_stuck_synapses_hold_at_any_depth():
    policy = Policy("CartPole-v1", seed=0, hidden=(9, 20, 5), levels=64, max_weight=2, stuck=0.5)
    nets = ("actor", "critic")
    first = [w for net in nets for w in policy.brain.weights(net)]
    last = [w for net in nets for w in policy.learn(2000).brain.weights(net)]
    for old, new in zip(first, last, strict=True):
        level = (new + 2) * 63 / 4
        assert np.abs(level - level.round()).max() < 1e-3
        assert 0.25 < (old == new).mean() < 0.9


def test_learn_can_show_a_progress_bar(capsys):
    shown = Policy("Monk2-v0", seed=0).learn(500).learn(1000, progress_bar=True)
    assert "1000/1000" in capsys.readouterr().err
    assert same_weights(shown, Policy("Monk2-v0", seed=0).learn(1500))
    assert capsys.readouterr().err == ""


def test_a_stored_policy_with_delayed_reward_goes_on_learning(request):
    policy = Policy.load(request.path.parent / "data" / "v1-a-plus-cartpole.zip", "CartPole-v1")
    assert synenv.evaluate(policy, "CartPole-v1", episodes=5).score == pytest.approx(
        67
    )  # as in 0.2.0
    assert synenv.evaluate(policy.learn(30_000), "CartPole-v1", episodes=5).score > 475


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env_id", "steps", "floor"), [("CartPole-v1", 30_000, 475), ("Pendulum-v1", 100_000, -250)]
)
def test_it_learns_from_delayed_reward(env_id, steps, floor):
    policies = (Policy(env_id, seed=seed).learn(steps) for seed in range(3))
    assert np.median([synenv.evaluate(p, env_id, episodes=10).score for p in policies]) >= floor


class Endless(gym.Env):
    """Two steps, which it then ends in one way or the other."""

    observation_space, action_space = gym.spaces.Box(-1, 1, (1,)), gym.spaces.Discrete(2)

    def __init__(self, terminates):
        self.terminates = terminates

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        over = self.steps == 2
        return np.ones(1, np.float32), 1.0 if over else 3.0, over and self.terminates, over, {}


def test_truncation_bootstraps_and_termination_does_not():
    def drop(terminates):
        """How far the value falls from the first step to the second, in units of reward."""
        options = {"gamma": 0.9, "critic_lam": 0, "hidden": (), "optimism": 0, "actor_steps": 1000}
        brain = Policy(Endless(terminates), seed=0, **options).learn(10_000).brain
        unit = brain.state["rewards.sum_variance"][0] ** 0.5
        # The two observations are standardised to ∓1 / √1.1.
        return -2 * brain.weights("critic")[0][0, 0] / 1.1**0.5 * unit

    # The steps pay 3, then 1. The second is followed by nothing, or else by more like itself.
    assert drop(True) == pytest.approx(3 + 0.9 * 1 - 1, rel=0.05)
    assert drop(False) == pytest.approx(3 - 1, rel=0.05)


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


class Tightrope(gym.Env):
    """It pays for each step, and ends once the action has carried it off the rope."""

    observation_space, action_space = gym.spaces.Box(-9, 9, (1,)), gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        self.x = 0.0
        return np.float32([0]), {}

    def step(self, action):
        self.x = 1.1 * self.x + 2 * action[0]
        return np.float32([self.x]), 1.0, bool(abs(self.x) > 1), False, {}


def test_noise_that_topples_a_body_narrows():
    policy = Policy(gym.wrappers.TimeLimit(Tightrope(), 100), seed=0).learn(30_000)
    assert policy.brain.state["narrowing"].item() < -0.7
