"""The stochastic-synapse policy."""

import secrets
from collections.abc import Callable, Iterable
from dataclasses import asdict
from functools import partial
from typing import Any, Self

import numpy as np

from synenv import envs
from synenv.agents import archive
from synenv.agents.cohort import (
    Array,
    Blueprint,
    Cohort,
    DivergedError,
    Networks,
    Table,
    seed_generators,
)
from synenv.agents.layout import PAST_X_FIELD, SIGMA, WEIGHTS_FIELD
from synenv.agents.rules import RULES, Rule
from synenv.agents.settings import MAX_STEPS, Settings, resolve
from synenv.agents.stepwise import Actor, Learner
from synenv.checks import one_of, whole
from synenv.envs import lookup, spaces
from synenv.envs.classification import ClassificationEnv
from synenv.files import PathLike

MAX_SEED = (1 << 63) - 1
_STEPS_BETWEEN_CHECKS = 20_000


def blueprint_for(env: lookup.AnyEnv, rule: Rule, options: dict[str, Any]) -> Blueprint:
    cells = spaces.Cells(*lookup.spaces_of(env))
    if rule.noise == "cell" and not cells.discrete:
        raise ValueError(f"rule {rule.name} has ±1 cells, so needs Discrete actions")
    core = lookup.classification_inside(env)
    settings = resolve(rule, lookup.task_id(env), len(core.patterns) if core else None, options)
    return Blueprint(rule, settings, cells.inputs, cells.outputs)


class StochasticSynapsePolicy:
    """A layered network that learns from one global reward by a local rule.

    From X. Ma and K. K. Likharev, "Global reinforcement learning in neural networks with
    stochastic synapses". It learns in a compiled loop on synenv's own tasks, and step by step on
    anything else, including a wrapped or subclassed task.

    Args:
        env: A Gymnasium environment, vector environment or id.
        rule: A name from `synenv.agents.rules.RULES`.
        seed: Fixes the weights, the noise and the environment. None picks one.
        options: Fields of `synenv.agents.settings.Settings`, in place of the task's preset.
    """

    def __init__(
        self, env: "str | lookup.AnyEnv", rule: str = "A2", seed: int | None = None, **options: Any
    ) -> None:
        made = lookup.make(env)
        seed = secrets.randbits(32) if seed is None else whole("seed", seed, 0, MAX_SEED)
        blueprint = blueprint_for(made, RULES[one_of("rule", rule, RULES)], options)
        cells = spaces.Cells(*lookup.spaces_of(made))
        self._assemble(blueprint, Networks.newborn(blueprint, [seed]), cells, seed)
        self.set_env(made)

    @classmethod
    def of(cls, blueprint: Blueprint, network: Networks, env: Any, seed: int) -> Self:
        """The policy of a network that was trained in a cohort."""
        policy = cls.__new__(cls)
        policy._assemble(blueprint, network, spaces.Cells(*lookup.spaces_of(env)), seed)
        policy.set_env(env)
        return policy

    def _assemble(
        self, blueprint: Blueprint, network: Networks, cells: spaces.Cells, seed: int
    ) -> None:
        self.seed, self.rule, self.settings = seed, blueprint.rule.name, blueprint.settings
        self.observation_space, self.action_space = cells.observation_space, cells.action_space
        self.env: Any = None
        self._cells, self._cohort = cells, Cohort(blueprint, network)
        self._actors: dict[bool, Actor] = {}
        self._env_is_seeded = False

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_actors": {}}

    def network(self) -> Networks:
        """A copy of the whole learning state."""
        return self._cohort.networks()

    @property
    def num_timesteps(self) -> int:
        """Environment steps taken so far."""
        return int(self._cohort.taken.item())

    @property
    def weights(self) -> list[Array]:
        """A copy of each layer's mean weights, as [cell, source]. Bias cells follow each source."""
        return [cells[0, :, WEIGHTS_FIELD:] for cells in self.network().records]

    @property
    def sliding_reward(self) -> float:
        """r_a of Eq. 30."""
        return float(self._cohort.sliding_rewards[0])

    @property
    def sigma(self) -> float:
        """The present standard deviation of the weights (Eq. 32)."""
        return float(self._cohort.blocks[0, SIGMA])

    def set_env(self, env: "str | lookup.AnyEnv") -> None:
        """Learn on `env` from now on. Its spaces must fit the network."""
        made = lookup.make(env)
        observations, actions = lookup.spaces_of(made)
        fits = spaces.Cells(observations, actions).inputs == self._cells.inputs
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
        may_stop, cohort = total_timesteps is None, self._cohort
        last = self.settings.max_steps
        if not may_stop:
            last = self.num_timesteps + whole("total_timesteps", total_timesteps, 0, MAX_STEPS)
        marks = {int(mark) for mark in at if self.num_timesteps <= mark <= last}
        run, stride = self._loop()
        cohort.running[:] = True
        for mark in sorted(marks | {last}):
            while self.num_timesteps < mark and cohort.alive[0]:
                self._actors.clear()
                self._env_is_seeded = True
                run(min(mark, self.num_timesteps + stride), may_stop)
                self._check_sound()
            if callback and mark in marks and self.num_timesteps >= mark:
                callback(self)
        return self

    def _loop(self) -> tuple[Callable[[int, bool], None], int]:
        """What learns up to a given step, and how many steps to ask of it at a time."""
        cohort = self._cohort
        if plain := lookup.plain_classification(self.env):
            return partial(cohort.train, Table(plain.patterns)), cohort.steps_per_call
        first_reset: dict[str, Any] = {}
        if isinstance(self.env.unwrapped, ClassificationEnv):
            first_reset = {"seed": self.seed, "options": {"start": self.num_timesteps}}
        elif not self._env_is_seeded:
            first_reset = {"seed": self.seed + (self.num_timesteps << 32)}
        return Learner(cohort, self._cells, self.env, first_reset).run, _STEPS_BETWEEN_CHECKS

    def _check_sound(self) -> None:
        if self._cohort.diverged()[0]:
            raise DivergedError(
                f"the weights diverged by step {self.num_timesteps:,}: "
                "lower eta, or scale the inputs"
            )

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
    ) -> tuple[Any, None]:
        """The action for one observation or for each of a batch, as in Stable-Baselines3.

        With `deterministic`, the mean weights answer. Predicting never changes what is learned.
        """
        inputs, batched = self._cells.encode(observation)
        if deterministic not in self._actors:
            self._check_sound()
            self._actors[deterministic] = self._actor(deterministic)
        actions = self._actors[deterministic].actions(inputs)
        return (actions if batched else actions[0]), None

    def _actor(self, deterministic: bool) -> Actor:
        if deterministic:
            return Actor(self._cohort, self._cells, noisy=False)
        network = self.network()
        random = np.random.default_rng([self.seed, self.num_timesteps, 2])
        for cells in network.records:
            seed_generators(cells, random)
        return Actor(Cohort(self._cohort.blueprint, network), self._cells)

    def save(self, path: PathLike) -> None:
        """Write the whole learning state to `path`, atomically."""
        self._check_sound()
        manifest = {
            "agent": self.rule,
            "seed": self.seed,
            "settings": asdict(self.settings),
            "observation_space": spaces.describe(self.observation_space),
            "action_space": spaces.describe(self.action_space),
            **lookup.recipe(self.env),
        }
        archive.write(path, manifest, _stored_arrays(self.network()))

    @classmethod
    def load(cls, path: PathLike, env: "str | lookup.AnyEnv | None" = None) -> Self:
        """Read a saved policy. It learns on `env`, or else on the built-in task it came from."""
        policy = cls.__new__(cls)
        with archive.reading(path) as (manifest, arrays):
            rule = RULES[one_of("rule", manifest["agent"], RULES)]
            seed = whole("seed", manifest["seed"], 0, MAX_SEED)
            cells = spaces.Cells(
                *(spaces.rebuild(manifest[f"{kind}_space"]) for kind in ("observation", "action"))
            )
            settings = Settings(**manifest["settings"])
            blueprint = Blueprint(rule, settings, cells.inputs, cells.outputs)
            network = Networks.newborn(blueprint, [seed])
            for name, view in _stored_arrays(network).items():
                view[...] = archive.like(arrays, name, view)
            whole("steps", network.steps.item(), 0, MAX_SEED)
            policy._assemble(blueprint, network, cells, seed)
            policy._check_sound()
            # Only our own ids: making any other could import a module that the file names.
            if env is None and manifest["env"] in envs.IDS:
                policy.set_env(lookup.make(manifest["env"], manifest["env_kwargs"]))
        if env is not None:
            policy.set_env(env)
        return policy


def _stored_arrays(network: Networks) -> archive.Arrays:
    """Views of one network, under their names in the policy file."""
    arrays = {"progress": network.header[0], "steps": network.steps}
    for depth, (cells,) in enumerate(network.records):
        arrays[f"weights_{depth}"] = cells[:, WEIGHTS_FIELD:]
        arrays[f"generators_{depth}"] = cells[:, :PAST_X_FIELD].view(np.uint32)
        arrays[f"past_x_{depth}"] = cells[:, PAST_X_FIELD]
    return arrays
