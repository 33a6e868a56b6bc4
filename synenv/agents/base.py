"""What our policies share: the learning loop's bookkeeping, saving and loading."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from typing import Any, ClassVar, Self

from synenv import envs
from synenv.agents import archive
from synenv.checks import one_of, whole
from synenv.envs import lookup, spaces
from synenv.envs.base import Array, NativeEnv
from synenv.files import PathLike

MAX_SEED = (1 << 63) - 1
MAX_STEPS = 10**12
DEFAULT_STEPS = 100_000  # for an outside agent with no preset
ARM_STEPS = 5_000_000  # the budget that every learner gets on the arm
MAX_SYNAPSES = 50_000_000
# Float32 weights this large drown their own noise, so learning has broken down.
WEIGHT_LIMIT = 1e7

Loop = Callable[[int, bool], bool]  # learns towards a step, and says whether it may stop and did


class DivergedError(ArithmeticError):
    """The weights have grown without bound, so the network's answers mean nothing."""


def is_sound(*weights: Array) -> bool:
    """Whether all are within `WEIGHT_LIMIT`, and none is NaN."""
    return all(w.min() > -WEIGHT_LIMIT and w.max() < WEIGHT_LIMIT for w in weights if w.size)


class Policy(ABC):
    """A learner with the interface of a Stable-Baselines3 model."""

    rules: ClassVar[Mapping[str, Any]]

    def __init__(self, env: Any, rule: Any, seed: int | None, options: dict[str, Any]) -> None:
        made = lookup.make(env)
        if isinstance(rule, str) or not hasattr(rule, "name"):
            rule = self.rules[one_of("rule", rule, self.rules)]
        seed = secrets.randbits(32) if seed is None else seed
        self._assemble(rule, self.resolve(made, rule, options), self._describe(made), seed)
        self.set_env(made)

    def _assemble(self, rule: Any, settings: Any, description: dict[str, Any], seed: int) -> None:
        self.rule: str = rule.name
        self.settings, self.seed = settings, whole("seed", seed, 0, MAX_SEED)
        self.observation_space = spaces.rebuild(description["observation_space"])
        self.action_space = spaces.rebuild(description["action_space"])
        self.cells = spaces.Cells(self.observation_space, self.action_space)
        self.env: Any = None
        self._description, self._env_is_seeded = description, False
        self._build(rule)

    @classmethod
    @abstractmethod
    def resolve(cls, env: Any, rule: Any, options: dict[str, Any]) -> Any:
        """The settings of `rule` on `env`: its preset, overridden by `options`."""

    @classmethod
    @abstractmethod
    def settings_type(cls, rule: Any) -> Any: ...

    @classmethod
    def _describe(cls, env: Any) -> dict[str, Any]:
        """What the network's shape depends on, as JSON-like data."""
        cells = spaces.Cells(*lookup.spaces_of(env))
        return {
            "observation_space": spaces.describe(cells.observation_space),
            "action_space": spaces.describe(cells.action_space),
        }

    @abstractmethod
    def _build(self, rule: Any) -> None:
        """Make the untrained network."""

    @abstractmethod
    def _loop(self) -> Loop: ...

    @abstractmethod
    def _is_sound(self) -> bool: ...

    @abstractmethod
    def _state(self) -> archive.Arrays:
        """The whole learning state, under its names in the policy file."""

    def _restore(self, arrays: archive.Arrays) -> None:
        for name, own in self._state().items():
            own[...] = arrays[name]

    @property
    @abstractmethod
    def num_timesteps(self) -> int:
        """Environment steps taken so far."""

    @abstractmethod
    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
    ) -> tuple[Any, Any]:
        """The action for one observation or for each of a batch, and the next `state`.

        `deterministic` turns the synapses' noise off. Predicting never changes what is learned.
        """

    def set_env(self, env: Any) -> None:
        """Learn on `env` from now on. Its spaces must fit the network."""
        made = lookup.make(env)
        observations, actions = lookup.spaces_of(made)
        fits = spaces.Cells(observations, actions).inputs == self.cells.inputs
        if not fits or observations.shape != self.observation_space.shape:
            raise ValueError(f"the policy observes {self.observation_space}, not {observations}")
        if actions != self.action_space:
            raise ValueError(f"the policy acts in {self.action_space}, not {actions}")
        self.env, self._env_is_seeded = made, False

    def learn(
        self,
        total_timesteps: int | None = None,
        *,
        callback: Callable[[Self], object] | None = None,
        at: Iterable[int] = (),
    ) -> Self:
        """Take this many more steps. With None, follow the preset and its stopping rule.

        `callback` gets the policy when `num_timesteps` reaches each number in `at`.
        """
        if self.env is None:
            raise ValueError("this policy has no environment: pass env= to load()")
        may_stop, last = total_timesteps is None, self.settings.max_steps
        if not may_stop:
            last = self.num_timesteps + whole("total_timesteps", total_timesteps, 0, MAX_STEPS)
        marks = {int(mark) for mark in at if self.num_timesteps <= mark <= last}
        run, stopped = self._loop(), False
        for mark in sorted(marks | {last}):
            while self.num_timesteps < mark and not stopped:
                self._env_is_seeded = True
                stopped = run(mark, may_stop)
                self.check_sound()
            if callback and mark in marks and self.num_timesteps >= mark:
                callback(self)
        return self

    def _first_reset(self, episodes: int) -> dict[str, Any]:
        """The arguments of the `reset` with which step-by-step learning begins or goes on."""
        if isinstance(self.env.unwrapped, NativeEnv):
            return {"seed": self.seed, "options": {"start": episodes}}
        if self._env_is_seeded:
            return {}
        return {"seed": (self.seed + 1_000_003 * self.num_timesteps) % (1 << 31)}

    def restore(self, arrays: archive.Arrays) -> None:
        """Take on a learning state, under the names that the policy file gives it."""
        self._restore(
            {name: archive.like(arrays, name, own) for name, own in self._state().items()}
        )
        whole("steps", self.num_timesteps, 0, MAX_SEED)
        self.check_sound()

    def check_sound(self) -> None:
        """Raise `DivergedError` if the weights have diverged."""
        if not self._is_sound():
            raise DivergedError(
                f"the weights diverged by step {self.num_timesteps:,}: "
                "lower the learning rate, or scale the inputs"
            )

    def save(self, path: PathLike) -> None:
        """Write the whole learning state to `path`, atomically."""
        self.check_sound()
        manifest = {"agent": self.rule, "seed": self.seed, "settings": asdict(self.settings)}
        archive.write(path, manifest | self._description | lookup.recipe(self.env), self._state())

    @classmethod
    def load(cls, path: PathLike, env: Any = None) -> Self:
        """Read a saved policy. It learns on `env`, or else on the built-in task it came from."""
        policy = cls.__new__(cls)
        with archive.reading(path) as (manifest, arrays):
            rule = cls.rules[one_of(f"rule for {cls.__name__}", manifest.pop("agent"), cls.rules)]
            settings = cls.settings_type(rule)(**manifest.pop("settings"))
            seed = manifest.pop("seed")
            env_id, env_kwargs = manifest.pop("env"), manifest.pop("env_kwargs")
            policy._assemble(rule, settings, manifest, seed)
            policy.restore(arrays)
            # Only our own ids: making any other could import a module that the file names.
            if env is None and env_id in envs.SELF_CONTAINED:
                policy.set_env(lookup.make(env_id, env_kwargs))
        if env is not None:
            policy.set_env(env)
        return policy
