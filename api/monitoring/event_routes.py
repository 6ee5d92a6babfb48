"""One stream of what has changed, so that a page needs one connection however much it shows."""

import asyncio
from collections.abc import AsyncIterator

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse, ServerSentEvent

from tolmach.api.auth.dependencies import Bearer, MayRead, StoreDep, caller
from tolmach.store import changes
from tolmach.store.sql.database import OUTAGES

POLL_SECONDS = 1

router = APIRouter(tags=["events"])


@router.get("/events", response_class=EventSourceResponse)
async def stream_changes(
    request: Request, store: StoreDep, bearer: Bearer, _: MayRead
) -> AsyncIterator[ServerSentEvent]:
    """A `changed` event lists the topics to read again, and the first lists them all.

    They are `jobs`, `job:ID`, `corpora`, `models`, `workers`, `glossaries`, `documents` and `keys`.
    """

    def look() -> dict[str, object]:
        with store.transaction() as db:
            return changes.summaries(db)

    seen: dict[str, object] = {}
    while True:
        try:
            await caller(request, bearer)  # the stream must not outlive its key
            found = await run_in_threadpool(look)
        except (HTTPException, *OUTAGES):  # the client's next request is told why
            return
        if changed := sorted(topic for topic in seen | found if seen.get(topic) != found.get(topic)):
            yield ServerSentEvent(event="changed", data=changed)
        seen = found
        await asyncio.sleep(POLL_SECONDS)
