"""A run's checkpoints being written. Every process calls, and the leader writes."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tolmach.ml.checkpoints.folder import (
    CASE_TABLES,
    PROGRESS,
    SHORTLIST,
    WEIGHTS,
    Checkpoint,
    Standing,
    new_checkpoint,
)
from tolmach.ml.checkpoints.shelf import Shelf
from tolmach.ml.checkpoints.weights import load_mean_weights, save_weights
from tolmach.ml.corpora.stored import Languages
from tolmach.ml.recipes.images import ImageRecipe
from tolmach.ml.recipes.recipe import TrainingRecipe
from tolmach.ml.text.case_tables import CaseTables, save_case_tables
from tolmach.ml.text.shortlist import Shortlist
from tolmach.ml.text.tokenizer import Tokenizer
from tolmach.ml.training import failures
from tolmach.ml.training.progress import Progress
from tolmach.ml.training.trainer import Trainer
from tolmach.ml.training.trainer_state import load_trainer, save_trainer
from tolmach.ml.training.validation import Validation


@dataclass(frozen=True)
class Saver:
    trainer: Trainer[Any]
    shelf: Shelf  # only the leader's holds anything
    recipe: TrainingRecipe | ImageRecipe
    tokenizer: Tokenizer | None
    languages: Languages
    shortlist: Shortlist | None = None
    case_tables: CaseTables | None = None

    def save(self, progress: Progress, validation: Validation | None = None) -> None:
        def write(draft: Path) -> None:
            save_trainer(self.trainer, draft)
            (draft / PROGRESS).write_text(progress.model_dump_json(indent=2))

        progress.saved = progress.now()
        self.trainer.team.from_leader(lambda: self._store(self._standing(progress, validation), write))

    def restore(self, path: str) -> Progress:
        checkpoint = Checkpoint(self.shelf.folder / path)
        load_trainer(self.trainer, checkpoint)
        return Progress.model_validate_json(checkpoint.verified(PROGRESS).read_bytes())

    def load_mean_of_best(self) -> bool:
        """Put it into the model, whose training is over. False if there is nothing to average."""
        paths = self.trainer.team.from_leader(self.shelf.to_average) if self.recipe.checkpoints.average_best else []
        if paths:
            load_mean_weights(self.trainer.model, [self.shelf.folder / path / WEIGHTS for path in paths])
        return bool(paths)

    def offer_mean(self, progress: Progress, validation: Validation) -> None:
        standing = self._standing(progress, validation).model_copy(update={"averaged": True})
        if self.trainer.team.leads and standing.merit > self.shelf.best().merit:
            self._store(standing, lambda draft: save_weights(self.trainer.model, draft / WEIGHTS))

    def _standing(self, progress: Progress, validation: Validation | None) -> Standing:
        metric = self.recipe.selection_metric
        if validation is None or metric not in validation.metrics:
            return Standing(step=progress.step)
        return Standing(
            step=progress.step,
            metric=metric,
            score=validation.metrics[metric],
            metrics=validation.metrics,
            signatures=validation.signatures,
            parts=validation.parts,
            diagnostics=validation.diagnostics,
            base_domain=validation.base_domain,
        )

    def _store(self, standing: Standing, write: Callable[[Path], None]) -> None:
        if not all(parameter.isfinite().all() for parameter in self.trainer.parameters):
            raise failures.diverged(standing.step)
        path = self.shelf.new_path(standing)
        with new_checkpoint(self.shelf.folder / path, self.recipe, self.tokenizer, self.languages, standing) as draft:
            write(draft)
            if self.shortlist:
                self.shortlist.save(draft / SHORTLIST)
            if self.case_tables:
                save_case_tables(self.case_tables, draft / CASE_TABLES)
        self.shelf.add(path)
