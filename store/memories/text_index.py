"""The queries of a look-up, over SQLite's FTS5 or a GIN index of Postgres. Both are named `memory_index`.

Both index the column `memory_entries.terms`, and follow it by themselves. All memories share the one index, but no
terms, because those are salted with the memory's id. Only numbers are sent in a query, and never a user's text.

The statements are raw SQL, for speed, and so go round the session's isolation of projects. Each that returns texts is
therefore confined to one memory of one project. Each is also written so that only one index can serve it, because a
planner's statistics know nothing of a memory that has just been filled.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Any, ClassVar

from sqlalchemy import Connection

from tolmach.ml.core.memory import Entry
from tolmach.ml.core.memory_digests import EXACT_ENTRIES, LENGTHS, Digests, Hasher
from tolmach.ml.core.retrieval import Probe


class TextIndex(ABC):
    """A `TermIndex` of one memory, on one connection."""

    _SIZE: ClassVar[str]
    _COUNTS: ClassVar[str]
    _ENTRIES: ClassVar[str]
    _EXACT: ClassVar[str]

    def __init__(self, connection: Connection, project: str, memory_id: str) -> None:
        self.hasher = Hasher(memory_id)
        self._connection = connection
        self._memory = {"project": project, "memory": memory_id}

    def size(self) -> int:
        """Return the number of entries, which is 0 if the project has no such memory."""
        rows = self._rows(self._SIZE)
        return int(rows[0][0]) if rows else 0

    def sampled_counts(self, terms: Collection[int]) -> dict[int, int]:
        """Return how many of the sampled entries have each term, without the terms that none has."""
        return dict(self._rows(self._COUNTS, terms=self._numbers(terms)))

    def entries(self, ids: Collection[int]) -> dict[int, Entry]:
        """Return the entries by their ids, the newest first."""
        rows = self._rows(self._ENTRIES, ids=self._numbers(sorted(ids)))
        return {entry_id: Entry(source, target, context) for entry_id, source, target, context in rows}

    def exact_entries(self, queries: Sequence[tuple[str, str]]) -> list[list[Entry]]:
        """Return for each source and context the entries that may be its exact match, the preferred first."""
        digests_by_kind = zip(*(self.hasher.digests(source, context) for source, context in queries), strict=True)
        parameters = dict(zip(Digests._fields, map(self._numbers, digests_by_kind), strict=True))
        entries: list[list[Entry]] = [[] for _ in queries]
        for position, source, target, context in self._rows(self._EXACT, **parameters):
            entries[position].append(Entry(source, target, context))
        return [list(dict.fromkeys(repeating)) for repeating in entries]

    @abstractmethod
    def postings(self, probes: Sequence[Probe], limit: int) -> Sequence[Sequence[int]]:
        """Return for each probe the postings of the entries that it finds, or `limit` of them if there are more."""

    @abstractmethod
    def _numbers(self, numbers: Collection[int]) -> str:
        """Write a list of numbers as one parameter."""

    def _rows(self, statement: str, **parameters: object) -> Sequence[Any]:
        return self._connection.exec_driver_sql(statement, self._memory | parameters).all()


def _exact_statement(branch: str, is_in_memory: str) -> str:
    """Return the statement for exact matches, with one branch for each kind of digest."""
    branches = [
        branch.format(rank=rank, digest=digest, limit=limit)
        for rank, (digest, limit) in enumerate(EXACT_ENTRIES._asdict().items())
    ]
    return f"""
        SELECT position, source, target, context FROM ({" UNION ALL ".join(branches)}) AS matches
        WHERE {is_in_memory} ORDER BY rank, updated_at DESC, id DESC
    """


class _Fts5Index(TextIndex):
    """The statements for SQLite, where `CROSS JOIN` fixes the order of loops and `+` keeps a column from its index."""

    _IS_IN_MEMORY = "+memory_id = :memory AND project = :project"
    _SIZE = "SELECT size FROM memories WHERE id = :memory AND project = :project"
    _COUNTS = """
        SELECT term, entries FROM json_each(:terms) CROSS JOIN memory_terms ON memory_id = :memory AND term = value
    """
    _ENTRIES = f"""
        SELECT entry.id, source, target, context
        FROM json_each(:ids) CROSS JOIN memory_entries entry ON entry.id = value
        WHERE {_IS_IN_MEMORY} ORDER BY updated_at DESC, entry.id DESC
    """
    _EXACT = _exact_statement(
        """
        SELECT key AS position, {rank} AS rank, entry.* FROM json_each(:{digest})
        CROSS JOIN memory_entries entry ON entry.id IN (
            SELECT id FROM memory_entries WHERE {digest} = value ORDER BY updated_at DESC, id DESC LIMIT {limit}
        )
        """,
        _IS_IN_MEMORY,
    )
    _POSTINGS = """
        SELECT (
            SELECT json_group_array(rowid) FROM (
                SELECT rowid FROM memory_index WHERE memory_index MATCH value ORDER BY rowid DESC LIMIT :limit
            )
        ) FROM json_each(:probes) ORDER BY key
    """

    def postings(self, probes: Sequence[Probe], limit: int) -> Sequence[Sequence[int]]:
        expressions = [" ".join([f"{term:x}" for term in probe]) for probe in probes]
        rows = self._rows(self._POSTINGS, probes=json.dumps(expressions), limit=limit)
        postings: list[list[int]] = json.loads(f"[{','.join([ids for (ids,) in rows])}]")
        return postings

    def _numbers(self, numbers: Collection[int]) -> str:
        return json.dumps(list(numbers))


class _GinIndex(TextIndex):
    """The statements for Postgres, where `|| ''` keeps a column from its index, and `LIMIT` a subquery in its loop."""

    _IS_IN_MEMORY = "memory_id || '' = %(memory)s AND project = %(project)s"
    _SIZE = "SELECT size FROM memories WHERE id = %(memory)s AND project = %(project)s"
    _COUNTS = """
        SELECT asked, entries FROM unnest(%(terms)s::bigint[]) AS asked, LATERAL (
            SELECT entries FROM memory_terms WHERE memory_id = %(memory)s AND term = asked LIMIT 1
        ) AS counts
    """
    _ENTRIES = f"""
        SELECT id, source, target, context FROM memory_entries WHERE id = ANY(%(ids)s::bigint[]) AND {_IS_IN_MEMORY}
        ORDER BY updated_at DESC, id DESC
    """
    _EXACT = _exact_statement(
        """
        SELECT number - 1 AS position, {rank} AS rank, entry.*
        FROM unnest(%({digest})s::bigint[]) WITH ORDINALITY AS asked(digest, number), LATERAL (
            SELECT id, project, memory_id, source, target, context, updated_at FROM memory_entries
            WHERE {digest} = digest ORDER BY updated_at DESC, id DESC LIMIT {limit}
        ) AS entry
        """,
        _IS_IN_MEMORY,
    )
    _POSTINGS = f"""
        SELECT json_agg(ARRAY(
            SELECT id * {LENGTHS} + length FROM memory_entries WHERE terms @> probe::bigint[] LIMIT %(limit)s
        ) ORDER BY number)
        FROM json_array_elements_text(%(probes)s::json) WITH ORDINALITY AS asked(probe, number)
    """

    def postings(self, probes: Sequence[Probe], limit: int) -> Sequence[Sequence[int]]:
        arrays = json.dumps([self._numbers(probe) for probe in probes])
        return self._rows(self._POSTINGS, probes=arrays, limit=limit)[0][0] or []

    def _numbers(self, numbers: Collection[int]) -> str:
        return "{" + ",".join(map(str, numbers)) + "}"


def text_index(connection: Connection, project: str, memory_id: str) -> TextIndex:
    """Return the index of a project's memory, on a connection of `Database.look_up`."""
    index_class = _Fts5Index if connection.dialect.name == "sqlite" else _GinIndex
    return index_class(connection, project, memory_id)
