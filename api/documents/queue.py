"""Translating the queued documents in the background, with the API's own models and in turn with its requests."""

import logging
import math
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from starlette.requests import ClientDisconnect

from tolmach.api.concurrency.background import PeriodicThread
from tolmach.api.concurrency.fairness import MAX_OVERDRAFT
from tolmach.api.documents.files import DocumentFiles
from tolmach.api.documents.segments import languages_of, store_segments
from tolmach.api.documents.translator import DocumentTranslator, options_of, stored_memory
from tolmach.api.documents.warnings import row_values, write_warnings
from tolmach.api.monitoring import prometheus
from tolmach.api.translation.caller import Caller
from tolmach.api.translation.service import TranslationService
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.folders import sync
from tolmach.ml.translation.documents.document import DocumentWarning, UnitTranslation, batch_units, translate_units
from tolmach.ml.translation.documents.edits import breaking_matches
from tolmach.ml.translation.documents.formats import open_document
from tolmach.store import documents, tenancy, trash
from tolmach.store.errors import Refusal
from tolmach.store.sql.database import OUTAGES
from tolmach.store.tables import DocumentTask

_RowValues = dict[str, Any]  # by column

_MAX_RUNNING = 4  # documents in translation, beyond which only a key that has none gets one more
_PURGE_SECONDS = 3600

log = logging.getLogger(__name__)


@dataclass
class _Attempt:
    """A document that this process has claimed and is translating."""

    task: DocumentTask
    caller: Caller


class DocumentQueue:
    """Claims queued documents and translates them, on threads that run within a `with` block.

    The rows are the queue, and each claim is a lease, so a restart or another API process takes up what one has left.
    """

    def __init__(self, translation_service: TranslationService) -> None:
        self._translation_service = translation_service
        self._store = translation_service.store
        self._pool = ThreadPoolExecutor(MAX_OVERDRAFT * _MAX_RUNNING, "document")
        self._running: dict[Future[_RowValues], _Attempt] = {}
        self._purged_at = -math.inf
        pause_seconds = min(self._store.settings.lease_seconds / 6, 1)
        self._supervisor = PeriodicThread(
            "documents", self._supervise, pause_seconds, "Could not look after the documents."
        )

    def __enter__(self) -> Self:
        self._supervisor.wake()  # for the documents that an earlier process has left
        self._supervisor.start()
        return self

    @tenancy.across_projects()
    def __exit__(self, *_: object) -> None:
        """Stop translating, and put the unfinished documents back into the queue."""
        self._supervisor.stop()
        for attempt in self._running.values():
            attempt.caller.is_cancelled = True
        self._pool.shutdown()  # first, because the next attempt has the same number, and writes the same files
        with suppress(*OUTAGES):
            for future, attempt in self._running.items():
                values = future.result()
                if values["state"] != "done":  # a clean stop does not count as an attempt
                    values = {"state": "queued", "attempt": attempt.task.attempt - 1}
                with self._store.transaction() as db:
                    documents.release(db, attempt.task, **values)

    def wake(self) -> None:
        """Look at the rows now, because a document has been added or deleted."""
        self._supervisor.wake()

    def _supervise(self) -> None:
        """Record the running documents, start more, and once an hour delete the expired ones."""
        self._record_progress()
        self._start_more()
        if time.monotonic() - self._purged_at > _PURGE_SECONDS:
            self._purged_at = time.monotonic()
            self._purge()

    def _record_progress(self) -> None:
        """Renew each running document's lease, with its progress or its outcome. Cancel one whose lease is lost."""
        for future, attempt in list(self._running.items()):
            with self._store.transaction() as db:
                has_ended = future.done()
                values = future.result() if has_ended else {"fraction": attempt.caller.progress}
                if not documents.renew(db, attempt.task, self._store.settings.lease_seconds, **values):
                    attempt.caller.is_cancelled = True
            if has_ended:
                del self._running[future]

    def _start_more(self) -> None:
        """Claim documents until enough are running. Even then, a key that has none in translation still gets one."""
        while len(self._running) < MAX_OVERDRAFT * _MAX_RUNNING:
            is_full = len(self._running) >= _MAX_RUNNING
            with self._store.transaction() as db:
                task = documents.claim(db, self._store.settings.lease_seconds, only_of_idle_keys=is_full)
            if task is None:
                return
            attempt = _Attempt(task, Caller(task.key_id))
            future = self._pool.submit(self._run, attempt)
            self._running[future] = attempt
            future.add_done_callback(lambda _: self.wake())

    def _purge(self) -> None:
        """Delete the documents that have expired, and any folder that never had a row."""
        with self._store.transaction() as db:
            documents.delete_expired(db)
        trash.sweep(self._store)
        documents.remove_abandoned_folders(self._store)

    def _run(self, attempt: _Attempt) -> _RowValues:
        """Translate a document, and return the new values of its row, whether it has succeeded or not."""
        try:
            max_attempts = self._store.settings.max_attempts
            if attempt.task.attempt > max_attempts:
                raise InputError(f"The service stopped {max_attempts} times while translating it. Try a smaller part.")
            attempt.caller.begin()
            with tenancy.within(attempt.task.project):
                warnings = self._translate(attempt)
            counts = Counter[str](warning.code for warning in warnings)
            return {"state": "done", "fraction": 1, **row_values(warnings, counts)}
        except (ClientDisconnect, *OUTAGES):
            return {"state": "queued"}  # when its lease ends, if it is still there
        except (InputError, Refusal) as error:
            return {"state": "failed", "error": str(error)}
        except BaseException as error:  # a panic in a Rust library is no Exception, and would end the supervisor
            if not attempt.caller.is_cancelled:
                log.exception("Could not translate the document %s.", attempt.task.id)
            return {"state": "failed", "error": f"It crashed with {type(error).__name__}. The server's log has more."}

    def _translate(self, attempt: _Attempt) -> list[DocumentWarning]:
        """Translate a document's source file into its other files and its segments. Return the warnings."""
        task = attempt.task
        files = DocumentFiles.of(self._store, task)
        document = open_document(task.name, files.source.read_bytes())
        options, languages, memory = options_of(task), languages_of(task), stored_memory(self._store, task)
        translate = DocumentTranslator(self._translation_service, task, memory, attempt.caller)

        units = document.units(languages)
        translations: list[UnitTranslation] = []
        characters_done = 0
        for batch in batch_units(units):
            characters = sum(len(unit.text) for unit in batch)
            attempt.caller.begin_part(characters_done, characters, task.characters)
            translations += translate_units(batch, options, languages, translate, memory)
            characters_done += characters

        breaking = list(breaking_matches(document, units, translations, languages))
        indexes = iter(breaking)
        for batch in batch_units([units[index] for index in breaking]):
            for translation in translate_units(batch, options, languages, translate.without_memory):
                translations[next(indexes)] = translation

        content, warnings = document.write(translations, languages)
        files.result.write_bytes(content)
        write_warnings(files.warnings, warnings)
        store_segments(self._store, task, document, units, translations, warnings)
        for path in (files.result, files.warnings, files.folder):
            sync(path)  # before the row says that it is done
        prometheus.count_warning_codes(warning.code for warning in warnings)
        return warnings
