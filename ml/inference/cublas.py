"""CTranslate2 needs cuBLAS 12 on a GPU, while torch brings a later one."""

import ctypes
import logging
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

LIBRARY = "libcublas.so.12"

log = logging.getLogger(__name__)


@cache
def load_cublas() -> bool:
    """Load cuBLAS 12, and return whether it was found. CTranslate2 then finds it by its name.

    NVIDIA's wheel is tried first, where CTranslate2 would not look, and then the system.
    """
    in_wheels = [Path(folder, "nvidia", "cublas", "lib", LIBRARY) for folder in sys.path if folder]
    for library in [*map(str, in_wheels), LIBRARY]:
        with suppress(OSError):
            ctypes.CDLL(library)
            return True
    log.warning("Serving on PyTorch, which is slower: CTranslate2 needs cuBLAS 12. Run pip install '.[gpu]'.")
    return False
