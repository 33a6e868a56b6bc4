from itertools import product

import gymnasium as gym
import numpy as np
import pytest
from helpers import needs_baselines

import synenv
from synenv.agents.marl import CreditMethod, Play, agreement
from synenv.agents.marl.ceiling import TrueCredit
from synenv.agents.marl.gradient import Adam, Reinforce
from synenv.agents.marl.hnca import Hnca
from synenv.bench import results
from synenv.bench.report.summary import by_task
from synenv.bench.training import roster

TORCH = ("COMA", "IPPO", "MAPPO", "VDN", "QMIX")
NAMES = ["REINFORCE", "HNCA", "true-credit", *map(needs_baselines, TORCH)]


def expected_reward(layers, patterns):
    """Of a team with one output, by enumeration in float64."""
    total = 0
    sizes = [len(bias) for _, bias in layers]
    for joint in product(*(product((-1, 1), repeat=size) for size in sizes)):
        seen, chance = patterns.inputs.astype(float), 1
        for (weights, bias), outputs in zip(layers, joint, strict=True):
            chance *= (1 / (1 + np.exp(-(seen @ weights.T + bias) * outputs))).prod(axis=1)
            seen = np.tile(outputs, (len(seen), 1))
        total += np.mean(chance * np.where(patterns.labels, 1, -1) * joint[-1][0])
    return total


@pytest.mark.parametrize("kind", [Reinforce, Hnca, TrueCredit])
def test_the_mean_update_is_the_gradient_of_the_expected_reward(kind):
    env = gym.make("Multiplexer-v0", address_bits=1)
    method = kind(env, hidden=(2, 2), n_envs=1_000, n_steps=100, init_std=3)
    play = method.play()
    credit = method.credit(play)
    layers = [(own.weights.astype(float), own.bias) for own in method.layers.values()]
    for group, (weights, _) in zip(method.layers, layers, strict=True):
        updates = (credit[group] * play.surprises(group))[..., None] * play.seen[group][:, None]
        slopes, before = np.zeros(weights.shape), expected_reward(layers, env.patterns)
        for at in np.ndindex(weights.shape):
            weights[at] += 1e-6
            slopes[at] = (expected_reward(layers, env.patterns) - before) / 1e-6
            weights[at] -= 1e-6
        errors = updates.std(axis=0) / len(updates) ** 0.5
        assert (np.abs(slopes) > 6 * errors).any()
        assert (np.abs(updates.mean(axis=0, dtype=float) - slopes) < 4 * errors + 1e-5).all()


def test_summed_td_errors_give_what_traces_would():
    random, gamma, lam = np.random.default_rng(0), 0.9, 0.8
    rewards, now, then, eligibility = random.normal(size=(4, 20, 2))
    terminated, truncated = random.random((2, 20, 2)) < 0.15
    play = Play({}, {}, {}, {}, rewards.ravel(), terminated.ravel(), truncated.ravel(), None, 2)
    trace = total = 0
    for t in range(20):
        trace = gamma * lam * trace + eligibility[t]
        total += (rewards[t] + gamma * then[t] * ~terminated[t] - now[t]) @ trace
        trace = trace * ~(terminated[t] | truncated[t])
    sums = play.advantages(now.ravel(), then.ravel(), gamma, lam)
    assert sums @ eligibility.ravel() == pytest.approx(total, rel=1e-5)


@pytest.mark.baselines
def test_adam_is_torchs_and_comas_flips_are_its_critics_values():
    import torch

    from synenv.agents.marl.coma import Coma

    ours, theirs = Adam(np.zeros(3), 0.1), torch.zeros(3, dtype=float)
    optimiser = torch.optim.Adam([theirs], 0.1, maximize=True)
    for gradient in np.random.default_rng(0).normal(size=(20, 3)):
        ours.climb(gradient)
        theirs.grad = torch.tensor(gradient)
        optimiser.step()
    np.testing.assert_allclose(ours.values, theirs, atol=1e-6)

    method = Coma("Parity-v0", hidden=3, critic_hidden=(5, 4))
    play = method.play()
    rows, critic = method._joint(play)["hidden"], method._critics
    flipped = rows * np.float32([1, 1, 1, 1, 1, -1, 1])
    kept, taken = critic.values("hidden", rows), play.taken("hidden")[:, 1]
    mean = taken * kept + (1 - taken) * critic.values("hidden", flipped)
    np.testing.assert_allclose(method.credit(play)["hidden"][:, 1], kept - mean, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_each_method_learns_what_one_neuron_cannot(name):
    options = {"hidden": 16, "until": 1, "agreement_at": 0.9}
    for seed in range(4):  # QMIX often gives up on one of the four patterns
        runs = synenv.train("Parity-v0", name, [seed], 20_000, 1, {"bits": 2}, **options)
        if runs.scores[0] == 1:
            break
    assert runs.scores[0] == synenv.evaluate(runs.policy(0), "Parity-v0", bits=2).score == 1
    assert runs.steps[0] < 20_000
    assert np.isfinite(runs.measures["agreement"][0])
    policy = runs.policy(0)
    before = policy.layers["hidden"].weights.copy()
    assert (policy.learn(1).layers["hidden"].weights != before).any()


@pytest.mark.slow
def test_local_learners_solve_cartpole():
    method = Reinforce("CartPole-v1", hidden=16).learn(70_000)
    assert synenv.evaluate(method, "CartPole-v1", episodes=3).score == 500


@pytest.mark.slow
@pytest.mark.baselines
def test_ppo_takes_a_thousand_neurons_and_leaves_absent_synapses_absent():
    assert 0 < synenv.train("Monk2-v0", "IPPO", 1, 256, 1, hidden=(1000,)).scores[0] < 1
    arm = {"neurons": 3, "direct": False, "episode_steps": 101}
    runs = synenv.train("MechanicalArm-v0", "MAPPO", 1, 200, 1, arm, n_envs=2, n_steps=50)
    weights = runs.policy(0).layers["neuron"].weights
    assert (runs.metric, weights[:2, :80].any(), weights[2].all()) == ("RMSE", False, True)


class Contrary(CreditMethod):
    def credit(self, play):
        return dict.fromkeys(self.layers, -self.broadcast(play))


def test_agreement_ranks_the_methods_and_changes_nothing():
    kinds = (TrueCredit, Hnca, Reinforce, Contrary)
    methods = [kind("Multiplexer-v0", hidden=16) for kind in kinds]
    best, good, poor, contrary = (agreement(method, 2_048) for method in methods)
    assert 1 >= best > good > poor + 0.2 > 0.25
    assert contrary == pytest.approx(-poor)
    np.testing.assert_equal(
        methods[1].learn(200).layers["hidden"].weights,
        Hnca("Multiplexer-v0", hidden=16).learn(200).layers["hidden"].weights,
    )
    # With one hidden neuron, nothing is left to sample: the true credit is the truth.
    assert agreement(TrueCredit("Parity-v0", hidden=1)) == pytest.approx(1)


def test_a_users_method_joins_the_bench(monkeypatch):
    monkeypatch.setattr(roster, "_registered", {})
    synenv.register_agent("contrary", Contrary)
    runs = synenv.train("Monk3-v0", "contrary", 1, 8_000, 1, agreement_at=1, ent_coef=0)
    assert runs.scores[0] < 0.2
    assert runs.measures["agreement"][0] < 0
    with pytest.raises(ValueError, match="Did you mean 'learning_rate'"):
        synenv.train("Monk3-v0", "contrary", learning_rat=1)
    with pytest.warns(RuntimeWarning, match="diverged"):
        assert synenv.train("Monk3-v0", "contrary", 1, 200, 1, learning_rate=1e20).diverged[0]
    for env_id, name in (("CartPole-v1", "true-credit"), ("Coincidence-v0", "HNCA")):
        with pytest.raises(ValueError, match="needs"):
            synenv.train(env_id, name)


def test_a_report_marks_the_ceiling(request):
    table = results.read(request.config.rootpath / "agents" / "results" / "teams")
    names = by_task(table)[0].contenders()
    assert {name.split()[0] for name in names if "[ceiling]" in name} == {"true-credit"}
