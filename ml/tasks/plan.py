"""All that a job needs to run: its recipe, and where the things that it names are on this machine."""

from collections.abc import Callable
from pathlib import Path

import yaml
from pydantic import BaseModel

from tolmach.ml.core.events import RecipeResolved, Report
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.signature import ModelSignature
from tolmach.ml.data.corpora.corpus import Corpus
from tolmach.ml.data.corpora.screening import Screening, UnseenExamples, select_unseen, write_validation_half
from tolmach.ml.data.corpora.term_tables import TermTable
from tolmach.ml.data.files.lines import TextFile
from tolmach.ml.tasks.memories import MemorySnapshot
from tolmach.ml.tasks.recipe import JobRecipe
from tolmach.ml.tasks.result import JsonObject
from tolmach.ml.tasks.table import AnyRecipe

# Folders within an attempt's:
ARTIFACTS = "artifacts"  # files for the user
SCRATCH = "scratch"  # files that are of no use once the attempt has ended
# Within `ARTIFACTS`:
RESOLVED_RECIPE = "recipe.yaml"
TENSORBOARD = "tensorboard"


class EarlierJob(BaseModel):
    """A job that has succeeded, and whose work a recipe reuses."""

    artifacts: Path
    checkpoint: Path | None  # its best, if it has saved any
    result: JsonObject = {}


class StoredGlossary(BaseModel):
    """A glossary with all its terms."""

    name: str
    tables: list[TermTable]


class Plan(BaseModel):
    """One attempt of a job. A worker makes it from the database, and `tolmach run` from files."""

    job_id: str
    recipe: AnyRecipe
    folder: Path  # of this attempt, which all its nodes share

    # The recipe's inputs, by their names in it:
    corpora: dict[str, Path] = {}
    checkpoints: dict[str, Path] = {}
    files: dict[str, TextFile] = {}
    glossaries: dict[str, StoredGlossary] = {}
    memories: dict[str, MemorySnapshot] = {}
    jobs: dict[str, EarlierJob] = {}

    # What is known of each model, by its name in the recipe:
    labels: dict[str, str] = {}  # its name for people
    learned_from: dict[str, dict[str, Path]] = {}  # the corpora that it and its bases have trained on
    erased: dict[str, list[str]] = {}  # the names of further such corpora, whose text has been erased
    validated_on: dict[str, dict[str, Path]] = {}  # those that its own job has validated on, if they are still there

    halved: list[str] = []  # validation corpora of which the job may use only one half, because the other is judged
    screening: Screening | None = None  # of the test corpus, in a job that a gate or a hardening has started
    earlier: list[str] = []  # the checkpoints of the job's earlier attempts, relative to `folder`
    earlier_attempts: list[Path] = []  # the folders of those attempts
    import_folder: Path | None = None  # from which a recipe may read models

    def report_resolved_recipe(
        self, resolved: JobRecipe, report: Report, signature: ModelSignature | None = None
    ) -> None:
        """Report the recipe with every automatic choice made, and keep it as an artifact.

        A job that learns only now what model it makes, as an import does, also gives that model's signature.
        """
        report(RecipeResolved(recipe=resolved.model_dump(), signature=signature))
        (self.folder / ARTIFACTS / RESOLVED_RECIPE).write_text(yaml.safe_dump(resolved.model_dump(), sort_keys=False))

    def with_validation_halves(self) -> "Plan":
        """Return the plan with each corpus of `halved` replaced by its validation half, which is written for it."""
        halves = {
            name: write_validation_half(name, Corpus(self.corpora[name]), self.folder / SCRATCH / f"half-{number}")
            for number, name in enumerate(self.halved)
        }
        return self.model_copy(update={"corpora": self.corpora | halves})

    def test_examples(self, name: str, direction: LanguagePair, heartbeat: Callable[[], None]) -> UnseenExamples:
        """Return the examples of a test corpus in this direction, without any that the job must leave out."""
        examples = list(Corpus(self.corpora[name]).with_direction(direction, name))
        if self.screening is None:
            return UnseenExamples(examples, left_out={})
        return select_unseen(name, examples, self.screening, heartbeat)

    def label(self, model: str) -> str:
        """Return the name by which people know one of the job's models."""
        return self.labels.get(model, model)

    def possibly_seen(self, model: str) -> dict[str, Path]:
        """Return the model's training corpora that may have test examples. After a screening, none has."""
        return {} if self.screening else self.learned_from.get(model, {})

    def erasure_warnings(self, model: str) -> list[str]:
        """Return a warning for each of the model's training corpora that has been erased."""
        return [
            f"It has trained on {name!r}, which has been erased, so any test sentences in that went unnoticed."
            for name in self.erased.get(model, [])
        ]
