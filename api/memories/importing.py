"""Creating a memory and filling it. A small import is done within its request, and a large one by a worker."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice

from sqlalchemy.orm import Session

from tolmach.api.memories import access, service
from tolmach.api.memories.schemas import MAX_ENTRIES, MemoryImportView, MemoryView, NewImport, NewMemory, Sources
from tolmach.api.memories.selection import languages_of
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.memory_entries import SourcedEntry
from tolmach.ml.data.corpora.corpus import Corpus
from tolmach.ml.data.corpora.memories import MemorySources, corpus_in_direction
from tolmach.ml.data.corpora.report import ImportReport
from tolmach.ml.data.files.input_file import FileLimits, InputFile
from tolmach.ml.data.files.lines import TextFile
from tolmach.store import corpora, files
from tolmach.store.auth import audit
from tolmach.store.errors import Conflict
from tolmach.store.installation import Store
from tolmach.store.memories import entries, imports, memories
from tolmach.store.projects import storage
from tolmach.store.sql import locks
from tolmach.store.sql.database import now
from tolmach.store.tables import Key, MemoryImport, TranslationMemory

MAX_SMALL_BYTES = 2_000_000  # of the sources of an import that is done within its request, unpacked
_MAX_SMALL_MEMBERS = 30  # of a zip archive or a workbook


@dataclass(frozen=True)
class _Reading:
    """What a request has found out about its sources. `entries` is None if they are left to a worker."""

    corpus_ids: list[str]
    entries: list[SourcedEntry] | None = None
    report: ImportReport = field(default_factory=ImportReport)


def create(store: Store, key: Key, new_memory: NewMemory) -> MemoryView:
    """Create a memory, fill it or have it filled, and describe it."""
    languages = LanguagePair(source=new_memory.source_language, target=new_memory.target_language)

    def add_row(db: Session) -> TranslationMemory:
        memory = memories.create(db, new_memory.name, languages.source, languages.target)
        audit.note(db, key, "memory.add", memory.name)
        return memory

    if not (new_memory.corpora or new_memory.files):
        storage.require_room(store)
        with store.transaction() as db:
            locks.prevent_deletions(db)
            return service.describe(db, key, add_row(db))
    memory, _ = _import(store, key, new_memory, languages, add_row, is_new=True)
    return memory


def fill(store: Store, key: Key, name: str, new_import: NewImport) -> MemoryImportView:
    """Add the pairs of corpora and uploads to a memory, or have them added, and describe the import."""
    with store.snapshot() as db:
        memory = memories.get(db, name)
        access.require_write(db, key, memory)
    languages = languages_of(memory)

    def lock_row(db: Session) -> TranslationMemory:
        memory = memories.get(db, name)
        entries.lock(db, memory)
        access.require_write(db, key, memory)
        memories.require_idle(memory)
        if languages_of(memory) != languages:
            raise Conflict(f"The memory {name!r} has been replaced this moment. Look at it again.")
        audit.note(db, key, "memory.import", name)
        return memory

    _, row = _import(store, key, new_import, languages, lock_row, is_new=False)
    return MemoryImportView.model_validate(row)


def _import(
    store: Store,
    key: Key,
    sources: Sources,
    languages: LanguagePair,
    locked_memory: Callable[[Session], TranslationMemory],
    is_new: bool,
) -> tuple[MemoryView, MemoryImport]:
    """Read small sources first, so that a faulty one changes nothing. Then commit the memory with its import."""
    reading = _read(store, sources, languages)
    storage.require_room(store, sum(sourced.entry.num_bytes for sourced in reading.entries or []) or 1)
    with store.transaction() as db:
        locks.prevent_deletions(db)
        corpus_rows = [corpora.get_ready(db, name) for name in sources.corpora]
        if [corpus.id for corpus in corpus_rows] != reading.corpus_ids:
            raise Conflict("One of the corpora has been replaced this moment. Send the request again.")
        uploads = [files.get(db, file_id) for file_id in sources.files]
        memory = locked_memory(db)
        options = sources.options.model_dump(exclude_none=True) if sources.options else {}
        row = imports.create(db, memory, key, corpus_rows, uploads, options)
        if reading.entries is not None:
            reading.report.skip(imports.OUTDATED, count=imports.write(db, row, reading.entries))
            row.total = row.written = len(reading.entries)
            row.state, row.report, row.finished_at = "done", reading.report.model_dump(), now(db)
            memory.state = "ready"
        elif is_new or memory.state == "failed":
            memory.state = "importing"
        view = service.describe(db, key, memory)
    if reading.entries is None:
        store.wake_ups.send("short")
    return view, row


def _read(store: Store, sources: Sources, languages: LanguagePair) -> _Reading:
    """Check that the corpora can fill a memory of these languages, and read all the sources if they are small."""
    with store.snapshot() as db:
        corpus_rows = [corpora.get_ready(db, name) for name in sources.corpora]
        folders = [corpora.folder(db, name, store.artifacts) for name in sources.corpora]
        uploads = [files.get(db, file_id) for file_id in sources.files]
    corpus_ids = [corpus.id for corpus in corpus_rows]
    texts = [TextFile(store.artifacts.path(upload.storage_key), upload.name) for upload in uploads]
    settings = store.settings
    limits = FileLimits(
        settings.max_line_characters, settings.max_unpacked_bytes, settings.max_unpack_ratio, settings.max_xml_depth
    )
    try:
        opened = {
            corpus.id: corpus_in_direction(Corpus(folder), languages, corpus.name)
            for corpus, folder in zip(corpus_rows, folders, strict=True)
        }
        corpus_bytes = sum(path.stat().st_size for folder in folders for path in folder.iterdir())
        if not _unpack_to_at_most(MAX_SMALL_BYTES - corpus_bytes, texts, limits):
            return _Reading(corpus_ids)
        memory_sources = MemorySources(opened, texts, languages, limits, sources.options)
        first_entries = list(islice(memory_sources.entries(), MAX_ENTRIES + 1))
    except FileNotFoundError:
        raise Conflict("One of the corpora or files has been deleted this moment. Look at them again.") from None
    if len(first_entries) > MAX_ENTRIES:
        return _Reading(corpus_ids)
    return _Reading(corpus_ids, first_entries, memory_sources.report)


def _unpack_to_at_most(num_bytes: int, texts: list[TextFile], limits: FileLimits) -> bool:
    """Return whether the files together have no more than these bytes once they are unpacked."""
    if sum(text.path.stat().st_size for text in texts) > num_bytes:
        return False
    for text in texts:
        upload = InputFile(text.path, text.name, limits)
        parts = upload.members() if upload.is_zip() else [upload]
        if len(parts) > _MAX_SMALL_MEMBERS:
            return False
        for part in parts:
            try:
                with part.open() as stream:
                    num_bytes -= len(stream.read(num_bytes + 1))
            except InputError:
                if part is upload:
                    raise
                return False  # the member may be one that is never read, such as a workbook's picture
            if num_bytes < 0:
                return False
    return True
