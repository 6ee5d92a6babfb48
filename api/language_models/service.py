"""Scoring and sampling texts with a language model. Both block, so they run in the request's thread."""

import math
from collections.abc import Sequence
from typing import Any

from tolmach.api.language_models.schemas import (
    SampleAnswer,
    SampledText,
    SampleRequest,
    TextScoreAnswer,
    TextScoreRequest,
)
from tolmach.api.translation.caller import Caller
from tolmach.api.translation.schemas import checkpoint_fields
from tolmach.api.translation.service import TranslationService
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.tokenizers.special_ids import EOS
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.inference.translator import TextScore
from tolmach.store.models.models import ResolvedModel

_LARGEST_EXPONENT = 700  # whose power of e is still a float


def score(translation_service: TranslationService, body: TextScoreRequest, caller: Caller) -> TextScoreAnswer:
    """Return the language model's score of each of a request's texts, and its perplexity on them all."""
    model = translation_service.resolve_language_model(body.model)
    examples = [Example(0, "", text) for text in body.text]
    scores = translation_service.cache.text_model(model).score(examples, caller.step_callback(len(examples)))
    return TextScoreAnswer(**_model_fields(model), perplexity=_perplexity(scores), scores=scores)


def _perplexity(scores: Sequence[TextScore]) -> float | None:
    """Return the perplexity per token of all the texts together, or None if it is too large for a float."""
    log_probabilities = [-math.inf if text.log_probability is None else text.log_probability for text in scores]
    loss = -math.fsum(log_probabilities) / sum(text.tokens for text in scores)
    return math.exp(loss) if loss < _LARGEST_EXPONENT else None


def sample(translation_service: TranslationService, body: SampleRequest, caller: Caller) -> SampleAnswer:
    """Draw texts from a language model, as translations of an empty source."""
    options = SearchOptions(n_best=body.count, **body.model_dump(exclude={"model", "count"}))
    model = translation_service.resolve_language_model(body.model)
    translator = translation_service.cache.text_model(model).translator_for(options)
    source = translator.tokenizer.encode("")
    engine = translation_service.queued(translator.engine, caller)
    (hypotheses,) = engine.search([source], [translator.max_output_length(len(source))], options)
    samples = [
        SampledText(
            text=translator.tokenizer.decode(hypothesis.ids), score=hypothesis.score, complete=hypothesis.ids[-1] == EOS
        )
        for hypothesis in hypotheses
    ]
    return SampleAnswer(**_model_fields(model), samples=samples)


def _model_fields(model: ResolvedModel) -> dict[str, Any]:
    """Return the fields of `LanguageModelUsed` for this model."""
    return checkpoint_fields(model) | {"language": model.version.target_language}
