"""The recipe that compares models on a test corpus."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, WrapValidator, model_validator

from tolmach.ml.core.field_errors import field_error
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
from tolmach.ml.families.family import TextFamily
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.metrics.metric import BleuTokenizer
from tolmach.ml.metrics.table import TextMetricName
from tolmach.ml.tasks.pipeline_settings import PipelineSettings
from tolmach.ml.tasks.recipe import JobInput, JobRecipe, OneProcess


class OutputFile(Settings):
    """Another system's translations."""

    name: Name
    """The system's name in the report."""
    file: FileReference
    """An uploaded file, with a line for each line of the test corpus."""


class TestData(Settings):
    """What to score on."""

    test: CorpusReference
    """The corpus to score on, in either direction."""


class RerankSettings(Settings):
    """Scores each model a second time, with a language model helping to choose among its beam's translations."""

    model: ModelReference
    """A language model of the target language."""
    weight: Number | None = Field(None, ge=0, le=100)
    """The weight of the language model's log-probability per token, which is added to the translation's score."""
    valid: CorpusReference | None = None
    """The corpus on which to tune the weight, by the first metric. Give this in place of `weight`."""

    @model_validator(mode="after")
    def _has_weight_or_corpus(self) -> Self:
        if (self.weight is None) == (self.valid is None):
            raise field_error("Give the 'weight', or the corpus 'valid' to tune it on.")
        return self


class EvaluateRecipe(JobRecipe, PipelineSettings):
    """Score models on a test corpus, and compare each with the first."""

    kind: Literal["evaluate"]
    name: Name = "evaluation"
    """The job's name in the list of jobs."""
    models: list[Annotated[ModelReference | OutputFile, WrapValidator(text_or(Reference, OutputFile))]] = Field(
        min_length=1, max_length=20
    )
    """The systems to score: models (`news`, `news:3`, `news@ID`) or files of output. The first is the baseline."""
    data: TestData
    metrics: list[TextMetricName] = Field(["bleu", "chrf", "ter"], min_length=1, max_length=20)
    """The metrics to score by. Each score comes with its confidence interval, and a test against the baseline."""
    bleu_tokenizer: BleuTokenizer | None = None
    """The sacreBLEU tokenizer with which BLEU finds words. Automatic: from the target language."""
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

    def translators(self) -> list[str]:
        """Return the references of the systems that are models, and not files of output."""
        return [system for system in self.models if isinstance(system, str)]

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
        yield from self.pipeline_inputs()
