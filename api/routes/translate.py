"""Translation."""

from typing import Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from tolmach.api.access import MayTranslate, Service
from tolmach.api.documents import Label
from tolmach.api.translators import TranslatorCache
from tolmach.ml.recipes.base import Settings, Text
from tolmach.ml.search.options import SearchOptions
from tolmach.ml.serving.served import AttentionMap, Translation
from tolmach.store import checkpoints

MAX_TEXTS = 2000
MAX_MAPPED_CHARACTERS = 10_000

router = APIRouter(tags=["translate"])


class TranslateRequest(SearchOptions):
    model: Label
    """`news` for the served version, `news:3` for that version, `news@ID` for one checkpoint."""
    text: list[Text] = Field(max_length=MAX_TEXTS)
    """Sentences."""
    format: Literal["text"] = "text"
    raw: bool = False
    """Guarantees that each text goes to the model whole and as it is."""


class TranslateAnswer(BaseModel):
    model: str
    version: int
    checkpoint: str
    engine: str
    translations: list[Translation]


class AttentionRequest(Settings):
    model: Label
    source: Text = Field(max_length=MAX_MAPPED_CHARACTERS)
    target: Text = Field(max_length=MAX_MAPPED_CHARACTERS)
    """Any translation of it, the model's or not."""


@router.post("/translate")
def translate(wanted: TranslateRequest, request: Request, store: Service, _: MayTranslate) -> TranslateAnswer:
    """One translation for each text, in order."""
    with store.transaction() as db:  # on every request, so that a new best checkpoint is served at once
        found = checkpoints.serve(db, wanted.model)
    cache: TranslatorCache = request.app.state.translators
    with cache.loading(store.artifacts.path(found.checkpoint.storage_key)) as served:
        translator = served.translator_for(wanted)
    return TranslateAnswer(
        model=found.version.model_name,
        version=found.version.number,
        checkpoint=found.checkpoint.id,
        engine=translator.engine.name,
        translations=[Translation.of(hypotheses) for hypotheses in translator.translate(wanted.text, wanted)],
    )


@router.post("/attention")
def map_attention(wanted: AttentionRequest, request: Request, store: Service, _: MayTranslate) -> AttentionMap:
    """Where the model looks in the source as it writes each token of the target."""
    with store.transaction() as db:
        found = checkpoints.serve(db, wanted.model)
    cache: TranslatorCache = request.app.state.translators
    with cache.loading(store.artifacts.path(found.checkpoint.storage_key)) as served:
        reader = served.attention_reader()
    return reader.read(wanted.source, wanted.target)
