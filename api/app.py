"""The application: its routes, and what surrounds them."""

from importlib.metadata import version

from fastapi import APIRouter, FastAPI
from sqlalchemy import select

from tolmach.api import dashboard, problems
from tolmach.api.access import Service
from tolmach.api.description import DescribedApplication
from tolmach.api.limits import BodyLimit
from tolmach.api.routes import (
    corpora,
    events,
    exports,
    files,
    job_events,
    job_outputs,
    jobs,
    keys,
    metrics,
    models,
    session,
    translate,
    workers,
)
from tolmach.api.translators import TranslatorCache
from tolmach.ml.recipes.parsing import MAX_RECIPE_BYTES
from tolmach.store.devices import serving_gpu
from tolmach.store.installation import Store

PREFIX = "/api/v1"
_DOMAINS = (
    files,
    corpora,
    jobs,
    metrics,
    job_outputs,
    job_events,
    workers,
    models,
    exports,
    translate,
    events,
    keys,
    session,
)


def create_app(store: Store) -> FastAPI:
    app = routed_app()
    app.state.store = store
    gpu = serving_gpu(store.settings)
    app.state.translators = TranslatorCache(store.settings.max_loaded_models, gpu["id"] if gpu else None)
    problems.install(app)
    app.add_middleware(
        BodyLimit,
        by_path={f"{PREFIX}/files": store.settings.max_upload_bytes, f"{PREFIX}/jobs": MAX_RECIPE_BYTES},
    )
    dashboard.install(app)
    return app


def routed_app() -> FastAPI:
    """The routes alone, which is enough to describe them."""
    # FastAPI's reference pages would load their scripts from another host. The dashboard brings its own.
    app = DescribedApplication(
        title="Tolmach",
        version=version("tolmach"),
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    content = {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    api = APIRouter(prefix=PREFIX, responses={"4XX": {"description": "Refused", "content": content}})
    for domain in _DOMAINS:
        api.include_router(domain.router)
    app.include_router(api)
    app.add_api_route("/health", health, tags=["health"])
    return app


def health(store: Service) -> dict[str, str]:
    """200 once the service can take requests. Needs no key."""
    with store.transaction() as db:
        db.execute(select(1))
    return {"status": "ok"}
