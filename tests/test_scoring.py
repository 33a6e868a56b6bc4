"""Our policies are scored on compiled tasks in a loop of their own. It must change nothing."""

from types import SimpleNamespace

import gymnasium as gym
import pytest

import synenv
from synenv.agents import SpikingPolicy, StochasticSynapsePolicy
from synenv.bench.scoring import compiled


@pytest.mark.parametrize(
    ("kind", "rule", "env_id"),
    [
        (SpikingPolicy, "spike-trace", "MechanicalArm-v0"),
        (SpikingPolicy, "spike-trace", "Coincidence-v0"),
        (StochasticSynapsePolicy, "A+", "MechanicalArm-v0"),
        (StochasticSynapsePolicy, "miconi", "DelayedMatch-v0"),
    ],
)
@pytest.mark.parametrize("episodes", [1, 37])
def test_it_scores_as_predict_and_step_do(kind, rule, env_id, episodes):
    policy = kind(env_id, rule, 0).learn(20_000)
    assert compiled.suits(policy, gym.make_vec(env_id))
    found, expected = (
        synenv.evaluate(each, env_id, episodes=episodes, seed=3)
        for each in (policy, SimpleNamespace(predict=policy.predict))
    )
    assert found == expected


def test_a_subclass_is_scored_by_its_own_predict():
    class Limp(SpikingPolicy):
        def predict(self, observation, **rest):
            actions, state = super().predict(observation, **rest)
            return 0 * actions, state

    idle = synenv.train("MechanicalArm-v0", "do-nothing").scores[0]
    assert synenv.evaluate(Limp("MechanicalArm-v0", seed=0), "MechanicalArm-v0").score == idle
