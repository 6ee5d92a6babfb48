"""The checkpoints that are loaded. A new best checkpoint is simply a new entry."""

import threading
from collections import OrderedDict
from dataclasses import dataclass, field
from pathlib import Path

from tolmach.ml.serving.served import ServedCheckpoint


@dataclass
class ModelCache:
    max_bytes: int
    gpu: str | None
    _loaded: OrderedDict[Path, ServedCheckpoint] = field(default_factory=OrderedDict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def get(self, folder: Path) -> ServedCheckpoint:
        """It loads its parts later and by itself, so loading one model holds up no other."""
        with self._lock:
            if folder not in self._loaded:
                self._loaded[folder] = ServedCheckpoint(folder, self.gpu)
            self._loaded.move_to_end(folder)
            return self._loaded[folder]

    def trim(self) -> None:
        """The one that was last used stays, however large. Requests keep alive what they still use."""
        with self._lock:
            while len(self._loaded) > 1 and sum(own.bytes for own in self._loaded.values()) > self.max_bytes:
                self._loaded.popitem(last=False)
