"""The application: its routes, and what surrounds them."""

from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI
from pydantic import TypeAdapter
from sqlalchemy import select

from tolmach.api import problems
from tolmach.api.access import Service
from tolmach.api.limits import BodyLimit
from tolmach.api.routes import corpora, exports, files, job_events, job_outputs, jobs, keys, models, translate, workers
from tolmach.api.translators import TranslatorCache
from tolmach.ml.recipes.kinds import RECIPE
from tolmach.ml.recipes.parsing import MAX_RECIPE_BYTES
from tolmach.store.devices import serving_gpu
from tolmach.store.installation import Store

PREFIX = "/api/v1"


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """With the schemas that routes refer to by hand: recipes, which may be YAML, and problems."""
        document = super().openapi()
        schemas = document["components"]["schemas"]
        by_hand: dict[str, TypeAdapter[Any]] = {"Recipe": RECIPE, "Problem": TypeAdapter(problems.Problem)}
        for name, model in by_hand.items():
            schema = model.json_schema(ref_template="#/components/schemas/{model}")
            schemas.update(schema.pop("$defs"), **{name: schema})
        return document


def create_app(store: Store) -> FastAPI:
    # FastAPI's reference pages would load their scripts from another host.
    app = _Application(title="Tolmach", version=version("tolmach"), docs_url=None, redoc_url=None)
    app.state.store = store
    gpu = serving_gpu(store.settings)
    app.state.translators = TranslatorCache(store.settings.max_loaded_models, gpu["id"] if gpu else None)
    problems.install(app)
    app.add_middleware(
        BodyLimit,
        by_path={f"{PREFIX}/files": store.settings.max_upload_bytes, f"{PREFIX}/jobs": MAX_RECIPE_BYTES},
    )

    content = {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    api = APIRouter(prefix=PREFIX, responses={"4XX": {"description": "Refused", "content": content}})
    for domain in (files, corpora, jobs, job_outputs, job_events, workers, models, exports, translate, keys):
        api.include_router(domain.router)
    app.include_router(api)
    app.add_api_route("/health", health, tags=["health"])
    return app


def health(store: Service) -> dict[str, str]:
    """200 once the service can take requests. Needs no key."""
    with store.transaction() as db:
        db.execute(select(1))
    return {"status": "ok"}
