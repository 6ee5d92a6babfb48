"""The REST API from Python."""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from tolmach.administration import Administration
from tolmach.connection import Connection, FileBody, poll
from tolmach.errors import TolmachError
from tolmach.glossaries import Glossaries
from tolmach.images import ImageOperations
from tolmach.memories import Memories
from tolmach.review import Review

JsonObject = dict[str, Any]
FilePath = str | os.PathLike[str]

_DOCUMENT_POLL_SECONDS = 0.25


class Client(Administration, Glossaries, Memories, Review):
    """A client of a running Tolmach service.

    Its methods return the service's own JSON, and raise `TolmachError` when that refuses or cannot be reached. `url`
    and `key` default to TOLMACH_URL and TOLMACH_KEY, and then to the service in the local home folder. `timeout` is the
    seconds to wait for each answer. `project` defaults to TOLMACH_PROJECT, and then to the key's own project.
    """

    def __init__(
        self, url: str | None = None, key: str | None = None, *, timeout: float | None = 600, project: str | None = None
    ) -> None:
        self._connection = Connection(url, key, timeout, project)
        self.images = ImageOperations(self._connection)

    def close(self) -> None:
        """Close the connections to the service. Leaving a `with` block does this too."""
        self._connection.close()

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
    ) -> JsonObject:
        """Upload files as a corpus, wait until it is ready, and return it.

        Either each file holds both languages, or the files are aligned line by line, with the source first. What is not
        given is detected. `options` may have `format`, `encoding`, `separator`, `header`, `columns`, `fields` (such as
        `{"tags": 3}`), `sheet` and `members`. `on_upload` is called with the size of each piece that is sent.
        """
        paths = [Path(files)] if isinstance(files, str | os.PathLike) else [Path(file) for file in files]
        for path in paths:
            if path.is_dir() or not os.access(path, os.R_OK):
                raise TolmachError(f"{path} is not a file that can be read.")
        # The service would say the same, but only after an upload that may take hours.
        if any(corpus["name"] == name and corpus["state"] != "failed" for corpus in self.corpora()):
            raise TolmachError(f"A corpus named {name!r} exists. Choose another name.", 409)
        file_ids = [self.upload(path, on_upload=on_upload)["id"] for path in paths]
        body = {
            "name": name,
            "files": file_ids,
            "source_language": source_language,
            "target_language": target_language,
            "options": dict(options or {}),
        }
        self._connection.call("POST", "corpora", body=body)
        corpus = next(corpus for corpus in poll(lambda: self.corpus(name)) if corpus["state"] != "importing")
        if corpus["state"] == "failed":
            raise TolmachError(corpus["error"])
        return corpus

    def corpus(self, name: str) -> JsonObject:
        """Return one corpus, with the state and the report of its import."""
        return self._connection.call("GET", "corpora", name)

    def corpora(self) -> list[JsonObject]:
        """List the corpora by name."""
        return self._connection.list_all("corpora")

    def delete_corpus(self, name: str) -> None:
        """Delete a corpus that no job or model needs, with the uploads that nothing else uses."""
        self._connection.send("DELETE", "corpora", name)

    def erase_corpus(self, name: str, *, dry_run: bool = False) -> JsonObject:
        """Erase a corpus's text for good, with its copies in reports, samples and logs. Return what that reaches.

        The models that have learned from it stay. With `dry_run`, nothing changes.
        """
        if dry_run:
            return self._connection.call("GET", "corpora", name, "erasure")
        return self._connection.call("POST", "corpora", name, "erase")

    def examples(self, corpus: str, *, limit: int | None = None, offset: int = 0) -> list[JsonObject]:
        """List a corpus's examples in order: all of them, or at most `limit` after the first `offset`."""
        return self._connection.list_all("corpora", corpus, "examples", limit=limit, offset=offset)

    def export_corpus(self, name: str, path: FilePath, *, format: str | None = None) -> None:
        """Download a corpus as `tsv`, `jsonl` or `tmx`. By default the path's ending says which.

        `LENDER/NAME` is a corpus that another project shares together with a model that it lends.
        """
        params = {"format": format or Path(path).suffix[1:].lower()}
        route = self._shared_corpus_route(name) if "/" in name else ["corpora", name]
        self._connection.download(Path(path), *route, "export", params=params)

    def _shared_corpus_route(self, name: str) -> list[str]:
        """Return the route of the corpus `LENDER/NAME`, which leads through a borrowed model that it has trained."""
        lender, _, corpus = name.partition("/")
        for model in self.borrowed_models():
            if model["lender"] == lender and corpus in (model["corpora"] or []):
                return [*_model_route(model["name"]), "corpora", corpus]
        advice = "`tolmach loans` lists those that are."
        raise TolmachError(f"No corpus named {name!r} is shared with this project. {advice}", 404)

    def submit(self, recipe: Mapping[str, Any] | FilePath, *, idempotency_key: str | None = None) -> JsonObject:
        """Queue a recipe, given as a mapping or as the path of a YAML or JSON file, and return its job.

        A repeat with the same `idempotency_key` returns the job that the first call made.
        """
        headers = {"Idempotency-Key": idempotency_key} if idempotency_key else {}
        if isinstance(recipe, Mapping):
            return self._connection.call("POST", "jobs", body=dict(recipe), headers=headers)
        headers["Content-Type"] = "application/yaml"
        return self._connection.call("POST", "jobs", content=FileBody(Path(recipe)), headers=headers)

    def job(self, job_id: str) -> JsonObject:
        """Return one job, with its state, its progress and its result."""
        return self._connection.call("GET", "jobs", job_id)

    def jobs(self, *, state: str | None = None, name: str | None = None, parent: str | None = None) -> list[JsonObject]:
        """List the jobs, the newest first. `parent` is the id of a job whose children to list."""
        return self._connection.list_all("jobs", state=state, name=name, parent=parent)

    def wait(self, job_id: str, *, on_progress: Callable[[JsonObject], object] | None = None) -> JsonObject:
        """Wait until a job has succeeded, and return it. Raises `TolmachError` if it fails or is cancelled.

        `on_progress` is called with the job twice a second.
        """
        for job in poll(lambda: self.job(job_id)):
            if on_progress:
                on_progress(job)
            if job["state"] not in {"queued", "running"}:
                break
        if job["state"] == "failed":
            raise TolmachError(f"Job {job_id} failed: {job['error']}")
        if job["state"] == "cancelled":
            raise TolmachError(f"Job {job_id} was cancelled.")
        return job

    def cancel(self, job_id: str) -> JsonObject:
        """Cancel a job, and return it. One that is running stops within seconds, and keeps its checkpoints."""
        return self._connection.call("POST", "jobs", job_id, "cancel")

    def resume(self, job_id: str) -> JsonObject:
        """Queue a failed or cancelled job again, to go on from its last checkpoint, and return it."""
        return self._connection.call("POST", "jobs", job_id, "resume")

    def delete_job(self, job_id: str) -> None:
        """Delete a job that has ended, with its children, curves, logs and artifacts."""
        self._connection.send("DELETE", "jobs", job_id)

    def free_checkpoints(self, job_id: str) -> JsonObject:
        """Delete the checkpoints of a job, its trials and its controls that no version stands for."""
        return self._connection.call("DELETE", "jobs", job_id, "checkpoints")

    def metrics(self, job_id: str) -> dict[str, list[JsonObject]]:
        """Return a job's curves by name, each as a list of points with `step`, `value` and `time`."""
        return self._connection.call("GET", "jobs", job_id, "metrics")

    def checkpoints(self, job_id: str) -> list[JsonObject]:
        """List the checkpoints that a job has kept, by step."""
        return self._connection.list_all("jobs", job_id, "checkpoints")

    def samples(self, job_id: str) -> list[JsonObject]:
        """List the same few validation sentences, as the job's model translated them at each validation."""
        return self._connection.list_all("jobs", job_id, "samples")

    def logs(self, job_id: str) -> str:
        """Return the output of all a job's attempts, the oldest first."""
        return self._connection.send("GET", "jobs", job_id, "logs").text

    def artifact(self, job_id: str, path: str) -> bytes:
        """Return the bytes of a file that a job has written, such as `recipe.yaml`."""
        return self._connection.send("GET", "jobs", job_id, "artifacts", path).content

    def workers(self) -> list[JsonObject]:
        """List the workers, with their devices and their jobs."""
        return self._connection.list_all("workers")

    def model(self, name: str) -> JsonObject:
        """Return one model with its versions."""
        return self._connection.call("GET", *_own_model_route(name))

    def models(self) -> list[JsonObject]:
        """List the project's own models that this key may use, each with its versions."""
        return self._connection.list_all("models")

    def add_version(self, name: str, checkpoint: str) -> JsonObject:
        """Make a kept checkpoint of the model a version, and return that. It is not served until it is promoted."""
        return self._connection.call("POST", *_own_model_route(name), "versions", body={"checkpoint": checkpoint})

    def promote(self, name: str, version: int) -> JsonObject:
        """Serve a version under the model's bare name, and return the model."""
        return self._connection.call("POST", *_own_model_route(name), "promote", body={"version": version})

    def rollback(self, name: str) -> JsonObject:
        """Serve the version that was served before the last promotion, and return the model."""
        return self._connection.call("POST", *_own_model_route(name), "rollback")

    def choose_default(self, name: str) -> JsonObject:
        """Have this model answer the requests that name only its languages, and return it. It may be borrowed."""
        return self._connection.call("POST", *_model_route(name), "default")

    def delete_version(self, name: str, version: int) -> None:
        """Delete a version that is not served, with all its checkpoints."""
        self._connection.send("DELETE", *_own_model_route(name), "versions", str(version))

    def delete_model(self, name: str) -> None:
        """Delete a model with all its versions, even the served one."""
        self._connection.send("DELETE", *_own_model_route(name))

    def export(self, model: str, path: FilePath) -> None:
        """Download `news`, `news:3` or `news@ID` as a zip archive. The file appears whole or not at all.

        A borrowed model is `LENDER/news`, and its lender must share its weights.
        """
        self._connection.download(Path(path), *_model_route(model), "export")

    def lend_model(
        self, name: str, borrower: str, *, access: str = "translate", shares: Sequence[str] = ()
    ) -> JsonObject:
        """Let the project `borrower` use a model, on these terms in place of any earlier ones, and return the loan.

        `access` is `translate` or `tune`. `shares` may have `data`, `reports` and `weights`.
        """
        terms = {"borrower": borrower, "access": access, "shares": shares}
        return self._connection.call("POST", *_own_model_route(name), "loans", body=terms)

    def take_back_model(self, name: str, borrower: str) -> None:
        """End a loan, and cancel the borrower's jobs that use the model."""
        self._connection.send("DELETE", *_own_model_route(name), "loans", borrower)

    def loans(self) -> list[JsonObject]:
        """List the loans of this project's models to other projects."""
        return self._connection.list_all("loans")

    def give_back_model(self, name: str) -> None:
        """End the loan of the borrowed model `LENDER/NAME`, which cancels this project's jobs that use it."""
        lender, slash, bare_name = name.partition("/")
        if not slash:
            raise TolmachError(f"Name a borrowed model as LENDER/NAME; got {name!r}.")
        self._connection.send("DELETE", "borrowed-models", lender, bare_name)

    def borrowed_models(self) -> list[JsonObject]:
        """List the models that other projects lend to this one, each under its name `LENDER/NAME`."""
        return self._connection.list_all("borrowed-models")

    def translate(self, model: str | None, text: str | Sequence[str], **options: Any) -> JsonObject:
        """Translate one text or several, and return the answer, which has them under `translations`.

        `options` are further fields of the request, such as `format="markdown"`, `glossary`, `memory`, `context`,
        `source="auto"`, or `target` in place of a model. Each translation's `warning_details` say what is amiss.
        """
        texts = [text] if isinstance(text, str) else list(text)
        if isinstance(fields := options.get("fields"), Mapping):  # the same for every text
            options["fields"] = [dict(fields)] * len(texts)
        return self._connection.call("POST", "translate", body={"model": model, "text": texts, **options})

    def translate_document(
        self,
        file: FilePath,
        output: FilePath,
        *,
        model: str | None = None,
        source: str | None = None,
        target: str | None = None,
        glossary: str | None = None,
        memory: str | None = None,
        split: str | None = None,
    ) -> JsonObject:
        """Translate a text, Markdown, HTML, XLIFF or PO file, wait for the result, and save that as `output`.

        Returns the document, which has the first `warnings`, and the `warning_counts` of all.
        """
        choice = {"model": model, "source": source, "target": target, "glossary": glossary, "memory": memory}
        params = choice | {"split": split}
        document = self._send_file("documents", Path(file), {name: value for name, value in params.items() if value})
        while document["state"] in {"queued", "translating"}:
            time.sleep(_DOCUMENT_POLL_SECONDS)
            document = self._connection.call("GET", "documents", document["id"])
        self.download_document(document["id"], output)  # which says why, if it has failed
        return document

    def documents(self, *, key: str | None = None) -> list[JsonObject]:
        """List the documents of this client's API key. An admin gets everyone's, or those of the key with id `key`."""
        return self._connection.list_all("documents", key=key)

    def download_document(self, document_id: str, path: FilePath) -> None:
        """Save the translation of a document that is done."""
        self._connection.download(Path(path), "documents", document_id, "result")

    def delete_document(self, document_id: str) -> None:
        """Delete a document with its files. If it is being translated, that stops."""
        self._connection.send("DELETE", "documents", document_id)

    def document_warnings(self, document_id: str) -> list[JsonObject]:
        """Return all the warnings of a translated document, in the order of the file."""
        return self._connection.list_all("documents", document_id, "warnings")

    def score(
        self, model: str | None, pairs: Iterable[tuple[str, str] | tuple[str, str, Mapping[str, str]]], **options: Any
    ) -> JsonObject:
        """Score how likely the model finds each pair of a source and its translation.

        A pair may have a third part, with the further source fields by name.
        """
        pair_objects = [dict(zip(("source", "target", "fields"), pair, strict=False)) for pair in pairs]
        return self._connection.call("POST", "score", body={"model": model, "pairs": pair_objects, **options})

    def language_model_score(self, model: str, text: str | Sequence[str]) -> JsonObject:
        """Score how likely a language model finds each text, and give its perplexity on them all."""
        texts = [text] if isinstance(text, str) else list(text)
        return self._connection.call("POST", "language-models/score", body={"model": model, "text": texts})

    def language_model_sample(self, model: str, **options: Any) -> JsonObject:
        """Draw texts from a language model. `options` are further fields of the request, such as `count`."""
        return self._connection.call("POST", "language-models/sample", body={"model": model, **options})

    def languages(self) -> list[JsonObject]:
        """List the language pairs, each with the model that this key gets for it if it names none."""
        return self._connection.list_all("languages")

    def upload(self, file: FilePath, *, on_upload: Callable[[int], object] | None = None) -> JsonObject:
        """Upload a file, and return it with the `id` by which a recipe can name it.

        `on_upload` is called with the size of each piece that is sent.
        """
        return self._send_file("files", Path(file), {}, on_upload)

    def files(self) -> list[JsonObject]:
        """List the uploaded files, the newest first."""
        return self._connection.list_all("files")

    def delete_file(self, file_id: str) -> None:
        """Delete an uploaded file, unless a job may still read it."""
        self._connection.send("DELETE", "files", file_id)

    def _send_file(
        self, route: str, path: Path, params: dict[str, str], on_upload: Callable[[int], object] | None = None
    ) -> JsonObject:
        """Post a file as the body of a request, with its name in the query, and return the answer."""
        # With the length known, a file that is too large is refused before it is sent. A pipe has none.
        headers = {"Content-Length": str(path.stat().st_size)} if path.is_file() else {}
        params = {"name": _sendable_name(path), **params}
        return self._connection.call("POST", route, params=params, content=FileBody(path, on_upload), headers=headers)


def _model_route(reference: str) -> list[str]:
    """Return the route of one of the project's own models, or of the borrowed model `LENDER/NAME`."""
    lender, slash, name = reference.partition("/")
    return ["borrowed-models", lender, name] if slash else ["models", reference]


def _own_model_route(name: str) -> list[str]:
    """Return the route of one of the project's own models. Raise `TolmachError` for the name of a borrowed one."""
    if "/" in name:
        advice = "`tolmach loans` shows what is known of borrowed models."
        raise TolmachError(f"This works only on the project's own models, and {name!r} names another's. {advice}", 404)
    return ["models", name]


def _sendable_name(path: Path) -> str:
    """Return a file's name, with a question mark for each of its bytes that is not text."""
    return path.name.encode(errors="replace").decode()
