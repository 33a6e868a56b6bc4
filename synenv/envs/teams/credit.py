"""The true credit of each neuron, to score credit-assignment methods against."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from synenv.checks import real
from synenv.envs import lookup
from synenv.envs.base import Array
from synenv.envs.task import REWARDS
from synenv.envs.teams.layered import LayeredTeam


@dataclass(frozen=True, eq=False)
class Credit:
    """Axis 0 is the pattern, and axis 1 the agent.

    Attributes:
        outputs: What each neuron did, from -1 to 1.
        rewards: The team's reward for each pattern.
        counterfactuals: The team's reward had that one neuron acted otherwise.
    """

    agents: list[str]
    inputs: Array
    outputs: Array
    rewards: Array
    counterfactuals: Array

    @property
    def contributions(self) -> Array:
        """What the team owes to each neuron acting as it did."""
        return self.rewards[:, None] - self.counterfactuals


def credit(team: Any, policies: Mapping[str, Any], otherwise: float | None = None) -> Credit:
    """Each neuron's exact counterfactual contribution, on every pattern of the team's split.

    Later layers respond to the change; the neuron's own layer and earlier ones do not see it.

    Args:
        team: A layered team on an unwrapped classification task. Its episode is left alone.
        policies: For each agent, a function from observation to action, or an object whose
            `predict` is that. It is asked once for each distinct observation.
        otherwise: The output to imagine, such as 0 for silence. None imagines the opposite one.
    """
    team = team.unwrapped
    task = lookup.plain_classification(team.env) if isinstance(team, LayeredTeam) else None
    if task is None:
        raise ValueError("credit needs a team on an unwrapped classification task")
    if odd := set(policies) ^ set(team.possible_agents):
        raise ValueError(f"policies must cover the agents exactly, and {min(odd)!r} does not fit")
    if otherwise is not None:
        otherwise = real("otherwise", otherwise, -1, 1)
    known: list[dict[bytes, list[float]]] = [{} for _ in team.layers]

    def outputs_of(layer: int, observed: Array) -> list[float]:
        if (key := observed.tobytes()) not in known[layer]:
            known[layer][key] = [
                team.value_of(agent, _action(policies[agent], observed.copy()))
                for agent in team.layers[layer]
            ]
        return known[layer][key]

    def rewards_after(activity: Array, first_layer: int) -> Array:
        for layer in range(first_layer, len(team.layers)):
            values = [outputs_of(layer, row) for row in team.arrivals(activity, layer)]
            team.emit(activity, layer, np.array(values))
        return np.where(team.decide(activity) == task.patterns.labels, REWARDS[1], REWARDS[0])

    inputs = task.patterns.inputs
    actual = team.blank(inputs)
    rewards, counterfactuals = rewards_after(actual, 0), []
    for layer, span in enumerate(team.spans):
        for neuron in range(span.stop - span.start):
            imagined, values = actual.copy(), actual[:, span].copy()
            values[:, neuron] = -values[:, neuron] if otherwise is None else otherwise
            team.emit(imagined, layer, values)
            counterfactuals.append(rewards_after(imagined, layer + 1))
            for later in known[layer + 1 :] if not team.binary else ():
                later.clear()  # continuous outputs seldom recur, and would fill the memory
    outputs = actual[:, inputs.shape[1] :]
    return Credit(team.possible_agents[:], inputs, outputs, rewards, np.transpose(counterfactuals))


def _action(policy: Any, observation: Array) -> Any:
    if hasattr(policy, "predict"):
        return policy.predict(observation, deterministic=True)[0]
    return policy(observation)
