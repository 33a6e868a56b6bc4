"""Coincidence detection: the five-neuron task of Wang and Cai."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from synenv.envs import baseline_presets
from synenv.envs.compiled.dynamics import Dynamics, fractions
from synenv.envs.compiled.views import Bodies, Monitor
from synenv.envs.declaration import Episode, References
from synenv.envs.pictures import Pixels
from synenv.envs.spiking import pictures
from synenv.envs.spiking.neurons import MAX_INPUT, Circuit, SpikingBody, SpikingEnv, fire
from synenv.envs.spiking.references import Wired
from synenv.simd.types import Vector


@dataclass(frozen=True)
class CoincidenceConstants(Circuit):
    current: float = 20.0
    min_frequency: float = 0.5
    max_frequency: float = 5.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_real("current", 0, 1e4)
        self._check_real("min_frequency", 1e-6, 1e6)
        self._check_real("max_frequency", self.min_frequency, 1e6)

    def sizes(self) -> dict[str, int]:
        return {"cells": self.neurons, "tellings": 2 * self.neurons}


class Detectors(SpikingBody):
    frequency: float
    phase: float
    current: float
    pair_spikes: float
    team_reward: float


def start(c: CoincidenceConstants, body: Detectors) -> None:
    draws = fractions(body)
    body.frequency = c.min_frequency * (c.max_frequency / c.min_frequency) ** draws[0]  # 1/f
    body.phase = 2 * math.pi * draws[1]


def advance(c: CoincidenceConstants, body: Detectors, action: Vector) -> float:
    t, counts = body.time - 1, body.counts
    spikes = 0.0
    injected = c.current * math.sin(2 * math.pi * body.frequency * t * c.dt + body.phase)
    body.current = c.fast * body.current + injected
    for neuron in range(c.neurons):
        body.means[neuron] = action[neuron]
    if action[0] > -MAX_INPUT:  # the lowest input always silences, which lesions rely on
        body.means[0] += body.current
    fire(c, body, body.observation)
    body.pair_spikes += (counts[0] + counts[1]) / 2
    # The paper divides by the episode's mean count, which a step cannot know yet.
    body.team_reward = counts[0] * counts[1] / ((5 + body.pair_spikes) / (t + 11))
    for neuron in range(c.neurons):
        spikes += counts[neuron]
        body.told[neuron], body.told[c.neurons + neuron] = counts[neuron], body.means[neuron]
    return float(body.team_reward - spikes / c.neurons)


_SPIKING, _CENTRED = {"network": "spiking"}, {"baseline_rate": 0.01, "lam": 0.0}


class CoincidenceEnv(SpikingEnv):
    """Make the second of five spiking neurons fire with the first, and keep the rest quiet.

    Observation: the neurons' fast traces, then their slow ones.
    Action: each neuron's synaptic input, within ±100. The first also gets a sinusoidal current.
    Reward: the product of the first two spike counts over their running mean, less the mean count.
    Start: at rest, with the current's frequency and phase drawn afresh.
    End: truncated after 200 steps.
    Arguments: the fields of `CoincidenceConstants`.
    """

    id, metric, tells = "Coincidence-v0", "reward per step", ("spikes", "mean_spikes")
    dynamics = Dynamics("the coincidence task", CoincidenceConstants, Detectors, start, advance)

    def report(self, bodies: Bodies, which: int | slice) -> dict[str, Any]:
        return {
            "spikes": bodies["counts"][which].copy(),
            "mean_spikes": bodies["means"][which].copy(),
            "team_reward": bodies["team_reward"].copy()[which],
        }

    def draw(self, monitor: Monitor, as_text: bool) -> str | Pixels:
        now = monitor.bodies[-1]
        title = f"step {now['time']}  team reward {now['team_reward']:.2f}"
        if as_text:
            return f"{title}  spikes {pictures.as_text(now['counts'])}"
        return pictures.raster_picture(monitor, f"{title}  (the driven neuron is lowest)")

    presets = {
        **baseline_presets.COINCIDENCE,
        "spike-trace": {"bias": 0.0, "trace": 0.5, "eta": 0.012, "max_steps": 1_000_000},
        # A burst of both neurons, after a long silence, can earn hundreds.
        "spiking": {"reward_range": (-2_000, 2_000), "init_std": 0.01}
        | {"epoch_steps": 200, "max_epochs": 2_500},
        **{rule: _SPIKING | {"eta": 1.2, "sigma": 2.0} | _CENTRED for rule in ("A1", "A2")},
        **{
            rule: _SPIKING | {"eta": 25.0, "sigma": 1.7, "trace": 0.5} | _CENTRED
            for rule in ("B1", "B2")
        },
        "exploratory-hebb": _SPIKING | {"eta": 18.0, "sigma": 0.7, "rate": 0.47},
        "miconi": _SPIKING | {"eta": 790.0, "sigma": 3.7, "max_change": 0.004, "kick_rate": 0.03},
        "hedonistic": _SPIKING | {"eta": 93.0, "sigma": 5.8},
        "r-stdp": _SPIKING | {"eta": 99.0, "decay": 0.0, "depression": 2.0, "limit": 7.3},
    }

    def score(self, episodes: Sequence[Episode]) -> float:
        return float(np.concatenate([episode.rewards for episode in episodes]).mean())

    def references(self) -> References:
        """No synaptic input, and a network wired by hand."""
        return Wired(None), Wired(10)


CoincidenceVectorEnv = CoincidenceEnv.vector
