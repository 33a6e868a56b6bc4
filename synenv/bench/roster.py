"""Every agent that `synenv.train` knows by name."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any

from synenv.agents import StochasticSynapsePolicy, archive, baselines
from synenv.agents.policy import blueprint_for
from synenv.agents.rules import RULES, Rule
from synenv.bench import in_lanes, one_by_one
from synenv.bench.job import Job
from synenv.bench.runs import Runs
from synenv.checks import one_of
from synenv.envs import lookup
from synenv.files import PathLike


@dataclass(frozen=True)
class Agent(ABC):
    """A way to train. It is sent whole to worker processes, which may not know its name."""

    name: str
    summary: str

    @abstractmethod
    def settings(self, env: Any, options: dict[str, Any]) -> dict[str, Any]:
        """Every hyperparameter on `env`. Raises if an option or the environment will not do."""

    @abstractmethod
    def train(self, job: Job) -> Runs: ...

    def seeds_at_once(self, env: Any, options: dict[str, Any]) -> int:
        """How many seeds make a good piece of work for one core."""
        return 1

    def save(self, runs: Runs, index: int, path: PathLike) -> None:
        runs.policy(index).save(path)

    def load(self, path: PathLike, env: Any) -> Any:
        raise ValueError(f"{self.name} has no policy file")


@dataclass(frozen=True)
class RuleAgent(Agent):
    rule: Rule

    def settings(self, env: Any, options: dict[str, Any]) -> dict[str, Any]:
        return asdict(blueprint_for(env, self.rule, options).settings)

    def train(self, job: Job) -> Runs:
        blueprint = blueprint_for(job.env, self.rule, job.options)
        if plain := lookup.plain_classification(job.env):
            return in_lanes.train(job, blueprint, plain)
        return one_by_one.train_rule(job, blueprint)

    def seeds_at_once(self, env: Any, options: dict[str, Any]) -> int:
        layout = blueprint_for(env, self.rule, options).fastest_layout(256)
        return 256 if layout.seeds > 1 and lookup.plain_classification(env) else 1

    def load(self, path: PathLike, env: Any) -> Any:
        return StochasticSynapsePolicy.load(path, env)


@dataclass(frozen=True)
class BaselineAgent(Agent):
    def settings(self, env: Any, options: dict[str, Any]) -> dict[str, Any]:
        return baselines.resolve(self.name, env, options)

    def train(self, job: Job) -> Runs:
        return one_by_one.train_baseline(job)

    def save(self, runs: Runs, index: int, path: PathLike) -> None:
        """In our own format, since Stable-Baselines3's is a pickle."""
        model = runs.policy(index)
        kept = {key: runs.settings[key] for key in baselines.NETWORK if key in runs.settings}
        manifest = {"agent": self.name, "settings": kept, "steps": model.num_timesteps}
        archive.write(path, manifest | lookup.recipe(model.env.envs[0]), baselines.weights(model))

    def load(self, path: PathLike, env: Any) -> Any:
        with archive.reading(path) as (manifest, arrays):
            stored = manifest["settings"]
            network = {key: stored[key] for key in baselines.NETWORK if key in stored}
            settings = self.settings(env, network) | {"n_envs": 1}
            return baselines.restore(self.name, lambda: env, settings, 0, arrays, manifest["steps"])


def agents() -> dict[str, Agent]:
    everyone: list[Agent] = [
        *(RuleAgent(rule.name, rule.summary, rule) for rule in RULES.values()),
        *(BaselineAgent(name, summary) for name, summary in baselines.BASELINES.items()),
    ]
    return {agent.name: agent for agent in everyone}


def find(agent: str | Agent) -> Agent:
    known = agents()
    return agent if isinstance(agent, Agent) else known[one_of("agent", agent, known)]
