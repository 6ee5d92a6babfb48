"""What a run tells the outside: events, its log and its artifacts."""

import logging
import time
from pathlib import Path

from tolmach.ml.core.events import Measured, Progressed, Report, Sampled
from tolmach.ml.training.progress import ModelProgress
from tolmach.ml.training.trainer import SkipReason, UpdateStatistics
from tolmach.ml.training.validation.validator import Validation

UPDATES_PER_POINT = 10
SECONDS_PER_PROGRESS = 0.5

log = logging.getLogger(__name__)


class Monitor:
    def __init__(self, report: Report, artifacts: Path | None, unit: str = "tokens") -> None:
        """Only one process of a team has a folder for artifacts. `unit` is what the objective counts."""
        self._report, self._unit = report, unit
        self._artifacts = artifacts
        self._progress_reported = -float("inf")

    def updated(self, progress: ModelProgress, outcome: UpdateStatistics | SkipReason, seconds: float) -> None:
        progress.unreported_seconds += seconds
        if isinstance(outcome, UpdateStatistics):
            progress.unreported.append(outcome)
            progress.tokens += outcome.count
        last = progress.stop_reason is not None
        if progress.unreported and (last or progress.step % UPDATES_PER_POINT == 0):
            self._report(Measured(step=progress.step, values=self._take_point(progress)))
        if last or time.monotonic() - self._progress_reported > SECONDS_PER_PROGRESS:
            self._progress_reported = time.monotonic()
            self._report(Progressed(step=progress.step, fraction=progress.fraction, eta_seconds=progress.eta_seconds()))

    def validated(self, progress: ModelProgress, validation: Validation) -> None:
        for name, picture in validation.pictures.items():
            if self._artifacts:
                (self._artifacts / f"{name}-{progress.step}.png").write_bytes(picture)
        self._tell("valid", f"validation-{progress.step}.jsonl", progress.step, validation)
        figures = {f"diagnostics/{name}": value for name, value in validation.diagnostics.items()}
        figures |= {f"base_domain/{name}": value for name, value in validation.base_domain.items()}
        if figures:
            self._report(Measured(step=progress.step, values=dict(figures)))
        if validation.samples:
            self._report(Sampled(step=progress.step, samples=validation.samples))

    def averaged(self, progress: ModelProgress, validation: Validation) -> None:
        self._tell("average", "validation-average.jsonl", progress.step, validation)

    def _tell(self, prefix: str, file_name: str, step: int, validation: Validation) -> None:
        values = {f"{prefix}/{name}": value for name, value in validation.metrics.items()}
        for part, metrics in validation.parts.items():
            values |= {f"{prefix}/{part}_{name}": value for name, value in metrics.items()}
        log.info("Update %d: %s", step, ", ".join(f"{name} {value:.4g}" for name, value in values.items()))
        self._report(Measured(step=step, values=dict(values)))
        if self._artifacts and validation.translations:
            lines = "".join(
                f"{translation.model_dump_json(exclude_none=True)}\n" for translation in validation.translations
            )
            (self._artifacts / file_name).write_text(lines, encoding="utf-8")

    def _take_point(self, progress: ModelProgress) -> dict[str, float | None]:
        updates, seconds = progress.unreported, progress.unreported_seconds
        progress.unreported, progress.unreported_seconds = [], 0.0
        count = sum(update.count for update in updates)
        return {
            **{f"train/{name}": sum(update.sums[name] for update in updates) / count for name in updates[0].sums},
            f"train/{self._unit}_per_second": count / seconds,
            "train/learning_rate": updates[-1].learning_rate,
            "train/gradient_norm": sum(update.gradient_norm for update in updates) / len(updates),
            "train/skipped_updates": sum(progress.skips.values()),
            f"train/{self._unit}": progress.tokens,
            "train/minutes": progress.seconds / 60,
        }
