"""The recipe that compares models, and the gate that acts on such a comparison."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import Field, WrapValidator, model_validator

from tolmach.ml.corpora.stored import CorpusManifest, Languages
from tolmach.ml.errors import InputError
from tolmach.ml.recipes.attack_methods import AnyTextMethod, Noise, Rate
from tolmach.ml.recipes.base import Name, Number, Settings, text_or
from tolmach.ml.recipes.job import CorpusReference, FileReference, JobRecipe, ModelReference, OneProcess, Reference
from tolmach.ml.recipes.mistakes import mistake
from tolmach.ml.recipes.pipeline import PipelineSettings
from tolmach.ml.scoring.names import BleuTokenizer
from tolmach.ml.search.options import SearchOptions
from tolmach.ml.text.scope import Scope

MAX_TEST_PAIRS = 20_000  # sacreBLEU's bootstrap takes 70 KB for each

TestMetric = Literal["bleu", "chrf", "ter", "sequence_accuracy"]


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
            raise mistake("Give the 'weight', or the corpus 'valid' to tune it on.")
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
    metrics: list[TestMetric] = Field(["bleu", "chrf", "ter"], min_length=1, max_length=4)
    """Each comes with its interval, and a test against the baseline."""
    bleu_tokenizer: BleuTokenizer | None = None
    """sacreBLEU's. Automatic: from the target language."""
    search: SearchOptions = SearchOptions()
    rerank: RerankSettings | None = None
    resources: OneProcess = OneProcess()

    @model_validator(mode="after")
    def _can_rerank(self) -> Self:
        if self.rerank and self.rerank.valid == self.data.test:
            raise mistake("A weight that is tuned on the test corpus would flatter it. Give rerank.valid another.")
        if self.rerank and self.search.judge:
            raise mistake("Both 'rerank' and the judge would choose the translation. Leave one of the two out.")
        if self.rerank and (self.search.width == 1 or not self.translators()):
            raise mistake("Reranking needs a model that searches for several translations. Raise search.beam_size.")
        return self

    def translators(self) -> dict[str, str]:
        return {f"models.{n}": system for n, system in enumerate(self.models) if isinstance(system, str)}

    def searches(self, families: Mapping[str, str]) -> dict[str, SearchOptions]:
        """Return each model's search. Beside one that decodes in parallel, the others search as they would alone."""
        searches = dict.fromkeys(families, self.search)
        if self.search.parallel and "flowseq" in families.values():
            usual = self.search.model_copy(update={"parallel": None, "temperature": None, "n_best": 1})
            searches |= {name: usual for name in families if families[name] != "flowseq"}
        for name, search in searches.items():
            search.require_suits(families[name])
        return searches

    def named_corpora(self) -> dict[str, str]:
        valid = self.rerank and self.rerank.valid
        return {"data.test": self.data.test} | ({"rerank.valid": valid} if valid else {})

    def named_models(self) -> dict[str, str]:
        further = {"rerank.model": self.rerank and self.rerank.model, "search.parallel.judge": self.search.judge}
        return self.translators() | {path: name for path, name in further.items() if name}

    def named_glossaries(self) -> dict[str, str]:
        return {"glossary": self.glossary} if self.glossary else {}

    def named_files(self) -> dict[str, str]:
        return {f"models.{n}.file": s.file for n, s in enumerate(self.models) if isinstance(s, OutputFile)}


class Safeguard(Settings):
    corpus: CorpusReference
    """A test corpus."""
    max_loss: Number = Field(ge=0, le=100)
    """Points of the gate's metric that the new version may lose there."""


class Robustness(Settings):
    """Each version gets an attack of its own."""

    corpus: CorpusReference
    """The test corpus to attack."""
    method: AnyTextMethod = Noise()
    """How its sources are changed."""
    metric: Literal["bleu", "chrf"] = "bleu"
    """That of `min_gain` and `max_decrease`."""
    min_gain: Number = Field(0, ge=-100, le=100)
    """The least that the new version must gain on its opponent under attack. A negative number allows a loss."""
    max_decrease: Rate = 1
    """The share of its own clean score that the attack may take."""

    @property
    def bounds_decrease(self) -> bool:
        return self.max_decrease < 1


class GateSettings(PipelineSettings):
    """Serve the job's version only if it passes, on unseen sentences, against the served one or else its base."""

    better_on: CorpusReference | None = None
    """The corpus on which it must be significantly better."""
    keeps: list[Safeguard] = Field([], max_length=10)
    """Corpora on which it may lose only so much."""
    withstands: list[Robustness] = Field([], max_length=10)
    """Attacks that it must bear."""
    metric: TestMetric = "bleu"
    """That of `better_on` and `keeps`."""
    significance: Number = Field(0.05, ge=0.002, le=0.5)
    """The largest p-value of the paired bootstrap that counts as better."""

    @model_validator(mode="after")
    def _asks_for_a_gain(self) -> Self:
        if not (self.better_on or self.withstands):
            raise mistake("Give the gate 'better_on', 'withstands' or both.")
        if (self.glossary or self.format != "text") and not self.compared_on():
            raise mistake(
                "A glossary and a format are for 'better_on' and 'keeps'. Give one of those, or leave them out."
            )
        return self

    def corpora(self) -> dict[str, str]:
        return self.compared_on() | {f"gate.withstands.{n}.corpus": own.corpus for n, own in enumerate(self.withstands)}

    def compared_on(self) -> dict[str, str]:
        kept = {f"gate.keeps.{n}.corpus": safeguard.corpus for n, safeguard in enumerate(self.keeps)}
        return ({"gate.better_on": self.better_on} if self.better_on else {}) | kept


def check_test(name: str, corpus: CorpusManifest, models: Mapping[str, Scope]) -> Languages:
    """The direction in which these models can be compared on the corpus."""
    if corpus.size > MAX_TEST_PAIRS:
        raise InputError(
            f"{name!r} has {corpus.size:,} pairs, but a test corpus may have {MAX_TEST_PAIRS:,}. Use a part."
        )
    for model, scope in models.items():
        scope.require_translator(model)
        scope.require_fields_in(corpus.fields, name)
    first = next(iter(models.values()), None)
    languages = first.direction_for(corpus.languages, name) if first else corpus.languages
    corpus.languages.require_either_way(languages, name)
    for model, scope in models.items():
        if not scope.has_direction(languages):
            raise InputError(f"{model} translates {scope}, but the first model translates {languages}.")
    return languages
