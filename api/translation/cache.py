"""The models and glossaries that are loaded, within one budget of memory.

A new checkpoint is simply a new entry, and so is each revision of a glossary in each of its directions.
"""

import ctypes
import gc
import math
import platform
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol, Self, TypeVar, cast
from weakref import WeakValueDictionary, finalize

from cachetools import LRUCache, cached
from sqlalchemy import literal, select
from sqlalchemy.orm import Session

from tolmach.api.concurrency.background import PeriodicThread
from tolmach.api.concurrency.fairness import FairLock
from tolmach.api.glossaries.selection import ChosenGlossary
from tolmach.api.monitoring import prometheus
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora.term_tables import TermTable, terms_for
from tolmach.ml.serving.served_checkpoint import ServedCheckpoint
from tolmach.ml.translation.glossary import Glossary
from tolmach.store import tables, tenancy
from tolmach.store.errors import NotFound
from tolmach.store.installation import Store
from tolmach.store.models.models import ResolvedModel

if TYPE_CHECKING:
    from tolmach.ml.serving.images import ServedImageModel

_Kind = Literal["models", "glossaries"]

# The id and the revision of what is stored. A checkpoint never changes.
_COLUMNS = {
    "models": (tables.Checkpoint.storage_key, literal(0)),
    "glossaries": (tables.Glossary.id, tables.Glossary.revision),
}
_IDS_PER_QUERY = 1000
_TIDY_SECONDS = 1


class _Sized(Protocol):
    @property
    def bytes(self) -> int: ...


S = TypeVar("S", bound=_Sized)


class _CacheKey(NamedTuple):
    kind: _Kind
    id: str  # a checkpoint's storage key, or a glossary's id
    revision: int = 0
    direction: tuple[str, str] | None = None


class ModelCache:
    """Keeps models and glossaries loaded, and evicts the least recently used when together they pass the budget.

    - Each is loaded once, however many threads ask for it, and its loading holds up no other.
    - The last model and the last glossary stay however large they are, or every request would load them again.
    - One that is evicted while a request uses it lives on, and is found again for as long as that lasts.

    Within a `with` block, a thread evicts those whose rows have been deleted or edited, by whichever process.
    """

    def __init__(self, store: Store, gpu: str | None) -> None:
        self._store = store
        self._gpu = gpu
        self._max_bytes = store.settings.model_cache_megabytes * 10**6
        self._lock = threading.RLock()
        # `LRUCache` would measure an entry only when it is added, but a model loads its parts later. So `_trim` evicts.
        self._entries = LRUCache[_CacheKey, _Sized](maxsize=math.inf)
        # All that anything holds, evicted or not. Reading here does not count as a use.
        self._alive = WeakValueDictionary[_CacheKey, _Sized]()
        once = cached(self._entries, key=lambda key, _load: key, condition=threading.Condition(self._lock))
        self._load_once = once(self._load)
        self._kinds_with_garbage = set[_Kind]()  # loading leaves some, and so does eviction
        self._tidier = PeriodicThread("cache", self.tidy, _TIDY_SECONDS, "Could not tidy the cache of models.")

    def __enter__(self) -> Self:
        self._tidier.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._tidier.stop()

    def text_model(self, model: ResolvedModel) -> ServedCheckpoint:
        """Return a model of text, which loads its engines when they are first needed."""

        def load() -> ServedCheckpoint:
            return ServedCheckpoint(self._folder(model), self._gpu, partial(self._loading_part, model), FairLock())

        return self._get(_CacheKey("models", model.checkpoint.storage_key), load)

    def image_model(self, model: ResolvedModel) -> "ServedImageModel":
        """Return a model of images, loaded whole."""
        from tolmach.ml.serving.images import ServedImageModel

        def load() -> ServedImageModel:
            with reading_checkpoint(self._store, model):
                return ServedImageModel(self._folder(model), FairLock())

        return self._get(_CacheKey("models", model.checkpoint.storage_key), load)

    def glossary(self, chosen: ChosenGlossary) -> Glossary:
        """Return one direction of a glossary, indexed for matching. Raises `NotFound` if it has been deleted.

        It has the chosen revision's terms, or those of a later one.
        """
        source, target = direction = chosen.source_language, chosen.target_language

        def load() -> Glossary:
            with self._store.snapshot() as db:
                stored = db.scalar(select(tables.Glossary.tables).filter_by(id=chosen.id))
            if stored is None:
                raise NotFound("The glossary has just been deleted. `tolmach glossaries` lists the others.")
            terms = terms_for(map(TermTable.model_validate, stored), LanguagePair(source=source, target=target))
            return Glossary(terms.required, terms.forbidden)

        return self._get(_CacheKey("glossaries", chosen.id, chosen.revision, direction), load)

    def tidy(self) -> None:
        """Evict what has been deleted or no longer fits, and give the memory that is free back to the system."""
        with self._lock:
            keys = frozenset(self._entries)
        if keys:
            self._evict(self._store.cached(("deleted", keys), partial(_find_deleted, keys)))
        self._trim()  # a model's tables of spellings grow as it translates
        kinds = self._kinds_with_garbage.copy()
        self._kinds_with_garbage -= kinds
        if "models" in kinds:
            gc.collect()  # their parts refer to each other
        if kinds and platform.libc_ver()[0] == "glibc":  # which would keep freed memory for the process
            ctypes.CDLL(None).malloc_trim(0)

    def _get(self, key: _CacheKey, load: Callable[[], S]) -> S:
        """Return the entry under the key. If there is none, `load` it, and make room for it."""
        with self._lock:
            if key in self._entries:
                return cast(S, self._entries[key])
        entry = self._load_once(key, load)
        self._kinds_with_garbage.add(key.kind)
        self._trim()
        return cast(S, entry)

    def _load(self, key: _CacheKey, load: Callable[[], _Sized]) -> _Sized:
        """Return the evicted entry that a request still holds, or else load a new one."""
        entry = self._alive.get(key)
        if entry is None:
            entry = self._alive[key] = load()
            finalize(entry, self._kinds_with_garbage.add, key.kind)  # a request may hold it long after its eviction
        return entry

    @contextmanager
    def _loading_part(self, model: ResolvedModel) -> Iterator[None]:
        """Surround a cached model's loading of a further part, such as an engine, and then make room for that."""
        with reading_checkpoint(self._store, model):
            yield
        self._kinds_with_garbage.add("models")
        self._trim()

    def _trim(self) -> None:
        """Measure the entries, and evict the least recently used until they fit or only one of each kind is left."""
        # These references keep what is evicted alive until the lock is free, since an engine waits for its threads.
        with self._lock:
            entries = {key: self._alive[key] for key in self._entries}
        sizes = {key: entry.bytes for key, entry in entries.items()}
        with self._lock:
            sizes = {key: size for key, size in sizes.items() if key in self._entries}
            for key in self._pop_surplus(sizes):
                del sizes[key]
                self._kinds_with_garbage.add(key.kind)
        for kind in _COLUMNS:
            prometheus.CACHE_BYTES.labels(kind).set(sum(size for key, size in sizes.items() if key.kind == kind))

    def _pop_surplus(self, sizes: dict[_CacheKey, int]) -> list[_CacheKey]:
        """Remove entries until those with these sizes fit, and return their keys. The caller holds the lock."""
        excess = sum(sizes.values()) - self._max_bytes
        counts = Counter(key.kind for key in self._entries)
        evicted, spared = [], {}
        while excess > 0 and self._entries:
            key, entry = self._entries.popitem()
            if counts[key.kind] == 1 or key not in sizes:  # the last of its kind, or one that has only just come
                spared[key] = entry
            else:
                evicted.append(key)
                counts[key.kind] -= 1
                excess -= sizes[key]
        self._entries.update(spared)
        return evicted

    def _evict(self, keys: Collection[_CacheKey]) -> None:
        with self._lock:
            evicted = [self._entries.pop(key, None) for key in keys]
        self._kinds_with_garbage.update(key.kind for key in keys)
        evicted.clear()  # outside the lock, because an engine waits for its threads to end

    def _folder(self, model: ResolvedModel) -> Path:
        return self._store.artifacts.path(model.checkpoint.storage_key)


@contextmanager
def reading_checkpoint(store: Store, model: ResolvedModel) -> Iterator[None]:
    """Surround the reading of a checkpoint's files. If that fails because it has been deleted, raise `NotFound`.

    Rows go before files, so only a checkpoint that still has its row can be damaged.
    """
    try:
        yield
    except Exception:
        with store.snapshot() as db:
            is_deleted = bool(_find_deleted([_CacheKey("models", model.checkpoint.storage_key)], db))
        if is_deleted:
            advice = "`tolmach models` lists the others."
            raise NotFound(f"The model {model.label} has just been deleted. {advice}") from None
        raise


@tenancy.across_projects()  # a model may be borrowed
def _find_deleted(keys: Collection[_CacheKey], db: Session) -> list[_CacheKey]:
    """Return those keys whose checkpoint or glossary has no row, or has one of another revision."""
    stored = set[tuple[str, str, int]]()
    for kind, (id_column, revision_column) in _COLUMNS.items():
        ids = [key.id for key in keys if key.kind == kind]
        for start in range(0, len(ids), _IDS_PER_QUERY):
            query = select(id_column, revision_column).where(id_column.in_(ids[start : start + _IDS_PER_QUERY]))
            stored.update((kind, stored_id, revision) for stored_id, revision in db.execute(query))
    return [key for key in keys if (key.kind, key.id, key.revision) not in stored]
