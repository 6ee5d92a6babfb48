"""Looking sources up in a memory that is in the database."""

from collections.abc import Sequence

from sqlalchemy import Connection

from tolmach.ml.core import retrieval
from tolmach.ml.core.memory import MAX_ENTRY_CHARACTERS, Entry
from tolmach.store import tenancy
from tolmach.store.installation import Store
from tolmach.store.memories.text_index import TextIndex, text_index


class StoredMemory:
    """A `Memory` that keeps nothing in the process, so each look-up sees every change that has been committed."""

    def __init__(self, store: Store, memory_id: str) -> None:
        """Refer to a memory of the current project. Any thread may then use it. A deleted memory has no entries."""
        self._database = store.database
        self._project = tenancy.current()
        self._memory_id = memory_id

    def exact_entries(self, queries: Sequence[tuple[str, str]]) -> list[list[Entry]]:
        """Return for each source and context the entries that may be its exact match, the preferred first."""
        possible = [query for query in dict.fromkeys(queries) if len(query[0].strip()) <= MAX_ENTRY_CHARACTERS]
        if not possible:
            return [[] for _ in queries]
        answers = self._database.look_up(lambda connection: self._index(connection).exact_entries(possible))
        entries = dict(zip(possible, answers, strict=True))
        return [list(entries.get(query, ())) for query in queries]

    def similar_entries(self, sources: Sequence[str]) -> list[list[Entry]]:
        """Return for each source a few dozen entries that share its rarer words, the newest first."""
        if not sources:
            return []
        return self._database.look_up(lambda connection: retrieval.similar_entries(self._index(connection), sources))

    def _index(self, connection: Connection) -> TextIndex:
        return text_index(connection, self._project, self._memory_id)
