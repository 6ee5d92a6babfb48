"""A run's state to and from checkpoints."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tolmach.ml.checkpoints.folder import OPTIMIZER, PROGRESS, WEIGHTS, Checkpoint, new_checkpoint
from tolmach.ml.checkpoints.weights import load_optimizer, load_weights, save_optimizer, save_weights
from tolmach.ml.corpora.stored import Languages
from tolmach.ml.events import Report, Saved
from tolmach.ml.recipes.recipe import Recipe
from tolmach.ml.text.tokenizer import Tokenizer
from tolmach.ml.training.progress import Progress
from tolmach.ml.training.trainer import Trainer, diverged


@dataclass(frozen=True)
class Saver:
    folder: Path  # the attempt's
    recipe: Recipe
    tokenizer: Tokenizer
    languages: Languages
    report: Report

    def save(self, trainer: Trainer[Any], progress: Progress, score: float | None = None) -> int:
        """Returns the step saved."""
        if not all(parameter.isfinite().all() for parameter in trainer.model.parameters()):
            raise diverged(progress.step)
        path = f"checkpoints/step-{progress.step}"
        with new_checkpoint(self.folder / path, self.recipe, self.tokenizer, self.languages) as draft:
            save_weights(trainer.model, draft / WEIGHTS)
            save_optimizer(trainer.optimizer, trainer.model, draft / OPTIMIZER)
            (draft / PROGRESS).write_text(progress.model_dump_json(indent=2))
        best = progress.best is not None and progress.best.step == progress.step
        metric = None if score is None else self.recipe.training.selection_metric
        digest = Checkpoint(self.folder / path).manifest.sha256[WEIGHTS]
        self.report(Saved(step=progress.step, path=path, metric=metric, score=score, best=best, weights_sha256=digest))
        return progress.step


def restore(trainer: Trainer[Any], checkpoint: Checkpoint) -> Progress:
    load_weights(trainer.model, checkpoint.verified(WEIGHTS))
    load_optimizer(trainer.optimizer, trainer.model, checkpoint.verified(OPTIMIZER))
    return Progress.model_validate_json(checkpoint.verified(PROGRESS).read_bytes())
