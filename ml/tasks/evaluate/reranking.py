"""An evaluation's second system: the same pipeline, with a language model whose weight may be tuned on other data.

Each weight is tried through the whole pipeline, as a request with it would be. The searches and the language model's
scores do not depend on the weight, so they are cached, and a further weight costs little.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.events import Heartbeat
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.signature import ModelSignature
from tolmach.ml.data.corpora.corpus import Corpus, Example
from tolmach.ml.inference.guides import Guide
from tolmach.ml.inference.options import SearchOptions, TokenHypothesis
from tolmach.ml.inference.rescoring import LanguageModelRescorer
from tolmach.ml.inference.translator import Engine
from tolmach.ml.metrics.scoring import measure_corpus
from tolmach.ml.metrics.table import get_metric
from tolmach.ml.serving.served_checkpoint import ServedCheckpoint
from tolmach.ml.tasks.checks import choose_test_direction
from tolmach.ml.tasks.corpus_translator import CorpusTranslator, SegmentOutput
from tolmach.ml.tasks.evaluate.recipe import EvaluateRecipe
from tolmach.ml.tasks.evaluate.result import RerankSummary
from tolmach.ml.tasks.plan import Plan

_Query = tuple[tuple[int, ...], Guide]  # the ids of a source, and what steers its search

WEIGHTS = (0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.75, 1, 1.5, 2)  # that are tried


class Reranker:
    """The language model of a resolved recipe's `rerank`, with the corpus to tune its weight on."""

    def __init__(
        self,
        recipe: EvaluateRecipe,
        plan: Plan,
        translators: Mapping[str, ModelSignature],
        direction: LanguagePair,
        heartbeat: Heartbeat,
    ) -> None:
        settings = resolved_value(recipe.rerank)
        self.language_model = settings.model
        self._model = ServedCheckpoint(plan.checkpoints[settings.model])
        self._model.signature.require_language_model(settings.model, direction.target)
        self._weight = settings.weight
        self._metric = recipe.metrics[0]
        self._bleu_tokenizer = resolved_value(recipe.bleu_tokenizer)
        self._heartbeat = heartbeat
        self._text_scores: dict[str, float] = {}
        self._valid: list[Example] = []
        if settings.valid:
            corpus = Corpus(plan.corpora[settings.valid])
            choose_test_direction(settings.valid, corpus.manifest, translators)
            self._valid = list(corpus.with_direction(direction, settings.valid))

    def num_segments(self, examples: Sequence[Example]) -> int:
        """Return how many segments `translate` will report as progress for these examples."""
        return len(WEIGHTS) * len(self._valid) + len(examples)

    def translate(
        self, translator: CorpusTranslator, examples: Sequence[Example], on_progress: Callable[[int], None]
    ) -> tuple[list[SegmentOutput], RerankSummary]:
        """Return the outputs at the recipe's weight or else at the best one, and how that was chosen."""
        weight = self._weight
        scores: dict[float, float] = {}  # by weight
        if weight is None:
            scores = {tried: self._score_weight(translator, tried, on_progress) for tried in WEIGHTS}
            metric = get_metric(self._metric)
            weight = max(scores, key=lambda tried: metric.signed(scores[tried]))  # of equals, the smallest
        outputs = translator.translate_in_chunks(examples, on_progress, self._rescorer(weight))
        trials = [{"weight": tried, self._metric: score} for tried, score in scores.items()]
        return outputs, RerankSummary(model=self.language_model, weight=weight, tried=trials)

    def _score_weight(self, translator: CorpusTranslator, weight: float, on_progress: Callable[[int], None]) -> float:
        """Return the score of the validation corpus when it is reranked with this weight."""
        outputs = translator.translate_in_chunks(self._valid, on_progress, self._rescorer(weight))
        texts = [output.text for output in outputs]
        return measure_corpus(self._metric, texts, self._valid, self._bleu_tokenizer).score

    def _rescorer(self, weight: float) -> LanguageModelRescorer:
        return LanguageModelRescorer(self._score_texts, weight)

    def _score_texts(self, texts: Sequence[str]) -> list[float]:
        """Return the language model's score of each text, which is computed only once."""
        new_texts = [text for text in dict.fromkeys(texts) if text not in self._text_scores]
        if new_texts:
            new_scores = self._model.language_model_scores(new_texts, self._heartbeat)
            self._text_scores.update(zip(new_texts, new_scores, strict=True))
        return [self._text_scores[text] for text in texts]


@dataclass
class SearchCache:
    """One model's hypotheses, by the options and the source of each search."""

    hypotheses: dict[SearchOptions, dict[_Query, list[TokenHypothesis]]] = field(default_factory=dict)

    def wrap(self, engine: Engine) -> Engine:
        """Return an engine that asks this one only for the searches that are not in the cache."""
        return _CachedEngine(engine, self, engine.name)


@dataclass
class _CachedEngine:
    engine: Engine
    cache: SearchCache
    name: str

    def search(
        self, sources: list[list[int]], max_lengths: list[int], options: SearchOptions, guides: Sequence[Guide] = ()
    ) -> list[list[TokenHypothesis]]:
        cached = self.cache.hypotheses.setdefault(options, {})
        keys = list(zip(map(tuple, sources), guides or [Guide()] * len(sources), strict=True))
        missing = {key: max_length for key, max_length in zip(keys, max_lengths, strict=True) if key not in cached}
        if missing:
            missing_sources, missing_guides = [list(ids) for ids, _ in missing], [guide for _, guide in missing]
            hypotheses = self.engine.search(missing_sources, list(missing.values()), options, missing_guides)
            cached.update(zip(missing, hypotheses, strict=True))
        return [cached[key] for key in keys]
