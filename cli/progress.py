"""Progress bars. Where standard error is not a terminal, a line for each tenth of the way."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from tolmach.cli.output import tell


class Bar:
    """One progress bar, with a label before it and a note after it."""

    def __init__(self, progress: Progress, label: str) -> None:
        self._progress = progress
        self._label = label
        self._task = progress.add_task(label, total=1, note="")
        self._told_tenths = -1

    def show(self, fraction: float, note: str) -> None:
        """Move the bar to this fraction of the way, and replace its note."""
        self._progress.update(self._task, completed=fraction, note=note)
        if self._progress.disable and int(fraction * 10) > self._told_tenths:
            self._told_tenths = int(fraction * 10)
            tell(f"{self._label} {fraction:4.0%} {note}")


@contextmanager
def progress_bar(label: str) -> Iterator[Bar]:
    """Show a progress bar on standard error while the block runs."""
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
