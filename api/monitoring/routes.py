"""For load balancers, orchestrators and Prometheus. These are at the root."""

import os

from fastapi import APIRouter, HTTPException, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from sqlalchemy import select

from tolmach.api.auth.dependencies import MayRead, StoreDep
from tolmach.api.monitoring import prometheus

router = APIRouter(tags=["monitoring"])


@router.get("/health")
def health(store: StoreDep) -> dict[str, str]:
    """Readiness: 200 while the service can take requests, and otherwise 503. Needs no key."""
    with store.transaction() as db:
        db.execute(select(1))
    if not os.access(store.settings.home, os.R_OK | os.W_OK):
        raise HTTPException(503, "The home folder cannot be used. Check that it is mounted.")
    return {"status": "ok"}


@router.get("/health/live")
async def live() -> dict[str, str]:
    """Liveness: 200 while this process answers, even if the database does not. Needs no key."""
    return {"status": "ok"}


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def prometheus_metrics(store: StoreDep, _: MayRead) -> Response:
    """In Prometheus's text format."""
    return Response(prometheus.exposition(store), media_type=CONTENT_TYPE_PLAIN_0_0_4)
