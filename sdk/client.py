"""The REST API from Python."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from tolmach.connection import Connection, FileBody
from tolmach.errors import TolmachError
from tolmach.images import ImageOperations

Document = dict[str, Any]
FilePath = str | os.PathLike[str]

_POLL_SECONDS = 0.5
_PATIENCE_SECONDS = 60  # with a service that has stopped answering, while waiting


class Client:
    """Methods return the service's own JSON documents, and raise `TolmachError`.

    `url` and `key` default to TOLMACH_URL and TOLMACH_KEY, and then to the service in the local home folder.
    `timeout` is the seconds to wait for each answer.
    """

    def __init__(self, url: str | None = None, key: str | None = None, *, timeout: float | None = 600) -> None:
        self._service = Connection(url, key, timeout)
        self.images = ImageOperations(self._service)

    def close(self) -> None:
        self._service.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def add_corpus(
        self,
        name: str,
        files: FilePath | Sequence[FilePath],
        *,
        source_language: str | None = None,
        target_language: str | None = None,
        options: Mapping[str, Any] | None = None,
        on_upload: Callable[[int], object] | None = None,
    ) -> Document:
        """Upload files that each hold both languages, or aligned ones (the source first), and wait until it is ready.

        What is not given is detected. `options` may have `format`, `encoding`, `separator`, `header`, `columns`,
        `fields` (such as `{"tags": 3}`), `sheet` and `members`.
        `on_upload` is called with the size of each piece that is sent.
        """
        paths = [Path(files)] if isinstance(files, str | os.PathLike) else [Path(file) for file in files]
        if missing := [path for path in paths if path.is_dir() or not os.access(path, os.R_OK)]:
            raise TolmachError(f"{missing[0]} is not a file that can be read.")
        # The service would say the same, but only after an upload that may take hours.
        if any(known["name"] == name and known["state"] != "failed" for known in self.corpora()):
            raise TolmachError(f"A corpus named {name!r} exists. Choose another name.", 409)
        ids = [self.upload(path, on_upload=on_upload)["id"] for path in paths]
        new = {
            "name": name,
            "files": ids,
            "source_language": source_language,
            "target_language": target_language,
            "options": dict(options or {}),
        }
        self._service.call("POST", "corpora", body=new)
        corpus = next(c for c in _polled(lambda: self.corpus(name)) if c["state"] != "importing")
        if corpus["state"] == "failed":
            raise TolmachError(corpus["error"])
        return corpus

    def corpus(self, name: str) -> Document:
        return self._service.call("GET", "corpora", name)

    def corpora(self) -> list[Document]:
        return self._service.all_items("corpora")

    def delete_corpus(self, name: str) -> None:
        self._service.send("DELETE", "corpora", name)

    def examples(self, corpus: str, *, limit: int | None = None, offset: int = 0) -> list[Document]:
        return self._service.all_items("corpora", corpus, "examples", limit=limit, offset=offset)

    def export_corpus(self, name: str, path: FilePath, *, format: str | None = None) -> None:
        """Download a corpus as `tsv`, `jsonl` or `tmx`; by default as the path's ending says."""
        params = {"format": format or Path(path).suffix[1:].lower()}
        self._service.download(Path(path), "corpora", name, "export", params=params)

    def submit(self, recipe: Mapping[str, Any] | FilePath, *, idempotency_key: str | None = None) -> Document:
        """Queue a recipe: a mapping, or the path of a YAML or JSON file."""
        headers = {"Idempotency-Key": idempotency_key} if idempotency_key else {}
        if isinstance(recipe, Mapping):
            return self._service.call("POST", "jobs", body=dict(recipe), headers=headers)
        headers["Content-Type"] = "application/yaml"
        return self._service.call("POST", "jobs", content=FileBody(Path(recipe)), headers=headers)

    def job(self, job_id: str) -> Document:
        return self._service.call("GET", "jobs", job_id)

    def jobs(self, *, state: str | None = None, name: str | None = None, parent: str | None = None) -> list[Document]:
        return self._service.all_items("jobs", state=state, name=name, parent=parent)

    def wait(self, job_id: str, *, on_progress: Callable[[Document], object] | None = None) -> Document:
        """The job, once it has succeeded. Raises if it fails or is cancelled."""
        for job in _polled(lambda: self.job(job_id)):
            if on_progress:
                on_progress(job)
            if job["state"] not in {"queued", "running"}:
                break
        if job["state"] == "failed":
            raise TolmachError(f"Job {job_id} failed: {job['error']}")
        if job["state"] == "cancelled":
            raise TolmachError(f"Job {job_id} was cancelled.")
        return job

    def cancel(self, job_id: str) -> Document:
        return self._service.call("POST", "jobs", job_id, "cancel")

    def resume(self, job_id: str) -> Document:
        return self._service.call("POST", "jobs", job_id, "resume")

    def delete_job(self, job_id: str) -> None:
        self._service.send("DELETE", "jobs", job_id)

    def free_checkpoints(self, job_id: str) -> Document:
        """Delete the checkpoints of a job, its trials and its controls that no version stands for."""
        return self._service.call("DELETE", "jobs", job_id, "checkpoints")

    def metrics(self, job_id: str) -> dict[str, list[Document]]:
        return self._service.call("GET", "jobs", job_id, "metrics")

    def checkpoints(self, job_id: str) -> list[Document]:
        return self._service.all_items("jobs", job_id, "checkpoints")

    def samples(self, job_id: str) -> list[Document]:
        return self._service.all_items("jobs", job_id, "samples")

    def logs(self, job_id: str) -> str:
        return self._service.send("GET", "jobs", job_id, "logs").text

    def artifact(self, job_id: str, path: str) -> bytes:
        return self._service.send("GET", "jobs", job_id, "artifacts", path).content

    def workers(self) -> list[Document]:
        return self._service.all_items("workers")

    def model(self, name: str) -> Document:
        return self._service.call("GET", "models", name)

    def models(self) -> list[Document]:
        return self._service.all_items("models")

    def add_version(self, name: str, checkpoint: str) -> Document:
        """Make a kept checkpoint of the model a version, and return that. It is not served until it is promoted."""
        return self._service.call("POST", "models", name, "versions", body={"checkpoint": checkpoint})

    def promote(self, name: str, version: int) -> Document:
        return self._service.call("POST", "models", name, "promote", body={"version": version})

    def rollback(self, name: str) -> Document:
        return self._service.call("POST", "models", name, "rollback")

    def choose_default(self, name: str) -> Document:
        """Have this model answer requests that name only its languages."""
        return self._service.call("POST", "models", name, "default")

    def delete_version(self, name: str, version: int) -> None:
        self._service.send("DELETE", "models", name, "versions", str(version))

    def delete_model(self, name: str) -> None:
        """All its versions, even the served one."""
        self._service.send("DELETE", "models", name)

    def export(self, model: str, path: FilePath) -> None:
        """Download `news`, `news:3` or `news@ID` as a zip archive. The file appears whole or not at all."""
        self._service.download(Path(path), "models", model, "export")

    def translate(self, model: str | None, text: str | Sequence[str], **options: Any) -> Document:
        """Translate one text or several. Each translation's `warning_details` say what is amiss, and where.

        `options` are further fields of the request, such as `format="markdown"`, `split`, `glossary`, `source="auto"`,
        or `target` in place of a model.
        """
        texts = [text] if isinstance(text, str) else list(text)
        if isinstance(fields := options.get("fields"), Mapping):  # the same for every text
            options["fields"] = [dict(fields)] * len(texts)
        return self._service.call("POST", "translate", body={"model": model, "text": texts, **options})

    def translate_document(
        self,
        file: FilePath,
        output: FilePath,
        *,
        model: str | None = None,
        source: str | None = None,
        target: str | None = None,
        glossary: str | None = None,
        split: str | None = None,
    ) -> Document:
        """Translate a text, Markdown, HTML, XLIFF or PO file into `output`.

        The answer has the first `warnings`, and the `warning_counts` of all.
        """
        given = {"model": model, "source": source, "target": target, "glossary": glossary, "split": split}
        document = self._send_file("documents", Path(file), {name: value for name, value in given.items() if value})
        while document["state"] in {"queued", "translating"}:
            time.sleep(0.25)
            document = self._service.call("GET", "documents", document["id"])
        self.download_document(document["id"], output)  # which says why, if it has failed
        return document

    def documents(self, *, key: str | None = None) -> list[Document]:
        """List this key's documents, or for an admin those of all keys. `key` is the id of the one to list."""
        return self._service.all_items("documents", key=key)

    def download_document(self, document_id: str, path: FilePath) -> None:
        """Save the translation of a document that is done."""
        self._service.download(Path(path), "documents", document_id, "result")

    def delete_document(self, document_id: str) -> None:
        self._service.send("DELETE", "documents", document_id)

    def document_warnings(self, document_id: str) -> list[Document]:
        """Return all the warnings of a translated document, in the order of the file."""
        return self._service.all_items("documents", document_id, "warnings")

    def score(
        self, model: str | None, pairs: Iterable[tuple[str, str] | tuple[str, str, Mapping[str, str]]], **options: Any
    ) -> Document:
        """How likely the model finds each source's given translation. A pair's third part is its fields."""
        listed = [dict(zip(("source", "target", "fields"), pair, strict=False)) for pair in pairs]
        return self._service.call("POST", "score", body={"model": model, "pairs": listed, **options})

    def language_model_score(self, model: str, text: str | Sequence[str]) -> Document:
        """How likely a language model finds each text, and its perplexity on them all."""
        texts = [text] if isinstance(text, str) else list(text)
        return self._service.call("POST", "language-models/score", body={"model": model, "text": texts})

    def language_model_sample(self, model: str, **options: Any) -> Document:
        """Texts drawn from a language model. `options` are further fields of the request, such as `count`."""
        return self._service.call("POST", "language-models/sample", body={"model": model, **options})

    def languages(self) -> list[Document]:
        return self._service.all_items("languages")

    def add_glossary(
        self,
        name: str,
        entries: Mapping[str, str] | os.PathLike[str] | str,
        *,
        source_language: str,
        target_language: str,
        options: Mapping[str, Any] | None = None,
    ) -> Document:
        """Store a glossary: translations by their terms, the `Path` of a file, or a string with the text of a table.

        A file or a table is read as a corpus is. `options` may have `format`, `encoding`, `separator`, `header`,
        `columns` and `sheet`.
        """
        body: Document = {"name": name, "source_language": source_language, "target_language": target_language}
        given = {option: value for option, value in (options or {}).items() if value is not None}
        if isinstance(entries, os.PathLike):
            path = Path(entries)
            params = body | given | {"file_name": path.name.encode(errors="replace").decode()}
            return self._service.call("POST", "glossaries", "upload", params=params, content=FileBody(path))
        if isinstance(entries, str):
            body["table"] = entries
        else:
            body["entries"] = [{"source": source, "target": target} for source, target in entries.items()]
        return self._service.call("POST", "glossaries", body=body | {"options": given or None})

    def glossaries(self, *, usable: bool = False) -> list[Document]:
        """Return those that this key may read, or with `usable` those that it can translate with."""
        return self._service.all_items("glossaries", usable="true" if usable else None)

    def glossary_entries(self, glossary: str) -> dict[str, str]:
        return {own["source"]: own["target"] for own in self._service.all_items("glossaries", glossary, "entries")}

    def delete_glossary(self, glossary: str) -> None:
        self._service.send("DELETE", "glossaries", glossary)

    def create_key(
        self, name: str, scopes: Sequence[str], *, models: Sequence[str] = (), **limits: int | None
    ) -> Document:
        """Make a key. With `models`, it can use no other. `limits` are those of `limit_key`."""
        return self._service.call("POST", "keys", body={"name": name, "scopes": scopes, "models": models, **limits})

    def limit_key(self, key_id: str, **limits: int | None) -> Document:
        """Set `requests_per_minute` or `characters_per_month`. None lifts a limit, and one that is left out stays."""
        return self._service.call("PATCH", "keys", key_id, body=limits)

    def usage(self, key_id: str | None = None) -> list[Document]:
        """By month, the latest first: this client's own, or for an admin that of any key."""
        return self._service.all_items("usage", key=key_id)

    def audit(
        self, *, action: str | None = None, subject: str | None = None, key: str | None = None, limit: int | None = None
    ) -> list[Document]:
        """Who has changed or exported what, the newest first."""
        return self._service.all_items("audit", limit=limit, action=action, subject=subject, key=key)

    def keys(self) -> list[Document]:
        return self._service.all_items("keys")

    def revoke_key(self, key_id: str) -> Document:
        return self._service.call("DELETE", "keys", key_id)

    def sign_in_link(self) -> str:
        """An address that signs one browser in to the dashboard with this client's key, within an hour."""
        return f"{self._service.url}/#token={self._service.call('POST', 'session', 'links')['token']}"

    def upload(self, file: FilePath, *, on_upload: Callable[[int], object] | None = None) -> Document:
        """A file for a recipe to name by its `id`."""
        return self._send_file("files", Path(file), {}, on_upload)

    def files(self) -> list[Document]:
        return self._service.all_items("files")

    def delete_file(self, file_id: str) -> None:
        self._service.send("DELETE", "files", file_id)

    def _send_file(
        self, route: str, path: Path, params: dict[str, str], on_upload: Callable[[int], object] | None = None
    ) -> Document:
        # With the length known, a file that is too large is refused before it is sent. A pipe has none.
        headers = {"Content-Length": str(path.stat().st_size)} if path.is_file() else {}
        name = path.name.encode(errors="replace").decode()
        return self._service.call(
            "POST", route, params={"name": name, **params}, content=FileBody(path, on_upload), headers=headers
        )


def _polled(fetch: Callable[[], Document]) -> Iterator[Document]:
    """Fetch again and again. Once the service has answered, a short restart of it is waited out."""
    document, answered = fetch(), time.monotonic()
    while True:
        yield document
        time.sleep(_POLL_SECONDS)
        try:
            document, answered = fetch(), time.monotonic()
        except TolmachError as error:
            if error.status not in {None, 502, 503, 504} or time.monotonic() - answered > _PATIENCE_SECONDS:
                raise
