"""The translators that are loaded, by checkpoint. A new best checkpoint is simply a new entry."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from fastapi import HTTPException

from tolmach.ml.checkpoints.folder import Damaged
from tolmach.ml.errors import InputError
from tolmach.ml.serving.served import ServedCheckpoint


@dataclass
class TranslatorCache:
    capacity: int
    gpu: str | None
    _checkpoints: OrderedDict[Path, ServedCheckpoint] = field(default_factory=OrderedDict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @contextmanager
    def loading(self, folder: Path) -> Iterator[ServedCheckpoint]:
        """For a block that loads from the checkpoint, and does no more."""
        with self._lock:
            served = self._checkpoints.setdefault(folder, ServedCheckpoint(folder, self.gpu))
            self._checkpoints.move_to_end(folder)
            if len(self._checkpoints) > self.capacity:
                self._checkpoints.popitem(last=False)  # requests that still use it keep it alive
        try:
            yield served  # outside the lock: loading one model holds up no other
        except Damaged as error:  # neither is the fault of the request
            raise HTTPException(500, f"{error} Restore it from a backup, or promote another version.") from None
        except InputError as error:
            raise HTTPException(500, str(error)) from None
