"""LibreTranslate's routes, over our own services."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse, Response

from tolmach.api.auth.dependencies import StoreDep
from tolmach.api.documents.service import DocumentServiceDep, require_translated, warning_fields
from tolmach.api.http import problems
from tolmach.api.http.schemas import Label
from tolmach.api.memories import service as memory_service
from tolmach.api.protocols.libretranslate import schemas
from tolmach.api.protocols.parameters import (
    find_key_in_parameter,
    is_json,
    read_parameters,
    require_translating_key,
    validate,
)
from tolmach.api.translation.selection import ServedPair, default_pairs
from tolmach.api.translation.service import TranslationServiceDep
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.memory import Entry
from tolmach.ml.data.languages.detection import likeliest_languages, probability_of, unexpected_language
from tolmach.ml.data.languages.identification import LanguageEvidence
from tolmach.ml.translation.documents.formats import DOCUMENT_TYPES
from tolmach.store import documents, tenancy
from tolmach.store.installation import Store
from tolmach.store.memories import memories
from tolmach.store.projects import projects
from tolmach.store.tables import Key

_POLL_SECONDS = 0.1
_MAX_DETECTED_LANGUAGES = 3
_MIN_CLEAR_PROBABILITY = 0.3  # of the likeliest language, below which a text counts as unclear
_MIN_LISTED_PROBABILITY = 0.1

router = APIRouter()


def create_app() -> FastAPI:
    """Return an application that speaks LibreTranslate's protocol, to be mounted in ours."""
    app = FastAPI(openapi_url=None)
    app.include_router(router)
    app.add_middleware(CORSMiddleware, allow_origins=["*"], allow_methods=["GET", "POST"], allow_headers=["*"])
    problems.install(app, _render_problem)
    return app


def _render_problem(problem: problems.Problem, _: Exception) -> JSONResponse:
    """Return a problem in the form and with the status that LibreTranslate would give it."""
    return JSONResponse({"error": problem.detail}, 400 if problem.status in {409, 413, 422} else problem.status)


async def _read_parameters(request: Request) -> dict[str, Any]:
    """Return a request's parameters, without the line endings that a browser's form gives a text."""
    parameters = await read_parameters(request)
    for name in ("q", "s"):
        text = parameters.get(name)
        if isinstance(text, str) and not is_json(request):
            parameters[name] = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n")
    return parameters


Parameters = Annotated[dict[str, Any], Depends(_read_parameters)]


async def _authenticate(request: Request, parameters: Parameters) -> Key:
    if "api_key" not in parameters:
        raise InputError("Send a key in the parameter api_key. An admin can make you one.")
    return await require_translating_key(request, parameters["api_key"])


async def _find_optional_key(request: Request, parameters: Parameters) -> Key | None:
    """Return the key of a request that needs none, so that it is offered only the languages that it can use."""
    return await find_key_in_parameter(request, parameters.get("api_key"))


TranslatingKey = Annotated[Key, Depends(_authenticate)]
OptionalKey = Annotated[Key | None, Depends(_find_optional_key)]


def _takes_suggestions(store: Store, key: Key | None) -> bool:
    """Return whether there is a default memory for suggestions to go to. Without a key, it is as for the languages."""
    with store.snapshot() as db:
        if key is None and not projects.is_only_one(db):
            return False
        with tenancy.within(key.project if key else tenancy.DEFAULT_PROJECT):
            return bool((key and key.memories) or memories.pair_defaults(db))


def _offered_pairs(store: Store, key: Key | None) -> list[ServedPair]:
    """Return the key's language pairs. Without a key, there are none unless the installation has only one project."""
    with store.snapshot() as db:
        if key is None and not projects.is_only_one(db):
            return []
        with tenancy.within(key.project if key else tenancy.DEFAULT_PROJECT):
            return default_pairs(db, key)


@router.post("/translate")
async def translate(
    request: Request, service: TranslationServiceDep, parameters: Parameters, key: TranslatingKey
) -> dict[str, Any]:
    """Translate one text or a list of them with the default model of their languages."""
    body = validate(schemas.TextRequest, parameters)
    result = await service.translate_request(request, key, body.choice(), body.texts, body.options())
    return schemas.describe_translations(result, body)


@router.post("/detect")
def detect(store: StoreDep, parameters: Parameters, key: TranslatingKey) -> list[dict[str, Any]]:
    """List the likely languages of the texts as a whole, served or not. Unclear texts get a served language."""
    evidence = LanguageEvidence.of(validate(schemas.TextParameters, parameters).texts)
    ranking = list(evidence.probabilities.items())[:_MAX_DETECTED_LANGUAGES]
    if ranking and ranking[0][1] >= _MIN_CLEAR_PROBABILITY:
        return [
            schemas.describe_detection(tag, probability)
            for tag, probability in ranking
            if probability >= _MIN_LISTED_PROBABILITY
        ]
    with store.snapshot() as db:
        pairs = default_pairs(db, key)
    served = [pair.source_language for pair in pairs] + [pair.target_language for pair in pairs]
    candidates = list(dict.fromkeys(served)) or [evidence.language or "en"]
    tag = unexpected_language(evidence, candidates) or likeliest_languages([evidence], candidates)[0]
    return [schemas.describe_detection(tag, probability_of(evidence, tag))]


@router.get("/languages")
def list_languages(store: StoreDep, key: OptionalKey) -> list[dict[str, Any]]:
    """List the served languages, each with those that it translates to."""
    return schemas.describe_languages(_offered_pairs(store, key))


@router.post("/translate_file")
async def translate_file(
    request: Request, service: DocumentServiceDep, parameters: Parameters, key: TranslatingKey
) -> dict[str, Any]:
    """Translate a file, and answer with a link to the result once that is done. Hanging up deletes the document."""
    body = validate(schemas.FileRequest, parameters)
    task, secret = await service.submit(request, key, body.file.name, body.file.content, body.choice())
    while True:
        task = await run_in_threadpool(service.get, task.id, key)
        if task.state not in {"queued", "translating"}:
            break
        if await request.is_disconnected():
            await run_in_threadpool(service.delete, task.id, key)
            return {}
        await asyncio.sleep(_POLL_SECONDS)
    require_translated(task)
    ending = task.name.rpartition(".")[2].lower()
    url = request.url_for("download_file", name=f"{task.id}-{secret}.{ending}")
    return {"translatedFileUrl": str(url), **warning_fields(task)}


@router.get("/download_file/{name}")
def download_file(name: Label, store: StoreDep, service: DocumentServiceDep) -> Response:
    """Download a translated file. It needs no key, because its name holds the document's secret."""
    document_id, _, secret = name.partition(".")[0].partition("-")
    with store.snapshot() as db:
        task = documents.get_by_secret(db, document_id, secret)
    return service.download(task)


@router.get("/frontend/settings")
def settings(store: StoreDep, key: OptionalKey) -> dict[str, Any]:
    """Return what a client may ask of this server, and a language pair to begin with."""
    pairs = _offered_pairs(store, key)
    source, target = (pairs[0].source_language, pairs[0].target_language) if pairs else ("en", "en")
    return {
        "charLimit": -1,
        "frontendTimeout": 500,
        "apiKeys": True,
        "keyRequired": True,
        "suggestions": _takes_suggestions(store, key),
        "filesTranslation": True,
        "supportedFilesFormat": list(DOCUMENT_TYPES),
        "language": {"source": schemas.describe_language(source), "target": schemas.describe_language(target)},
    }


@router.post("/suggest")
async def suggest(request: Request, service: TranslationServiceDep, parameters: Parameters) -> dict[str, bool]:
    """Propose an entry to the memory that a translation of the same text would get. It counts once it is accepted."""
    key = await require_translating_key(request, parameters.get("api_key"))
    body = validate(schemas.Suggestion, parameters)
    memory = (await run_in_threadpool(service.select, key, body.choice(), [body.q])).memory
    if memory is None:
        raise HTTPException(403, "Suggestions are turned off for these languages, which have no default memory.")
    await run_in_threadpool(memory_service.suggest, service.store, key, memory.name, Entry(body.q, body.s))
    return {"success": True}


@router.get("/health")
def health() -> dict[str, str]:
    """Answer 200 while this process runs."""
    return {"status": "ok"}
