"""LibreTranslate's routes."""

import asyncio
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse, JSONResponse
from pydantic import Field, WrapValidator

from tolmach.api.auth.dependencies import StoreDep, key_of
from tolmach.api.documents.service import DocumentQueueDep, warning_fields
from tolmach.api.http import problems
from tolmach.api.http.schemas import Label
from tolmach.api.protocols.parameters import File, Lenient, checked, is_json, parameters, translating_key
from tolmach.api.translation.selection import ModelChoice, default_pairs
from tolmach.api.translation.service import MAX_TEXTS, TranslationServiceDep
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_tags import closeness, english_name, primary
from tolmach.ml.core.settings import Language, Text, text_or
from tolmach.ml.data.languages.detection import likeliest_languages, probability_of, unexpected_language
from tolmach.ml.data.languages.identification import LanguageEvidence
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.translation.documents.formats import DOCUMENT_TYPES
from tolmach.ml.translation.options import TextOptions
from tolmach.store import documents
from tolmach.store.tables import DocumentTask, Key

MAX_ALTERNATIVES = 15
_POLL_SECONDS = 0.1
_MAX_DETECTED = 3
_MIN_FIRST_PROBABILITY, _MIN_OTHER_PROBABILITY = 0.3, 0.1
_LISTED_AS = {"zh": "zh-Hans"}

router = APIRouter()

_Texts = Annotated[Text | list[Text], WrapValidator(text_or(Text, Annotated[list[Text], Field(max_length=MAX_TEXTS)]))]


class Detection(Lenient):
    q: _Texts

    @property
    def texts(self) -> list[str]:
        return [self.q] if isinstance(self.q, str) else self.q


class Direction(Lenient):
    source: Language
    target: Language

    def choice(self) -> ModelChoice:
        return ModelChoice(source=self.source, target=self.target)


class TextRequest(Detection, Direction):
    format: Literal["text", "html"] = "text"
    alternatives: int = Field(0, ge=0)


class FileRequest(Direction):
    file: File


async def _given(request: Request) -> dict[str, Any]:
    given = await parameters(request)
    if not is_json(request) and isinstance(text := given.get("q"), str):  # as a browser's form sends it
        given["q"] = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n")
    return given


async def _key(request: Request, given: Annotated[dict[str, Any], Depends(_given)]) -> Key:
    if "api_key" not in given:
        raise InputError("Send a key in the parameter api_key. An admin can make you one.")
    return await translating_key(request, given["api_key"])


async def _key_if_any(request: Request, given: Annotated[dict[str, Any], Depends(_given)]) -> Key | None:
    """Return the key of a request that needs none, so that it is offered only the languages that it can use."""
    secret = given.get("api_key")
    return await key_of(request, secret.strip()) if isinstance(secret, str) and secret.isascii() else None


Given = Annotated[dict[str, Any], Depends(_given)]
Caller = Annotated[Key, Depends(_key)]
OptionalCaller = Annotated[Key | None, Depends(_key_if_any)]


def create_app() -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.include_router(router)
    app.add_middleware(CORSMiddleware, allow_origins=["*"], allow_methods=["GET", "POST"], allow_headers=["*"])
    problems.install(app, _as_theirs)
    return app


def _as_theirs(problem: problems.Problem, _: Exception) -> JSONResponse:
    return JSONResponse({"error": problem.detail}, 400 if problem.status in {409, 413, 422} else problem.status)


def _code(tag: str) -> str:
    """Their clients know the shortest codes, with a region only where that matters."""
    own = tag if "-" in tag else primary(tag) if closeness(primary(tag), tag) else tag
    return _LISTED_AS.get(own.lower(), own)


def _described(tag: str) -> dict[str, str]:
    return {"code": _code(tag), "name": english_name(tag)}


def _detected(tag: str, probability: float) -> dict[str, Any]:
    return {"language": _code(tag), "confidence": round(100 * probability)}


@router.post("/translate")
async def translate(request: Request, service: TranslationServiceDep, given: Given, key: Caller) -> dict[str, Any]:
    wanted = checked(TextRequest, given)
    count = 1 + min(wanted.alternatives, MAX_ALTERNATIVES) * (wanted.format == "text")
    options = TextOptions(format=wanted.format, n_best=count, beam_size=max(count, SearchOptions().beam_size))
    answer = await service.answer(request, key, wanted.choice(), wanted.texts, options)
    translations = answer.translations
    columns: dict[str, list[Any]] = {"translatedText": [translation.text for translation in translations]}
    warnings = [[warning.model_dump() for warning in translation.warning_details] for translation in translations]
    if any(warnings):  # our addition to their protocol
        columns["warnings"] = warnings
    if answer.detected is not None:
        columns["detectedLanguage"] = [_detected(language.tag, language.probability) for language in answer.detected]
    if wanted.alternatives:
        columns["alternatives"] = [[other.text for other in translation.alternatives] for translation in translations]
    return {name: column[0] if isinstance(wanted.q, str) else column for name, column in columns.items()}


@router.post("/detect")
def detect(store: StoreDep, given: Given, key: Caller) -> list[dict[str, Any]]:
    """The likely languages of the texts as a whole, served or not. Only for unclear ones is it a served language."""
    evidence = LanguageEvidence.of(checked(Detection, given).texts)
    ranking = list(evidence.probabilities.items())[:_MAX_DETECTED]
    if ranking and ranking[0][1] >= _MIN_FIRST_PROBABILITY:
        return [_detected(tag, probability) for tag, probability in ranking if probability >= _MIN_OTHER_PROBABILITY]
    with store.transaction() as db:
        offers = default_pairs(db, key)
    served = [offer.source_language for offer in offers] + [offer.target_language for offer in offers]
    candidates = list(dict.fromkeys(served)) or [evidence.language or "en"]
    tag = unexpected_language(evidence, candidates) or likeliest_languages([evidence], candidates)[0]
    return [_detected(tag, probability_of(evidence, tag))]


@router.get("/languages")
def list_languages(store: StoreDep, key: OptionalCaller) -> list[dict[str, Any]]:
    with store.transaction() as db:
        pairs = [(offer.source_language, offer.target_language) for offer in default_pairs(db, key)]
    listed = {_code(tag): _described(tag) for pair in pairs for tag in pair}
    return [
        own | {"targets": sorted({_code(target) for source, target in pairs if _code(source) == code})}
        for code, own in sorted(listed.items())
    ]


@router.post("/translate_file")
async def translate_file(
    request: Request, store: StoreDep, queue: DocumentQueueDep, given: Given, key: Caller
) -> dict[str, Any]:
    """Answers when the work is done."""
    wanted = checked(FileRequest, given)
    task, secret = await queue.submit(request, key, wanted.file.name, wanted.file.content, wanted.choice())

    def look() -> DocumentTask:
        with store.transaction() as db:
            return documents.get(db, task.id, key)

    while (task := await run_in_threadpool(look)).state in {"queued", "translating"}:
        if await request.is_disconnected():
            await run_in_threadpool(queue.delete, task.id, key)
            return {}
        await asyncio.sleep(_POLL_SECONDS)
    queue.result(task)  # which raises if it has failed
    ending = task.name.rpartition(".")[2].lower()
    url = request.url_for("download_file", name=f"{task.id}-{secret}.{ending}")
    return {"translatedFileUrl": str(url), **warning_fields(task)}


@router.get("/download_file/{name}")
def download_file(name: Label, store: StoreDep, queue: DocumentQueueDep) -> FileResponse:
    """Its name is its key."""
    document_id, _, secret = name.partition(".")[0].partition("-")
    with store.transaction() as db:
        return queue.result(documents.get_by_secret(db, document_id, secret))


@router.get("/frontend/settings")
def settings(store: StoreDep, key: OptionalCaller) -> dict[str, Any]:
    with store.transaction() as db:
        first = next(iter(default_pairs(db, key)), None)
    source, target = (first.source_language, first.target_language) if first else ("en", "en")
    return {
        "charLimit": -1,
        "frontendTimeout": 500,
        "apiKeys": True,
        "keyRequired": True,
        "suggestions": False,
        "filesTranslation": True,
        "supportedFilesFormat": list(DOCUMENT_TYPES),
        "language": {"source": _described(source), "target": _described(target)},
    }


@router.post("/suggest")
def suggest() -> None:
    raise HTTPException(403, "Suggestions are turned off. To improve a model, add a corpus and tune it.")


@router.get("/health")
def health() -> dict[str, str]:
    return {"status": "ok"}
