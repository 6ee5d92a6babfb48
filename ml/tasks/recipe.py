"""What the recipes of all kinds of job have in common: their resources, and the list of what they name."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import Field

from tolmach.ml.core.settings import Integer, Settings

if TYPE_CHECKING:  # it imports this module
    from tolmach.ml.tasks.train.recipe import TrainingRecipe

# The context in which to validate a recipe that has run already, so that rules added since then are not applied.
ALREADY_RUN = "already run"

InputType = Literal["corpus", "model", "file", "glossary", "memory", "job"]
InputUse = Literal[
    "read",  # in any way that has no name below
    "train",  # a corpus that the job's model learns from
    "validate",  # a corpus that chooses the best checkpoint
    "gate",  # a corpus on which the job's gate judges
    "report",  # a corpus on which the report of the job's hardening judges
    "base",  # the model whose weights the job starts from
    "make",  # the model or corpus that the job makes
]


@dataclass(frozen=True)
class JobInput:
    """One thing that a recipe names."""

    type: InputType
    path: str  # of the field that names it, such as `data.train.0.corpus`
    name: str  # as the recipe gives it
    use: InputUse = "read"
    for_children: bool = False  # only the jobs that this one starts will read it


class ResourceSettings(Settings):
    """Where the job runs, and its place in the queue."""

    processes: Integer = Field(1, ge=1, le=64)
    """The number of training processes on each machine. On GPUs, each process has one to itself."""
    nodes: Integer = Field(1, ge=1, le=1024)
    """The number of workers that share the job, as a rule one on each machine."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where the job runs. `auto` waits for GPUs if the workers have enough of them, and otherwise takes CPUs."""
    priority: Integer = Field(0, ge=-100, le=100)
    """A job with a higher priority goes first among its project's queued jobs. It never stops a running job."""

    @property
    def world_size(self) -> int:
        """The number of the job's processes on all its machines together."""
        return self.processes * self.nodes

    def for_one_process(self) -> dict[str, Any]:
        """Return the section `resources` of a child that has one process, on the same device and at this priority."""
        return self.model_dump(include={"device", "priority"})


class OneProcess(ResourceSettings):
    """Where the job runs, and its place in the queue."""

    processes: Integer = Field(1, ge=1, le=1)
    """The number of processes, which is always 1 for this kind of job."""
    nodes: Integer = Field(1, ge=1, le=1)
    """The number of workers, which is always 1 for this kind of job."""


class JobRecipe(Settings):
    """The base of every kind's recipe.

    A subclass declares the fields `kind`, `name` and `resources` itself, so that it chooses their place in its form.
    """

    makes: ClassVar[Literal["model", "corpus"] | None] = None  # what the job adds under its name

    if TYPE_CHECKING:

        @property
        def kind(self) -> str: ...
        @property
        def name(self) -> str: ...
        @property
        def resources(self) -> ResourceSettings: ...

    def inputs(self) -> Iterator[JobInput]:
        """Yield everything that the recipe names, with what the job makes. No two have the same path."""
        if self.makes:
            yield JobInput(self.makes, "name", self.name, use="make")

    def named(self, input_type: InputType) -> dict[str, str]:
        """Return the names of the inputs of one type that the job itself reads, by their paths."""
        return {
            item.path: item.name
            for item in self.inputs()
            if item.type == input_type and item.use != "make" and not item.for_children
        }

    def named_corpora(self) -> dict[str, str]:
        """Return the names of the corpora that the job itself reads, by their paths."""
        return self.named("corpus")

    def named_models(self) -> dict[str, str]:
        """Return the references of the models that the job itself reads, by their paths."""
        return self.named("model")

    def used_for(self, *uses: InputUse) -> list[str]:
        """Return the names of the inputs that the job or its children use in any of these ways."""
        return [item.name for item in self.inputs() if item.use in uses]

    @property
    def has_gate(self) -> bool:
        """Whether the job's version is served only if it passes a gate."""
        return bool(self.used_for("gate"))

    def inheritable_training(self) -> "TrainingRecipe | None":
        """Return the training whose settings and corpora a tuning of the job's model can inherit, if it has had one."""
        return None

    def with_values(self, values: Mapping[str, object]) -> Self:
        """Return a copy with the fields at these dotted paths changed.

        Raise `ValidationError` if the copy is no valid recipe, and `LookupError` if a path leads nowhere.
        """
        document = self.model_dump(exclude_unset=True)
        for path, value in values.items():
            _set_at_path(document, path.split("."), value)
        return self.model_validate(document)


def _set_at_path(node: Any, path: list[str], value: object) -> None:
    """Set a value within nested lists and dicts, and add any section on the way that is missing."""
    key: Any = int(path[0]) if isinstance(node, list) and path[0].isdecimal() else path[0]
    if not isinstance(node, list if isinstance(key, int) else dict):
        raise LookupError(key)
    if len(path) == 1:
        node[key] = value
        return
    if isinstance(node, dict) and node.get(key) is None:
        node[key] = {}
    _set_at_path(node[key], path[1:], value)
