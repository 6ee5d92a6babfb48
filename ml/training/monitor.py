"""What a model's training tells the outside: events, lines of its log, and files among its artifacts."""

import logging
import math
import time
from pathlib import Path

from tolmach.ml.core.events import Measured, Progressed, Report, Sampled
from tolmach.ml.training.progress import ModelProgress
from tolmach.ml.training.validation.validator import Validation

UPDATES_PER_POINT = 10  # of the training curves
SECONDS_PER_PROGRESS = 0.5

log = logging.getLogger(__name__)


class Monitor:
    """Turns updates and validations into curves, samples and files.

    Only the main process has a folder for `artifacts`. `unit` names what the objective counts.
    """

    def __init__(self, report: Report, artifacts: Path | None, unit: str = "tokens") -> None:
        self._report = report
        self._artifacts = artifacts
        self._unit = unit
        self._progress_reported_at = -math.inf

    def report_update(self, progress: ModelProgress, seconds: float) -> None:
        """Report progress and a point of the training curves, each if it is due. The update took `seconds`."""
        progress.unreported_seconds += seconds
        is_last = progress.stop_reason is not None
        if progress.unreported and (is_last or progress.step % UPDATES_PER_POINT == 0):
            self._report(Measured(step=progress.step, values=self._training_point(progress)))
            progress.unreported = []
            progress.unreported_seconds = 0.0
        if is_last or time.monotonic() - self._progress_reported_at > SECONDS_PER_PROGRESS:
            self._progress_reported_at = time.monotonic()
            self._report(Progressed(step=progress.step, fraction=progress.fraction, eta_seconds=progress.eta_seconds()))

    def report_validation(self, progress: ModelProgress, validation: Validation) -> None:
        """Report a validation's scores, diagnostics and samples, and store its translations and pictures."""
        step = progress.step
        if self._artifacts:
            for name, picture in validation.pictures.items():
                (self._artifacts / f"{name}-{step}.png").write_bytes(picture)
        self._report_scores("valid", step, validation)
        self._write_translations(f"validation-{step}.jsonl", validation)
        figures = {f"diagnostics/{name}": value for name, value in validation.diagnostics.items()}
        figures |= {f"base_domain/{name}": value for name, value in validation.base_domain.items()}
        if figures:
            self._report(Measured(step=step, values=dict(figures)))
        if validation.samples:
            self._report(Sampled(step=step, samples=validation.samples))

    def report_average(self, progress: ModelProgress, validation: Validation) -> None:
        """Report the scores of the mean of the best checkpoints, and store its translations."""
        self._report_scores("average", progress.step, validation)
        self._write_translations("validation-average.jsonl", validation)

    def _report_scores(self, prefix: str, step: int, validation: Validation) -> None:
        values = {f"{prefix}/{name}": value for name, value in validation.metrics.items()}
        for part, metrics in validation.parts.items():
            values |= {f"{prefix}/{part}_{name}": value for name, value in metrics.items()}
        log.info("Update %d: %s", step, ", ".join(f"{name} {value:.4g}" for name, value in values.items()))
        self._report(Measured(step=step, values=dict(values)))

    def _write_translations(self, file_name: str, validation: Validation) -> None:
        if self._artifacts and validation.translations:
            lines = [translation.model_dump_json(exclude_none=True) + "\n" for translation in validation.translations]
            (self._artifacts / file_name).write_text("".join(lines), encoding="utf-8")

    def _training_point(self, progress: ModelProgress) -> dict[str, float | None]:
        """Return the value of each training curve, over the updates since its last point."""
        updates = progress.unreported
        count = sum(update.count for update in updates)
        return {
            **{f"train/{name}": sum(update.sums[name] for update in updates) / count for name in updates[0].sums},
            f"train/{self._unit}_per_second": count / progress.unreported_seconds,
            "train/learning_rate": updates[-1].learning_rate,
            "train/gradient_norm": sum(update.gradient_norm for update in updates) / len(updates),
            "train/skipped_updates": sum(progress.skips.values()),
            f"train/{self._unit}": progress.tokens,
            "train/minutes": progress.seconds / 60,
        }
