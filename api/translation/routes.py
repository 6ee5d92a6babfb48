"""Translating texts, scoring given translations, and mapping attention."""

from functools import partial

from fastapi import APIRouter, Request

from tolmach.api.auth.dependencies import MayTranslate, StoreDep
from tolmach.api.http.schemas import Limit, Offset, Page, slice_page
from tolmach.api.translation.schemas import (
    AttentionRequest,
    PairView,
    ScoreAnswer,
    ScoreRequest,
    TranslateAnswer,
    TranslateRequest,
)
from tolmach.api.translation.selection import default_pairs
from tolmach.api.translation.service import TranslationServiceDep, validate_rescoring
from tolmach.ml.core.errors import InputError
from tolmach.ml.serving.attention_maps import TextAttention

router = APIRouter(tags=["translate"])


@router.post("/translate")
async def translate(
    body: TranslateRequest, request: Request, service: TranslationServiceDep, key: MayTranslate
) -> TranslateAnswer:
    """Translate texts. The answer has one translation for each, in order."""
    validate_rescoring(key, body.rerank, body)
    result = await service.translate_request(
        request, key, choice=body, texts=body.text, options=body, fields=body.fields, rerank=body.rerank
    )
    return TranslateAnswer.of(result, key)


@router.post("/score")
async def score_pairs(
    body: ScoreRequest, request: Request, service: TranslationServiceDep, key: MayTranslate
) -> ScoreAnswer:
    """Score how likely the model finds each given translation. Both sides are taken as they are, with no splitting."""
    if body.glossary:
        raise InputError("A glossary has no part in a score. Leave it out.")
    if body.memory_name:
        raise InputError("A memory has no part in a score. Leave it out.")
    characters = sum(pair.num_characters for pair in body.pairs)
    return await service.admission.run_charged(key, request, characters, partial(service.score, key, body))


@router.post("/attention")
async def map_attention(
    body: AttentionRequest, request: Request, service: TranslationServiceDep, key: MayTranslate
) -> TextAttention:
    """Show where the model looks in the source as it writes each token, with the tokens that it reads and writes."""
    validate_rescoring(key, body.rerank, body)
    work = partial(service.map_attention, key, body)
    return await service.admission.run_charged(key, request, body.num_characters, work)


@router.get("/languages")
def list_languages(store: StoreDep, key: MayTranslate, limit: Limit = 100, offset: Offset = 0) -> Page[PairView]:
    """List the language pairs, each with the model that this key gets for it if it names none."""
    with store.snapshot() as db:
        pairs = default_pairs(db, key)
    pairs.sort(key=lambda pair: (pair.source_language, pair.target_language))
    return slice_page(pairs, PairView.of, limit, offset)
