"""The corpora that a submission stores for its job, such as those that a tuning takes from a translation memory."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy.orm import Session

from tolmach.ml.core.folders import atomic_folder
from tolmach.ml.data.corpora.corpus import MANIFEST, Example, write_records
from tolmach.ml.tasks.catalog import NamedMemory, StoredEntry
from tolmach.store import trash
from tolmach.store.artifacts import DRAFT_PREFIX, Artifacts, corpus_root
from tolmach.store.installation import Store
from tolmach.store.tables import Corpus, new_id


class NewCorpora:
    """Adds corpora within one transaction, in folders that have been reserved before it began."""

    def __init__(self, db: Session, artifacts: Artifacts, folders: dict[str, str]) -> None:
        """`folders` has the storage key of each reserved folder, by the id of the corpus that may get it."""
        self.db = db
        self._artifacts = artifacts
        self._unused = dict(folders)

    def add(self, name: str, memory: NamedMemory, entries: Sequence[StoredEntry]) -> None:
        """Store a memory's entries as a corpus that is ready."""
        corpus_id, folder = self._unused.popitem()
        storage_key = f"{folder}/1"
        examples = (Example(line, entry.source, entry.target) for line, entry in enumerate(entries, 1))
        self._artifacts.require_room()
        with atomic_folder(self._artifacts.path(storage_key)) as draft:
            manifest = write_records(draft, examples, memory.languages)
            (draft / MANIFEST).write_text(manifest.model_copy(update={"memory_id": memory.id}).model_dump_json())
        corpus = Corpus(
            id=corpus_id,
            name=name,
            state="ready",
            source_language=memory.languages.source,
            target_language=memory.languages.target,
            size=len(entries),
            file_ids=[],
            storage_key=storage_key,
            memory_corpus_ids=sorted({entry.corpus_id for entry in entries if entry.corpus_id}),
        )
        self.db.add(corpus)
        self.db.flush()


@contextmanager
def transaction(store: Store, max_corpora: int) -> Iterator[NewCorpora]:
    """Open a transaction that can add so many corpora. Their files stay only if it commits."""
    folders = {corpus_id: corpus_root(corpus_id) for corpus_id in _new_ids(max_corpora)}
    with trash.transaction_with_file(store, *folders.values()) if folders else store.transaction() as db:
        yield NewCorpora(db, store.artifacts, folders)


@contextmanager
def dry_run(store: Store, max_corpora: int) -> Iterator[NewCorpora]:
    """Open a transaction that can add so many corpora, and that leaves neither rows nor files."""
    folders = {corpus_id: DRAFT_PREFIX + corpus_id for corpus_id in _new_ids(max_corpora)}
    try:
        with store.transaction() as db:
            yield NewCorpora(db, store.artifacts, folders)
            db.rollback()
    finally:
        store.artifacts.remove(folders.values())


def _new_ids(count: int) -> list[str]:
    return [new_id() for _ in range(count)]
