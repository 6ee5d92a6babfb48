"""An evaluation's second system: the same pipeline, with a language model whose weight may be tuned on other data.

Each weight is tried through the whole pipeline, as a request with it would be. The searches and the language model's
scores do not depend on the weight, so they are kept, and a further weight costs little.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.events import Heartbeat
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.signature import ModelSignature
from tolmach.ml.data.corpora.corpus import Corpus, Example
from tolmach.ml.inference.options import SearchOptions, TokenHypothesis
from tolmach.ml.inference.rescoring import LanguageModelRescorer
from tolmach.ml.inference.translator import Engine
from tolmach.ml.metrics.scoring import measure_corpus
from tolmach.ml.metrics.table import get_metric
from tolmach.ml.serving.served_model import ServedCheckpoint
from tolmach.ml.tasks.corpus_translator import BulkTranslator, Output
from tolmach.ml.tasks.evaluate.recipe import EvaluateRecipe, check_test
from tolmach.ml.tasks.plan import Plan

WEIGHTS = (0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.75, 1, 1.5, 2)


class Reranker:
    """The language model of a resolved recipe's `rerank`, with the corpus to tune its weight on."""

    def __init__(
        self,
        recipe: EvaluateRecipe,
        plan: Plan,
        translators: Mapping[str, ModelSignature],
        languages: LanguagePair,
        heartbeat: Heartbeat,
    ) -> None:
        settings = resolved_value(recipe.rerank)
        self.language_model = settings.model
        self._model = ServedCheckpoint(plan.checkpoints[settings.model])
        self._model.scope.require_language_model(settings.model, languages.target)
        self._weight, self._pulse = settings.weight, heartbeat
        self._metric, self._bleu_tokenizer = recipe.metrics[0], resolved_value(recipe.bleu_tokenizer)
        self._text_scores: dict[str, float] = {}
        self._valid: list[Example] = []
        if settings.valid:
            corpus = Corpus(plan.corpora[settings.valid])
            check_test(settings.valid, corpus.manifest, translators)
            self._valid = list(corpus.with_direction(languages, settings.valid))

    def num_segments(self, examples: Sequence[Example]) -> int:
        """Return the progress that `translate` reports in all."""
        return len(WEIGHTS) * len(self._valid) + len(examples)

    def translate(
        self, translator: BulkTranslator, examples: Sequence[Example], on_progress: Callable[[int], None]
    ) -> tuple[list[Output], dict[str, Any]]:
        """Return the outputs at the given or the best weight, and the system's `rerank` for the job's result."""
        weight, scores = self._weight, dict[float, float]()
        if weight is None:
            scores = {tried: self._score(translator, tried, on_progress) for tried in WEIGHTS}
            signed = get_metric(self._metric).signed
            weight = max(scores, key=lambda tried: signed(scores[tried]))  # of equals, the smallest
        outputs = translator.translate_in_chunks(
            examples, on_progress, LanguageModelRescorer(self._score_texts, weight)
        )
        trials = [{"weight": tried, self._metric: value} for tried, value in scores.items()]
        return outputs, {"model": self.language_model, "weight": weight, "tried": trials}

    def _score(self, translator: BulkTranslator, weight: float, on_progress: Callable[[int], None]) -> float:
        outputs = translator.translate_in_chunks(
            self._valid, on_progress, LanguageModelRescorer(self._score_texts, weight)
        )
        texts = [output.text for output in outputs]
        return measure_corpus(self._metric, texts, self._valid, self._bleu_tokenizer).score

    def _score_texts(self, texts: Sequence[str]) -> list[float]:
        if new_texts := [text for text in dict.fromkeys(texts) if text not in self._text_scores]:
            self._text_scores.update(
                zip(new_texts, self._model.language_model_scores(new_texts, self._pulse), strict=True)
            )
        return [self._text_scores[text] for text in texts]


@dataclass
class SearchCache:
    """One model's candidates, by the options and the source of each search."""

    candidates: dict[SearchOptions, dict[tuple[int, ...], list[TokenHypothesis]]] = field(default_factory=dict)

    def around(self, engine: Engine) -> Engine:
        return _CachedEngine(engine, self, engine.name)


@dataclass
class _CachedEngine:
    engine: Engine
    cache: SearchCache
    name: str

    def search(
        self, sources: list[list[int]], bounds: list[int], options: SearchOptions
    ) -> list[list[TokenHypothesis]]:
        candidates = self.cache.candidates.setdefault(options, {})
        keys = list(map(tuple, sources))
        if new_bounds := {key: bound for key, bound in zip(keys, bounds, strict=True) if key not in candidates}:
            outputs = self.engine.search(list(map(list, new_bounds)), list(new_bounds.values()), options)
            candidates.update(zip(new_bounds, outputs, strict=True))
        return [candidates[key] for key in keys]
