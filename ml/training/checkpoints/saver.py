"""A run's checkpoints being written. Every process calls, and the leader writes."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.languages.case_tables import CaseTables, save_case_tables
from tolmach.ml.data.tokenizers.shortlist import Shortlist
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.tasks.train.images.recipe import ImageRecipe
from tolmach.ml.tasks.train.recipe import TrainingRecipe
from tolmach.ml.training import failures
from tolmach.ml.training.checkpoints.checkpoint import (
    CASE_TABLES,
    PROGRESS,
    SHORTLIST,
    WEIGHTS,
    Checkpoint,
    CheckpointMetadata,
    new_checkpoint,
)
from tolmach.ml.training.checkpoints.manager import CheckpointManager
from tolmach.ml.training.checkpoints.trainer_state import load_trainer, save_trainer
from tolmach.ml.training.checkpoints.weights import load_mean_weights, save_weights
from tolmach.ml.training.progress import ModelProgress
from tolmach.ml.training.trainer import Trainer
from tolmach.ml.training.validation.validator import Validation


@dataclass(frozen=True)
class Saver:
    trainer: Trainer[Any]
    checkpoint_manager: CheckpointManager  # only the leader's holds anything
    recipe: TrainingRecipe | ImageRecipe
    tokenizer: Tokenizer | None
    languages: LanguagePair
    shortlist: Shortlist | None = None
    case_tables: CaseTables | None = None

    def save(self, progress: ModelProgress, validation: Validation | None = None) -> None:
        def write(draft: Path) -> None:
            save_trainer(self.trainer, draft)
            (draft / PROGRESS).write_text(progress.model_dump_json(indent=2))

        progress.saved = progress.now()
        self.trainer.process_group.run_on_main(lambda: self._store(self._standing(progress, validation), write))

    def restore(self, path: str) -> ModelProgress:
        checkpoint = Checkpoint(self.checkpoint_manager.folder / path)
        load_trainer(self.trainer, checkpoint)
        return ModelProgress.model_validate_json(checkpoint.verified(PROGRESS).read_bytes())

    def load_mean_of_best(self) -> bool:
        """Put it into the model, whose training is over. False if there is nothing to average."""
        paths = (
            self.trainer.process_group.run_on_main(self.checkpoint_manager.to_average)
            if self.recipe.checkpoints.average_best
            else []
        )
        if paths:
            load_mean_weights(self.trainer.model, [self.checkpoint_manager.folder / path / WEIGHTS for path in paths])
        return bool(paths)

    def offer_mean(self, progress: ModelProgress, validation: Validation) -> None:
        metadata = self._standing(progress, validation).model_copy(update={"averaged": True})
        if self.trainer.process_group.is_main and metadata.signed_score > self.checkpoint_manager.best().signed_score:
            self._store(metadata, lambda draft: save_weights(self.trainer.model, draft / WEIGHTS))

    def _standing(self, progress: ModelProgress, validation: Validation | None) -> CheckpointMetadata:
        metric = self.recipe.selection_metric
        if validation is None or metric not in validation.metrics:
            return CheckpointMetadata(step=progress.step)
        return CheckpointMetadata(
            step=progress.step,
            metric=metric,
            score=validation.metrics[metric],
            metrics=validation.metrics,
            signatures=validation.signatures,
            parts=validation.parts,
            diagnostics=validation.diagnostics,
            base_domain=validation.base_domain,
        )

    def _store(self, metadata: CheckpointMetadata, write: Callable[[Path], None]) -> None:
        if not all(parameter.isfinite().all() for parameter in self.trainer.parameters):
            raise failures.diverged(metadata.step)
        path = self.checkpoint_manager.new_path(metadata)
        with new_checkpoint(
            self.checkpoint_manager.folder / path, self.recipe, self.tokenizer, self.languages, metadata
        ) as draft:
            write(draft)
            if self.shortlist:
                self.shortlist.save(draft / SHORTLIST)
            if self.case_tables:
                save_case_tables(self.case_tables, draft / CASE_TABLES)
        self.checkpoint_manager.add(path)
