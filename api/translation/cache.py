"""The models and glossaries that are loaded, within one budget of memory. A new checkpoint is simply a new entry."""

import ctypes
import gc
import logging
import platform
import threading
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol, Self, TypeVar, cast
from weakref import WeakValueDictionary, finalize

from sqlalchemy import select
from sqlalchemy.orm import Session

from tolmach.api.concurrency.fairness import FairLock
from tolmach.api.monitoring import prometheus
from tolmach.ml.serving.served_model import ServedCheckpoint
from tolmach.ml.translation.glossary import Glossary
from tolmach.store import tables
from tolmach.store.errors import NotFound
from tolmach.store.installation import Store
from tolmach.store.model.models import ResolvedModel
from tolmach.store.sql.database import OUTAGES

if TYPE_CHECKING:
    from tolmach.ml.serving.images import ServedImageModel

Kind = Literal["models", "glossaries"]

_ID_COLUMNS = {"models": tables.Checkpoint.storage_key, "glossaries": tables.Glossary.id}
_IDS_A_QUERY = 1000
_TIDY_SECONDS = 1

log = logging.getLogger(__name__)


class _Loaded(Protocol):
    @property
    def bytes(self) -> int: ...


L = TypeVar("L", bound=_Loaded)


class _Name(NamedTuple):
    kind: Kind
    id: str  # a checkpoint's storage key, or a glossary's id


class ModelCache:
    """The least recently used leave first. The last model and the last glossary stay, however large they are.

    A thread lets go of those whose rows have been deleted, by whichever process.
    """

    def __init__(self, store: Store, gpu: str | None) -> None:
        self._store, self._gpu = store, gpu
        self._max_bytes = store.settings.model_cache_megabytes * 10**6
        self._lock = threading.Lock()
        self._loaded = OrderedDict[_Name, _Loaded]()  # the least recently used first
        self._alive = WeakValueDictionary[_Name, _Loaded]()  # also those that have left, while a request holds them
        self._loading_locks = WeakValueDictionary[_Name, threading.Lock]()
        self._with_garbage = set[Kind]()  # loading leaves some, and so does leaving
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._tidy_often, name="cache")

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._thread.join()

    def model(self, found: ResolvedModel) -> ServedCheckpoint:
        """Return a model of text, which loads its engines when they are first needed."""

        def load() -> ServedCheckpoint:
            return ServedCheckpoint(self._folder(found), self._gpu, partial(self._loading_part, found), FairLock())

        return self._get(_Name("models", found.checkpoint.storage_key), load)

    def image_model(self, found: ResolvedModel) -> "ServedImageModel":
        from tolmach.ml.serving.images import ServedImageModel

        def load() -> ServedImageModel:
            with reading_checkpoint(self._store, found):
                return ServedImageModel(self._folder(found), FairLock())

        return self._get(_Name("models", found.checkpoint.storage_key), load)

    def glossary(self, glossary_id: str) -> Glossary:
        def load() -> Glossary:
            with self._store.transaction() as db:
                entries = db.scalar(select(tables.Glossary.entries).filter_by(id=glossary_id))
            if entries is None:
                raise NotFound("The glossary has just been deleted. `tolmach glossaries` lists the others.")
            return Glossary(entries)

        return self._get(_Name("glossaries", glossary_id), load)

    def tidy(self) -> None:
        """Let go of what has been deleted or no longer fits, and give the memory that is free back to the system."""
        with self._lock:
            names = frozenset(self._loaded)
        if names:
            self._drop(self._store.remembered(("deleted", names), partial(_deleted, names)))
        self._trim()  # a model's tables of spellings grow as it translates
        kinds = self._with_garbage.copy()
        self._with_garbage -= kinds
        if "models" in kinds:
            gc.collect()  # their parts refer to each other
        if kinds and platform.libc_ver()[0] == "glibc":  # which would keep freed memory for the process
            ctypes.CDLL(None).malloc_trim(0)

    def _get(self, name: _Name, load: Callable[[], L]) -> L:
        """Return what is loaded under the name. One thread loads it for all that ask, and holds up no other name."""
        with self._lock:
            if name in self._loaded:
                self._loaded.move_to_end(name)
                return cast(L, self._loaded[name])
            loading = self._loading_locks.setdefault(name, threading.Lock())
        with loading:
            if (loaded := self._alive.get(name)) is None:
                loaded = load()
                finalize(loaded, self._with_garbage.add, name.kind)  # a request may hold it long after it has left
            with self._lock:
                self._loaded[name] = self._alive[name] = loaded
        self._with_garbage.add(name.kind)
        self._trim()
        return cast(L, loaded)

    @contextmanager
    def _loading_part(self, found: ResolvedModel) -> Iterator[None]:
        with reading_checkpoint(self._store, found):
            yield
        self._with_garbage.add("models")
        self._trim()

    def _trim(self) -> None:
        with self._lock:
            entries = list(self._loaded.items())
        sizes = {name: loaded.bytes for name, loaded in entries}
        latest = {name.kind: name for name in sizes}
        excess, surplus = sum(sizes.values()) - self._max_bytes, []
        for name in list(sizes):
            if excess > 0 and name != latest[name.kind]:
                excess -= sizes.pop(name)
                surplus.append(name)
        self._drop(surplus)
        for kind in _ID_COLUMNS:
            prometheus.CACHE_BYTES.labels(kind).set(sum(size for name, size in sizes.items() if name.kind == kind))

    def _drop(self, names: Collection[_Name]) -> None:
        with self._lock:
            dropped = [self._loaded.pop(name, None) for name in names]
        self._with_garbage.update(name.kind for name in names)
        dropped.clear()  # outside the lock, because an engine waits for its threads to end

    def _folder(self, found: ResolvedModel) -> Path:
        return self._store.artifacts.path(found.checkpoint.storage_key)

    def _tidy_often(self) -> None:
        while not self._stopped.wait(_TIDY_SECONDS):
            try:
                self.tidy()
            except OUTAGES:
                pass  # requests say so
            except Exception:
                log.exception("Could not tidy the loaded models and glossaries.")


@contextmanager
def reading_checkpoint(store: Store, found: ResolvedModel) -> Iterator[None]:
    """Surround the reading of a checkpoint's files. If that fails because it has been deleted, the error says so.

    Rows go before files, so only a checkpoint that still has its row can be damaged.
    """
    try:
        yield
    except Exception:
        with store.transaction() as db:
            is_deleted = _deleted([_Name("models", found.checkpoint.storage_key)], db)
        if is_deleted:
            advice = "`tolmach models` lists the others."
            raise NotFound(f"The model {found.label} has just been deleted. {advice}") from None
        raise


def _deleted(names: Collection[_Name], db: Session) -> list[_Name]:
    """Return those that have no row."""
    stored = set[tuple[str, str]]()
    for kind, column in _ID_COLUMNS.items():
        ids = [name.id for name in names if name.kind == kind]
        for start in range(0, len(ids), _IDS_A_QUERY):
            query = select(column).where(column.in_(ids[start : start + _IDS_A_QUERY]))
            stored.update((kind, stored_id) for stored_id in db.scalars(query))
    return [name for name in names if name not in stored]
