"""Jobs run in this process, on files."""

import itertools
from dataclasses import dataclass

from tolmach.ml.checkpoints.folder import Checkpoint
from tolmach.ml.corpora.stored import Corpus, Example, Languages
from tolmach.ml.events import Saved, Succeeded
from tolmach.ml.jobs.plan import Plan
from tolmach.ml.jobs.running import run_job
from tolmach.ml.recipes.recipe import Recipe


@dataclass
class Run:
    plan: Plan
    events: list

    def all(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def result(self):
        assert isinstance(self.events[-1], Succeeded), self.events[-1]
        return self.events[-1].result

    def checkpoint(self, index=-1):
        return Checkpoint(self.plan.folder / self.all(Saved)[index].path)


class Runner:
    def __init__(self, folder):
        self._folder = folder
        self._corpora = {}
        self._numbers = itertools.count()

    def add_corpus(self, name, pairs):
        examples = (Example(line, *pair) for line, pair in enumerate(pairs, 1))
        self._corpora[name] = Corpus.write(self._folder / name, examples, Languages(source="de", target="en")).folder

    def __call__(self, recipe, on_event=None, **plan):
        folder = self._folder / f"run-{next(self._numbers)}"
        run = Run(Plan(recipe=Recipe.model_validate(recipe), folder=folder, corpora=self._corpora, **plan), [])

        def report(event):
            run.events.append(event)
            if on_event:
                on_event(event)

        run_job(run.plan, report)
        return run
