"""A toy kind of job, which counts how many sources of a corpus have a word."""

from typing import Literal

from tolmach.ml.core.settings import CorpusReference, Name, Text
from tolmach.ml.data.corpora.corpus import Corpus
from tolmach.ml.tasks.recipe import JobInput, JobRecipe, OneProcess
from tolmach.ml.tasks.result import JobResult
from tolmach.ml.tasks.task import Task


class CountRecipe(JobRecipe):
    """Count the sources that have a word."""

    kind: Literal["count"]
    name: Name = "count"
    corpus: CorpusReference
    """The corpus to search."""
    word: Text
    """The word to look for."""
    resources: OneProcess = OneProcess()

    def inputs(self):
        yield JobInput("corpus", "corpus", self.corpus)


class CountResult(JobResult):
    """How many sources have the word."""

    matching_sources: int


class CountTask(Task[CountRecipe, CountResult]):
    recipe_types = (CountRecipe,)
    result_type = CountResult

    def run(self, recipe, plan, report, process_group):
        corpus = Corpus(plan.corpora[recipe.corpus])
        return CountResult(matching_sources=sum(recipe.word in example.source.split() for example in corpus))


COUNT = CountTask()
