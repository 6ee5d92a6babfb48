"""Filling a translation memory from corpora and uploads that are too large for a request, under a lease."""

import json
import logging
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import IO

from tolmach.ml.core.errors import InputError, is_disk_full
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.memory_entries import SignedEntry, SourcedEntry
from tolmach.ml.data.corpora.corpus import Corpus
from tolmach.ml.data.corpora.memories import MemorySources, corpus_in_direction
from tolmach.ml.data.corpora.options import ReadingOptions
from tolmach.ml.data.corpora.report import ImportReport
from tolmach.ml.data.files.lines import TextFile
from tolmach.store import corpora, files, tenancy
from tolmach.store.errors import Refusal
from tolmach.store.installation import Store
from tolmach.store.memories import imports, memories
from tolmach.store.projects import storage
from tolmach.store.sql import locks
from tolmach.store.sql.database import OUTAGES
from tolmach.store.tables import MemoryImport, TranslationMemory
from tolmach.workers.imports import import_limits

BATCH_ENTRIES = 1000

log = logging.getLogger(__name__)


def import_next_memory(store: Store, shutting_down: threading.Event) -> bool:
    """Claim a waiting import of a memory and carry it out. Return False if none was waiting.

    All pairs are read before the first is written, so a faulty file leaves the memory as it was.
    """
    with tenancy.across_projects(), store.transaction() as db:
        row = imports.claim(db, store.settings.lease_seconds)
    if row is None:
        return False
    with tenancy.within(row.project):
        try:
            _carry_out(store, row, shutting_down)
        except OUTAGES:
            raise  # the lease runs out, and the import goes on afterwards
        except Exception as error:
            with store.transaction() as db:
                imports.finish(db, row, _explain(error))
    return True


def _carry_out(store: Store, row: MemoryImport, shutting_down: threading.Event) -> None:
    lease_seconds = store.settings.lease_seconds
    store.artifacts.require_room()
    sources = _open_sources(store, row)
    # It has no name, so not even a crash leaves its text behind.
    with tempfile.TemporaryFile("w+", encoding="utf-8", dir=store.artifacts.root) as spool:
        with ThreadPoolExecutor(1) as pool:
            reading = pool.submit(_spool, sources, spool)
            while wait([reading], timeout=lease_seconds / 6).not_done:
                with suppress(*OUTAGES), store.transaction() as db:
                    imports.LEASES.renew(db, row, lease_seconds)
        total, num_bytes = reading.result()
        if not row.written:
            storage.require_room(store, num_bytes)
        report = ImportReport.model_validate(row.report) if row.written and row.report else sources.report
        written = row.written
        remaining = _unspool(spool, start=written)
        while batch := list(islice(remaining, BATCH_ENTRIES)):
            store.artifacts.require_room()
            with store.transaction() as db:
                locks.prevent_deletions(db)
                if shutting_down.is_set():
                    imports.LEASES.release(db, row)
                    return
                written += len(batch)
                if not imports.LEASES.renew(db, row, lease_seconds, written=written, total=total):
                    return  # the memory has been deleted, or another worker has the import
                report.skip(imports.OUTDATED, count=imports.write(db, row, batch))
                imports.LEASES.renew(db, row, lease_seconds, report=report.model_dump())
            memories.let_others_write(store)
    with store.transaction() as db:
        imports.LEASES.renew(db, row, lease_seconds, total=total, report=report.model_dump())
    with store.transaction() as db:
        imports.finish(db, row)


def _open_sources(store: Store, row: MemoryImport) -> MemorySources:
    with store.snapshot() as db:
        memory = db.get(TranslationMemory, row.memory_id)
        if memory is None:
            raise InputError("The memory has been deleted.")
        folders = {name: corpora.folder(db, name, store.artifacts) for name in row.corpora.values()}
        uploads = [files.get(db, file_id) for file_id in row.files]
    languages = LanguagePair(source=memory.source_language, target=memory.target_language)
    return MemorySources(
        {id: corpus_in_direction(Corpus(folders[name]), languages, name) for id, name in row.corpora.items()},
        [TextFile(store.artifacts.path(upload.storage_key), upload.name) for upload in uploads],
        languages,
        import_limits(store.settings),
        ReadingOptions.model_validate(row.options),
    )


def _spool(sources: MemorySources, spool: IO[str]) -> tuple[int, int]:
    """Write all entries into the file, one a line. Return their number, and the bytes of their texts."""
    total = num_bytes = 0
    for corpus_id, entry in sources.entries():
        authored_at = entry.authored_at and entry.authored_at.isoformat()
        record = [corpus_id, entry.source, entry.target, entry.context, entry.author, authored_at]
        spool.write(json.dumps(record, ensure_ascii=False) + "\n")
        total += 1
        num_bytes += entry.num_bytes
    return total, num_bytes


def _unspool(spool: IO[str], start: int) -> Iterator[SourcedEntry]:
    spool.seek(0)
    for line in islice(spool, start, None):
        corpus_id, source, target, context, author, authored_at = json.loads(line)
        moment = datetime.fromisoformat(authored_at) if authored_at else None
        yield SourcedEntry(corpus_id, SignedEntry(source, target, context, author, moment))


def _explain(error: Exception) -> str:
    """Return why an import has failed, in words for its user. A crash is also logged."""
    if isinstance(error, InputError | Refusal):
        return str(error)
    if is_disk_full(error):
        return "The server's disk is full. Free some space, and fill the memory again."
    log.exception("Could not import into a memory.")
    return f"The import crashed with {type(error).__name__}: {error}"
