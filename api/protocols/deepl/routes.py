"""DeepL's v2 routes, over our own services."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse, PlainTextResponse, Response

from tolmach.api.auth.dependencies import StoreDep
from tolmach.api.auth.metering import MeterDep, OverQuota, quotas_of
from tolmach.api.documents.service import DocumentServiceDep
from tolmach.api.glossaries import service as glossary_service
from tolmach.api.http import problems
from tolmach.api.http.schemas import Label
from tolmach.api.protocols.deepl import multilingual_glossaries, schemas
from tolmach.api.protocols.deepl.dependencies import Parameters, TranslatingKey
from tolmach.api.protocols.deepl.glossary_entries import write_terms
from tolmach.api.protocols.parameters import validate
from tolmach.api.translation.caller import Caller
from tolmach.api.translation.selection import default_pairs
from tolmach.api.translation.service import TranslationServiceDep
from tolmach.ml.core.errors import InputError
from tolmach.ml.data.corpora.term_tables import directions_of
from tolmach.store import documents, glossaries
from tolmach.store.tables import DocumentTask, Key

_UNLIMITED_CHARACTERS = 10**12  # what DeepL itself reports for no limit
_QUOTA_EXCEEDED = 456  # DeepL's own status, which its client does not retry

router = APIRouter(prefix="/v2")


def create_app() -> FastAPI:
    """Return an application that speaks DeepL's protocol, to be mounted in ours."""
    app = FastAPI(openapi_url=None)
    app.include_router(router)
    app.include_router(multilingual_glossaries.router)
    problems.install(app, _render_problem)
    return app


def _render_problem(problem: problems.Problem, error: Exception) -> JSONResponse:
    """Return a problem in the form and with the status that DeepL would give it."""
    status = 400 if problem.status in {409, 422} else problem.status
    return JSONResponse({"message": problem.detail}, _QUOTA_EXCEEDED if isinstance(error, OverQuota) else status)


@router.api_route("/translate", methods=["GET", "POST"])
async def translate(
    request: Request, service: TranslationServiceDep, key: TranslatingKey, parameters: Parameters
) -> dict[str, Any]:
    """Translate texts with the default model of their languages."""
    body = validate(schemas.TextRequest, parameters)
    options = body.options()
    result = await service.translate_request(request, key, body.choice(), body.text, options)
    return {"translations": schemas.describe_translations(result, body.model_type)}


@router.api_route("/languages", methods=["GET", "POST"])
def list_languages(store: StoreDep, key: TranslatingKey, parameters: Parameters) -> list[dict[str, Any]]:
    """List the source or the target languages that this key can translate."""
    side = validate(schemas.LanguagesRequest, parameters).type
    with store.snapshot() as db:
        pairs = default_pairs(db, key)
    return schemas.describe_source_languages(pairs) if side == "source" else schemas.describe_target_languages(pairs)


@router.api_route("/usage", methods=["GET", "POST"])
def usage(store: StoreDep, meter: MeterDep, key: TranslatingKey) -> dict[str, int]:
    """Return this key's characters this month and its limit, or those of its project if that has fewer left."""
    meter.flush()
    with store.snapshot() as db:
        quotas = quotas_of(db.get_one(Key, key.id))
    counts = [(quota.used, quota.limit) for quota in quotas if quota.limit is not None]
    unlimited = quotas[0].used, _UNLIMITED_CHARACTERS
    used, limit = min(counts, key=lambda count: count[1] - count[0], default=unlimited)
    return {"character_count": used, "character_limit": limit}


@router.get("/glossary-language-pairs")
def glossary_languages(store: StoreDep, key: TranslatingKey) -> dict[str, Any]:
    """List the language pairs in which this key can use a glossary, which are all that it can translate."""
    with store.snapshot() as db:
        return {"supported_languages": schemas.describe_glossary_pairs(default_pairs(db, key))}


@router.post("/glossaries", status_code=201)
async def add_glossary(
    request: Request, service: TranslationServiceDep, key: TranslatingKey, parameters: Parameters
) -> dict[str, Any]:
    """Add a glossary from the text of a TSV or CSV table."""
    body = validate(schemas.NewGlossary, parameters)

    def add(_: Caller) -> dict[str, Any]:
        table = body.read()
        with service.store.transaction() as db:
            return schemas.describe_glossary(glossary_service.create(db, key, body.name, [table]))

    return await service.admission.run_uncharged(key, request, len(body.entries), add)


@router.get("/glossaries")
def list_glossaries(store: StoreDep, key: TranslatingKey) -> dict[str, Any]:
    """List the glossaries whose entries this key may read."""
    with store.snapshot() as db:
        readable = db.scalars(glossaries.readable(key))
        return {"glossaries": [schemas.describe_glossary(glossary) for glossary in readable]}


@router.get("/glossaries/{id}")
def get_glossary(id: Label, store: StoreDep, key: TranslatingKey) -> dict[str, Any]:
    """Describe one glossary."""
    with store.snapshot() as db:
        return schemas.describe_glossary(glossary_service.get_readable(db, key, id))


@router.get("/glossaries/{id}/entries")
def list_entries(id: Label, store: StoreDep, key: TranslatingKey) -> PlainTextResponse:
    """Return the entries of a glossary's first direction as TSV."""
    with store.snapshot() as db:
        directions = directions_of(glossary_service.tables_of(glossary_service.get_readable(db, key, id)))
    return PlainTextResponse(write_terms(directions[0]) if directions else "", media_type="text/tab-separated-values")


@router.delete("/glossaries/{id}", status_code=204)
def delete_glossary(id: Label, store: StoreDep, key: TranslatingKey) -> None:
    """Delete a glossary that no job or document needs."""
    with store.transaction() as db:
        glossary_service.delete(db, key, id)


@router.post("/document")
async def add_document(
    request: Request, service: DocumentServiceDep, key: TranslatingKey, parameters: Parameters
) -> dict[str, str]:
    """Queue a file for translation, and return its id and the secret that its other routes ask for."""
    body = validate(schemas.DocumentRequest, parameters)
    if body.output_format and not body.file.name.lower().endswith(f".{body.output_format.lower()}"):
        raise InputError("A document comes back in its own format. Leave output_format out.")
    task, secret = await service.submit(request, key, body.file.name, body.file.content, body.choice())
    return {"document_id": task.id, "document_key": secret}


def _requested_document(id: Label, store: StoreDep, key: TranslatingKey, parameters: Parameters) -> DocumentTask:
    """Return the document in the path, if the request has both its secret and a key that may see it."""
    with store.snapshot() as db:
        task = documents.get_by_secret(db, id, validate(schemas.DocumentKey, parameters).document_key)
        return documents.get(db, task.id, key)


RequestedDocument = Annotated[DocumentTask, Depends(_requested_document)]


@router.api_route("/document/{id}", methods=["GET", "POST"])
def document_status(task: RequestedDocument) -> dict[str, Any]:
    """Return how far a document's translation has come."""
    return schemas.describe_document(task)


@router.api_route("/document/{id}/result", methods=["GET", "POST"])
def document_result(task: RequestedDocument, service: DocumentServiceDep) -> Response:
    """Download the translation of a document."""
    if task.state in {"queued", "translating"}:
        raise HTTPException(503, "The document is not translated yet.", {"Retry-After": "1"})
    return service.download(task)
