"""The interface of a kind of job. The API, the workers and the command line know a kind only through this.

A new kind needs a recipe class, a result class and `run`. All else has a default.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Literal, Protocol, TypeVar

from pydantic import BaseModel, ValidationError

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.events import Report
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.signature import ModelSignature
from tolmach.ml.data.corpora.screening import Screening
from tolmach.ml.tasks.catalog import Catalog, Installation, JobRecords, StoredJob
from tolmach.ml.tasks.checks import read_manifests
from tolmach.ml.tasks.parent import ParentJob
from tolmach.ml.tasks.plan import Plan
from tolmach.ml.tasks.recipe import JobRecipe
from tolmach.ml.tasks.result import JobResult, JsonObject, list_plain_values
from tolmach.ml.training.settings import WandbSettings

if TYPE_CHECKING:
    from tolmach.ml.tasks.train.checks import ValidatedRecipe
    from tolmach.ml.training.distributed.process_group import ProcessGroup  # it loads torch

RecipeT = TypeVar("RecipeT", bound=JobRecipe)
ResultT = TypeVar("ResultT", bound=JobResult)

ValidationPart = Literal["whole", "half", "held_out", "trained_on", "unknown"]
# What a job does with the corpora that the models which it names have trained or validated on.
ModelCorporaUse = Literal[
    "none",
    "read",  # but no text of theirs gets into anything that the job writes
    "copy",
]


@dataclass(frozen=True)
class ValidationData:
    """The examples on which a job has scored its checkpoints."""

    corpora: list[str]
    part: ValidationPart  # of those corpora
    size: int | None  # in sentences or images
    description: str
    is_comparable: bool = False  # whether another job that names the same corpora scores the same examples
    bleu_tokenizer: str | None = None


@dataclass(frozen=True)
class ScoreOrigin:
    """What the scores of a job's model mean. Both fields are None for a job that scores no model."""

    metric: str | None = None
    validation: ValidationData | None = None


class JobFolders(Protocol):
    """The folders that a job's attempts have written, once the last has succeeded."""

    def adopt_corpus(self, subfolder: str) -> str:
        """Make a subfolder of the last attempt a corpus, and return its name: the job's, unless that is taken."""

    def discard(self, subfolder: str) -> None:
        """Remove this subfolder from every attempt."""


class Task(Generic[RecipeT, ResultT]):
    """One kind of job. Its module must not load torch, so `run` imports what it needs when it is called."""

    recipe_types: tuple[type[RecipeT], ...]
    result_type: type[ResultT]
    artifact_row_types: tuple[type[BaseModel], ...] = ()  # of its JSON Lines artifacts, for the API's description

    has_process = True  # false of a kind whose children do all its work
    knows_training_data = True  # false of a kind whose model has learned elsewhere
    slow_imports: tuple[str, ...] = ()  # modules to load together with torch, which is faster than later

    # For the erasure of a corpus. These defaults assume the worst.
    model_corpora_use: ModelCorporaUse = "copy"
    has_text_in_trainer_state = True  # whether the files from which a checkpoint resumes may hold examples

    activity = "Running"  # before the job's name, on the progress bar
    step_unit = "step"  # what the progress bar counts
    runs_without_service = True  # whether `tolmach run` can run it

    @property
    def makes_model(self) -> bool:
        """Whether a job of this kind adds a version to the model of its name."""
        return self.recipe_types[0].makes == "model"

    # Submitting

    def recipe_type_for(self, document: JsonObject) -> type[RecipeT]:
        """Return the class that validates this document, which is of this kind but not yet checked."""
        return self.recipe_types[0]

    def max_new_corpora(self, recipe: RecipeT) -> int:
        """Return the most corpora that `complete` may store for this recipe."""
        return 0

    def complete(self, recipe: RecipeT, installation: Installation) -> JsonObject:
        """Return values, by dotted path, that the recipe gets before it is checked, and that its job keeps."""
        return {}

    def check(self, recipe: RecipeT, installation: Installation) -> ModelSignature | None:
        """Raise `InputError` for any mistake in the recipe that can be found without running it.

        Return the signature of the model version that the job will add, if it adds one and that is known already.
        """
        read_manifests(recipe, installation)
        return None

    def check_trial(self, recipe: RecipeT, installation: Installation) -> "ValidatedRecipe[Any]":
        """Check the recipe as that of a sweep's trials, which have no gate and no report. Return it validated."""
        raise InputError(f"A sweep cannot run a job of the kind {recipe.kind!r}. Give it one that trains a model.")

    # Running

    def run(self, recipe: RecipeT, plan: Plan, report: Report, process_group: "ProcessGroup") -> ResultT | None:
        """Do the work in each of the job's processes. In the main one, return the result, or None if it was stopped."""
        raise NotImplementedError(f"A job of the kind {recipe.kind!r} has no process of its own.")

    def wandb_settings(self, recipe: RecipeT) -> WandbSettings | None:
        """Return where in Weights & Biases the job's curves should go, if anywhere."""
        return None

    def on_success(self, result: JsonObject, folders: JobFolders) -> JsonObject:
        """Take over whatever the job's processes have made, and return the result to store."""
        return result

    # Waiting for children

    def has_children(self, recipe: RecipeT, is_child: bool) -> bool:
        """Return whether the job goes on as a parent once its processes have succeeded."""
        return False

    def advance(self, recipe: RecipeT, parent: ParentJob) -> bool:
        """Start the children that the parent needs next, and use their results. Return whether it has succeeded."""
        return True

    def child_values(self, parent: StoredJob, child: StoredJob, records: JobRecords) -> JsonObject:
        """Return the values, by dotted path, to put into a child's recipe when it is about to run."""
        return {}

    def child_screening(
        self, recipe: RecipeT, parent: StoredJob, child: StoredJob, catalog: Catalog
    ) -> Screening | None:
        """Return what a child must leave out of its test corpus, if anything. `recipe` is the parent's."""
        return None

    # Showing

    def score_origin(self, job: StoredJob, records: JobRecords) -> ScoreOrigin:
        """Return the metric of the job's checkpoints, and the examples on which it was measured."""
        return ScoreOrigin()

    def summarize(self, result: JsonObject) -> str:
        """Return a stored result in a few sentences, even if another release has stored it in another shape."""
        try:
            return self.result_type.model_validate(result).summary()
        except ValidationError:
            return list_plain_values(result)

    # Erasing

    def without_text(self, result: JsonObject) -> JsonObject:
        """Return a stored result without anything that may quote a corpus. By default, only its plain numbers stay."""
        return {key: value for key, value in result.items() if isinstance(value, int | float)}

    # Running on files, under `tolmach run`

    def allows_several_processes(self, recipe: RecipeT) -> bool:
        """Return whether the job can share its work among the processes that torchrun has started."""
        return False

    def file_languages(self, recipe: RecipeT, names_its_languages: Callable[[str], bool]) -> LanguagePair | None:
        """Return the languages that are the endings of the corpora's files, or None for those of the first model.

        `names_its_languages` says of a corpus whether its file or its options give its languages.
        """
        return None

    def glossary_languages(
        self, recipe: RecipeT, corpora: Mapping[str, Path], checkpoints: Mapping[str, Path]
    ) -> LanguagePair:
        """Return the direction in which to read the recipe's glossary or memory, given its other inputs' folders."""
        raise InputError(f"A job of the kind {recipe.kind!r} can use a glossary or a memory only in a service.")

    def base_corpora(self, recipe: RecipeT, base: Path) -> tuple[list[str], list[str]]:
        """Return the training and the validation corpora of the base's own run that the job would like to read."""
        return [], []


class UnknownTask(Task[JobRecipe, JobResult]):
    """Stands in for a kind that a service has and this installation lacks, so that its jobs can still be shown."""

    recipe_types = (JobRecipe,)
    result_type = JobResult

    def summarize(self, result: JsonObject) -> str:
        return list_plain_values(result)
