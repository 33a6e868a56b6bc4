"""What our policies share: predicting, the learning loop's bookkeeping, saving and loading."""

import copy
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from itertools import chain
from threading import Lock
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from synenv.agents import archive, migration
from synenv.agents.brain import MAX_STEPS, Advance, Learner
from synenv.agents.engine import BAD_REWARD, FINITE, STOPPED
from synenv.agents.stepwise import Actor, OutOfRangeError, Stepper
from synenv.checks import one_of, whole
from synenv.envs import lookup, observations, spaces
from synenv.envs.base import Array, NativeEnv, key_of
from synenv.envs.classification import ClassificationEnv
from synenv.envs.compiled.views import CompiledEnv
from synenv.envs.declaration import Observations, Options
from synenv.envs.encoder import LIMIT, Encoder, is_table
from synenv.envs.frames import Rows
from synenv.envs.preprocessing import Preprocessing
from synenv.simd.store import WEIGHT_LIMIT, Layout, Store, is_sound

MAX_SEED = (1 << 63) - 1
DEFAULT_STEPS = 100_000  # for an outside agent with no preset
RAW_ROWS = "predict() takes the environment's float32 observations: for raw rows, use classify()"
_CALLBACKS = 100  # in a run, if the caller names no steps
_STEPS_BETWEEN_CHECKS = 20_000  # in Python


class DivergedError(ArithmeticError):
    """The weights have grown without bound, so the network's answers mean nothing."""


def read_only(weights: Array) -> Array:
    """A copy that refuses changes, which the network would never see."""
    weights.flags.writeable = False
    return weights


class Policy(ABC):
    """A learner with the interface of a Stable-Baselines3 model.

    It learns in a compiled loop on synenv's own tasks, and step by step on anything else, including
    a wrapped or subclassed task.
    """

    usual_rule: ClassVar[str]

    def __init__(
        self,
        env: lookup.EnvLike,
        rule: str | Learner | None = None,
        seed: int | None = None,
        **options: Any,
    ) -> None:
        made, learner = lookup.make(env), self.learner_of(self.usual_rule if rule is None else rule)
        cells, settings = spaces.Cells(*lookup.spaces_of(made)), learner.resolve(made, options)
        description = learner.describe(made, settings) | {
            "observation_space": spaces.describe(cells.observation_space),
            "action_space": spaces.describe(cells.action_space),
        }
        seed = secrets.randbits(32) if seed is None else seed
        self._assemble(learner, settings, description, seed)
        self.set_env(made)

    def _assemble(self, learner: Learner, settings: Any, description: Options, seed: int) -> None:
        self.learner, self.rule = learner, learner.name
        self.settings, self.seed = settings, whole("seed", seed, 0, MAX_SEED)
        self.observation_space = spaces.rebuild(description["observation_space"])
        self.action_space = spaces.rebuild(description["action_space"])
        self.cells = spaces.Cells(self.observation_space, self.action_space)
        self._env: Any = None
        self._preprocessing = Preprocessing.from_data(description)
        self._description, self._env_is_seeded = dict(description), False
        self.brain = learner.build(settings, self.cells, self.seed, description)
        self._actors: dict[tuple[bool, int], tuple[Actor, Lock]] = {}
        self._predicting = np.random.default_rng([self.seed, 4])

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_actors": {}}

    @classmethod
    @abstractmethod
    def learners(cls) -> dict[str, Learner]:
        """What `rule` may name."""

    @classmethod
    def learner_of(cls, rule: str | Learner) -> Learner:
        if isinstance(rule, Learner):
            return rule
        return (known := cls.learners())[one_of(f"rule for {cls.__name__}", rule, known)]

    @property
    def num_timesteps(self) -> int:
        """Environment steps taken so far."""
        return self.brain.steps

    @property
    def weights(self) -> Any:
        """A read-only copy of each layer's mean weights, as [cell, source]."""
        return tuple(map(read_only, self.brain.weights()))

    @weights.setter
    def weights(self, weights: Iterable[ArrayLike]) -> None:
        self.set_weights(weights)

    def set_weights(self, weights: Iterable[ArrayLike]) -> None:
        """Replace the mean weights, given as `weights` shows them. Learning goes on from there."""
        old, new = self.brain.weights(), [np.array(layer, float) for layer in weights]
        if (shapes := [layer.shape for layer in old]) != [layer.shape for layer in new]:
            raise ValueError(f"the weights must be arrays of the shapes {shapes}")
        if not is_sound(*new):
            raise ValueError(f"the weights must be finite, and within ±{WEIGHT_LIMIT:g}")
        self.brain.set_weights(new)
        self._actors = {}

    def lesion(self, cells: ArrayLike, layer: int = 0) -> None:
        """Silence these cells of a layer, by their numbers or a mask, until `heal`."""
        if not (layers := self.brain.lesion_names()):
            raise ValueError(f"the cells of {self.rule} cannot be lesioned")
        names, chosen = layers[whole("layer", layer, 0, len(layers) - 1)], np.asarray(cells)
        silenced = self.brain.state[names[0]][0]
        try:
            silenced[chosen if chosen.size else []] = 1
        except IndexError as error:
            raise ValueError(f"layer {layer} has {len(silenced)} cells: {error}") from None
        self.brain.restore(dict.fromkeys(names, silenced))
        self._actors = {}

    def heal(self) -> None:
        for name in chain(*self.brain.lesion_names()):
            self.brain.state[name] = 0
        self._actors = {}

    def activity(self, state: Array | None) -> list[Array]:
        """Each layer's [cell] outputs or spikes in the last `predict` of one observation.

        That was `deterministic`, and gave this `state`.
        """
        memories = self._actor(True)[0].memories
        if state is not None:
            memories.buffer[0] = state[0]
        return [layer[0] for layer in self.brain.activity(memories)]

    def predict(
        self,
        observation: Observations,
        state: ArrayLike | None = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = False,
    ) -> tuple[Any, Array | None]:
        """The action for one observation or for each of a batch, and the next `state`.

        `deterministic` turns the synapses' noise off, and makes any spikes repeatable. Predicting
        never changes what is learned.
        """
        inputs, batched = self.cells.encode(self._as_observation(observation))
        (actor, in_use), carried = self._actor(deterministic), None
        if self.brain.remembers:
            if state is None:
                carried = self.first_memories(
                    actor.memories.layout, len(inputs), deterministic
                ).buffer
            else:
                carried = actor.carried(state, episode_start, len(inputs))
        try:
            with in_use:  # it works in its own memory, without the GIL
                limit = LIMIT if self._preprocessing.direct else FINITE
                actions = actor.actions(inputs, limit, carried)
        except OutOfRangeError:
            raise ValueError(RAW_ROWS) from None
        return (actions if batched else actions[0]), carried

    def first_memories(self, layout: Layout, rows: int, deterministic: bool = True) -> Store:
        """Those from which a network that remembers answers the start of `rows` episodes."""
        memories = Store(layout, rows)
        memories.reseed(
            np.random.default_rng([self.seed, 5]) if deterministic else self._predicting
        )
        return memories

    def _actor(self, deterministic: bool) -> tuple[Actor, Lock]:
        """Kept from call to call, until the policy learns."""
        key, brain = (deterministic, self.brain.steps), self.brain
        if found := self._actors.get(key):
            return found
        self.check_sound()
        if not deterministic:  # draw from a copy, so that learning goes on undisturbed
            brain = copy.deepcopy(brain)
            brain.state.reseed(np.random.default_rng([self.seed, brain.steps, 2]))
        made = Actor(brain, not deterministic, brain.to_predict(not deterministic)), Lock()
        self._actors = {k: v for k, v in self._actors.items() if k[1] == key[1]} | {key: made}
        return made

    @property
    def env(self) -> Any:
        """What it learns on, or None."""
        return self._env

    @env.setter
    def env(self, env: lookup.EnvLike | None) -> None:
        if env is None:
            self._preprocessing, self._env = self.preprocessing, None
        else:
            self.set_env(env)

    @property
    def preprocessing(self) -> Preprocessing:
        return self._preprocessing.after_learning_on(self._env)

    @property
    def encoder(self) -> Encoder | None:
        """That of the dataset that it learned on."""
        return self._preprocessing.encoder

    def set_env(self, env: lookup.EnvLike) -> None:
        """Learn on `env` from now on. Its spaces must fit the network."""
        made = lookup.make(env)
        self._preprocessing.check(made)
        seen, actions = lookup.spaces_of(made)
        if observations.layout(seen) != observations.layout(self.observation_space):
            raise ValueError(f"the policy observes {self.observation_space}, not {seen}")
        if actions != self.action_space:
            raise ValueError(f"the policy acts in {self.action_space}, not {actions}")
        self.brain.attach(made)
        self._preprocessing = self.preprocessing.moved_to(made)
        self._env, self._env_is_seeded = made, False

    def learn(
        self,
        total_timesteps: int | None = None,
        *,
        callback: Callable[[Self], object] | None = None,
        at: Iterable[int] | None = None,
        progress_bar: bool = False,
    ) -> Self:
        """Take this many more steps. With None, follow the preset and its stopping rule.

        `callback` gets the policy when `num_timesteps` reaches each number in `at`. By default
        that is after each hundredth of the run, and at its end. `progress_bar` is on stderr.
        """
        if callback is None:
            at = () if at is None else tuple(at)
        if not callable(callback) and (callback is not None or at):
            raise TypeError(f"callback must be a function of the policy, not {callback!r}")
        called_at = self.num_timesteps
        pieces = self.learning(total_timesteps, at)
        for marked in self._with_bar(pieces, total_timesteps) if progress_bar else pieces:
            if callback and marked and (at is not None or self.num_timesteps > called_at):
                called_at = self.num_timesteps
                callback(self)
        return self

    def _with_bar(self, pieces: Iterator[bool], steps: int | None) -> Iterator[bool]:
        from rich import console, progress

        first, columns = self.num_timesteps, progress.Progress.get_default_columns()
        shown = console.Console(stderr=True)
        with progress.Progress(
            *columns, progress.MofNCompleteColumn(), console=shown, redirect_stdout=False
        ) as bar:
            total = max(self.settings.max_steps - first, 0) if steps is None else steps
            task = bar.add_task("learning", total=total)
            for marked in pieces:
                bar.update(task, completed=self.num_timesteps - first)
                yield marked

    def learning(self, total_timesteps: int | None, at: Iterable[int] | None) -> Iterator[bool]:
        """`learn`, in short pieces. Yields whether a step in `at` is reached."""
        if self.env is None:
            raise ValueError("this policy has no environment: pass env= to load()")
        first, last, may_stop = self.num_timesteps, self.settings.max_steps, total_timesteps is None
        if not may_stop:
            last = first + whole("total_timesteps", total_timesteps, 0, MAX_STEPS)
        evenly = (first + (last - first) * (i + 1) // _CALLBACKS for i in range(_CALLBACKS))
        marks = {int(mark) for mark in (evenly if at is None else at) if first <= mark <= last}
        (advance, stride), status = self._loop(), None
        for mark in sorted(marks | {last}):
            while self.num_timesteps < mark and status != STOPPED:
                self._env_is_seeded = True
                status = self.brain.drive(advance, min(mark, self.num_timesteps + stride), may_stop)
                if status == BAD_REWARD:
                    raise ValueError(f"a reward is outside reward_range={self.brain.reward_range}")
                self.check_sound()
                yield False
            if mark in marks and (at is None or self.num_timesteps >= mark):
                yield True

    def _loop(self) -> tuple[Advance, int]:
        """The fastest loop that plays this very task, and how many steps it takes in a moment."""
        brain, plain, key = self.brain, lookup.plain(self.env), key_of(self.seed)
        if isinstance(plain, ClassificationEnv):
            if plain.patterns.inputs.shape[1:] != (self.cells.inputs,):  # the kernels trust this
                raise ValueError(f"the task's patterns are not in {self.observation_space}")
            return brain.on_patterns(plain.patterns, key), brain.steps_per_call
        if isinstance(plain, CompiledEnv):
            if plain.constants.spaces() != lookup.spaces_of(plain):
                raise ValueError("the task's spaces are not those of its dynamics")
            return brain.on_dynamics(plain, key), brain.steps_per_call
        core, reset = self.env.unwrapped, dict[str, Any]()
        if isinstance(core, NativeEnv):
            reset = {"seed": self.seed, "options": {"start": brain.episodes}}
        elif not self._env_is_seeded:
            reset = {"seed": (self.seed + 1_000_003 * brain.steps) % (1 << 31)}
        stepper = Stepper(brain, self.env, reset, isinstance(core, CompiledEnv))
        return stepper, min(brain.steps_per_call, _STEPS_BETWEEN_CHECKS)

    def _as_observation(self, given: Observations) -> Observations:
        """On a dataset, raw rows must not pass for observations: they are scaled differently."""
        if not (self._preprocessing.direct and self.encoder):
            return given
        if is_table(given):
            return self.encoder.encode(given)
        values = np.asarray(given)
        if values.dtype != np.float32:
            raise ValueError(RAW_ROWS)
        return values

    def classify(self, rows: Rows) -> Array:
        """The label of each raw row, given as `Dataset-v0` got its `X`."""
        if not (self._preprocessing.direct and self.encoder):
            raise ValueError("classify() needs a policy that was made on an unwrapped Dataset-v0")
        actions, _ = self.predict(self.encoder.encode(rows), deterministic=True)
        labels: Array = np.array(self.encoder.labels)[actions]
        return labels

    def restore(self, arrays: archive.Arrays) -> None:
        """Take on a learning state, under the names that the policy file gives it."""
        own, self._actors = self.brain.stored(), {}
        self.brain.restore({name: archive.like(arrays, name, own[name]) for name in own})
        for name in ("steps", "episodes"):
            whole(name, getattr(self.brain, name), 0, MAX_SEED)
        self.check_sound()

    def check_sound(self) -> None:
        """Raise `DivergedError` if the weights have diverged."""
        if not self.brain.is_sound():
            raise DivergedError(
                f"the weights diverged by step {self.num_timesteps:,}: "
                "lower the learning rate, or scale the inputs"
            )

    @property
    def nbytes(self) -> int:
        """The size of the learning state."""
        return self.brain.state.buffer.nbytes + self.brain.memories.buffer.nbytes

    def save(self, path: archive.File) -> None:
        """Write the whole learning state to a binary file, or atomically to a path."""
        self.check_sound()
        manifest = {"agent": self.rule, "seed": self.seed, "settings": asdict(self.settings)}
        manifest |= self._description | self.preprocessing.as_data()
        archive.write(path, manifest | lookup.recipe(self.env), self.brain.stored())

    @classmethod
    def load(cls, path: archive.File, env: lookup.EnvLike | None = None) -> Self:
        """Read a saved policy. It learns on `env`, or else on the built-in task it came from."""
        policy = cls.__new__(cls)
        with archive.reading(path) as (manifest, arrays):
            learner, version = cls.learner_of(manifest.pop("agent")), manifest.pop("format_version")
            options, kind = manifest.pop("settings"), learner.settings_type
            del manifest["synenv"]
            if version == 1:
                options = migration.options_from_1(options, kind, manifest)
            policy._assemble(learner, kind(**options), manifest, manifest.pop("seed"))
            if version == 1:
                arrays = migration.arrays_from_1(arrays, manifest, policy.brain.stored())
            policy.restore(arrays)
            if env is None:
                policy.env = lookup.from_recipe(manifest)
        if env is not None:
            policy.set_env(env)
        return policy
