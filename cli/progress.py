"""Progress bars. Where standard error is not a terminal, a line for each tenth of the way."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from tolmach.cli.output import tell

# By kind of job: what it does, and what its steps are.
_WORDS = {
    "train": ("Training", "update"),
    "tune": ("Tuning", "update"),
    "attack": ("Running", "step"),
    "evaluate": ("Scoring", "sentence"),
    "translate": ("Making", "sentence"),
    "sweep": ("Sweeping", "trial"),
    "import": ("Importing", "update"),
}


class Bar:
    def __init__(self, progress: Progress, label: str) -> None:
        self._progress = progress
        self._label = label
        self._task = progress.add_task(label, total=1, note="")
        self._told_tenths = -1

    def show(self, fraction: float, note: str) -> None:
        self._progress.update(self._task, completed=fraction, note=note)
        if self._progress.disable and int(fraction * 10) > self._told_tenths:
            self._told_tenths = int(fraction * 10)
            tell(f"{self._label} {fraction:4.0%} {note}")


@contextmanager
def progress_bar(label: str) -> Iterator[Bar]:
    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=24),
        TaskProgressColumn(),
        TextColumn("{task.fields[note]}", markup=False),
    )
    with Progress(
        *columns,
        console=console,
        disable=not console.is_terminal,
        redirect_stdout=False,
        refresh_per_second=2,
    ) as progress:
        yield Bar(progress, label)


def activity(kind: str, name: str) -> str:
    return f"{_WORDS[kind][0]} {name}"


def progress_note(kind: str, step: int, eta_seconds: float | None, score: float | None) -> str:
    parts = [f"{_WORDS[kind][1]} {step:,}"]
    if eta_seconds:
        parts.append(f"{timedelta(seconds=round(eta_seconds))} left")
    if score is not None:
        parts.append(f"best score {score:.2f}")
    return ", ".join(parts)
