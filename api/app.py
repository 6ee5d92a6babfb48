"""The application: its routes, and what surrounds them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from tolmach.api import dashboard
from tolmach.api.auth import audit_routes, session_routes
from tolmach.api.auth.metering import Meter
from tolmach.api.concurrency.coalescing import RequestCoalescer
from tolmach.api.corpora import routes
from tolmach.api.documents import routes as documents
from tolmach.api.documents.service import MAX_DOCUMENT_BYTES, DocumentQueue
from tolmach.api.files import routes as files
from tolmach.api.glossaries import routes as glossaries
from tolmach.api.http import problems
from tolmach.api.http.idempotency import Idempotency
from tolmach.api.http.limits import BodyLimit
from tolmach.api.http.openapi import DescribedApplication
from tolmach.api.http.shutdown import EventStreams, OrderlyStop
from tolmach.api.images import routes as images
from tolmach.api.jobs import curve_routes, deletion_routes, output_routes
from tolmach.api.jobs import events as job_events
from tolmach.api.jobs import routes as jobs
from tolmach.api.keys import routes as keys
from tolmach.api.language_models import routes as language_models
from tolmach.api.models import export
from tolmach.api.models import routes as models
from tolmach.api.monitoring import event_routes, worker_routes
from tolmach.api.monitoring import routes as monitoring
from tolmach.api.monitoring.tracing import Tracing
from tolmach.api.protocols.deepl import routes as deepl
from tolmach.api.protocols.libretranslate import routes as libretranslate
from tolmach.api.translation import routes as translate
from tolmach.api.translation.service import TranslationService
from tolmach.ml.tasks.parsing import MAX_RECIPE_BYTES
from tolmach.store.installation import Store

PREFIX = "/api/v1"
_FORM_BYTES = 10_000  # around a file
_DOMAINS = (
    translate,  # routes are tried in this order
    language_models,
    files,
    routes,
    jobs,
    curve_routes,
    output_routes,
    job_events,
    worker_routes,
    models,
    export,
    glossaries,
    documents,
    event_routes,
    images,
    deletion_routes,
    keys,
    audit_routes,
    session_routes,
)


def create_app(store: Store) -> FastAPI:
    app = routed_app()
    app.state.store = store
    app.state.key_checks = RequestCoalescer(at_once=2)  # so that one stalled connection to the database holds up no key
    app.state.meter = Meter(store)
    app.state.translation = TranslationService(store, app.state.meter)
    app.state.documents = DocumentQueue(app.state.translation)
    app.state.event_streams = EventStreams()
    problems.install(app)
    for path, protocol in {"/libretranslate": libretranslate.create_app(), "/deepl": deepl.create_app()}.items():
        protocol.state = app.state
        app.mount(path, protocol)
    limits = {
        f"{PREFIX}/files": store.settings.max_upload_bytes,
        f"{PREFIX}/jobs": MAX_RECIPE_BYTES,
        f"{PREFIX}/glossaries/upload": 10_000_000,
        f"{PREFIX}/documents": MAX_DOCUMENT_BYTES,
        **{PREFIX + path: images.MAX_REQUEST_BYTES for path in images.WITH_PICTURES},
        **dict.fromkeys(["/libretranslate/translate_file", "/deepl/v2/document"], MAX_DOCUMENT_BYTES + _FORM_BYTES),
    }
    app.router.middleware_stack = Idempotency(app.router.middleware_stack, store)
    app.add_middleware(BodyLimit, by_path=limits)
    app.add_middleware(OrderlyStop, streams=app.state.event_streams)
    dashboard.install(app)
    app.middleware_stack = Tracing(app.build_middleware_stack())  # around even the answer to a crash
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    with app.state.meter, app.state.translation, app.state.documents:
        yield


def routed_app() -> FastAPI:
    """The routes alone, which is enough to describe them."""
    # FastAPI's reference pages would load their scripts from another host. The dashboard brings its own.
    app = DescribedApplication(
        title="Tolmach",
        version=version("tolmach"),
        lifespan=_lifespan,
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    content = {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    refused: dict[int | str, dict[str, Any]] = {"4XX": {"description": "Refused", "content": content}}
    for domain in _DOMAINS:  # not within one router, all of whose routes FastAPI would walk for every request
        app.include_router(domain.router, prefix=PREFIX, responses=refused)
    app.include_router(monitoring.router, responses=refused)
    return app
