"""What is loaded, how much it counts for, and when it leaves."""

import gc
import sys
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.api.in_process import SOURCE, add_glossary, add_model, terms
from tests.store.rows import do
from tests.support.needs import eventually
from tolmach.api.glossaries import editing
from tolmach.api.glossaries import service as glossary_service
from tolmach.api.glossaries.schemas import GlossaryEdit
from tolmach.api.models import service as model_service
from tolmach.api.translation.cache import ModelCache
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.serving.served_checkpoint import ServedCheckpoint, UnloadableCheckpoint
from tolmach.ml.training.checkpoints.checkpoint import WEIGHTS
from tolmach.ml.translation.glossary import Glossary
from tolmach.ml.translation.options import TextOptions
from tolmach.store import deletion, trash
from tolmach.store.auth import keys
from tolmach.store.errors import NotFound

USES = {
    "translating": lambda model: model.pipeline(TextOptions()).translate([SOURCE], TextOptions()),
    "scoring": lambda model: model.score([Example(0, SOURCE, "Today")]),
}


def cache_of(store, megabytes):
    store.settings = store.settings.model_copy(update={"model_cache_megabytes": megabytes})
    return ModelCache(store, None)


def delete_model(store, name):
    do(store, deletion.delete_versions, name, None)
    trash.sweep(store)


def test_a_glossary_counts_for_what_python_has_allocated():
    Glossary(terms(10))  # compiles its patterns
    tracemalloc.start()
    glossary = Glossary(terms(3000))
    gc.collect()  # empties the lists of free tuples
    allocated, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert allocated <= glossary.bytes <= 1.25 * allocated  # the allocator rounds up, which the trace does not show


def test_a_glossary_keeps_none_of_its_entries_which_would_hold_their_memory():
    entries = terms(10)
    before = [sys.getrefcount(text) for entry in entries for text in entry]
    glossary = Glossary(entries)
    assert [sys.getrefcount(text) for entry in entries for text in entry] == before
    assert glossary.bytes > 0


def test_terms_of_many_words_take_little_more_than_their_text():
    entries = [[f"Begriff{n}" + " a b" * 250, "term"] for n in range(20)]
    assert Glossary(entries).bytes < 3 * sum(len(source) for source, _ in entries)


def test_a_model_counts_for_each_part_that_it_has_loaded(toy_checkpoint):
    model, weights = ServedCheckpoint(toy_checkpoint), (toy_checkpoint / WEIGHTS).stat().st_size
    assert model.bytes == 0
    translator = model.translator_for(TextOptions())
    assert translator.engine_bytes > weights / 4  # the tied projection is a copy, and not all is quantised
    with_int8 = model.bytes
    assert with_int8 > translator.engine_bytes + len(translator.tokenizer.model)
    USES["scoring"](model)
    assert model.bytes - with_int8 >= 0.95 * weights
    model.translator_for(TextOptions(temperature=1))
    assert model.bytes - with_int8 >= 1.9 * weights


def test_glossaries_and_models_share_one_budget_and_the_least_recent_leave(store, toy_checkpoint):
    cache = cache_of(store, 3)
    first, second = (add_model(store, name, toy_checkpoint) for name in ("first", "second"))
    small, large, larger = (add_glossary(store, "terms", count) for count in (1, 15_000, 16_000))
    for model in (first, second):
        cache.text_model(model).translator_for(TextOptions())
    loaded = {"small": cache.glossary(small), "first": cache.text_model(first), "second": cache.text_model(second)}
    loaded = weakref.WeakValueDictionary(loaded)
    assert set(loaded) == {"small", "first", "second"}
    cache.text_model(first)
    loaded["large"] = cache.glossary(large)
    assert set(loaded) == {"first", "large"}  # the last of each kind stays, or every request would load them again
    in_use = loaded["large"]
    cache.glossary(larger)
    assert cache.glossary(large) is in_use


def test_small_glossaries_stay_however_many_there_are(store):
    cache = cache_of(store, 1)
    loaded = [weakref.ref(cache.glossary(add_glossary(store, "terms"))) for _ in range(40)]
    assert all(glossary() for glossary in loaded)


def test_threads_that_ask_at_once_share_one_load_which_holds_up_no_other(store, monkeypatch):
    cache, loads, go_on = cache_of(store, 1), [], threading.Event()
    slow, quick = (add_glossary(store, "terms", count) for count in (2, 1))

    def held_glossary(entries, forbidden):
        loads.append(len(entries))
        if len(entries) == 2:
            go_on.wait()
        return Glossary(entries, forbidden)

    monkeypatch.setattr("tolmach.api.translation.cache.Glossary", held_glossary)
    with ThreadPoolExecutor(4) as pool:
        try:
            waiting = [pool.submit(cache.glossary, slow) for _ in range(4)]
            eventually(lambda: loads and all(future.running() for future in waiting))
            cache.glossary(quick)
        finally:
            go_on.set()
    assert all(future.result() is cache.glossary(slow) for future in waiting)
    assert loads == [2, 1]


def test_what_any_process_deletes_leaves_without_a_further_request(store, toy_checkpoint):
    models = {name: add_model(store, name, toy_checkpoint) for name in ("doomed", "kept")}
    glossaries = {name: add_glossary(store, name) for name in ("doomed terms", "kept terms")}
    with ModelCache(store, None) as cache:
        loaded = weakref.WeakValueDictionary({name: cache.glossary(glossaries[name]) for name in glossaries})
        for name, model in models.items():
            USES["translating"](cache.text_model(model))
            loaded[name] = cache.text_model(model).translator_for(TextOptions()).tokenizer
        delete_model(store, "doomed")  # which tells the cache nothing
        do(store, glossary_service.delete, do(store, keys.get, "admin"), "doomed terms")
        eventually(lambda: set(loaded) == {"kept", "kept terms"})
        with pytest.raises(NotFound, match="glossary has just been deleted"):
            cache.glossary(glossaries["doomed terms"])


def test_an_edited_glossary_is_loaded_anew_and_its_earlier_revision_leaves(store):
    chosen = add_glossary(store, "terms")
    with ModelCache(store, None) as cache:
        earlier = weakref.ref(cache.glossary(chosen))
        edit = GlossaryEdit(entries=[{"source": "Hund", "target": "hound"}])
        revision = editing.edit_entries(store, do(store, keys.get, "admin"), "terms", edit).revision
        later = weakref.ref(cache.glossary(chosen._replace(revision=revision)))
        eventually(lambda: earlier() is None)
        assert later() is not None


def test_a_model_that_is_deleted_under_a_request_is_not_called_damaged(store, toy_checkpoint):
    model = add_model(store, "doomed", toy_checkpoint)
    opened = ModelCache(store, None).text_model(model)
    delete_model(store, "doomed")
    requests = [
        lambda: ModelCache(store, None).text_model(model),
        lambda: ModelCache(store, None).image_model(model),
        lambda: USES["translating"](opened),
        lambda: USES["scoring"](opened),
    ]
    for request in requests:
        with pytest.raises(NotFound, match="doomed:1 has just been deleted"):
            request()


def test_nor_is_one_that_is_deleted_under_its_export(store, toy_checkpoint, monkeypatch):
    def delete_and_open(folder):
        delete_model(store, "doomed")
        return open_checkpoint(folder)

    add_model(store, "doomed", toy_checkpoint)
    open_checkpoint = model_service.ModelCheckpoint
    monkeypatch.setattr(model_service, "ModelCheckpoint", delete_and_open)
    monkeypatch.setattr(model_service, "_training_history", lambda *_: [])  # its job is a bare row
    with pytest.raises(NotFound, match="has just been deleted"):
        model_service.export_archive(store, do(store, keys.get, "admin"), "doomed")


def test_a_model_that_has_its_row_but_not_its_files_is_damaged(store, toy_checkpoint):
    model = add_model(store, "damaged", toy_checkpoint)
    (store.artifacts.path(model.checkpoint.storage_key) / WEIGHTS).unlink()
    with pytest.raises(UnloadableCheckpoint, match="is damaged"):
        USES["translating"](ModelCache(store, None).text_model(model))
