"""DeepL's v2 routes."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request
from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse
from pydantic import BeforeValidator, Field

from tolmach.api.auth.dependencies import StoreDep
from tolmach.api.auth.metering import MeterDep, OverQuota
from tolmach.api.documents.service import DocumentQueueDep, warning_fields
from tolmach.api.glossaries import service as glossary_access
from tolmach.api.http import problems
from tolmach.api.http.schemas import Label
from tolmach.api.protocols.deepl.glossary_entries import read_terms
from tolmach.api.protocols.parameters import File, Lenient, checked, parameters, translating_key
from tolmach.api.translation.selection import ModelChoice, default_pairs
from tolmach.api.translation.service import MAX_TEXTS, TranslationServiceDep
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_tags import closeness, english_name, primary
from tolmach.ml.core.settings import Language, Text
from tolmach.ml.translation.options import TagNames, TextOptions
from tolmach.ml.translation.results import Translation
from tolmach.store import documents, glossaries
from tolmach.store.installation import Store
from tolmach.store.tables import DocumentTask, Glossary, Key

NO_LIMIT = 10**12  # characters; what DeepL itself gives for none
_QUOTA_EXCEEDED = 456  # their own status, which their client does not retry
# Their client refuses to send these bare, so a model that is for all regions is listed under each.
_REGIONS = {"EN": ["EN-GB", "EN-US"], "PT": ["PT-BR", "PT-PT"]}
_SPLITS = {None: "auto", "0": "none", "1": "lines_and_sentences", "nonewlines": "sentences"}

router = APIRouter(prefix="/v2")

_Tags = Annotated[
    TagNames, BeforeValidator(lambda own: [tag.strip() for tag in own.split(",")] if isinstance(own, str) else own)
]


class Direction(Lenient):
    target_lang: Language
    source_lang: Language | None = None
    glossary_id: Label | None = None
    formality: Literal["default", "more", "less", "prefer_more", "prefer_less"] = "default"

    def choice(self) -> ModelChoice:
        if self.formality in {"more", "less"}:
            raise InputError(f"No model here has a formality. Send 'prefer_{self.formality}', or none.")
        if self.glossary_id and not self.source_lang:
            raise InputError("A glossary needs source_lang.")
        return ModelChoice(source=self.source_lang, target=self.target_lang, glossary=self.glossary_id)


class TextRequest(Direction):
    text: list[Text] = Field(max_length=MAX_TEXTS)
    split_sentences: Literal["0", "1", "nonewlines"] | None = None
    tag_handling: Literal["xml", "html"] | None = None
    ignore_tags: _Tags = Field([])
    splitting_tags: _Tags = Field([])
    non_splitting_tags: _Tags = Field([])
    model_type: Text | None = None


class DocumentRequest(Direction):
    file: File
    output_format: Text | None = None


class DocumentKey(Lenient):
    document_key: Text


class NewGlossary(Lenient):
    name: Label
    source_lang: Language
    target_lang: Language
    entries: Text
    entries_format: Literal["tsv", "csv"] = "tsv"


class LanguageType(Lenient):
    type: Literal["source", "target"] = "source"


async def _given(request: Request) -> dict[str, Any]:
    return await parameters(request, repeated=["text"])


async def _key(request: Request, given: Annotated[dict[str, Any], Depends(_given)]) -> Key:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() not in {"deepl-auth-key", "bearer"}:  # older clients send a parameter
        secret = given.get("auth_key", "")
    return await translating_key(request, secret)


Given = Annotated[dict[str, Any], Depends(_given)]
Caller = Annotated[Key, Depends(_key)]


def create_app() -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.include_router(router)
    problems.install(app, _as_theirs)
    return app


def _as_theirs(problem: problems.Problem, error: Exception) -> JSONResponse:
    status = (
        _QUOTA_EXCEEDED if isinstance(error, OverQuota) else 400 if problem.status in {409, 422} else problem.status
    )
    return JSONResponse({"message": problem.detail}, status)


@router.api_route("/translate", methods=["GET", "POST"])
async def translate(request: Request, service: TranslationServiceDep, key: Caller, given: Given) -> dict[str, Any]:
    wanted = checked(TextRequest, given)
    tags = wanted.model_dump(include={"ignore_tags", "splitting_tags", "non_splitting_tags"})
    options = checked(
        TextOptions, {"format": wanted.tag_handling or "text", "split": _SPLITS[wanted.split_sentences], **tags}
    )
    answer = await service.answer(request, key, wanted.choice(), wanted.text, options)
    model_type = {"model_type_used": wanted.model_type.removeprefix("prefer_")} if wanted.model_type else {}
    translations = [
        {
            "text": translation.text,
            "billed_characters": len(text),
            "detected_source_language": primary(source).upper(),
            **model_type,
            **_warnings(translation),
        }
        for text, source, translation in zip(wanted.text, answer.sources, answer.translations, strict=True)
    ]
    return {"translations": translations}


def _warnings(translation: Translation) -> dict[str, Any]:
    """Return the field that we add to their protocol, unless it would be empty."""
    warnings = [warning.model_dump() for warning in translation.warning_details]
    return {"warnings": warnings} if warnings else {}


def _pairs(store: Store, key: Key) -> list[tuple[str, str]]:
    with store.transaction() as db:
        return [(offer.source_language, offer.target_language) for offer in default_pairs(db, key)]


def _short(tag: str) -> str:
    """Without its region, unless that would make it another language or script."""
    return primary(tag) if closeness(primary(tag), tag) else tag


@router.api_route("/languages", methods=["GET", "POST"])
def list_languages(store: StoreDep, key: Caller, given: Given) -> list[dict[str, Any]]:
    if checked(LanguageType, given).type == "source":
        return [
            {"language": code, "name": english_name(code)}
            for code in sorted({_short(s).upper() for s, _ in _pairs(store, key)})
        ]
    targets = {(target if "-" in target else _short(target)).upper() for _, target in _pairs(store, key)}
    codes = sorted({own for target in targets for own in (target, *_REGIONS.get(target, []))})
    return [{"language": code, "name": english_name(code), "supports_formality": False} for code in codes]


@router.api_route("/usage", methods=["GET", "POST"])
def usage(store: StoreDep, meter: MeterDep, key: Caller) -> dict[str, int]:
    meter.store()
    with store.transaction() as db:
        used, limit = db.get_one(Key, key.id).characters, key.characters_per_month
    return {"character_count": used, "character_limit": NO_LIMIT if limit is None else limit}


@router.get("/glossary-language-pairs")
def glossary_languages(store: StoreDep, key: Caller) -> dict[str, Any]:
    pairs = sorted({(_short(source).lower(), _short(target).lower()) for source, target in _pairs(store, key)})
    return {"supported_languages": [{"source_lang": source, "target_lang": target} for source, target in pairs]}


def _described(glossary: Glossary) -> dict[str, Any]:
    return {
        "glossary_id": glossary.id,
        "name": glossary.name,
        "ready": True,
        "source_lang": _short(glossary.source_language).lower(),
        "target_lang": _short(glossary.target_language).lower(),
        "creation_time": glossary.created_at.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),  # their client needs the fraction
        "entry_count": glossary.size,
    }


@router.post("/glossaries", status_code=201)
async def add_glossary(request: Request, service: TranslationServiceDep, key: Caller, given: Given) -> dict[str, Any]:
    new = checked(NewGlossary, given)
    languages = new.source_lang.lower(), new.target_lang.lower()

    def work(_: object) -> dict[str, Any]:
        terms = read_terms(new.entries, languages, new.entries_format)
        with service.store.transaction() as db:
            return _described(glossary_access.create(db, key, new.name, languages, terms))

    return await service.run_uncharged(key, request, len(new.entries), work)


@router.get("/glossaries")
def list_glossaries(store: StoreDep, key: Caller) -> dict[str, Any]:
    with store.transaction() as db:
        return {"glossaries": list(map(_described, db.scalars(glossaries.readable(key))))}


@router.get("/glossaries/{id}")
def get_glossary(id: Label, store: StoreDep, key: Caller) -> dict[str, Any]:
    with store.transaction() as db:
        return _described(glossary_access.read(db, key, id))


@router.get("/glossaries/{id}/entries")
def list_entries(id: Label, store: StoreDep, key: Caller) -> PlainTextResponse:
    with store.transaction() as db:
        lines = map("\t".join, glossary_access.read(db, key, id).entries)
    return PlainTextResponse("\n".join(lines), media_type="text/tab-separated-values")


@router.delete("/glossaries/{id}", status_code=204)
def delete_glossary(id: Label, store: StoreDep, key: Caller) -> None:
    with store.transaction() as db:
        glossary_access.delete(db, key, id)


@router.post("/document")
async def add_document(request: Request, queue: DocumentQueueDep, key: Caller, given: Given) -> dict[str, str]:
    wanted = checked(DocumentRequest, given)
    if wanted.output_format and not wanted.file.name.lower().endswith(f".{wanted.output_format.lower()}"):
        raise InputError("A document comes back in its own format. Leave output_format out.")
    task, secret = await queue.submit(request, key, wanted.file.name, wanted.file.content, wanted.choice())
    return {"document_id": task.id, "document_key": secret}


def _document(id: Label, store: StoreDep, key: Caller, given: Given) -> DocumentTask:
    with store.transaction() as db:
        task = documents.get_by_secret(db, id, checked(DocumentKey, given).document_key)
        return documents.get(db, task.id, key)  # the secret is of no use to another key


@router.api_route("/document/{id}", methods=["GET", "POST"])
def document_status(task: Annotated[DocumentTask, Depends(_document)]) -> dict[str, Any]:
    if task.state == "failed":
        return {"document_id": task.id, "status": "error", "error_message": task.error}
    return {"document_id": task.id, "status": task.state} | (
        {"billed_characters": task.characters, **warning_fields(task)} if task.state == "done" else {}
    )


@router.api_route("/document/{id}/result", methods=["GET", "POST"])
def document_result(task: Annotated[DocumentTask, Depends(_document)], queue: DocumentQueueDep) -> FileResponse:
    if task.state in {"queued", "translating"}:
        raise HTTPException(503, "The document is not translated yet.", {"Retry-After": "1"})
    return queue.result(task)
