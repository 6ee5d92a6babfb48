"""Translation, and what a model makes of given translations."""

from typing import Annotated

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from tolmach.api.access import MayTranslate, Service
from tolmach.api.shapes import Label, Limit, LongText, Offset, Page
from tolmach.api.translation.batching import Caller
from tolmach.api.translation.choosing import Choice, Chosen, offered
from tolmach.api.translation.service import MAX_TEXTS, Rerank, Translating
from tolmach.ml.corpora.stored import Example
from tolmach.ml.errors import InputError
from tolmach.ml.events import AttentionMap
from tolmach.ml.recipes.base import FieldName, Language, Settings
from tolmach.ml.serving.scores import TextScore
from tolmach.ml.translation.options import TextOptions
from tolmach.ml.translation.results import Translation

router = APIRouter(tags=["translate"])

Fields = Annotated[dict[FieldName, LongText], Field(max_length=7)]


class TranslateRequest(Choice, TextOptions):
    text: list[LongText] = Field(max_length=MAX_TEXTS)
    """Words, sentences, paragraphs or pages."""
    fields: list[Fields] = Field([], max_length=MAX_TEXTS)
    """For a model that reads several source fields: each text's further ones, by name."""
    rerank: Rerank | None = None
    """Has a language model help to choose among the beam's translations."""


class Pair(Settings):
    source: LongText
    target: LongText
    """Any translation of it, the model's or not."""
    fields: Fields = Field({})
    """The further source fields, if the model reads any."""

    @property
    def example(self) -> Example:
        return Example(0, self.source, self.target, fields=self.fields)

    @property
    def characters(self) -> int:
        return sum(map(len, [self.source, self.target, *self.fields.values()]))


class ScoreRequest(Choice):
    pairs: list[Pair] = Field(max_length=MAX_TEXTS)


class AttentionRequest(Pair):
    model: Label
    source_language: Language | None = None
    """With the next, it chooses among a multilingual model's pairs."""
    target_language: Language | None = None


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
    scores: list[TextScore]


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
        source=chosen.languages.source,
        target=chosen.languages.target,
    )


@router.post("/translate")
async def translate(
    wanted: TranslateRequest, request: Request, service: Translating, key: MayTranslate
) -> TranslateAnswer:
    """One translation for each text, in order."""
    if wanted.rerank and wanted.judge:
        raise InputError("Both 'rerank' and the judge would choose the translation. Leave one of the two out.")
    if wanted.rerank and wanted.width == 1:
        raise InputError("A search for one translation leaves nothing to rerank. Ask for a wider beam, or more draws.")
    chosen, engine, translations = await service.answer(
        request, key, wanted, wanted.text, wanted, wanted.fields, wanted.rerank
    )
    return TranslateAnswer(**dict(_used(chosen)), engine=engine, translations=translations)


@router.post("/score")
async def score_pairs(wanted: ScoreRequest, request: Request, service: Translating, key: MayTranslate) -> ScoreAnswer:
    """How likely the model finds each translation. Both sides are taken as they are."""
    if wanted.glossary:
        raise InputError("A glossary has no part in a score. Leave it out.")

    def work(caller: Caller) -> ScoreAnswer:
        chosen = service.choose(key, wanted, [pair.source for pair in wanted.pairs])
        scores = service.served(chosen.found).score(
            [pair.example for pair in wanted.pairs], caller.pulse, chosen.languages
        )
        return ScoreAnswer(**dict(_used(chosen)), scores=scores)

    return await service.run_for(key, request, sum(pair.characters for pair in wanted.pairs), work)


@router.post("/attention")
async def map_attention(
    wanted: AttentionRequest, request: Request, service: Translating, key: MayTranslate
) -> AttentionMap:
    """Where the model looks in the source as it writes each token of the target."""

    def work(_: Caller) -> AttentionMap:
        choice = Choice(model=wanted.model, source=wanted.source_language, target=wanted.target_language)
        chosen = service.choose(key, choice)
        return service.served(chosen.found).attention_map(wanted.example, chosen.languages)

    return await service.run_for(key, request, wanted.characters, work)


@router.get("/languages")
def list_languages(store: Service, key: MayTranslate, limit: Limit = 100, offset: Offset = 0) -> Page[PairView]:
    """The language pairs, each with the model that this key gets for it."""
    with store.transaction() as db:
        pairs = [
            PairView(source=v.source_language, target=v.target_language, model=v.model_name) for v in offered(db, key)
        ]
    pairs.sort(key=lambda pair: (pair.source, pair.target))
    return Page(items=pairs[offset : offset + limit], total=len(pairs))
