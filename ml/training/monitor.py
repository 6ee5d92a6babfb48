"""What a run tells the outside: events, its log and its artifacts."""

import logging
import time
from pathlib import Path

from tolmach.ml.events import Measured, Progressed, Report, Sampled
from tolmach.ml.training.progress import Progress
from tolmach.ml.training.trainer import Update
from tolmach.ml.training.validation import Validation

UPDATES_PER_POINT = 10
SECONDS_PER_PROGRESS = 0.5

log = logging.getLogger(__name__)


class Monitor:
    def __init__(self, report: Report, artifacts: Path) -> None:
        self._report = report
        self._artifacts = artifacts
        self._window: list[Update] = []
        self._window_seconds = 0.0
        self._progress_reported = -float("inf")

    def updated(self, progress: Progress, update: Update, seconds: float) -> None:
        self._window.append(update)
        self._window_seconds += seconds
        last = progress.fraction == 1
        if last or progress.step % UPDATES_PER_POINT == 0:
            self._report(Measured(step=progress.step, values=self._close_window()))
        if last or time.monotonic() - self._progress_reported > SECONDS_PER_PROGRESS:
            self._progress_reported = time.monotonic()
            self._report(Progressed(step=progress.step, fraction=progress.fraction, eta_seconds=progress.eta_seconds()))

    def validated(self, progress: Progress, validation: Validation) -> None:
        step, metrics = progress.step, validation.metrics
        log.info("Update %d: %s", step, ", ".join(f"valid/{name} {value:.2f}" for name, value in metrics.items()))
        self._report(Measured(step=step, values={f"valid/{name}": value for name, value in metrics.items()}))
        self._report(Sampled(step=step, samples=validation.samples()))
        lines = "".join(f"{translation.model_dump_json()}\n" for translation in validation.translations)
        (self._artifacts / f"validation-{step}.jsonl").write_text(lines, encoding="utf-8")

    def _close_window(self) -> dict[str, float | None]:
        window, seconds = self._window, self._window_seconds
        self._window, self._window_seconds = [], 0.0
        count = sum(update.count for update in window)
        return {
            **{f"train/{name}": sum(update.sums[name] for update in window) / count for name in window[0].sums},
            "train/tokens_per_second": count / seconds,
            "train/learning_rate": window[-1].learning_rate,
            "train/gradient_norm": sum(update.gradient_norm for update in window) / len(window),
        }
