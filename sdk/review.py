"""The methods of `Client` that review a translated document."""

from typing import Any, Literal

from tolmach.connection import Connection

JsonObject = dict[str, Any]


class Review:
    """The part of `Client` that lists a document's segments, and accepts or corrects them."""

    _connection: Connection

    def segments(
        self,
        document_id: str,
        *,
        order: Literal["confidence", "file"] = "confidence",
        state: Literal["unreviewed", "reviewed"] | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> list[JsonObject]:
        """List the segments of a translated document, by default the most doubtful first."""
        path = "documents", document_id, "segments"
        return self._connection.list_all(*path, limit=limit, offset=offset, order=order, state=state)

    def review_segment(
        self,
        document_id: str,
        number: int,
        target: str | None = None,
        *,
        revision: int | None = None,
        force: bool = False,
    ) -> JsonObject:
        """Accept a segment, or correct it to `target`. Return it under `segment`, with those that are `retranslated`.

        With the `revision` that you have read, it is refused if someone else has reviewed it otherwise since. `force`
        accepts a change to what only looks like a placeholder or a tag.
        """
        body = {"target": target, "revision": revision, "force": force}
        return self._connection.call("PUT", "documents", document_id, "segments", str(number), body=body)
