"""Documents, translated in the background by the API's own models, in turn with the requests."""

import logging
import secrets
import threading
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Self

from fastapi import Depends, Request
from fastapi.responses import FileResponse
from sqlalchemy.orm import Session
from starlette.requests import ClientDisconnect

from tolmach.api.concurrency.fairness import MAX_OVERDRAFT, has_room
from tolmach.api.monitoring import prometheus
from tolmach.api.translation.batching import Caller
from tolmach.api.translation.selection import ModelChoice, Selection
from tolmach.api.translation.service import TranslationService, overloaded
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.folders import sync
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.translation.documents.document import (
    DocumentWarning,
    TranslatableDocument,
    UnitTranslation,
    batch_units,
    translate_units,
)
from tolmach.ml.translation.documents.formats import open_document
from tolmach.ml.translation.documents.languages import declared_source_language, require_languages
from tolmach.ml.translation.options import MessageSyntax, SplitMode
from tolmach.ml.translation.results import Translation
from tolmach.store import documents, glossaries, trash
from tolmach.store.adding import adding
from tolmach.store.artifacts import document_key
from tolmach.store.auth import audit, keys
from tolmach.store.errors import Conflict, Invalid, Refusal
from tolmach.store.model import models
from tolmach.store.sql.database import OUTAGES, advisory_lock, now
from tolmach.store.tables import DocumentTask, Key, new_id

MAX_DOCUMENT_BYTES = 5_000_000
MAX_UNFINISHED = 100
_AT_ONCE = 4
_LISTED_WARNINGS = 100  # in a document's row
_PURGE_SECONDS = 3600

log = logging.getLogger(__name__)


@dataclass
class _Attempt:
    """A document that this process is translating."""

    task: DocumentTask
    caller: Caller


class DocumentQueue:
    """The rows are the queue, so a restart or another API process takes up what one has left."""

    def __init__(self, service: TranslationService) -> None:
        self._service, self._store = service, service.store
        self._pool = ThreadPoolExecutor(MAX_OVERDRAFT * _AT_ONCE, "document")
        self._running: dict[Future[dict[str, Any]], _Attempt] = {}
        self._woken, self._stopped = threading.Event(), False
        self._thread = threading.Thread(target=self._supervise, name="documents")

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped = True
        self._woken.set()
        self._thread.join()
        for attempt in self._running.values():
            attempt.caller.gone = True
        self._pool.shutdown()  # first, because the next attempt has the same number, and writes the same files
        with suppress(*OUTAGES):
            for future, attempt in self._running.items():
                values = future.result()
                if values["state"] != "done":  # a clean stop does not count as an attempt
                    values = {"state": "queued", "attempt": attempt.task.attempt - 1}
                with self._store.transaction() as db:
                    documents.write_if_held(db, attempt.task, lease_expires_at=None, **values)

    async def submit(
        self, request: Request, key: Key, name: str, content: bytes, choice: ModelChoice, split: SplitMode = "auto"
    ) -> tuple[DocumentTask, str]:
        """Queue a file, and return its row and the secret that fetches its result. A bad file is refused now."""
        return await self._service.run_uncharged(
            key, request, len(content), lambda caller: self._submit(key, name, content, choice, split, caller)
        )

    def result(self, task: DocumentTask) -> FileResponse:
        if task.state == "failed":
            raise Conflict(f"{task.name} could not be translated. {task.error}")
        if task.state != "done":
            raise Conflict(f"{task.name} is not translated yet. Ask again when its state is 'done'.")
        name = Path(task.name.replace("\\", "/"))
        ending = ".po" if name.suffix.lower() == ".pot" else name.suffix
        # Never as a page, which would run in the dashboard's origin.
        return FileResponse(
            self._result(task),
            media_type="application/octet-stream",
            filename=f"{name.stem}.{task.target_language}{ending}",
        )

    def warnings(self, task: DocumentTask, limit: int, offset: int) -> list[DocumentWarning]:
        """Return a page of all its warnings, in the order of the file."""
        if offset >= sum(task.warning_counts.values()):
            return []
        with self._warnings_file(task).open("rb") as lines:
            return [DocumentWarning.model_validate_json(line) for line in islice(islice(lines, offset, None), limit)]

    def delete(self, document_id: str, key: Key) -> None:
        with self._store.transaction() as db:
            documents.remove(db, documents.get(db, document_id, key).id)
            audit.note(db, key, "document.delete", document_id)
        self._store.artifacts.remove([document_key(document_id)])
        self._woken.set()

    def _submit(
        self, key: Key, name: str, content: bytes, choice: ModelChoice, split: SplitMode, caller: Caller
    ) -> tuple[DocumentTask, str]:
        with self._store.transaction() as db:
            _require_room_to_wait(db, key)
        if len(content) > MAX_DOCUMENT_BYTES:
            raise InputError(f"A document may have at most {MAX_DOCUMENT_BYTES:,} bytes. Split it.")
        document = open_document(name, content)
        texts = document.source_texts()
        chosen = self._choose(key, choice, document, texts)
        if fields := chosen.found.version.fields:
            raise InputError(
                f"{chosen.reference} reads the fields {', '.join(fields)}, which a document does not have."
            )
        require_languages(document, texts, chosen.languages)
        secret = secrets.token_hex(32)
        task = DocumentTask(
            id=new_id(),
            name=name,
            model=chosen.reference,
            glossary_id=chosen.glossary.id if chosen.glossary else None,
            declared_source_language=chosen.languages.source,
            target_language=chosen.languages.target,
            characters=sum(len(unit.text) for unit in document.units(chosen.languages)),
            split=split,
            key_id=key.id,
            secret_digest=keys.digest(secret),
        )
        caller.heartbeat()  # a sender who has gone would never learn its id
        self._add(key, task, content)
        self._woken.set()
        return task, secret

    def _add(self, key: Key, task: DocumentTask, content: bytes) -> None:
        """Store a document's file, its row and its charge, or none of them."""
        self._store.artifacts.require_room()
        charging = self._service.meter.charging_in_database(key, task.characters)
        with charging, adding(self._store, document_key(task.id)) as db:
            (folder := self._folder(task)).mkdir(parents=True)
            (folder / "source").write_bytes(content)
            for path in (folder / "source", folder, folder.parent):
                sync(path)

            # What was checked before the file was parsed may have changed since. It cannot until this commits.
            advisory_lock(db, "pins")
            keys.require_valid(db, key)
            _require_room_to_wait(db, key)
            models.resolve(db, task.model)
            if task.glossary_id:
                glossaries.get(db, task.glossary_id)
            documents.add(db, task)

    def _choose(self, key: Key, choice: ModelChoice, document: TranslatableDocument, texts: list[str]) -> Selection:
        """Choose the model. What the file declares goes before detection, which short labels can mislead."""
        if not choice.known_source and (source := declared_source_language(document, texts)):
            with suppress(Invalid):  # `require_languages` will say it better
                return self._service.choose(key, choice.model_copy(update={"source": source}))
        return self._service.choose(key, choice.model_copy(update={"source": choice.source or "auto"}), texts)

    def _supervise(self) -> None:
        purged = -float(_PURGE_SECONDS)
        while not self._stopped:
            self._woken.clear()
            try:
                self._record()
                self._start_more()
                if time.monotonic() - purged > _PURGE_SECONDS:
                    purged = time.monotonic()
                    self._purge()
            except OUTAGES:
                pass  # requests say so
            except Exception:
                log.exception("Could not look after the documents.")
            self._woken.wait(min(self._store.settings.lease_seconds / 6, 1))

    def _purge(self) -> None:
        with self._store.transaction() as db:
            documents.delete_expired(db)
        trash.sweep(self._store)
        documents.remove_abandoned_folders(self._store)

    def _record(self) -> None:
        for future, attempt in list(self._running.items()):
            with self._store.transaction() as db:
                lease = now(db) + timedelta(seconds=self._store.settings.lease_seconds)
                ended = future.done()
                values = future.result() if ended else {"fraction": attempt.caller.share_done}
                attempt.caller.gone |= not documents.write_if_held(db, attempt.task, lease_expires_at=lease, **values)
            if ended:
                del self._running[future]

    def _start_more(self) -> None:
        """Fill the free places. When there are none, a key that has no document in translation still gets one."""
        while len(self._running) < MAX_OVERDRAFT * _AT_ONCE:
            is_full = len(self._running) >= _AT_ONCE
            with self._store.transaction() as db:
                task = documents.claim(db, self._store.settings.lease_seconds, only_of_idle_keys=is_full)
            if task is None:
                return
            attempt = _Attempt(task, Caller(task.key_id))
            future = self._pool.submit(self._run, attempt)
            self._running[future] = attempt
            future.add_done_callback(lambda _: self._woken.set())

    def _run(self, attempt: _Attempt) -> dict[str, Any]:
        """Translate a document, and return the new values of its row."""
        try:
            max_attempts = self._store.settings.max_attempts
            if attempt.task.attempt > max_attempts:
                raise InputError(f"The service stopped {max_attempts} times while translating it. Try a smaller part.")
            attempt.caller.begin()
            warnings = self._translate(attempt)
            return {
                "state": "done",
                "fraction": 1,
                "warnings": [str(warning) for warning in warnings[:_LISTED_WARNINGS]],
                "warning_details": [warning.model_dump() for warning in warnings[:_LISTED_WARNINGS]],
                "warning_counts": dict(Counter(warning.code for warning in warnings).most_common()),
            }
        except (ClientDisconnect, *OUTAGES):
            return {"state": "queued"}  # when its lease ends, if it is still there
        except (InputError, Refusal) as error:
            return {"state": "failed", "error": str(error)}
        except BaseException as error:  # a panic in a Rust library is no Exception, and would end the supervisor
            if not attempt.caller.gone:
                log.exception("Could not translate the document %s.", attempt.task.id)
            return {"state": "failed", "error": f"It crashed with {type(error).__name__}. The server's log has more."}

    def _translate(self, attempt: _Attempt) -> list[DocumentWarning]:
        """Write the translated file and the file of its warnings, and return those."""
        task = attempt.task
        document = open_document(task.name, (self._folder(task) / "source").read_bytes())
        options = document.options.model_copy(update={"split": task.split})
        languages = LanguagePair(source=task.source_language, target=task.target_language)
        choice = ModelChoice(
            model=task.model, source=languages.source, target=languages.target, glossary=task.glossary_id
        )
        pinned = choice.model_copy(update={"model": self._service.choose(None, choice).found.pinned})

        def translate(texts: list[str], syntaxes: list[MessageSyntax]) -> list[Translation]:
            # Again, so that its checkpoint counts as in service for as long as the document takes.
            chosen = self._service.choose(None, pinned)
            pipeline = self._service.pipeline(chosen, options, attempt.caller)
            return pipeline.translate(texts, options, self._service.glossary(chosen), syntaxes=syntaxes)

        translations, done = list[UnitTranslation](), 0
        for units in batch_units(document.units(languages)):
            attempt.caller.begin_part(done, size := sum(len(unit.text) for unit in units), task.characters)
            translations += translate_units(units, options, languages, translate)
            done += size

        content, warnings = document.write(translations, languages)
        self._result(task).write_bytes(content)
        self._warnings_file(task).write_bytes(
            "".join(f"{warning.model_dump_json()}\n" for warning in warnings).encode()
        )
        for path in (self._result(task), self._warnings_file(task), self._folder(task)):
            sync(path)  # before the row says that it is done
        prometheus.count_warning_codes(warning.code for warning in warnings)
        return warnings

    def _folder(self, task: DocumentTask) -> Path:
        return self._store.artifacts.path(document_key(task.id))

    def _result(self, task: DocumentTask) -> Path:
        return self._folder(task) / f"result-{task.attempt}"

    def _warnings_file(self, task: DocumentTask) -> Path:
        return self._folder(task) / f"warnings-{task.attempt}.jsonl"


def _require_room_to_wait(db: Session, key: Key) -> None:
    unfinished = documents.unfinished_by_key(db)
    if not has_room(unfinished, key.id, 1, MAX_UNFINISHED):
        total, own = sum(unfinished.values()), unfinished.get(key.id, 0)
        raise overloaded(f"{total} documents are waiting, {own} of them this key's.", 10)


def warning_fields(task: DocumentTask) -> dict[str, Any]:
    """Return what we add to another service's answer about a document, which is nothing if it has no warnings."""
    return {"warnings": task.warning_details, "warning_counts": task.warning_counts} if task.warning_counts else {}


async def _queue(request: Request) -> DocumentQueue:
    queue: DocumentQueue = request.app.state.documents
    return queue


DocumentQueueDep = Annotated[DocumentQueue, Depends(_queue)]
