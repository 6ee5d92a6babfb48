"""All that a job needs to run: its recipe, and where the things that it names are on this machine."""

from collections.abc import Callable
from pathlib import Path

import yaml
from pydantic import BaseModel

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.events import RecipeResolved, Report
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.signature import ModelSignature
from tolmach.ml.data.corpora.corpus import Corpus
from tolmach.ml.data.corpora.screening import Screening, UnseenExamples, select_unseen, write_validation_half
from tolmach.ml.data.files.lines import TextFile
from tolmach.ml.tasks.recipe import JobRecipe
from tolmach.ml.tasks.table import AnyRecipe
from tolmach.ml.training.checkpoints.checkpoint import Checkpoint

# Folders within an attempt's:
ARTIFACTS = "artifacts"  # files for the user
SCRATCH = "scratch"  # files that are of no use once the attempt has ended

EXAMPLES = "examples.jsonl"  # among an attack's artifacts


class EarlierAttack(BaseModel):
    examples: Path
    checkpoint: Path | None  # its last, if it has trained an agent
    left_out: dict[str, int] = {}  # of its test corpus, by cause, if a gate or a hardening has started it

    def attacker(self) -> Checkpoint:
        if self.checkpoint is None:
            raise InputError("That job has trained no agent. Name one of actor_critic or soft_actor_critic.")
        return Checkpoint(self.checkpoint)


class StoredGlossary(BaseModel):
    name: str
    entries: list[tuple[str, str]]  # each a term and its translation


class Plan(BaseModel):
    job_id: str
    recipe: AnyRecipe
    folder: Path  # this attempt's own, which all its nodes share
    # By their names in the recipe:
    corpora: dict[str, Path] = {}
    checkpoints: dict[str, Path] = {}
    files: dict[str, TextFile] = {}
    glossaries: dict[str, StoredGlossary] = {}
    attacks: dict[str, EarlierAttack] = {}
    labels: dict[str, str] = {}  # of models, for people
    learned_from: dict[str, dict[str, Path]] = {}  # the corpora that each model and its bases have trained on
    validated_on: dict[str, dict[str, Path]] = {}  # those that each model's own job has validated on, if still there
    halved: list[str] = []  # validation corpora of which it may use only one half, because the other is judged
    screening: Screening | None = None  # of the test corpus, in a job that a gate or a hardening has started

    earlier: list[str] = []  # the checkpoints of the job's earlier attempts, relative to `folder`
    earlier_attempts: list[Path] = []  # their folders
    import_folder: Path | None = None  # that a recipe may read models from

    def announce(self, resolved: JobRecipe, report: Report, scope: ModelSignature | None = None) -> None:
        """The recipe with every automatic choice made, and of an import what its model has turned out to be."""
        report(RecipeResolved(recipe=resolved.model_dump(), signature=scope))
        (self.folder / ARTIFACTS / "recipe.yaml").write_text(yaml.safe_dump(resolved.model_dump(), sort_keys=False))

    def with_validation_halves(self) -> "Plan":
        """Return the plan with each corpus of `halved` replaced by its validation half, which is written for it."""
        halves = {
            name: write_validation_half(name, Corpus(self.corpora[name]), self.folder / SCRATCH / f"half-{number}")
            for number, name in enumerate(self.halved)
        }
        return self.model_copy(update={"corpora": self.corpora | halves})

    def test_examples(self, name: str, languages: LanguagePair, heartbeat: Callable[[], None]) -> UnseenExamples:
        """Return the examples of a test corpus in this direction, without any that the job must leave out."""
        examples = list(Corpus(self.corpora[name]).with_direction(languages, name))
        return (
            select_unseen(name, examples, self.screening, heartbeat) if self.screening else UnseenExamples(examples, {})
        )

    def label(self, model: str) -> str:
        """Return the name by which people know one of the job's models."""
        return self.labels.get(model, model)

    def possibly_seen(self, model: str) -> dict[str, Path]:
        """Return the model's training corpora that may have test examples. After a screening, none has."""
        return {} if self.screening else self.learned_from.get(model, {})
