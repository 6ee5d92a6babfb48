"""What a language model makes of a text, and the texts that it writes."""

import math

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from tolmach.api.auth.dependencies import MayTranslate
from tolmach.api.auth.model_access import require_models
from tolmach.api.http.schemas import Label, LongText
from tolmach.api.translation.batching import Caller
from tolmach.api.translation.service import MAX_TEXTS, TranslationServiceDep
from tolmach.ml.core.settings import Integer, Number, Settings
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.tokenizers.special_ids import EOS
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.inference.translator import TextScore
from tolmach.store.model.models import ResolvedModel

router = APIRouter(prefix="/language-models", tags=["language models"])

_LARGEST_EXPONENT = 700  # whose power is still a float
_CHARACTERS_PER_SAMPLE = 100  # about, for the counts of what is waiting and of the key's usage


class TextScoreRequest(Settings):
    model: Label
    text: list[LongText] = Field(min_length=1, max_length=MAX_TEXTS)
    """Each is taken whole, as a line of the model's corpus was."""


class SampleRequest(Settings):
    model: Label
    count: Integer = Field(1, ge=1, le=32)
    """Texts to draw."""
    temperature: Number = Field(1, ge=0.01, le=100)
    """Below 1 they are more careful."""
    top_k: Integer | None = Field(None, ge=1, le=1_000_000)
    """Draws only from so many of the likeliest tokens."""
    top_p: Number | None = Field(None, gt=0, le=1)
    """Draws only from the likeliest tokens that have this much probability together."""
    seed: Integer | None = Field(None, ge=0, lt=2**32)
    """Makes the draws the same each time."""


class LanguageModelUsed(BaseModel):
    model: str
    version: int
    checkpoint: str
    language: str


class TextScoreAnswer(LanguageModelUsed):
    perplexity: float | None  # of all the texts together; None if one has no probability
    scores: list[TextScore]


class DrawnText(BaseModel):
    text: str
    score: float
    complete: bool  # False if it was cut at the length of the model's longest texts


class SampleAnswer(LanguageModelUsed):
    samples: list[DrawnText]


@router.post("/score")
async def score_texts(
    wanted: TextScoreRequest, request: Request, service: TranslationServiceDep, key: MayTranslate
) -> TextScoreAnswer:
    """How likely the model finds each text."""
    require_models(key, wanted.model)

    def work(caller: Caller) -> TextScoreAnswer:
        found = service.language_model(wanted.model)
        examples = [Example(0, "", text) for text in wanted.text]
        scores = service.served(found).score(examples, caller.pulse_in_steps(len(examples)))
        totals = [-math.inf if own.log_probability is None else own.log_probability for own in scores]
        loss = -math.fsum(totals) / sum(own.tokens for own in scores)
        perplexity = math.exp(loss) if loss < _LARGEST_EXPONENT else None
        return TextScoreAnswer(**dict(_used(found)), perplexity=perplexity, scores=scores)

    return await service.run_for(key, request, sum(map(len, wanted.text)), work)


@router.post("/sample")
async def sample_texts(
    wanted: SampleRequest, request: Request, service: TranslationServiceDep, key: MayTranslate
) -> SampleAnswer:
    """Texts drawn from the model."""
    require_models(key, wanted.model)
    options = SearchOptions(n_best=wanted.count, **wanted.model_dump(exclude={"model", "count"}))

    def work(caller: Caller) -> SampleAnswer:
        found = service.language_model(wanted.model)
        writer = service.served(found).translator_for(options)
        source = writer.tokenizer.encode("")
        (drawn,) = service.queued(writer.engine, caller).search(
            [source], [writer.max_output_length(len(source))], options
        )
        texts = [
            DrawnText(text=writer.tokenizer.decode(own.ids), score=own.score, complete=own.ids[-1] == EOS)
            for own in drawn
        ]
        return SampleAnswer(**dict(_used(found)), samples=texts)

    return await service.run_for(key, request, _CHARACTERS_PER_SAMPLE * wanted.count, work)


def _used(found: ResolvedModel) -> LanguageModelUsed:
    version = found.version
    return LanguageModelUsed(
        model=version.model_name,
        version=version.number,
        checkpoint=found.checkpoint.id,
        language=version.target_language,
    )
