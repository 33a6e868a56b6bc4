"""What `synenv.train` asks of an agent."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from synenv.bench.job import Job
from synenv.bench.runs import Runs
from synenv.files import PathLike


@dataclass(frozen=True)
class Agent(ABC):
    """A way to train. It is sent whole to worker processes, which may not know its name."""

    name: str
    summary: str

    has_policy_file: ClassVar[bool] = False

    @abstractmethod
    def settings(self, env: Any, options: dict[str, Any]) -> dict[str, Any]:
        """Every hyperparameter on `env`. Raises if an option or the environment will not do."""

    @abstractmethod
    def train(self, job: Job) -> Runs: ...

    def seeds_at_once(self, env: Any, options: dict[str, Any]) -> int:
        """How many seeds make a good piece of work for one core."""
        return 1

    def save(self, policy: Any, settings: Any, path: PathLike) -> None:
        raise ValueError(f"{self.name} has no policy file")

    def load(self, path: PathLike, env: Any) -> Any:
        raise ValueError(f"{self.name} has no policy file")
