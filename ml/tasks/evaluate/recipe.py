"""The recipe that compares models, and the gate that acts on such a comparison."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, WrapValidator, model_validator

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.settings import (
    CorpusReference,
    FileReference,
    ModelReference,
    Name,
    Number,
    Reference,
    Settings,
    text_or,
)
from tolmach.ml.core.signature import ModelSignature
from tolmach.ml.data.corpora.corpus import CorpusManifest
from tolmach.ml.families.family import TextFamily
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.metrics.metric import BleuTokenizer
from tolmach.ml.metrics.table import TextMetricName
from tolmach.ml.tasks.pipeline_settings import PipelineSettings
from tolmach.ml.tasks.recipe import JobInput, JobRecipe, OneProcess

MAX_TEST_PAIRS = 20_000  # the bootstrap takes 8 KB for each


class OutputFile(Settings):
    """Another system's translations."""

    name: Name
    """For the report."""
    file: FileReference
    """An upload, with a line for each line of the test corpus."""


class TestData(Settings):
    """What to score on."""

    test: CorpusReference
    """The corpus to score on, in either direction."""


class RerankSettings(Settings):
    """Scores each model a second time, with a language model helping to choose among its beam's translations."""

    model: ModelReference
    """A language model of the target language."""
    weight: Number | None = Field(None, ge=0, le=100)
    """Of its log-probability per token, beside the translation's score."""
    valid: CorpusReference | None = None
    """In place of that: the corpus on which the weight is tuned, by the first metric."""

    @model_validator(mode="after")
    def _given_or_tuned(self) -> Self:
        if (self.weight is None) == (self.valid is None):
            raise field_error("Give the 'weight', or the corpus 'valid' to tune it on.")
        return self


class EvaluateRecipe(JobRecipe, PipelineSettings):
    """Score models on a test corpus, and compare each with the first."""

    kind: Literal["evaluate"]
    name: Name = "evaluation"
    """For the list of jobs."""
    models: list[Annotated[ModelReference | OutputFile, WrapValidator(text_or(Reference, OutputFile))]] = Field(
        min_length=1, max_length=20
    )
    """Models (`news`, `news:3`, `news@ID`) or files of output. The first is the baseline."""
    data: TestData
    metrics: list[TextMetricName] = Field(["bleu", "chrf", "ter"], min_length=1, max_length=20)
    """Each comes with its interval, and a test against the baseline."""
    bleu_tokenizer: BleuTokenizer | None = None
    """sacreBLEU's. Automatic: from the target language."""
    search: SearchOptions = SearchOptions()
    rerank: RerankSettings | None = None
    resources: OneProcess = OneProcess()

    @model_validator(mode="after")
    def _can_rerank(self) -> Self:
        if self.rerank and self.rerank.valid == self.data.test:
            raise field_error("A weight that is tuned on the test corpus would flatter it. Give rerank.valid another.")
        if self.rerank and self.search.judge:
            raise field_error("Both 'rerank' and the judge would choose the translation. Leave one of the two out.")
        if self.rerank and (self.search.width == 1 or not self.translators()):
            raise field_error("Reranking needs a model that searches for several translations. Raise search.beam_size.")
        return self

    def translators(self) -> dict[str, str]:
        return {f"models.{n}": system for n, system in enumerate(self.models) if isinstance(system, str)}

    def searches(self, families: Mapping[str, TextFamily[Any]]) -> dict[str, SearchOptions]:
        """Return each model's search. Beside one that decodes in parallel, the others search as they would alone."""
        searches = dict.fromkeys(families, self.search)
        if self.search.parallel and not all(family.autoregressive for family in families.values()):
            usual = self.search.model_copy(update={"parallel": None, "temperature": None, "n_best": 1})
            searches |= {name: usual for name in families if families[name].autoregressive}
        for name, search in searches.items():
            families[name].check_search(search)
        return searches

    def inputs(self) -> Iterator[JobInput]:
        for index, system in enumerate(self.models):
            if isinstance(system, OutputFile):
                yield JobInput("file", f"models.{index}.file", system.file)
            else:
                yield JobInput("model", f"models.{index}", system)
        yield JobInput("corpus", "data.test", self.data.test)
        if self.rerank:
            yield JobInput("model", "rerank.model", self.rerank.model)
            if self.rerank.valid:
                yield JobInput("corpus", "rerank.valid", self.rerank.valid)
        if self.search.judge:
            yield JobInput("model", "search.parallel.judge", self.search.judge)
        if self.glossary:
            yield JobInput("glossary", "glossary", self.glossary)


def check_test(name: str, corpus: CorpusManifest, models: Mapping[str, ModelSignature]) -> LanguagePair:
    """The direction in which these models can be compared on the corpus."""
    if corpus.size > MAX_TEST_PAIRS:
        raise InputError(
            f"{name!r} has {corpus.size:,} pairs, but a test corpus may have {MAX_TEST_PAIRS:,}. Use a part."
        )
    for model, scope in models.items():
        scope.require_translator(model)
        scope.require_fields_in(corpus.fields, name)
    first = next(iter(models.values()), None)
    languages = corpus.direction_for(first, name) if first else corpus.languages
    corpus.require_parallel(languages, name)
    for model, scope in models.items():
        if not scope.has_direction(languages):
            raise InputError(f"{model} translates {scope}, but the first model translates {languages}.")
    return languages
