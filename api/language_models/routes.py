"""Scoring and sampling texts with a language model."""

from functools import partial

from fastapi import APIRouter, Request

from tolmach.api.auth.dependencies import MayTranslate
from tolmach.api.auth.model_access import require_models
from tolmach.api.language_models import service
from tolmach.api.language_models.schemas import SampleAnswer, SampleRequest, TextScoreAnswer, TextScoreRequest
from tolmach.api.translation.service import TranslationServiceDep

router = APIRouter(prefix="/language-models", tags=["language models"])

_CHARACTERS_PER_SAMPLE = 100  # an estimate, for the counts of what is waiting and of the key's usage


@router.post("/score")
async def score_texts(
    body: TextScoreRequest, request: Request, translation_service: TranslationServiceDep, key: MayTranslate
) -> TextScoreAnswer:
    """Score how likely a language model finds each text."""
    require_models(key, body.model)
    work = partial(service.score, translation_service, body)
    return await translation_service.admission.run_charged(key, request, sum(map(len, body.text)), work)


@router.post("/sample")
async def sample_texts(
    body: SampleRequest, request: Request, translation_service: TranslationServiceDep, key: MayTranslate
) -> SampleAnswer:
    """Draw texts from a language model."""
    require_models(key, body.model)
    work = partial(service.sample, translation_service, body)
    return await translation_service.admission.run_charged(key, request, _CHARACTERS_PER_SAMPLE * body.count, work)
