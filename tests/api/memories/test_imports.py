"""Filling memories, at once and by workers, and what deletion and erasure do to them."""

import gzip
import threading
from datetime import UTC, datetime

import pytest
from sqlalchemy import update

from tests.api.memories.conftest import DE_EN
from tests.api.problems import refusal
from tests.store.rows import do
from tolmach.api.memories import importing, service
from tolmach.store.auth import keys
from tolmach.store.memories import imports, memories
from tolmach.store.tables import DocumentTask, MemoryImport
from tolmach.workers import memory_imports

PAIRS = "".join(f"Zeile {number}\tLine {number}\n" for number in range(5))


class Killed(BaseException):
    """The end of a worker's process."""


@pytest.fixture
def in_background(monkeypatch):
    """Leave every import to a worker, which writes two entries at a time."""
    monkeypatch.setattr(importing, "MAX_SMALL_BYTES", 0)
    monkeypatch.setattr(memory_imports, "BATCH_ENTRIES", 2)
    monkeypatch.setattr(memories, "_PAUSE_SECONDS", 0)


def before_batches(monkeypatch, *actions):
    """Have the worker call one of these functions before each of its first batches, and return all that it writes."""
    remaining, batches, write = iter(actions), [], imports.write

    def write_after_action(db, row, batch):
        next(remaining, lambda: None)()
        batches.append([sourced.entry.source for sourced in batch])
        return write(db, row, batch)

    monkeypatch.setattr(imports, "write", write_after_action)
    return batches


def kill():
    raise Killed


def reap(api, max_attempts=3):
    with api.store.transaction() as db:
        db.execute(update(MemoryImport).values(lease_expires_at=datetime(2000, 1, 1, tzinfo=UTC)))
    do(api.store, imports.reap, max_attempts)


def test_corpora_of_either_direction_fill_a_memory_at_once_and_the_later_wins(api):
    api.add_corpus("forwards", "Ja\tAye\nOK\tOK\nNein\tNay\nNein\tNo\n")
    api.add_corpus("backwards", "Yes\tJa\n", source_language="en", target_language="de")
    memory = api.http.post("/memories", json={"name": "shop", "corpora": ["forwards", "backwards"], **DE_EN}).json()
    assert (memory["state"], memory["size"], memory["latest_import"]["total"]) == ("ready", 3, 5)
    assert api.pairs("shop") == {"Ja": "Yes", "OK": "OK", "Nein": "No"}

    french = {"name": "french", "corpora": ["forwards"], "source_language": "de", "target_language": "fr"}
    assert "but the memory is de to fr" in refusal(api.http.post("/memories", json=french), 422)
    broken = {"name": "broken", "files": [api.upload("<tmx><body><tu>", "a.tmx")], **DE_EN}
    assert "not well-formed" in refusal(api.http.post("/memories", json=broken), 422)
    assert [memory["name"] for memory in api.client.memories()] == ["shop"]


def test_an_old_file_undoes_no_correction(api, tmp_path):
    api.add_memory("shop", {"Ja": "Yes"})
    units = [
        f'<tu changedate="{year}0101T000000Z"><tuv lang="de"><seg>{source}</seg></tuv>'
        f'<tuv lang="en"><seg>{target}</seg></tuv></tu>'
        for year, source, target in [
            (2010, "Ja", "Aye"),
            (2012, "Nein", "No"),
            (2011, "Nein", "Nay"),
            (9999, "So", "Thus"),
        ]
    ]
    (path := tmp_path / "old.tmx").write_text(f"<tmx><body>{''.join(units)}</body></tmx>")
    done = api.client.fill_memory("shop", path)
    assert (done["state"], done["report"]["skipped"]) == ("done", {"outdated": 2})
    api.client.add_entries("shop", {"So": "So"})
    assert api.pairs("shop") == {"Ja": "Yes", "Nein": "No", "So": "So"}


@pytest.mark.usefixtures("in_background")
def test_the_report_counts_outdated_pairs_over_all_attempts(api, monkeypatch):
    api.add_memory("shop")
    api.http.post("/memories/shop/imports", json={"files": [api.upload(PAIRS)]})
    api.client.add_entries("shop", {"Zeile 0": "Row zero", "Zeile 1": "Line 1", "Zeile 4": "Row four"})
    before_batches(monkeypatch, lambda: None, kill)
    with pytest.raises(Killed):
        api.run_import()
    reap(api)
    assert api.run_import()
    assert api.client.memory("shop")["latest_import"]["report"]["skipped"] == {"outdated": 2}


def test_what_unpacks_to_much_or_has_many_pairs_is_left_to_a_worker(api, monkeypatch):
    packed = gzip.compress((PAIRS * 10).encode())
    monkeypatch.setattr(importing, "MAX_SMALL_BYTES", 2 * len(packed))
    monkeypatch.setattr(importing, "MAX_ENTRIES", 4)
    for name, file in (("packed", api.upload(packed, "a.tsv.gz")), ("many", api.upload(PAIRS))):
        assert api.http.post("/memories", json={"name": name, "files": [file], **DE_EN}).json()["state"] == "importing"
        assert api.run_import()
        assert api.client.memory(name)["size"] == 5


@pytest.mark.usefixtures("in_background")
def test_an_import_goes_on_where_a_lost_or_stopped_worker_was(api, monkeypatch):
    api.add_corpus("lines", PAIRS)
    file = api.upload("Ja\tYes\n")
    api.http.post("/memories", json={"name": "shop", "corpora": ["lines"], "files": [file], **DE_EN})
    refusal(api.http.post("/translate", json={"model": "toy", "text": ["Ja"], "memory": "shop"}), 409)
    refusal(api.http.post("/memories/shop/default"), 409)
    assert api.client.memories(usable=True) == []
    for needing in (api.http.delete("/corpora/lines"), api.http.post("/corpora/lines/erase")):
        assert "memory 'shop' is being filled" in refusal(needing, 409)
    refusal(api.http.delete(f"/files/{file}"), 409)

    shutting_down = threading.Event()
    batches = before_batches(monkeypatch, lambda: None, kill, shutting_down.set)
    with pytest.raises(Killed):
        api.run_import()
    assert not api.run_import()  # while the lease lasts
    reap(api)
    assert api.run_import(shutting_down)
    memory = api.client.memory("shop")
    assert (memory["state"], memory["latest_import"]["written"], memory["latest_import"]["total"]) == (
        "importing",
        4,
        6,
    )
    assert api.run_import()
    assert batches == [["Zeile 0", "Zeile 1"], ["Zeile 2", "Zeile 3"], ["Zeile 4", "Ja"]]
    assert api.translation("Ja", memory="shop")["text"] == "Yes"


@pytest.mark.usefixtures("in_background")
def test_a_memory_stays_in_use_while_it_is_filled_and_keeps_its_corrections(api):
    api.add_memory("shop")
    assert api.http.post("/memories/shop/imports", json={"files": [api.upload(PAIRS)]}).json()["state"] == "importing"
    api.client.add_entries("shop", {"Zeile 3": "Row three"})
    assert api.run_import()
    assert api.translation("Zeile 3", memory="shop")["text"] == "Row three"

    api.http.post("/memories/shop/imports", json={"files": [api.upload("Ja\tYes\n" * 5 + "\0")]})
    assert api.run_import()
    memory = api.client.memory("shop")
    assert (memory["state"], memory["size"], memory["latest_import"]["state"]) == ("ready", 5, "failed")


@pytest.mark.usefixtures("in_background")
def test_a_memory_whose_first_import_has_failed_says_why_and_frees_its_name(api, monkeypatch):
    body = {"name": "shop", "files": [api.upload(PAIRS)], **DE_EN}
    api.http.post("/memories", json=body)
    before_batches(monkeypatch, lambda: None, kill)
    with pytest.raises(Killed):
        api.run_import()
    reap(api, max_attempts=1)
    memory = api.client.memory("shop")
    assert memory["state"] == "failed"
    assert "lost its worker" in memory["error"]
    refusal(api.http.post("/translate", json={"model": "toy", "text": ["Ja"], "memory": "shop"}), 422)

    assert api.http.post("/memories", json=body).json()["size"] == 0
    api.client.delete_memory("shop")
    assert not api.run_import()


def test_a_deleted_memory_leaves_no_text(api):
    file = api.upload("Narwal\tnarwhal\n")
    api.http.post("/memories", json={"name": "shop", "files": [file], **DE_EN})
    api.client.suggest("shop", "Wal", "narwhal")
    api.client.add_entries("shop", [{"source": "Zahn", "target": "narwhal", "proposed": "tooth"}])
    api.client.delete_memory("shop")
    assert "narwhal" not in repr(api.installation.rows())
    assert not [key for key in api.installation.files() if file in key]


def test_an_upload_goes_with_the_last_memory_that_has_used_it(api):
    file = api.upload(PAIRS)
    for name in ("first", "second"):
        api.http.post("/memories", json={"name": name, "files": [file], **DE_EN})
    for name, is_kept in (("first", True), ("second", False)):
        api.client.delete_memory(name)
        assert any(file in key for key in api.installation.files()) == is_kept


def test_a_large_memory_is_out_of_use_at_once_and_its_deletion_can_be_taken_up_again(api, monkeypatch):
    monkeypatch.setattr(memories, "MAX_DELETED_AT_ONCE", 2)
    api.add_memory("shop", [line.split("\t") for line in PAIRS.splitlines()])
    api.client.set_default_memory("shop")
    with monkeypatch.context() as patch:
        patch.setattr(memories, "let_others_write", lambda _: kill())
        with pytest.raises(Killed):
            service.delete(api.store, do(api.store, keys.get, "admin"), "shop")
    memory = api.client.memory("shop")
    assert (memory["state"], memory["size"]) == ("deleting", 3)
    assert api.translation("Zeile 4")["origin"] == "model"
    assert "delete it again" in refusal(api.http.get("/memories/shop/export"), 409)
    api.client.delete_memory("shop")
    assert api.client.memories() == []
    assert "Zeile" not in repr(api.installation.rows())


def test_a_memory_that_a_job_or_a_document_needs_is_not_deleted(api):
    api.add_corpus("lines", PAIRS)
    api.add_memory("shop")
    recipe = {"kind": "evaluate", "models": ["toy"], "data": {"test": "lines"}, "memory": "shop"}
    job = api.client.submit(recipe | {"resources": {"device": "cuda"}})
    assert job["id"] in refusal(api.http.delete("/memories/shop"), 409)
    api.client.cancel(job["id"])
    api.client.delete_job(job["id"])

    api.http.post(
        "/documents", params={"name": "a.txt", "model": "toy", "source": "de", "memory": "shop"}, content="Ja"
    )
    api.installation.settle()
    with api.store.transaction() as db:  # as if another process had it
        db.execute(update(DocumentTask).values(state="translating", lease_expires_at=datetime(9000, 1, 1, tzinfo=UTC)))
    assert "unfinished documents" in refusal(api.http.delete("/memories/shop"), 409)
    with api.store.transaction() as db:
        db.execute(update(DocumentTask).values(state="done"))
    api.client.delete_memory("shop")


def test_erasing_a_corpus_removes_the_entries_that_came_from_it(api):
    api.add_corpus("secret", "Der Narwal schläft\tThe narwhal sleeps\nJa\tAye\n")
    api.add_corpus("public", "Nein\tNo\n")
    api.client.add_memory("shop", corpora=["secret", "public"], **DE_EN)
    api.client.add_entries("shop", {"Ja": "Yes"})
    api.http.post("/memories", json={"name": "sibling", "files": api.client.corpus("secret")["files"], **DE_EN})
    document = {"name": "a.txt", "model": "toy", "source": "de", "memory": "shop"}
    api.http.post("/documents", params=document, content="Der Hund schläft".encode()).raise_for_status()
    api.installation.settle()

    preview = api.client.erase_corpus("secret", dry_run=True)
    assert (preview["memories"], preview["other_memories"]) == ([{"memory": "shop", "entries": 1}], ["sibling"])
    assert api.client.erase_corpus("secret")["memories"] == preview["memories"]
    assert api.pairs("shop") == {"Ja": "Yes", "Nein": "No"}
    api.client.delete_memory("sibling")
    assert "Narwal" not in repr(api.installation.rows())


def test_memories_count_towards_a_projects_storage_and_go_with_it(api):
    api.http.post("/projects", json={"name": "agency", "max_storage_bytes": 100})
    http = api.http_with(api.client.create_key("lead", ["admin"], project="agency")["key"])
    http.post("/memories", json={"name": "shop", **DE_EN})
    entry = {"source": "ä" * 10, "target": "a" * 40, "proposed": "b"}
    assert http.post("/memories/shop/entries", json={"entries": [entry]}).is_success
    assert http.post("/memories/shop/suggestions", json={"source": "Ja", "target": "Yes"}).is_success
    assert http.get("/projects/agency").json()["usage"]["storage_bytes"] == 60
    assert "no room" in refusal(http.post("/memories/shop/entries", json={"entries": [entry | {"source": "b"}]}), 409)
    assert api.http.delete("/projects/agency").status_code == 204
    assert "agency" not in repr({name: rows for name, rows in api.installation.rows().items() if name != "audit"})
