import gc
import weakref
from contextlib import suppress

from tolmach.ml.core.processes import imports_without_gc


class Cycle:
    def __init__(self):
        self.itself = self


def test_later_garbage_is_still_collected_even_if_an_import_failed(request):
    request.addfinalizer(gc.unfreeze)
    with suppress(ImportError), imports_without_gc():
        early = weakref.ref(Cycle())
        raise ImportError
    late = weakref.ref(Cycle())
    gc.collect()
    assert gc.isenabled()
    assert (early() is None, late() is None) == (False, True)
