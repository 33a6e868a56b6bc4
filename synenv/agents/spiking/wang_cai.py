"""The rule of Wang and Cai, under their equation numbers."""

from dataclasses import dataclass

import numpy as np

from synenv.agents.base import MAX_STEPS
from synenv.agents.spiking.kernels import discounted_sums, wandering_noise
from synenv.agents.spiking.neurons import Episode, Neurons
from synenv.checks import Checked, one_of
from synenv.envs.base import Array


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
        steps = self.constants.episode_steps
        self._noise = wandering_noise(spread, s.alpha, steps, stream)  # Eq. 1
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
