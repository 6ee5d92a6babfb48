"""The translators that are loaded, by checkpoint. A new best checkpoint is simply a new entry."""

import threading
from collections import OrderedDict
from dataclasses import dataclass, field
from pathlib import Path

from fastapi import HTTPException

from tolmach.ml.checkpoints.folder import Damaged
from tolmach.ml.errors import InputError
from tolmach.ml.search.options import SearchOptions
from tolmach.ml.serving.served import ServedCheckpoint
from tolmach.ml.serving.translator import Translator


@dataclass
class TranslatorCache:
    capacity: int
    gpu: str | None
    _checkpoints: OrderedDict[Path, ServedCheckpoint] = field(default_factory=OrderedDict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def get(self, folder: Path, options: SearchOptions) -> Translator:
        with self._lock:
            served = self._checkpoints.setdefault(folder, ServedCheckpoint(folder, self.gpu))
            self._checkpoints.move_to_end(folder)
            if len(self._checkpoints) > self.capacity:
                self._checkpoints.popitem(last=False)  # requests that still use it keep it alive
        try:
            return served.translator_for(options)  # outside the lock: loading one model holds up no other
        except Damaged as error:  # neither is the fault of the request
            raise HTTPException(500, f"{error} Restore it from a backup, or promote another version.") from None
        except InputError as error:
            raise HTTPException(500, str(error)) from None
