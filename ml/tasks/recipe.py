"""What the recipes of all kinds of job have in common."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field

from tolmach.ml.core.settings import Integer, Settings


class ResourceSettings(Settings):
    """Where the job runs, and its place in the queue."""

    processes: Integer = Field(1, ge=1, le=64)
    """Training processes on each machine. On GPUs, each has one to itself."""
    nodes: Integer = Field(1, ge=1, le=1024)
    """Workers that share the job, as a rule one on each machine."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where to work. `auto` waits for GPUs if the workers have enough of them, and otherwise takes CPUs."""
    priority: Integer = Field(0, ge=-100, le=100)
    """A higher one goes first in the queue. It never stops a running job."""


class OneProcess(ResourceSettings):
    """Where the job runs, and its place in the queue."""

    processes: Integer = Field(1, ge=1, le=1)
    """This kind of job has one."""
    nodes: Integer = Field(1, ge=1, le=1)
    """Likewise."""


class JobRecipe(Settings):
    """Each `named_` method gives names by the dotted path of the field that holds them."""

    def named_corpora(self) -> dict[str, str]:
        return {}

    def named_models(self) -> dict[str, str]:
        return {}

    def named_files(self) -> dict[str, str]:
        return {}

    def named_glossaries(self) -> dict[str, str]:
        """Not the gate's, which is for jobs of its own."""
        return {}

    def named_attacks(self) -> dict[str, str]:
        """Earlier jobs of the kind `attack`."""
        return {}

    def with_values(self, values: Mapping[str, object]) -> Self:
        """A copy with the fields at these dotted paths changed. Raises ValidationError or LookupError."""
        document = self.model_dump(exclude_unset=True)
        for path, value in values.items():
            _put(document, path.split("."), value)
        return self.model_validate(document)


def _put(node: Any, path: list[str], value: object) -> None:
    key: Any = int(path[0]) if isinstance(node, list) and path[0].isdecimal() else path[0]
    if not isinstance(node, list if isinstance(key, int) else dict):
        raise LookupError(key)
    if len(path) == 1:
        node[key] = value
        return
    if isinstance(node, dict) and node.get(key) is None:
        node[key] = {}
    _put(node[key], path[1:], value)
