"""The rules for spiking neurons. Each learns once an episode, from what its neurons saw and did.

Nothing passes between neurons: every array has a column for each, and columns never mix. So one
object can stand for a whole network, or for a single neuron of a team.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from synenv.agents.base import ARM_STEPS, MAX_STEPS
from synenv.agents.spiking.kernels import discounted_sums, wandering_noise
from synenv.checks import Checked, one_of
from synenv.envs.base import Array


class Episode(NamedTuple):
    """Axis 0 is the step."""

    inputs: Array  # [step, trace]: what arrived at the synapses
    spikes: Array  # [step, neuron]
    means: Array  # [step, neuron]: the mean of each count, given the neuron's potential
    rewards: Array  # [step, neuron]
    foresight: Array  # [step]: the critic's γ V(next) − V(now), broadcast


class Neurons(ABC):
    """The synapses of the neurons `which` of a task with `constants`, and how they learn.

    Attributes:
        state: Every array that learning changes. "weights" is [trace, neuron].
    """

    needs_critic: ClassVar[bool] = False

    def __init__(self, constants: Any, settings: Any, which: Any, seed: int) -> None:
        self.constants, self.settings, self.seed = constants, settings, seed
        self.which = np.arange(constants.neurons)[which]
        sensors, neurons = constants.sensor_count, constants.neurons
        self.wiring = constants.wiring()[:, which]
        self.is_fast = np.repeat([True, False] * 2, [sensors] * 2 + [neurons] * 2)[:, None]
        draws = [
            np.random.default_rng([seed, 1, i]).normal(size=len(self.wiring)) for i in self.which
        ]
        weights = settings.init_std * np.transpose(draws) * (self.wiring & self.is_fast)
        self.state: dict[str, Array] = {
            "weights": np.ascontiguousarray(weights, np.float32),
            "bias": np.full(len(self.which), settings.bias, np.float32),
            "episodes": np.zeros((), np.int64),
        }

    def noise(self) -> Array | None:
        """How far the weights will stray from their means, as [step, trace, neuron]."""
        return None

    def learn(self, episode: Episode) -> None:
        self._update(episode)
        self.state["episodes"] += 1

    @abstractmethod
    def _update(self, episode: Episode) -> None: ...

    def _remaining(self, floor: float) -> float:
        """The share of the preset's run that is left, which anneals learning."""
        done = self.state["episodes"] * self.constants.episode_steps / self.settings.max_steps
        return max(float(1 - done), floor)


@dataclass(frozen=True)
class WangCaiSettings(Checked):
    """The defaults are those for the coincidence task.

    Attributes:
        alpha: How much of a weight's deviation outlasts a step (Eq. 1).
        sigma: The stationary standard deviation of the weights.
        gamma: The discount of Eq. 2.
        beta: The learning rate of Eq. 3.
        final_beta: The share of `beta` that is left at `max_steps`.
        sampling: Whether "all" neurons explore at once, or "one" in each episode.
    """

    alpha: float = 0.5
    sigma: float = 1.0
    gamma: float = 0.5
    beta: float = 0.15
    final_beta: float = 1.0
    max_weight: float = 6.0
    sampling: str = "all"
    init_std: float = 0.5
    bias: float = 0.0
    max_steps: int = 1_000_000

    def __post_init__(self) -> None:
        self._check_real("alpha gamma final_beta", 0, 1)
        self._check_real("sigma beta max_weight init_std", 0, 1e3)
        self._check_real("bias", -100, 100)
        self._check_whole("max_steps", 1, MAX_STEPS)
        one_of("sampling", self.sampling, ("all", "one"))


class WangCai(Neurons):
    """The paper's rule, with Eq. 3 corrected. As in the paper, it uses only the fast traces."""

    def noise(self) -> Array:
        s, episode = self.settings, int(self.state["episodes"])
        sampling = (s.sampling == "all") | (self.which == episode % self.constants.neurons)
        spread = s.sigma * (self.wiring & self.is_fast & sampling)
        stream = np.random.default_rng([self.seed, 2, episode, self.which[0]])
        self._noise = wandering_noise(
            spread, s.alpha, self.constants.episode_steps, stream
        )  # Eq. 1
        return self._noise

    def _weighted_noise(self, values: Array) -> Array:
        """Σ_t V_t (w_t − w0)"""
        noise = vars(self).pop("_noise")[: len(values)]
        return np.einsum("ti,tji->ji", values, noise)  # type: ignore[no-any-return]

    def _update(self, episode: Episode) -> None:
        s, weights = self.settings, self.state["weights"]
        values = discounted_sums(episode.rewards - episode.rewards.mean(axis=0), s.gamma)  # Eq. 2
        total = np.abs(values).sum(axis=0) + 1e-12
        weights += s.beta * self._remaining(s.final_beta) * self._weighted_noise(values) / total
        np.clip(weights, -s.max_weight, s.max_weight, out=weights)


class WangCaiAsPrinted(WangCai):
    """Eq. 3 averages w where it means w − w0, so each episode multiplies w0 by about 1 + β."""

    def _update(self, episode: Episode) -> None:
        s, weights = self.settings, self.state["weights"]
        values = discounted_sums(episode.rewards, s.gamma)  # Eq. 2
        total = values.sum(axis=0)
        moved = (weights * total + self._weighted_noise(values)) / np.where(total, total, np.inf)
        weights += s.beta * self._remaining(s.final_beta) * moved  # Eq. 3


@dataclass(frozen=True)
class SpikeTraceSettings(Checked):
    """The defaults are those for the arm.

    Attributes:
        eta: The learning rate, which falls linearly until `max_steps`.
        trace: How much of an eligibility trace outlasts a step.
        inner_rate: The share of `eta` for an inner neuron, one that drives no muscle.
        motor_rate: The share for synapses between motor neurons, their own included.
        readout_rate: The share for synapses from inner neurons to motor neurons.
        lateral_rate: The share for synapses from the network to inner neurons.
        inner_decay: How fast synapses from inner neurons shrink, in units of `eta`.
        edge_weight: The size of the receptive fields that inner neurons start with; 0 for none.
    """

    eta: float = 0.007
    trace: float = 0.97
    gamma: float = 0.97
    critic_rate: float = 0.08
    inner_rate: float = 0.6
    motor_rate: float = 2.5
    readout_rate: float = 0.12
    lateral_rate: float = 0.04
    inner_decay: float = 0.08
    edge_weight: float = 1.4
    init_std: float = 0.02
    bias: float = -1.0
    inner_bias: float = -4.5
    max_steps: int = ARM_STEPS

    def __post_init__(self) -> None:
        self._check_real("trace gamma", 0, 1)
        self._check_real("eta critic_rate inner_rate readout_rate lateral_rate inner_decay", 0, 1e3)
        self._check_real("motor_rate edge_weight init_std", 0, 1e3)
        self._check_real("bias inner_bias", -100, 100)
        self._check_whole("max_steps", 1, MAX_STEPS)


class SpikeTrace(Neurons):
    """REINFORCE on each neuron's own spikes, with an eligibility trace and a broadcast TD error."""

    needs_critic = True

    def __init__(self, constants: Any, settings: Any, which: Any, seed: int) -> None:
        super().__init__(constants, settings, which, seed)
        sensors, s, state = 2 * constants.sensor_count, settings, self.state
        is_inner = np.arange(constants.neurons) >= constants.motor_neurons
        inner, from_inner = (
            is_inner[which],
            np.r_[np.zeros(sensors, bool), is_inner, is_inner][:, None],
        )
        from_network = np.arange(len(self.wiring))[:, None] >= sensors
        inner_rates = np.where(from_network, s.lateral_rate, s.inner_rate)
        motor_rates = np.where(from_inner, s.readout_rate, np.where(from_network, s.motor_rate, 1))
        rates = np.where(inner, inner_rates, motor_rates)
        self._rates = (rates * self.wiring).astype(np.float32)
        self._bias_rates = np.where(inner, s.inner_rate, 1).astype(np.float32)
        self._decay = (s.inner_decay * from_inner).astype(np.float32)
        state["bias"][inner] = s.inner_bias
        for column in np.flatnonzero(inner):
            random = np.random.default_rng([seed, 6, self.which[column]])
            state["weights"][:sensors, column] += s.edge_weight * _edge(constants.sensors, random)
        for name, model in (("weight_power", "weights"), ("bias_power", "bias")):
            state[name] = np.zeros_like(state[model])
        state["mean_inputs"] = np.zeros(len(self.wiring), np.float32)

    def _update(self, episode: Episode) -> None:
        s, state, n = self.settings, self.state, int(self.state["episodes"])
        peak = self.constants.neuron_rate * self.constants.dt
        surprise = (episode.spikes - episode.means) * (1 - episode.means / peak)  # ∂ ln P / ∂ v
        # Σ_t δ_t e_t, with e ← trace · e + x · surprise, summed the other way round.
        credit = surprise * discounted_sums(episode.rewards + episode.foresight[:, None], s.trace)
        # Centring the inputs keeps a change of weights from shifting the neuron's mean rate.
        centre = state["mean_inputs"]
        centre += max(1 / (n + 1), 0.02) * (episode.inputs.mean(axis=0) - centre)
        bias_gradient = credit.sum(axis=0)
        gradient = episode.inputs.T @ credit - np.outer(centre, bias_gradient)
        eta = s.eta * self._remaining(0.005)
        step = self._rates * _rms_scaled(gradient, state["weight_power"], n)
        step = eta * (step - self._decay * state["weights"])
        state["weights"] += step
        bias_step = self._bias_rates * _rms_scaled(bias_gradient, state["bias_power"], n)
        state["bias"] += eta * bias_step - centre @ step


def _edge(sensors: int, random: np.random.Generator) -> Array:
    """A receptive field: a soft step at a random angle, of random sign, mirrored between the banks.

    The slow traces undo a random part of it, so that it answers to change as well.
    """
    step = np.tanh(4 * (np.linspace(-1, 1, sensors) - random.uniform(-0.7, 0.7)))
    fast = random.choice([-1, 1]) * np.r_[step, -step]
    return np.r_[fast, -random.uniform(0, 0.7) * fast]


def _rms_scaled(gradient: Array, power: Array, earlier: int) -> Array:
    """`gradient` over the root of its running mean square, `power`, which this updates."""
    power += max(1 / (earlier + 1), 0.01) * (gradient * gradient + 1e-12 - power)
    return gradient / np.sqrt(power)  # type: ignore[no-any-return]


class Critic:
    """V = AᵀCB, where A and B are the traces of the intended and the observed angle's sensors."""

    def __init__(self, constants: Any, settings: Any) -> None:
        self.constants, self.settings = constants, settings
        self.weights = np.zeros((constants.sensor_count + 1,) * 2, np.float32)

    def foresight(self, inputs: Array, rewards: Array) -> Array:
        """γ V(next) − V(now) for each step, and then learn by TD(λ). `inputs` has one row more."""
        c, s = self.constants, self.settings
        rates = inputs[:, : 2 * c.sensor_count] * np.float32(1 - c.fast)
        banks = rates.reshape(len(inputs), 2, 2, c.sensor_count // 2)  # [step, speed, bank, sensor]
        constant = np.full((len(inputs), 1), 0.3, np.float32)
        a, b = (np.hstack([banks[:, 0, k], banks[:, 1, k], constant]) for k in range(2))
        values = np.einsum("ti,ti->t", a @ self.weights, b)
        foresight: Array = s.gamma * values[1:] - values[:-1]
        errors = discounted_sums((rewards + foresight)[:, None], s.trace)
        self.weights += s.critic_rate / len(rewards) * ((a[:-1] * errors).T @ b[:-1])
        return foresight


@dataclass(frozen=True)
class SpikingRule:
    name: str
    neurons: type[Neurons]
    settings: type[Any]
    summary: str


SPIKING_RULES = {
    rule.name: rule
    for rule in (
        SpikingRule("wang-cai", WangCai, WangCaiSettings, "Wang and Cai's weight sampling"),
        SpikingRule(
            "wang-cai-printed",
            WangCaiAsPrinted,
            WangCaiSettings,
            "the same with Eq. 3 as printed: diverges, by design",
        ),
        SpikingRule(
            "spike-trace", SpikeTrace, SpikeTraceSettings, "spike noise, traces and a critic"
        ),
    )
}


def preset(rule: SpikingRule, constants: Any, options: dict[str, Any]) -> dict[str, Any]:
    on_arm = constants.sensor_count > 0
    if rule.settings is SpikeTraceSettings:
        return {} if on_arm else {"bias": 0.0, "trace": 0.5, "eta": 0.012, "max_steps": 1_000_000}
    if on_arm:
        noise = {"alpha": 0.9, "sigma": 0.2, "init_std": 0.02, "bias": -2.0}
        return noise | {"gamma": 0.97, "beta": 0.05, "final_beta": 0.0, "max_steps": ARM_STEPS}
    return {"max_steps": 5_000_000} if options.get("sampling") == "one" else {}
