"""The options of A+. Its defaults depend on the spaces and on the size of a table, not on names."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym

from synenv.agents.brain import MAX_STEPS
from synenv.agents.synapses import SynapseSettings
from synenv.checks import layer_sizes, one_of
from synenv.envs.declaration import Options
from synenv.envs.spaces import Cells

CELLS = {"rectifier": 0.4, "bump": 1.3}  # each with about the mean of its output


@dataclass(frozen=True)
class PlusSettings(SynapseSettings):
    """`agents/a-plus.md` gives the equations that these enter.

    Attributes:
        hidden: The sizes of the hidden layers, of the actor and of the critic.
        cell: "rectifier", of an input normalised over its layer, or "bump".
        draws: How often the synapses' noise is drawn for each presentation.
        frozen: A control: whether the hidden layers keep their first weights.
        sigma: The standard deviation of a hidden synapse.
        direct: The gain of the synapses from the inputs straight to the outputs.
        clip: The largest z-score of an input.
        components: How many principal components of the inputs are shrunk in the eligibility.
        output_noise: The first standard deviation of a Box's outputs, or a softmax's temperature.
        noise_memory: How much of that noise outlasts a step.
        explore: The share of choices that are made at random.
        hidden_eta, output_eta: Learning rates, which fall as 1 / √(1 + step / eta_steps).
        decay: Of the outputs' weights, against learning a small table by heart.
        gamma, lam, critic_lam: The discount, and λ of the actor's and the critic's traces.
        actor_eta, critic_eta: The first falls as 1 / (1 + step / actor_steps), the second as the
            root of that.
        actor_decay: How hard the actor's outputs are pulled towards 0.
        optimism: How far above the mean the critic's values begin, in spreads of the discounted
            sum of rewards, if episodes seldom end. It makes unvisited states attractive.
    """

    hidden: tuple[int, ...] = (64, 64)
    cell: str = "rectifier"
    draws: int = 32
    frozen: bool = False
    init_std: float = 0.8
    bias: float = 0.25
    direct: float = 1.1
    sigma: float = 0.05
    clip: float = 5.0
    components: int = 0
    output_noise: float = 1.0
    noise_memory: float = 0.5
    explore: float = 0.0
    max_steps: int = 1_000_000
    # While every episode has been one Discrete choice.
    hidden_eta: float = 4.0
    output_eta: float = 0.5
    eta_steps: float = 20_000.0
    decay: float = 0.0
    # Otherwise.
    gamma: float = 0.996
    lam: float = 0.9
    critic_lam: float = 0.8
    actor_eta: float = 0.007
    critic_eta: float = 0.003
    actor_steps: float = 60_000.0
    actor_decay: float = 0.04
    optimism: float = 5.0

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self)["hidden"] = layer_sizes(self.hidden)
        one_of("cell", self.cell, CELLS)
        self._check_flag("frozen")
        self._check_whole("draws", 1, 4096)
        self._check_whole("components", 0, 1024)
        self._check_whole("max_steps", 1, MAX_STEPS)
        self._check_real("bias sigma output_noise clip", 1e-4, 1e4)
        self._check_real("init_std direct hidden_eta output_eta decay", 0, 1e9)
        self._check_real("actor_eta critic_eta actor_decay optimism", 0, 1e9)
        self._check_real("eta_steps actor_steps", 1, MAX_STEPS)
        self._check_real("gamma lam critic_lam noise_memory explore", 0, 0.99999)

    @property
    def rectifies(self) -> bool:
        return self.cell == "rectifier"

    @property
    def least_length(self) -> float:
        """Bounds a hidden layer's steps while its eligibility is small. Bumps saturate."""
        return 0.03 if self.rectifies else 0.75

    @property
    def noise_steps(self) -> float:
        """A Box's noise falls as 1 / √(1 + step / this)."""
        return 2 * self.actor_steps


# In depth only rectifiers learn well. Alone, a layer of bumps does better.
_FOR_BUMPS: Options = {
    **{"cell": "bump", "sigma": 0.15, "init_std": 0.7, "bias": 0.5, "clip": 3.0},
    **{"hidden_eta": 3.0, "output_eta": 0.3},
}
_FOR_TABLES: Options = {"noise_memory": 0.0, "direct": 0.15, "bias": 0.5, "clip": 3.0}
# There is more to learn, so go gently and for longer, and keep trying the other choices.
_FOR_MANY_INPUTS: Options = {"actor_eta": 0.002, "actor_steps": 1_000_000.0, "actor_decay": 0.1}
# Each input is rarely on, and says nothing of its neighbours: learn fast, and try everything.
_FOR_DISCRETE_OBSERVATIONS: Options = {
    **{"hidden": (32,), "draws": 16, "components": 0, "explore": 0.3, "noise_memory": 0.0},
    **{"gamma": 0.99, "lam": 0.0, "critic_lam": 0.0, "optimism": 1.0},
    **{"actor_eta": 0.02, "critic_eta": 0.005, "actor_steps": 150_000.0, "actor_decay": 0.3},
}
_FOR_BOX_ACTIONS: Options = {
    **{"hidden": (128, 64), "output_noise": 0.42, "noise_memory": 0.0, "optimism": 0.0},
    **{"gamma": 0.99, "critic_lam": 0.7, "actor_eta": 0.0023, "critic_eta": 0.0028},
    **{"actor_steps": 250_000.0, "actor_decay": 0.01},
}
# With one or two values to find, bold and slow noise does not hide which of them mattered.
_FOR_FEW_BOX_ACTIONS: Options = {
    **{"hidden": (64,), "draws": 16, "output_noise": 1.3, "noise_memory": 0.78, "optimism": 1.0},
    **{"gamma": 0.975, "lam": 0.94, "critic_lam": 0.85, "actor_eta": 0.0025, "critic_eta": 0.0033},
    **{"actor_steps": 100_000.0, "actor_decay": 0.25},
}
_MANY_INPUTS = 40


def _for_task(cells: Cells, rows: float | None) -> Options:
    if rows:
        return {**_FOR_TABLES, "hidden": (128 if cells.inputs >= _MANY_INPUTS else 64,)}
    if not len(cells.choices):
        return _FOR_BOX_ACTIONS if cells.outputs > 2 else _FOR_FEW_BOX_ACTIONS
    if isinstance(cells.observation_space, gym.spaces.Discrete):
        return _FOR_DISCRETE_OBSERVATIONS
    return _FOR_MANY_INPUTS if cells.inputs >= _MANY_INPUTS else {}


def defaults(cells: Cells, rows: float | None, options: Options) -> Options:
    """Where they differ from the class's own. `rows` is a table's number of training rows."""
    components = min(cells.inputs // 5, 32) if cells.inputs >= _MANY_INPUTS else 0
    found: dict[str, Any] = {"components": components}
    found |= _for_task(cells, rows)
    hidden = layer_sizes(options.get("hidden", found.get("hidden", PlusSettings.hidden)))
    bumps = options.get("cell", "bump" if len(hidden) == 1 else None) == "bump"
    if rows:
        # Few rows of many inputs are soon learned by heart. With more classes, each output is
        # taught less often, and must be surer to be chosen.
        scarcity = min(1, 41 * cells.inputs**0.5 / rows) ** 1.5
        found["decay"] = (0.03 if bumps else 0.001) * scarcity * (2 / int(cells.choices.sum())) ** 2
        found["draws"] = 64 if len(hidden) > 1 else 16
    return {**_FOR_BUMPS, **found} if bumps else found
