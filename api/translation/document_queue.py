"""Documents, translated in the background by the API's own models, in turn with the requests."""

import logging
import secrets
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Self

from fastapi import Depends, Request
from fastapi.responses import FileResponse
from starlette.requests import ClientDisconnect

from tolmach.api.translation.batching import Caller
from tolmach.api.translation.choosing import Choice
from tolmach.api.translation.service import TranslationService, overloaded
from tolmach.ml.corpora.stored import Languages
from tolmach.ml.errors import InputError
from tolmach.ml.folders import atomic_folder
from tolmach.ml.translation.documents.kinds import open_document
from tolmach.ml.translation.documents.units import batches
from tolmach.store import audit, documents, keys, trash
from tolmach.store.artifacts import document_key
from tolmach.store.database import OUTAGES, now
from tolmach.store.errors import Conflict, Refusal
from tolmach.store.tables import DocumentTask, Key, new_id

MAX_DOCUMENT_BYTES = 5_000_000
MAX_UNFINISHED = 100
_AT_ONCE = 4
_LISTED_WARNINGS = 100
_PURGE_SECONDS = 3600

log = logging.getLogger(__name__)


@dataclass
class _Work:
    task: DocumentTask
    caller: Caller = field(default_factory=Caller)
    done: int = 0  # characters, before the present batch
    present: int = 0

    @property
    def fraction(self) -> float:
        return (self.done + self.present * self.caller.share_done) / (self.task.characters or 1)


class DocumentQueue:
    """The rows are the queue, so a restart or another API process takes up what one has left."""

    def __init__(self, service: TranslationService) -> None:
        self._service, self._store = service, service.store
        self._pool = ThreadPoolExecutor(_AT_ONCE, "document")
        self._running: dict[Future[dict[str, Any]], _Work] = {}
        self._woken, self._stopped = threading.Event(), False
        self._thread = threading.Thread(target=self._supervise, name="documents")

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped = True
        self._woken.set()
        self._thread.join()
        with suppress(*OUTAGES), self._store.transaction() as db:
            for work in self._running.values():  # a clean stop does not count as an attempt
                work.caller.gone = True
                documents.write_if_held(
                    db, work.task, state="queued", lease_expires_at=None, attempt=work.task.attempt - 1
                )
        self._pool.shutdown()

    async def submit(
        self, request: Request, key: Key, name: str, content: bytes, choice: Choice
    ) -> tuple[DocumentTask, str]:
        """With the secret that fetches its result. A file that cannot be read is refused now."""
        return await self._service.run(request, len(content), lambda _: self._submit(key, name, content, choice))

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

    def delete(self, document_id: str, key: Key) -> None:
        with self._store.transaction() as db:
            db.delete(documents.get(db, document_id, key))
            trash.add(db, [document_key(document_id)])
            audit.note(db, key, "document.delete", document_id)
        self._store.artifacts.remove([document_key(document_id)])
        self._woken.set()

    def _submit(self, key: Key, name: str, content: bytes, choice: Choice) -> tuple[DocumentTask, str]:
        with self._store.transaction() as db:
            if documents.unfinished(db) >= MAX_UNFINISHED:
                raise overloaded(f"{MAX_UNFINISHED} documents are waiting.", 10)
        if len(content) > MAX_DOCUMENT_BYTES:
            raise InputError(f"A document may have at most {MAX_DOCUMENT_BYTES:,} bytes. Split it.")
        document = open_document(name, content, choice.known_source)
        chosen = self._service.choose(
            key, choice.model_copy(update={"source": choice.source or "auto"}), document.sample()
        )
        if fields := chosen.found.version.fields:
            raise InputError(
                f"{chosen.reference} reads the fields {', '.join(fields)}, which a document does not have."
            )
        secret = secrets.token_hex(32)
        document.require_languages(chosen.languages)
        task = DocumentTask(
            id=new_id(),
            name=name,
            model=chosen.reference,
            glossary_id=chosen.glossary.id if chosen.glossary else None,
            source_language=chosen.languages.source,
            target_language=chosen.languages.target,
            characters=sum(len(unit.text) for unit in document.units),
            key_id=key.id,
            secret_digest=keys.digest(secret),
        )
        self._store.artifacts.require_room()
        with self._service.meter.charging(key, task.characters):
            with atomic_folder(self._folder(task)) as draft:
                (draft / "source").write_bytes(content)
            with self._store.transaction() as db:
                db.add(task)
        self._woken.set()
        return task, secret

    def _supervise(self) -> None:
        purged = -float(_PURGE_SECONDS)
        while not self._stopped:
            self._woken.clear()
            try:
                self._record()
                self._start_more()
                if time.monotonic() - purged > _PURGE_SECONDS:
                    with self._store.transaction() as db:
                        expired, purged = documents.delete_expired(db), time.monotonic()
                    self._store.artifacts.remove(map(document_key, expired))
            except OUTAGES:
                pass  # requests say so
            except Exception:
                log.exception("Could not look after the documents.")
            self._woken.wait(min(self._store.settings.lease_seconds / 6, 1))

    def _record(self) -> None:
        for future, work in list(self._running.items()):
            with self._store.transaction() as db:
                lease = now(db) + timedelta(seconds=self._store.settings.lease_seconds)
                news = future.result() if (ended := future.done()) else {"fraction": work.fraction}
                work.caller.gone |= not documents.write_if_held(db, work.task, lease_expires_at=lease, **news)
            if ended:
                del self._running[future]

    def _start_more(self) -> None:
        while len(self._running) < _AT_ONCE:
            with self._store.transaction() as db:
                if (task := documents.claim(db, self._store.settings.lease_seconds)) is None:
                    return
            future = self._pool.submit(self._attempt, work := _Work(task))
            self._running[future] = work
            future.add_done_callback(lambda _: self._woken.set())

    def _attempt(self, work: _Work) -> dict[str, Any]:
        """The new values of its row."""
        try:
            if work.task.attempt > (most := self._store.settings.max_attempts):
                raise InputError(f"The service stopped {most} times while translating it. Try a smaller part.")
            return {"state": "done", "fraction": 1, "warnings": self._translate(work)}
        except (ClientDisconnect, *OUTAGES):
            return {"state": "queued"}  # when its lease ends, if it is still there
        except (InputError, Refusal) as error:
            return {"state": "failed", "error": str(error)}
        except Exception as error:
            if not work.caller.gone:
                log.exception("Could not translate the document %s.", work.task.id)
            return {"state": "failed", "error": f"It crashed with {type(error).__name__}. The server's log has more."}

    def _translate(self, work: _Work) -> list[str]:
        task = work.task
        document = open_document(task.name, (self._folder(task) / "source").read_bytes(), task.source_language)
        choice = Choice(
            model=task.model, source=task.source_language, target=task.target_language, glossary=task.glossary_id
        )
        chosen = self._service.choose(None, choice)
        outputs, warnings = [], []
        for units in batches(document.units):
            work.caller.share_done, work.present = 0, sum(len(unit.text) for unit in units)
            # Again, so that its checkpoint counts as in service for as long as the document takes.
            chosen = self._service.choose(None, choice.model_copy(update={"model": chosen.found.pinned}))
            _, found = self._service.translate(chosen, [unit.text for unit in units], document.options, work.caller)
            outputs += [own.text for own in found]
            warnings += [
                f"{unit.place}: {own}" for unit, answer in zip(units, found, strict=True) for own in answer.warnings
            ]
            del warnings[_LISTED_WARNINGS:]
            work.done, work.present = work.done + work.present, 0
        languages = Languages(source=task.source_language, target=task.target_language)
        self._result(task).write_bytes(document.write(outputs, languages))
        return warnings

    def _folder(self, task: DocumentTask) -> Path:
        return self._store.artifacts.path(document_key(task.id))

    def _result(self, task: DocumentTask) -> Path:
        return self._folder(task) / f"result-{task.attempt}"


async def _queue(request: Request) -> DocumentQueue:
    queue: DocumentQueue = request.app.state.documents
    return queue


Documents = Annotated[DocumentQueue, Depends(_queue)]
