import sys
import tempfile
import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import TransformObservation
from helpers import Quadrants, needs_baselines, same_weights

import synenv
from synenv.agents import DivergedError, StochasticSynapsePolicy
from synenv.bench.reproduce import Request, parity, table1
from synenv.bench.training import roster


@pytest.mark.parametrize("rule", ["A2", "B1", "Ar-p"])
@pytest.mark.parametrize("steps", [None, 3001])
def test_a_seed_does_not_depend_on_its_company(rule, steps):
    shared = {"steps": steps, "max_epochs": 3000, "env_kwargs": {"bits": 3}}
    crowd = synenv.train("Parity-v0", rule, 70, workers=3, **shared)
    for seeds in ([69], [5, 69, 2], range(69, 40, -1)):
        few = synenv.train("Parity-v0", rule, seeds, workers=1, **shared)
        for field in ("steps", "score", "reward"):
            assert np.array_equal(few.curves[field], crowd.curves[field][list(seeds)])
        ours, theirs = few.policy(list(seeds).index(69)), crowd.policy(69)
        assert same_weights(ours.learn(100), theirs.learn(100))


def test_train_is_the_policy_and_evaluate():
    runs = synenv.train("Monk1-v0", "A2", 20, hidden=(5, 4), skip=True, max_epochs=6000)
    assert len(set(runs.steps)) > 1  # some met the stopping rule
    for seed in (0, int(runs.steps.argmin()), 19):
        policy = StochasticSynapsePolicy("Monk1-v0", "A2", seed, **runs.settings).learn()
        assert same_weights(policy, runs.policy(seed))
        assert policy.num_timesteps == runs.steps[seed]
        assert synenv.evaluate(policy, "Monk1-v0").score == runs.scores[seed]


def test_a_wrapped_task_trains_to_the_same_result_in_other_processes():
    wrapped = synenv.train(gym.Wrapper(gym.make("Monk3-v0")), "A2", 2, 4000, workers=2)
    plain = synenv.train("Monk3-v0", "A2", 2, 4000)
    assert wrapped.scores.tolist() == plain.scores.tolist()
    assert same_weights(wrapped.policy(1), plain.policy(1))


def test_an_id_registered_by_the_user_reaches_the_workers():
    gym.register("Quadrants-v0", Quadrants)
    runs = synenv.train("Quadrants-v0", "A2", 2, 10_000, workers=2)
    assert runs.metric == "return"
    assert runs.scores.min() > 0.8


@pytest.mark.slow
def test_table_one_is_reproduced():
    gaps = [cell.gap for cell in table1.cells(Request(), table1.PAPER, table1.SEEDS)]
    assert len(gaps) == 21
    assert np.mean(gaps) <= 1.5
    assert max(gaps) <= 4


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:the weights of Eq33 diverged")
def test_the_claims_about_parity_hold():
    runs = {rule: synenv.train("Parity-v0", rule, 96) for rule in ("A1", "A2", "B1", "B2", "Eq33")}
    assert (runs["A2"].scores == 1).mean() >= 0.95
    halfway = {rule: parity.epochs_to_halfway(found) for rule, found in runs.items()}
    assert max(halfway["A1"], halfway["A2"]) < min(halfway["B1"], halfway["B2"])
    assert not (runs["Eq33"].scores == 1).any()


def test_diverged_seeds_are_reported_and_not_scored():
    with pytest.warns(RuntimeWarning, match="diverged on 17 of 17"):
        runs = synenv.train("Monk1-v0", "A2", 17, 2000, eta=1e4)
    assert np.isnan(runs.scores).all()
    with pytest.raises(DivergedError):
        synenv.evaluate(runs.policy(0), "Monk1-v0")


def test_memory_does_not_grow_with_steps():
    def peak(steps):
        tracemalloc.start()
        synenv.train("Monk2-v0", "A2", 32, steps, workers=1)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)
    assert peak(2_000_000) < 1.2 * peak(100_000)


def test_progress_adds_up_to_one_even_when_seeds_stop_early():
    shares = []
    synenv.train("Parity-v0", "A2", 40, progress=shares.append)
    assert sum(shares) == pytest.approx(1)


class Always:
    def __init__(self, action):
        self.action = action

    def predict(self, observation, deterministic):
        return np.full(np.shape(observation)[:-1], self.action), None


def test_evaluate_scores_the_test_split_unless_told_otherwise():
    def accuracy(env, **arguments):
        return synenv.evaluate(Always(0), env, **arguments).score

    assert accuracy("Monk2-v0") == accuracy(gym.make("Monk2-v0")) == 185 / 263
    assert accuracy(gym.Wrapper(gym.make("Monk2-v0"))) == 185 / 263
    assert accuracy("Monk2-v0", split="all") == 290 / 432
    assert accuracy(gym.make("Monk2-v0", split="train")) == 105 / 169
    with pytest.raises(ValueError, match="action 2"):
        synenv.evaluate(Always(2), "Monk2-v0")


def test_evaluate_looks_through_wrappers_and_leaves_the_env_as_it_was():
    policy = StochasticSynapsePolicy("Monk3-v0", "A2", 0).learn(100_000)
    env, twin = (TransformObservation(gym.make("Monk3-v0"), np.negative, None) for _ in range(2))
    for each in (env, twin):
        each.reset(seed=1)
    assert synenv.evaluate(policy, env).score < 0.5 < synenv.evaluate(policy, "Monk3-v0").score
    assert all(np.array_equal(env.reset()[0], twin.reset()[0]) for _ in range(20))


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["PPO", "A2C", "DQN"])
@pytest.mark.baselines
def test_the_baselines_learn_with_their_presets(agent):
    import stable_baselines3

    runs = synenv.train("Monk1-v0", agent, workers=1)
    model = runs.policy(0)
    assert type(model) is getattr(stable_baselines3, agent)
    assert synenv.evaluate(model, "Monk1-v0").score == runs.scores[0] > 0.9


@pytest.mark.slow
@pytest.mark.baselines
def test_a_baseline_gives_the_same_result_in_any_process():
    here = synenv.train("Monk2-v0", "PPO", [1], 2048, workers=1)
    there = synenv.train("Monk2-v0", "PPO", 2, 2048, workers=2)
    weights = [run.policy(-1).policy.parameters_to_vector() for run in (here, there)]
    assert np.array_equal(*weights)


@pytest.mark.baselines
def test_a_baseline_leaves_nothing_in_the_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    synenv.train("Monk2-v0", "A2C", 1, 64, workers=1)
    assert not list(tmp_path.glob("SB3*"))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "stable_baselines3", None)
    with pytest.raises(ImportError, match=r"synenv\[baselines\]"):
        synenv.train("Monk1-v0", "PPO")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"agent": "PP0"}, "Did you mean 'PPO'"),
        needs_baselines({"agent": "PPO", "learning_rat": 1}, "Did you mean 'learning_rate'"),
        ({"seeds": 0}, "seeds"),
        ({"seeds": 10**12}, "seeds"),
        ({"seeds": [1, -2]}, "each seed"),
        ({"steps": 0.5}, "steps"),
        ({"workers": 0}, "workers"),
        ({"seeds": 10**6, "hidden": 1000}, "GiB"),
    ],
)
def test_bad_arguments_name_their_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        synenv.train("Monk1-v0", **{"agent": "A2"} | arguments)


class FarFromZero(gym.Env):
    """Its one input lies around 1,000, which saturates a tanh cell unless it is standardised."""

    observation_space, action_space = gym.spaces.Box(0, 2000, (1,)), gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sign = self.np_random.choice([-1, 1])
        return np.float32([1000 + self.sign]), {}

    def step(self, action):
        return np.float32([1000]), float(self.sign * action[0]), True, False, {}


@pytest.mark.baselines
@pytest.mark.parametrize(
    ("agent", "steps", "options"),
    [
        ("PPO", 1024, {"n_envs": 8, "n_steps": 8, "learning_rate": 0.01, "n_epochs": 2}),
        ("SAC", 800, {"n_envs": 8, "learning_rate": 0.01, "batch_size": 32, "ent_coef": 0.01}),
        ("ARS", 600, {"learning_rate": 0.2, "delta_std": 0.2}),
    ],
)
def test_a_baseline_keeps_its_standardising_in_its_policy(agent, steps, options, tmp_path):
    runs = synenv.train(FarFromZero, agent, 1, steps, standardise=True, **options)
    assert runs.scores[0] > 0.8
    roster.find(agent).save(runs.policy(0), runs.settings, tmp_path / "p.zip")
    loaded = roster.find(agent).load(tmp_path / "p.zip", FarFromZero())
    assert synenv.evaluate(loaded, FarFromZero()).score == runs.scores[0]
    layer = next(each for each in loaded.policy.modules() if hasattr(each, "scale"))
    assert (layer.mean.item(), layer.scale.item()) == pytest.approx((1000, 1), abs=0.2)
