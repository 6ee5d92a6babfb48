"""The methods of `Client` that fill, correct and search translation memories."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tolmach.connection import Connection, poll
from tolmach.errors import TolmachError

JsonObject = dict[str, Any]
FilePath = str | os.PathLike[str]

_ENTRIES_PER_REQUEST = 1000
_CHARACTERS_PER_REQUEST = 150_000  # JSON may spell one character with twelve bytes, and a body has 2 MB


class Memories(ABC):
    """The part of `Client` that manages translation memories, their entries and their suggestions."""

    _connection: Connection

    @abstractmethod
    def upload(self, file: FilePath, *, on_upload: Callable[[int], object] | None = None) -> JsonObject:
        """Upload a file, and return it with its `id`."""

    def add_memory(
        self,
        name: str,
        files: FilePath | Sequence[FilePath] = (),
        *,
        source_language: str,
        target_language: str,
        corpora: str | Sequence[str] = (),
        options: Mapping[str, Any] | None = None,
        on_progress: Callable[[JsonObject], object] | None = None,
    ) -> JsonObject:
        """Create a memory, wait until it is ready, and return it. Without files or corpora, it starts empty.

        The other arguments are those of `fill_memory`.
        """
        # The service would say the same, but only after an upload that may take long.
        if files and any(memory["name"] == name and memory["state"] != "failed" for memory in self.memories()):
            raise TolmachError(f"A memory named {name!r} exists. Add entries to that, or choose another name.", 409)
        body = {"name": name, "source_language": source_language, "target_language": target_language}
        memory = self._connection.call("POST", "memories", body=body | self._sources(files, corpora, options))
        if memory["state"] == "ready":
            return memory
        self._wait_for_import(name, memory["latest_import"], on_progress)
        return self.memory(name)

    def fill_memory(
        self,
        name: str,
        files: FilePath | Sequence[FilePath] = (),
        *,
        corpora: str | Sequence[str] = (),
        options: Mapping[str, Any] | None = None,
        on_progress: Callable[[JsonObject], object] | None = None,
    ) -> JsonObject:
        """Add the pairs of corpora and of files to a memory, wait for that, and return the import with its report.

        `options` may have `format`, `encoding`, `separator`, `header`, `columns` and `sheet`. While a large import
        runs, `on_progress` is called with it twice a second.
        """
        if files:
            self.memory(name)  # a wrong name is refused before the upload
        started = self._connection.call(
            "POST", "memories", name, "imports", body=self._sources(files, corpora, options)
        )
        return self._wait_for_import(name, started, on_progress)

    def memory(self, name: str) -> JsonObject:
        """Return one memory, with its latest import."""
        return self._connection.call("GET", "memories", name)

    def memories(self, *, usable: bool = False) -> list[JsonObject]:
        """List the memories by name. With `usable`, list those that are ready, which any key that translates may."""
        return self._connection.list_all("memories", usable="true" if usable else None)

    def memory_imports(self, name: str) -> list[JsonObject]:
        """List a memory's imports with their progress and reports, the newest first."""
        return self._connection.list_all("memories", name, "imports")

    def set_default_memory(self, name: str, default: bool = True) -> JsonObject:
        """Make a memory the default of its language pair, or stop it from being that. Return the memory."""
        return self._connection.call("POST" if default else "DELETE", "memories", name, "default")

    def export_memory(self, name: str, path: FilePath) -> None:
        """Download a memory as TMX. The file appears whole or not at all."""
        self._connection.download(Path(path), "memories", name, "export")

    def delete_memory(self, name: str) -> None:
        """Delete a memory that no job or unfinished document needs, with all its text."""
        self._connection.send("DELETE", "memories", name)

    def add_entries(
        self, memory: str, entries: Mapping[str, str] | Iterable[Sequence[str] | Mapping[str, Any]]
    ) -> JsonObject:
        """Add or correct entries. Return how many were `written`, and the memory's `size`.

        They are a mapping from sources to targets, or each is `(source, target)`, `(source, target, context)` or an
        object of the API. Many are sent in several requests, each of which takes effect by itself.
        """
        written = 0
        for batch in _batches(map(_as_object, entries.items() if isinstance(entries, Mapping) else entries)):
            answer = self._connection.call("POST", "memories", memory, "entries", body={"entries": batch})
            written += answer["written"]
        return answer | {"written": written}

    def entries(
        self, memory: str, *, search: str | None = None, limit: int | None = None, offset: int = 0
    ) -> list[JsonObject]:
        """List a memory's entries, the newest first. With `search`, list those that have this text in any case."""
        return self._connection.list_all("memories", memory, "entries", limit=limit, offset=offset, search=search)

    def edit_entry(
        self,
        memory: str,
        entry_id: int,
        *,
        source: str | None = None,
        target: str | None = None,
        context: str | None = None,
    ) -> JsonObject:
        """Correct an entry, and return it. With another source or context, it gets another id."""
        change = {"source": source, "target": target, "context": context}
        return self._connection.call("PATCH", "memories", memory, "entries", str(entry_id), body=change)

    def delete_entry(self, memory: str, entry_id: int) -> None:
        """Delete one entry."""
        self._connection.send("DELETE", "memories", memory, "entries", str(entry_id))

    def matches(self, memory: str, source: str, *, context: str = "", limit: int = 10) -> list[JsonObject]:
        """List the entries whose sources are most like a text, the best first, each with its `similarity`."""
        params = {"source": source, "context": context, "limit": limit}
        return list(self._connection.call("GET", "memories", memory, "matches", params=params)["items"])

    def editing(self, memory: str, *, days: int = 365) -> list[JsonObject]:
        """List how much reviewers have had to edit on each of the last days that had a review."""
        return list(self._connection.call("GET", "memories", memory, "editing", params={"days": days})["items"])

    def suggest(self, memory: str, source: str, target: str, *, context: str = "") -> JsonObject:
        """Propose an entry, and return the suggestion. It counts once someone with the scope `train` accepts it."""
        body = {"source": source, "target": target, "context": context}
        return self._connection.call("POST", "memories", memory, "suggestions", body=body)

    def suggestions(self, memory: str) -> list[JsonObject]:
        """List the suggestions that are waiting, the oldest first."""
        return self._connection.list_all("memories", memory, "suggestions")

    def accept_suggestion(self, memory: str, suggestion_id: str, *, target: str | None = None) -> JsonObject:
        """Make an entry of a suggestion, with another `target` if that is given, and return the entry."""
        route = "memories", memory, "suggestions", suggestion_id, "accept"
        return self._connection.call("POST", *route, body={"target": target})

    def reject_suggestion(self, memory: str, suggestion_id: str) -> None:
        """Reject a suggestion, which deletes it."""
        self._connection.send("DELETE", "memories", memory, "suggestions", suggestion_id)

    def _sources(
        self, files: FilePath | Sequence[FilePath], corpora: str | Sequence[str], options: Mapping[str, Any] | None
    ) -> JsonObject:
        """Upload the files, and return the fields of a request that say what to fill a memory from."""
        paths = [Path(files)] if isinstance(files, str | os.PathLike) else [Path(file) for file in files]
        for path in paths:
            if path.is_dir() or not os.access(path, os.R_OK):
                raise TolmachError(f"{path} is not a file that can be read.")
        return {
            "corpora": [corpora] if isinstance(corpora, str) else list(corpora),
            "files": [self.upload(path)["id"] for path in paths],
            "options": dict(options) if options else None,
        }

    def _wait_for_import(
        self, name: str, started: JsonObject, on_progress: Callable[[JsonObject], object] | None
    ) -> JsonObject:
        """Wait until an import has ended, and return it. Raise `TolmachError` if it has failed."""
        if started["state"] == "done":
            return started
        for current in poll(lambda: self._connection.call("GET", "memories", name, "imports", started["id"])):
            if on_progress:
                on_progress(current)
            if current["state"] != "importing":
                break
        if current["state"] == "failed":
            raise TolmachError(current["error"])
        return current


def _as_object(entry: Sequence[str] | Mapping[str, Any]) -> JsonObject:
    if isinstance(entry, Mapping):
        return dict(entry)
    if isinstance(entry, str) or len(entry) not in {2, 3}:
        raise TolmachError(f"An entry is (source, target) or (source, target, context); got {entry!r:.200}.")
    return dict(zip(("source", "target", "context"), entry, strict=False))


def _batches(entries: Iterable[JsonObject]) -> Iterable[list[JsonObject]]:
    """Yield the entries in lists that each fit into a request. There is at least one, which may be empty."""
    batch: list[JsonObject] = []
    num_characters = 0
    for entry in entries:
        size = sum(len(str(value)) for value in entry.values())
        if batch and (len(batch) == _ENTRIES_PER_REQUEST or num_characters + size > _CHARACTERS_PER_REQUEST):
            yield batch
            batch, num_characters = [], 0
        batch.append(entry)
        num_characters += size
    yield batch
