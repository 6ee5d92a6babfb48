"""Translation, and what a model makes of given translations."""

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from tolmach.api.access import MayTranslate, Service
from tolmach.api.documents import Label, Limit, Offset, Page
from tolmach.api.translation.batching import Caller
from tolmach.api.translation.choosing import Choice, Chosen, offered
from tolmach.api.translation.service import MAX_TEXTS, Translating
from tolmach.ml.errors import InputError
from tolmach.ml.recipes.base import Settings, Text
from tolmach.ml.serving.answers import AttentionMap, PairScore, Translation
from tolmach.ml.serving.prose.options import TextOptions

router = APIRouter(tags=["translate"])


class TranslateRequest(Choice, TextOptions):
    text: list[Text] = Field(max_length=MAX_TEXTS)
    """Words, sentences, paragraphs or pages."""


class Pair(Settings):
    source: Text
    target: Text
    """Any translation of it, the model's or not."""


class ScoreRequest(Choice):
    pairs: list[Pair] = Field(max_length=MAX_TEXTS)


class AttentionRequest(Pair):
    model: Label


class ModelUsed(BaseModel):
    model: str
    version: int
    checkpoint: str
    source: str
    target: str


class TranslateAnswer(ModelUsed):
    engine: str
    translations: list[Translation]


class ScoreAnswer(ModelUsed):
    scores: list[PairScore]


class PairView(BaseModel):
    source: str
    target: str
    model: str


def _used(chosen: Chosen) -> ModelUsed:
    version = chosen.found.version
    return ModelUsed(
        model=version.model_name,
        version=version.number,
        checkpoint=chosen.found.checkpoint.id,
        source=version.source_language,
        target=version.target_language,
    )


@router.post("/translate")
async def translate(
    wanted: TranslateRequest, request: Request, service: Translating, key: MayTranslate
) -> TranslateAnswer:
    """One translation for each text, in order."""
    if wanted.raw and wanted.glossary:
        raise InputError("A raw text goes round the glossary. Leave one of the two out.")
    chosen, engine, translations = await service.answer(request, key, wanted, wanted.text, wanted)
    return TranslateAnswer(**dict(_used(chosen)), engine=engine, translations=translations)


@router.post("/score")
async def score_pairs(wanted: ScoreRequest, request: Request, service: Translating, key: MayTranslate) -> ScoreAnswer:
    """How likely the model finds each translation. Both sides are taken as they are."""
    if wanted.glossary:
        raise InputError("A glossary has no part in a score. Leave it out.")

    def work(caller: Caller) -> ScoreAnswer:
        chosen = service.choose(key, wanted, [pair.source for pair in wanted.pairs])
        scores = service.served(chosen).score([(pair.source, pair.target) for pair in wanted.pairs], caller.pulse)
        return ScoreAnswer(**dict(_used(chosen)), scores=scores)

    return await service.run(request, sum(len(pair.source) + len(pair.target) for pair in wanted.pairs), work)


@router.post("/attention")
async def map_attention(
    wanted: AttentionRequest, request: Request, service: Translating, key: MayTranslate
) -> AttentionMap:
    """Where the model looks in the source as it writes each token of the target."""

    def work(_: Caller) -> AttentionMap:
        return service.served(service.choose(key, Choice(model=wanted.model))).attention_map(
            wanted.source, wanted.target
        )

    return await service.run(request, len(wanted.source) + len(wanted.target), work)


@router.get("/languages")
def list_languages(store: Service, key: MayTranslate, limit: Limit = 100, offset: Offset = 0) -> Page[PairView]:
    """The language pairs, each with the model that this key gets for it."""
    with store.transaction() as db:
        pairs = [
            PairView(source=v.source_language, target=v.target_language, model=v.model_name) for v in offered(db, key)
        ]
    pairs.sort(key=lambda pair: (pair.source, pair.target))
    return Page(items=pairs[offset : offset + limit], total=len(pairs))
