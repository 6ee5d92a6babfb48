"""The checkpoints that are loaded. A new best checkpoint is simply a new entry."""

import threading
from collections import OrderedDict
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, cast

from tolmach.ml.serving.served import ServedCheckpoint

if TYPE_CHECKING:
    from tolmach.ml.images.served import ServedImageModel


@dataclass
class ModelCache:
    max_bytes: int
    gpu: str | None
    _loaded: OrderedDict[Path, "ServedCheckpoint | ServedImageModel"] = field(default_factory=OrderedDict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def get(self, folder: Path) -> ServedCheckpoint:
        """It loads its parts later and by itself, so loading one model holds up no other."""
        with self._lock:
            if folder not in self._loaded:
                self._loaded[folder] = ServedCheckpoint(folder, self.gpu)
            self._loaded.move_to_end(folder)
            return cast(ServedCheckpoint, self._loaded[folder])

    def get_for_images(self, folder: Path) -> "ServedImageModel":
        from tolmach.ml.images.served import ServedImageModel

        found = self._loaded.get(folder) or ServedImageModel(folder)
        with self._lock:
            self._loaded[folder] = found
            self._loaded.move_to_end(folder)
        return cast(ServedImageModel, found)

    def trim(self) -> None:
        """The one that was last used stays, however large. Requests keep alive what they still use."""
        with self._lock:
            while len(self._loaded) > 1 and sum(own.bytes for own in self._loaded.values()) > self.max_bytes:
                self._loaded.popitem(last=False)
