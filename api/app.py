"""The application: the routes of every domain, and the middleware and background work around them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

import tolmach.api.auth.routes
import tolmach.api.corpora.routes
import tolmach.api.documents.routes
import tolmach.api.files.routes
import tolmach.api.glossaries.routes
import tolmach.api.images.routes
import tolmach.api.jobs.routes
import tolmach.api.keys.routes
import tolmach.api.language_models.routes
import tolmach.api.loans.routes
import tolmach.api.memories.routes
import tolmach.api.models.routes
import tolmach.api.monitoring.routes
import tolmach.api.openid.routes
import tolmach.api.people.routes
import tolmach.api.projects.routes
import tolmach.api.protocols.deepl.routes
import tolmach.api.protocols.libretranslate.routes
import tolmach.api.review.routes
import tolmach.api.translation.routes
from tolmach.api import dashboard
from tolmach.api.auth.dependencies import StartWithoutProject
from tolmach.api.auth.metering import Meter
from tolmach.api.auth.rate_limiting import RateLimiter
from tolmach.api.concurrency.coalescing import RequestCoalescer
from tolmach.api.documents.queue import DocumentQueue
from tolmach.api.documents.service import MAX_DOCUMENT_BYTES, DocumentService
from tolmach.api.glossaries.schemas import MAX_GLOSSARY_BYTES
from tolmach.api.http import problems
from tolmach.api.http.idempotency import Idempotency
from tolmach.api.http.limits import BodyLimit
from tolmach.api.http.openapi import DescribedApplication
from tolmach.api.http.server import EventStreams, GracefulShutdown
from tolmach.api.images.schemas import MAX_IMAGE_REQUEST_BYTES
from tolmach.api.monitoring.tracing import Tracing
from tolmach.api.openid.service import create_provider
from tolmach.api.translation.service import TranslationService
from tolmach.ml.tasks.parsing import MAX_RECIPE_BYTES
from tolmach.store.installation import Store

PREFIX = "/api/v1"

# A request is matched against these in order, so the busiest comes first.
_ROUTERS = (
    tolmach.api.translation.routes.router,
    tolmach.api.language_models.routes.router,
    tolmach.api.files.routes.router,
    tolmach.api.corpora.routes.router,
    tolmach.api.jobs.routes.router,
    tolmach.api.models.routes.router,
    tolmach.api.glossaries.routes.router,
    tolmach.api.memories.routes.router,
    tolmach.api.documents.routes.router,
    tolmach.api.review.routes.router,
    tolmach.api.monitoring.routes.router,
    tolmach.api.images.routes.router,
    tolmach.api.loans.routes.router,
    tolmach.api.keys.routes.router,
    tolmach.api.projects.routes.router,
    tolmach.api.people.routes.router,
    tolmach.api.auth.routes.router,
    tolmach.api.openid.routes.router,
)
# Each of these is an application of its own, because it has its own form of errors.
_PROTOCOLS = {
    "/libretranslate": tolmach.api.protocols.libretranslate.routes.create_app,
    "/deepl": tolmach.api.protocols.deepl.routes.create_app,
}
_FORM_OVERHEAD_BYTES = 10_000  # of the fields that accompany a file


def create_app(store: Store) -> FastAPI:
    """Return the whole application, ready to serve this installation."""
    app = routed_app()
    app.state.store = store
    # With two lookups at once, one stalled connection to the database holds up no key.
    app.state.key_lookups = RequestCoalescer(max_concurrent_calls=2)
    app.state.rate_limiter = RateLimiter(store)
    app.state.meter = Meter(store)
    app.state.translation = TranslationService(store, app.state.meter)
    app.state.documents = DocumentService(app.state.translation, DocumentQueue(app.state.translation))
    app.state.event_streams = EventStreams()
    app.state.openid_provider = create_provider(store.settings)

    problems.install(app)
    for path, create_protocol_app in _PROTOCOLS.items():
        protocol_app = create_protocol_app()
        protocol_app.state = app.state
        app.mount(path, protocol_app)

    # The middleware, from the innermost to the outermost.
    app.router.middleware_stack = Idempotency(app.router.middleware_stack, store)
    app.add_middleware(BodyLimit, max_bytes_by_path=_body_limits(store))
    app.add_middleware(GracefulShutdown, streams=app.state.event_streams)
    app.add_middleware(StartWithoutProject)
    dashboard.install(app)
    app.middleware_stack = Tracing(app.build_middleware_stack())  # around even the answer to a crash
    return app


def routed_app() -> FastAPI:
    """Return an application with the routes alone, which is enough to write their OpenAPI document."""
    # FastAPI's reference pages would load their scripts from another host. The dashboard brings its own.
    app = DescribedApplication(
        title="Tolmach",
        version=version("tolmach"),
        lifespan=_run_background_work,
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    problem = {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    refusals: dict[int | str, dict[str, Any]] = {"4XX": {"description": "Refused", "content": problem}}
    for router in _ROUTERS:  # not within one router, all of whose routes FastAPI would walk for every request
        app.include_router(router, prefix=PREFIX, responses=refusals)
    app.include_router(tolmach.api.monitoring.routes.root_router, responses=refusals)
    return app


@asynccontextmanager
async def _run_background_work(app: FastAPI) -> AsyncIterator[None]:
    with app.state.rate_limiter, app.state.meter, app.state.translation, app.state.documents.queue:
        yield


def _body_limits(store: Store) -> dict[str, int]:
    """Return the most bytes that a body may have, for each path that does not have the usual limit."""
    limits = {
        f"{PREFIX}/files": store.settings.max_upload_bytes,
        f"{PREFIX}/jobs": MAX_RECIPE_BYTES,
        f"{PREFIX}/glossaries/upload": MAX_GLOSSARY_BYTES,
        f"{PREFIX}/documents": MAX_DOCUMENT_BYTES,
        "/libretranslate/translate_file": MAX_DOCUMENT_BYTES + _FORM_OVERHEAD_BYTES,
        "/deepl/v2/document": MAX_DOCUMENT_BYTES + _FORM_OVERHEAD_BYTES,
    }
    for operation in ("score", "encode", "decode", "switch", "interpolate", "attention"):
        limits[f"{PREFIX}/images/{operation}"] = MAX_IMAGE_REQUEST_BYTES
    return limits
