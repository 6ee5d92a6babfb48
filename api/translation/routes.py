"""Translation, and what a model makes of given translations."""

from typing import Annotated

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from tolmach.api.auth.dependencies import MayTranslate, StoreDep
from tolmach.api.auth.model_access import require_models
from tolmach.api.http.schemas import Label, Limit, LongText, Offset, Page
from tolmach.api.translation.batching import Caller
from tolmach.api.translation.results import Answer
from tolmach.api.translation.selection import ModelChoice, Selection, default_pairs
from tolmach.api.translation.service import MAX_TEXTS, Rerank, TranslationServiceDep
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.settings import FieldName, Language, Settings
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.inference.translator import TextScore
from tolmach.ml.serving import attention_maps
from tolmach.ml.serving.attention_maps import TextAttention
from tolmach.ml.translation.options import TextOptions
from tolmach.ml.translation.results import Translation
from tolmach.store.tables import Key

router = APIRouter(tags=["translate"])

Fields = Annotated[dict[FieldName, LongText], Field(max_length=7)]


class TranslateRequest(ModelChoice, TextOptions):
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


class ScoreRequest(ModelChoice):
    pairs: list[Pair] = Field(max_length=MAX_TEXTS)


class AttentionRequest(TextOptions):
    model: Label
    source: LongText
    target: LongText | None = None
    """Without it, the served translation is mapped. Any other is forced on the model."""
    fields: Fields = Field({})
    """The further source fields, if the model reads any."""
    source_language: Language | None = None
    """With the next, it chooses among a multilingual model's pairs."""
    target_language: Language | None = None
    glossary: Label | None = None
    rerank: Rerank | None = None
    sentence: int | None = Field(None, ge=1, le=attention_maps.MAX_CHARACTERS)
    """The only sentence to map, from 1."""

    @property
    def characters(self) -> int:
        return sum(map(len, [self.source, self.target or "", *self.fields.values()]))


class ModelUsed(BaseModel):
    model: str
    version: int
    checkpoint: str
    source: str
    target: str


class Detection(BaseModel):
    language: str
    confidence: float
    """The probability of that language among all that can be told, by this text alone."""
    translated_by: ModelUsed | None
    """Null for a text that is in the target language already, and has been copied."""


class ServedTranslation(Translation):
    detected: Detection | None = Field(None, exclude_if=lambda detected: detected is None)
    """Only if the source language was to be detected."""


class TranslateAnswer(ModelUsed):
    """If the texts went to several models, it names the one that translated the most characters."""

    engine: str
    translations: list[ServedTranslation]


class ScoreAnswer(ModelUsed):
    scores: list[TextScore]


class PairView(BaseModel):
    source: str
    target: str
    model: str


def _used(chosen: Selection) -> ModelUsed:
    version = chosen.found.version
    return ModelUsed(
        model=version.model_name,
        version=version.number,
        checkpoint=chosen.found.checkpoint.id,
        source=chosen.languages.source,
        target=chosen.languages.target,
    )


def _detections(answer: Answer) -> list[Detection | None]:
    if answer.detected is None:
        return [None] * len(answer.texts)
    models = {source: _used(route.chosen) for source, route in answer.routes.items()}
    return [
        Detection(language=language.tag, confidence=language.probability, translated_by=models.get(language.tag))
        for language in answer.detected
    ]


def _validate_rescoring(key: Key, rerank: Rerank | None, options: TextOptions) -> None:
    """Check the models that help to choose among a search's translations."""
    require_models(key, rerank.model if rerank else None, options.judge)
    if rerank and options.judge:
        raise InputError("Both 'rerank' and the judge would choose the translation. Leave one of the two out.")
    if rerank and options.width == 1:
        raise InputError("A search for one translation leaves nothing to rerank. Ask for a wider beam, or more draws.")


@router.post("/translate")
async def translate(
    wanted: TranslateRequest, request: Request, service: TranslationServiceDep, key: MayTranslate
) -> TranslateAnswer:
    """One translation for each text, in order."""
    _validate_rescoring(key, wanted.rerank, wanted)
    answer = await service.answer(request, key, wanted, wanted.text, wanted, wanted.fields, wanted.rerank)
    chosen, engine = answer.main_route
    translations = [
        ServedTranslation(**vars(translation), detected=detection)
        for translation, detection in zip(answer.translations, _detections(answer), strict=True)
    ]
    used = dict(_used(chosen)) | {"source": answer.main_language}
    return TranslateAnswer(**used, engine=engine, translations=translations)


@router.post("/score")
async def score_pairs(
    wanted: ScoreRequest, request: Request, service: TranslationServiceDep, key: MayTranslate
) -> ScoreAnswer:
    """How likely the model finds each translation. Both sides are taken as they are."""
    if wanted.glossary:
        raise InputError("A glossary has no part in a score. Leave it out.")

    def work(caller: Caller) -> ScoreAnswer:
        chosen = service.choose(key, wanted, [pair.source for pair in wanted.pairs])
        examples = [pair.example for pair in wanted.pairs]
        scores = service.served(chosen.found).score(examples, caller.pulse_in_steps(len(examples)), chosen.languages)
        return ScoreAnswer(**dict(_used(chosen)), scores=scores)

    return await service.run_for(key, request, sum(pair.characters for pair in wanted.pairs), work)


@router.post("/attention")
async def map_attention(
    wanted: AttentionRequest, request: Request, service: TranslationServiceDep, key: MayTranslate
) -> TextAttention:
    """Where the model looks in the source as it writes each token, with the tokens that it really reads and writes."""
    _validate_rescoring(key, wanted.rerank, wanted)
    choice = ModelChoice(
        model=wanted.model, source=wanted.source_language, target=wanted.target_language, glossary=wanted.glossary
    )

    def work(caller: Caller) -> TextAttention:
        chosen = service.choose(key, choice, [wanted.source])
        pipeline, glossary = service.pipeline(chosen, wanted, caller, wanted.rerank), service.glossary(chosen)
        return attention_maps.map_attention(
            pipeline, wanted.source, wanted.target, wanted, glossary, wanted.fields, wanted.sentence
        )

    return await service.run_for(key, request, wanted.characters, work)


@router.get("/languages")
def list_languages(store: StoreDep, key: MayTranslate, limit: Limit = 100, offset: Offset = 0) -> Page[PairView]:
    """The language pairs, each with the model that this key gets for it."""
    with store.transaction() as db:
        pairs = [
            PairView(source=v.source_language, target=v.target_language, model=v.model_name)
            for v in default_pairs(db, key)
        ]
    pairs.sort(key=lambda pair: (pair.source, pair.target))
    return Page(items=pairs[offset : offset + limit], total=len(pairs))
