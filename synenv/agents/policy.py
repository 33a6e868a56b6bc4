"""The stochastic-synapse policy."""

import copy
from collections import ChainMap
from collections.abc import Mapping
from threading import Lock
from typing import Any, ClassVar

import numpy as np

from synenv.agents import archive
from synenv.agents.base import ARM_STEPS, Loop, Policy
from synenv.agents.brain import Brain
from synenv.agents.engine import FINITE, SOLVED, raise_for
from synenv.agents.layered.blueprint import Blueprint
from synenv.agents.layered.brain import LayeredBrain
from synenv.agents.layered.presets import resolve
from synenv.agents.layered.settings import Settings
from synenv.agents.plus.brain import A_PLUS, PlusBrain
from synenv.agents.plus.settings import FOR_BOX_ACTIONS, PlusSettings
from synenv.agents.rules import RULES
from synenv.agents.stepwise import Actor, OutOfRangeError, Stepper
from synenv.checks import from_options
from synenv.envs import lookup
from synenv.envs.base import Array, key_of
from synenv.envs.classification import ClassificationEnv
from synenv.envs.encoder import LIMIT, Encoder, check_same_encoder
from synenv.envs.spaces import Cells
from synenv.envs.spiking.views import SpikingEnv

_STEPS_BETWEEN_CHECKS = 20_000
_RAW_ROWS = "predict() takes the environment's float32 observations: for raw rows, use classify()"


class StochasticSynapsePolicy(Policy):
    """A network with random weights that learns from one global reward by a local rule.

    After X. Ma and K. K. Likharev, "Global reinforcement learning in neural networks with
    stochastic synapses". It learns in a compiled loop on synenv's own tasks, and step by step on
    anything else, including a wrapped or subclassed task.

    Args:
        env: A Gymnasium environment, vector environment or id.
        rule: "A+", or a name from `synenv.agents.rules.RULES`.
        seed: Fixes the weights, the noise and the environment. None picks one.
        options: Fields of `PlusSettings` for A+, and of `Settings` for the other rules.
    """

    rules: ClassVar[Mapping[str, Any]] = ChainMap[str, Any](RULES, {"A+": A_PLUS})

    def __init__(self, env: Any, rule: str = "A+", seed: int | None = None, **options: Any) -> None:
        super().__init__(env, rule, seed, options)

    @classmethod
    def resolve(cls, env: Any, rule: Any, options: dict[str, Any]) -> Any:
        cells, core = Cells(*lookup.spaces_of(env)), lookup.classification_inside(env)
        if rule.name == A_PLUS.name:
            size = {"examples": len(core.patterns)} if core else {}
            budget = {"max_steps": ARM_STEPS} if lookup.metric_of(env) == "RMSE" else {}
            defaults = ({} if cells.discrete else FOR_BOX_ACTIONS) | size | budget
            return from_options(PlusSettings, defaults, options)
        if rule.noise == "cell" and not cells.discrete:
            raise ValueError(f"rule {rule.name} has ±1 cells, so needs Discrete actions")
        return resolve(rule, lookup.task_id(env), len(core.patterns) if core else None, options)

    @classmethod
    def settings_type(cls, rule: Any) -> Any:
        return PlusSettings if rule.name == A_PLUS.name else Settings

    @classmethod
    def _describe(cls, env: Any) -> dict[str, Any]:
        encoder = getattr(lookup.plain(env), "encoder", None)
        return super()._describe(env) | ({"encoder": encoder.as_data()} if encoder else {})

    def set_env(self, env: Any) -> None:
        made = lookup.make(env)
        check_same_encoder(self, lookup.native_inside(made))
        super().set_env(made)

    def _build(self, rule: Any) -> None:
        self.brain: Brain
        if rule.name == A_PLUS.name:
            self.brain = PlusBrain(self.settings, self.cells, self.seed)
        else:
            blueprint = Blueprint(rule, self.settings, self.cells.inputs, self.cells.outputs)
            self.brain = LayeredBrain(blueprint, self.seed)
        self._actors: dict[tuple[bool, int], tuple[Actor, Lock]] = {}
        described = self._description.get("encoder")
        self.encoder = described and Encoder.from_data(described)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_actors": {}}

    @property
    def num_timesteps(self) -> int:
        return int(self.brain.clock.item())

    @property
    def weights(self) -> list[Array]:
        """A copy of each layer's mean weights, as [cell, source]."""
        return self.brain.weights()

    def _is_sound(self) -> bool:
        return self.brain.is_sound()

    def _state(self) -> archive.Arrays:
        return self.brain.stored()

    def _restore(self, arrays: archive.Arrays) -> None:
        self.brain.restore(arrays)
        self._actors = {}

    def _loop(self) -> Loop:
        brain, plain, core = self.brain, lookup.plain(self.env), lookup.native_inside(self.env)
        episode = core.constants.episode_steps if isinstance(core, SpikingEnv) else 1
        stride = brain.steps_per_call
        if isinstance(plain, ClassificationEnv):
            advance = brain.on_patterns(plain.patterns, key_of(self.seed))
        elif plain:
            advance = brain.on_dynamics(plain, key_of(self.seed))
        else:
            first_reset = self._first_reset(self.num_timesteps // episode)
            advance = Stepper(brain, self.cells, self.env, first_reset)
            stride = _STEPS_BETWEEN_CHECKS

        def run(last: int, may_stop: bool) -> bool:
            last = min(last, self.num_timesteps + stride)
            status = advance(-(-last // episode) * episode, may_stop)
            raise_for(status, brain.constants)
            return status == SOLVED

        return run

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
    ) -> tuple[Any, None]:
        inputs, batched = self.cells.encode(self._as_observation(observation))
        actor, in_use = self._actor(deterministic)
        try:
            with in_use:  # it works in its own memory, without the GIL
                actions = actor.actions(inputs, LIMIT if self.encoder else FINITE)
        except OutOfRangeError:
            raise ValueError(_RAW_ROWS) from None
        return (actions if batched else actions[0]), None

    def _actor(self, deterministic: bool) -> tuple[Actor, Lock]:
        """Kept from call to call, until the policy learns."""
        key = deterministic, self.num_timesteps
        if found := self._actors.get(key):
            return found
        self.check_sound()
        brain = self.brain
        if not deterministic:  # draw from a copy, so that learning goes on undisturbed
            brain = copy.deepcopy(brain)
            brain.reseed(np.random.default_rng([self.seed, self.num_timesteps, 2]))
        made = Actor(brain, self.cells, noisy=not deterministic), Lock()
        self._actors = {k: v for k, v in self._actors.items() if k[1] == key[1]} | {key: made}
        return made

    def _as_observation(self, given: Any) -> Any:
        """On a dataset, raw rows must not pass for observations: they are scaled differently."""
        if not self.encoder:
            return given
        if hasattr(given, "columns"):
            return self.encoder.encode(given)
        values = np.asarray(given)
        if values.dtype != np.float32:
            raise ValueError(_RAW_ROWS)
        return values

    def classify(self, rows: Any) -> Array:
        """The label of each raw row, given as `Dataset-v0` got its `X`."""
        if not self.encoder:
            raise ValueError("classify() needs a policy that was made on an unwrapped Dataset-v0")
        actions, _ = self.predict(self.encoder.encode(rows), deterministic=True)
        return np.array(self.encoder.labels)[actions]  # type: ignore[no-any-return]
