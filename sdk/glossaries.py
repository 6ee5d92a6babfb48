"""The methods of `Client` that add, read, edit and delete glossaries."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tolmach.connection import Connection, FileBody

JsonObject = dict[str, Any]


class Glossaries:
    """The part of `Client` that manages glossaries, each of which is given by its id or its name.

    Where a glossary has several directions, `source_language` and `target_language` choose one. A forbidden term is a
    pair of a term and a translation that it must not get. With an empty term, that is forbidden in every sentence.
    """

    _connection: Connection

    def add_glossary(
        self,
        name: str,
        entries: Mapping[str, str] | Sequence[Mapping[str, str]] | os.PathLike[str] | str,
        *,
        source_language: str | None = None,
        target_language: str | None = None,
        languages: Sequence[str] | None = None,
        forbidden: Iterable[tuple[str, str]] = (),
        options: Mapping[str, Any] | None = None,
    ) -> JsonObject:
        """Store a glossary: translations by their terms, the `Path` of a file, or a string with the text of a table.

        Without a source and a target language, it is for every direction among `languages`, or among all that it names.
        `entries` may then be a list of rows such as `{"en": "cart", "de": "Warenkorb", "fr": "panier"}`.

        A file or a table is read as a corpus is. `options` may have `format`, `encoding`, `separator`, `header`,
        `columns` and `sheet`.
        """
        reading_options = _given(options or {})
        forbidding = _forbidding_entries(forbidden)
        body = _given({"name": name, "source_language": source_language, "target_language": target_language})
        if languages is not None:
            body["languages"] = list(languages)
        if forbidding and not isinstance(entries, Mapping):
            raise ValueError("`forbidden` goes with a mapping of terms. Give a table a column named forbidden instead.")
        if isinstance(entries, os.PathLike):
            path = Path(entries)
            params = body | reading_options | {"file_name": path.name.encode(errors="replace").decode()}
            return self._connection.call("POST", "glossaries", "upload", params=params, content=FileBody(path))
        if isinstance(entries, str):
            body["table"] = entries
        elif isinstance(entries, Mapping):
            body["entries"] = _translating_entries(entries) + forbidding
        else:
            tags = body.setdefault("languages", list(dict.fromkeys(tag for row in entries for tag in row)))
            body["rows"] = [{"terms": [row.get(tag, "") for tag in tags]} for row in entries]
        return self._connection.call("POST", "glossaries", body=body | {"options": reading_options or None})

    def glossaries(self, *, usable: bool = False) -> list[JsonObject]:
        """List the glossaries that this key may read, or with `usable` those that it can translate with."""
        return self._connection.list_all("glossaries", usable="true" if usable else None)

    def glossary(self, glossary: str) -> JsonObject:
        """Describe one glossary, with its `languages` and its `directions`."""
        return self._connection.call("GET", "glossaries", glossary)

    def glossary_entries(
        self, glossary: str, *, source_language: str | None = None, target_language: str | None = None
    ) -> dict[str, str]:
        """Return the translation of each term of a glossary."""
        entries = self._list_of_direction(glossary, "entries", source_language, target_language)
        return {entry["source"]: entry["target"] for entry in entries if entry["target"]}

    def forbidden_terms(
        self, glossary: str, *, source_language: str | None = None, target_language: str | None = None
    ) -> list[tuple[str, str]]:
        """Return each translation that a glossary forbids, after the term for which it does."""
        entries = self._list_of_direction(glossary, "entries", source_language, target_language)
        return [(entry["source"], term) for entry in entries for term in entry.get("forbidden", ())]

    def glossary_rows(
        self, glossary: str, *, source_language: str | None = None, target_language: str | None = None
    ) -> list[JsonObject]:
        """Return a glossary's rows, each with its `terms` and its `forbidden` terms in the order of the languages."""
        return self._list_of_direction(glossary, "rows", source_language, target_language)

    def edit_glossary(
        self,
        glossary: str,
        entries: Mapping[str, str] | None = None,
        *,
        remove: Iterable[str] = (),
        forbid: Iterable[tuple[str, str]] = (),
        allow: Iterable[tuple[str, str]] = (),
        name: str | None = None,
        source_language: str | None = None,
        target_language: str | None = None,
    ) -> JsonObject:
        """Set the translations in `entries`, delete the terms in `remove`, forbid or allow translations, or rename it.

        All the changes are made or none is, and they count from the next request on. Returns the glossary.
        """
        body = {
            "name": name,
            "source_language": source_language,
            "target_language": target_language,
            "entries": _translating_entries(entries or {}) + _forbidding_entries(forbid),
            "remove": [remove] if isinstance(remove, str) else list(remove),
            "allow": [{"source": source, "target": target} for source, target in allow],
        }
        return self._connection.call("PATCH", "glossaries", glossary, body=body)

    def edit_glossary_rows(
        self,
        glossary: str,
        changes: Iterable[tuple[JsonObject | None, JsonObject | None]],
        *,
        source_language: str | None = None,
        target_language: str | None = None,
    ) -> JsonObject:
        """Replace rows of `glossary_rows`. Each change is the old row and the new one, with None to add or to delete.

        If somebody else has changed one of the old rows since, nothing is changed, and the error has the status 409.
        """
        body: JsonObject = {"source_language": source_language, "target_language": target_language}
        body["changes"] = [{"old": old, "new": new} for old, new in changes]
        return self._connection.call("PATCH", "glossaries", glossary, "rows", body=body)

    def delete_glossary(self, glossary: str) -> None:
        """Delete a glossary, unless a job or a document needs it."""
        self._connection.send("DELETE", "glossaries", glossary)

    def _list_of_direction(self, glossary: str, items: str, source: str | None, target: str | None) -> list[JsonObject]:
        return self._connection.list_all("glossaries", glossary, items, source_language=source, target_language=target)


def _given(values: Mapping[str, Any]) -> JsonObject:
    return {name: value for name, value in values.items() if value is not None}


def _translating_entries(translations: Mapping[str, str]) -> list[JsonObject]:
    return [{"source": source, "target": target} for source, target in translations.items()]


def _forbidding_entries(pairs: Iterable[tuple[str, str]]) -> list[JsonObject]:
    return [{"source": source, "forbidden": [target]} for source, target in pairs]
