"""Jobs run in this process, on files."""

import itertools
import os
import signal
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tolmach.ml.core.events import Measured, Saved, Succeeded
from tolmach.ml.core.language_pair import NO_LANGUAGES, LanguagePair
from tolmach.ml.data.corpora.corpus import Corpus, Example
from tolmach.ml.data.corpora.importer import import_corpus
from tolmach.ml.data.files.input_file import FileLimits
from tolmach.ml.data.files.lines import TextFile
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.tasks.plan import Plan
from tolmach.ml.tasks.runner import run_job
from tolmach.ml.tasks.table import RECIPE
from tolmach.ml.training.distributed.process_group import ProcessGroup


def stop_at(step, name="train/loss"):
    """Return an event handler that sends this process SIGTERM when the curve `name` reaches `step`."""

    def on_event(event):
        if isinstance(event, Measured) and event.step == step and name in event.values:
            signal.raise_signal(signal.SIGTERM)

    return on_event


@dataclass
class Run:
    """One attempt at a job that has ended: its plan, and the events that it reported."""

    plan: Plan
    events: list

    def all(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def result(self):
        assert isinstance(self.events[-1], Succeeded), self.events[-1]
        return self.events[-1].result

    def curve(self, name):
        return [event.values[name] for event in self.all(Measured) if name in event.values]

    def checkpoint(self, step=None):
        """Return the last checkpoint that was saved, or the first one of `step`."""
        saved = (
            next(event for event in self.all(Saved) if event.step == step) if step is not None else self.all(Saved)[-1]
        )
        return ModelCheckpoint(self.plan.folder / saved.path)


class Runner:
    """Runs recipes in this process, on the corpora that have been added to it by name."""

    def __init__(self, folder):
        self._folder = folder
        self.corpora = {}
        self._numbers = itertools.count()

    def add_corpus(self, name, pairs, target_language="en", source_language="de"):
        examples = (Example(line, *pair) for line, pair in enumerate(pairs, 1))
        languages = LanguagePair(source=source_language, target=target_language)
        # All tests of a process share the runner, so two of them may choose the same name.
        parent = Path(tempfile.mkdtemp(prefix="corpus-", dir=self._folder))
        self.corpora[name] = Corpus.write(parent / name, examples, languages).folder

    def add_images(self, name, content):
        path = self._folder / f"{name}.npz"
        path.write_bytes(content)
        corpus, _ = import_corpus([TextFile(path, name)], NO_LANGUAGES, self._folder / name, FileLimits())
        self.corpora[name] = corpus.folder

    def __call__(self, recipe, on_event=None, after=None, **plan):
        """Run a recipe to its end. `after` is an earlier attempt to resume from, and `plan` has more of the `Plan`."""
        folder = self._folder / f"run-{next(self._numbers)}"
        if after:
            plan["earlier"] = [os.path.relpath(after.plan.folder / saved.path, folder) for saved in after.all(Saved)]
        recipe = RECIPE.validate_python(recipe)
        run = Run(Plan(job_id=folder.name, recipe=recipe, folder=folder, corpora=self.corpora, **plan), [])

        def report(event):
            run.events.append(event)
            if on_event:
                on_event(event)

        run_job(run.plan, report, ProcessGroup())
        return run
