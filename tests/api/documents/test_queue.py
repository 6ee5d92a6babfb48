"""Whose document is translated next, what a document costs, and what a failed one leaves behind."""

import asyncio
import os
import threading
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from fastapi import HTTPException
from sqlalchemy import event, update
from sqlalchemy.exc import OperationalError

from tests.api.in_process import Connection, add_glossary, add_model, charged, new_key
from tests.store.rows import LONG, do
from tests.support.needs import eventually
from tolmach.api.auth.metering import Meter, OverQuota
from tolmach.api.documents import service as document_service
from tolmach.api.documents.queue import DocumentQueue
from tolmach.api.documents.service import DocumentService
from tolmach.api.glossaries import service as glossary_service
from tolmach.api.translation.selection import ModelChoice
from tolmach.api.translation.service import TranslationService
from tolmach.ml.core.errors import InputError
from tolmach.store import deletion, documents
from tolmach.store.auth import keys, revocation
from tolmach.store.errors import Conflict, NotFound
from tolmach.store.tables import DocumentTask

TEXT = "Der Hund. " * 9 + "Die Katze."  # 100 characters


class HeldQueue(DocumentQueue):
    """Its documents stay in translation until they are let go, and those named `bad.txt` then fail."""

    def __init__(self, service):
        super().__init__(service)
        self.documents = DocumentService(service, self)
        self.begun, self.go_on = [], defaultdict(threading.Event)

    def send(self, key, name="a.txt", **choice):
        submission = self.documents.submit(
            Connection(), key, name, TEXT.encode(), ModelChoice(model="toy", source="de", **choice)
        )
        return asyncio.run(submission)[0]

    def _translate(self, attempt):
        self.begun.append(attempt.task.name)
        while not self.go_on[attempt.task.name].wait(0.02):
            attempt.caller.check_cancelled()
        if attempt.task.name == "bad.txt":
            raise InputError("It is bad.")
        return []


@pytest.fixture
def queue(store, toy_checkpoint):
    """It translates only within `with queue`."""
    add_model(store, "toy", toy_checkpoint)
    return HeldQueue(TranslationService(store, Meter(store)))


def state_of(store, task):
    with store.transaction() as db:
        return db.get(DocumentTask, task.id).state


def folders(store):
    return {path.name for path in store.artifacts.root.glob("documents/*")}


def test_four_long_documents_hold_up_no_other_key(store, queue):
    greedy, modest = new_key(store, "greedy"), new_key(store, "modest")
    for number in range(6):
        queue.send(greedy, f"long-{number}.txt")
    with queue:
        eventually(lambda: len(queue.begun) == 4)
        short = queue.send(modest, "short.txt")
        queue.go_on["short.txt"].set()
        eventually(lambda: state_of(store, short) == "done")
        assert sorted(queue.begun) == [*(f"long-{number}.txt" for number in range(4)), "short.txt"]


def test_the_next_document_is_of_the_key_with_the_fewest_in_translation(store, queue):
    senders = {name: new_key(store, name) for name in "ab"}
    for name in "a1 a2 a3 a4 b1 b2".split():
        queue.send(senders[name[0]], f"{name}.txt")
    assert [do(store, documents.claim, LONG).name[:2] for _ in range(5)] == "a1 b1 a2 b2 a3".split()
    assert do(store, documents.claim, LONG, only_of_idle_keys=True) is None


def test_a_key_that_has_filled_the_queue_leaves_another_its_share(store, queue, monkeypatch):
    monkeypatch.setattr(document_service, "MAX_UNFINISHED", 4)
    accepted = Counter()
    for key in (new_key(store, "greedy"), new_key(store, "modest")):
        for _ in range(5):
            try:
                queue.send(key)
                accepted[key.name] += 1
            except HTTPException as refusal:
                assert refusal.status_code == 429  # noqa: PT017
        assert charged(store, key) == accepted[key.name] * len(TEXT)
    assert accepted == {"greedy": 4, "modest": 2}


def test_of_two_keys_that_race_for_the_last_place_only_one_gets_it(store, queue, monkeypatch):
    monkeypatch.setattr(document_service, "MAX_UNFINISHED", 3)
    senders = [new_key(store, name) for name in "ab"]
    for key in senders:
        queue.send(key)
    require_room, both_have_counted = document_service._require_room_in_queue, threading.Barrier(2)

    def require_room_and_linger(db, key):
        require_room(db, key)
        with suppress(threading.BrokenBarrierError):  # the other one is rightly waiting for its turn to count
            both_have_counted.wait(1)

    monkeypatch.setattr(document_service, "_require_room_in_queue", require_room_and_linger)
    with ThreadPoolExecutor(2) as pool:
        sendings = [pool.submit(queue.send, key) for key in senders]
    assert [sending.exception().status_code for sending in sendings if sending.exception()] == [429]


def test_a_failed_document_is_refunded_in_every_process_and_a_translated_one_is_not(store, queue):
    key, other_process = new_key(store, "thrifty", characters_per_month=200), Meter(store)
    good, bad = queue.send(key, "good.txt"), queue.send(key, "bad.txt")
    with pytest.raises(OverQuota):
        queue.send(key)
    with pytest.raises(OverQuota), other_process.charging(do(store, keys.get, key.id), 1):
        pass
    with queue:
        for name in ("good.txt", "bad.txt"):
            queue.go_on[name].set()
        eventually(lambda: (state_of(store, good), state_of(store, bad)) == ("done", "failed"))
    for task in (good, bad):
        queue.documents.delete(task.id, key)
    key = do(store, keys.get, key.id)
    assert key.characters == 100
    with other_process.charging(key, 100):
        queue.send(key)
    with pytest.raises(OverQuota, match="has 0 left"):
        queue.send(key)


def test_a_panic_in_a_library_fails_its_document_and_no_later_one(store, queue, monkeypatch):
    def panic(_):
        raise BaseException("A Rust library has panicked.")

    monkeypatch.setattr(queue, "_translate", panic)
    key = new_key(store, "unlucky")
    with queue:
        for _ in range(2):
            task = queue.send(key)
            eventually(lambda task=task: state_of(store, task) == "failed")
    assert charged(store, key) == 0


@pytest.mark.parametrize(("fraction", "due"), [(None, 0), (0, 10), (0.75, 75)])
def test_a_deleted_document_costs_what_was_done_of_it(store, queue, fraction, due):
    task = queue.send(key := new_key(store, "fickle"))
    if fraction is not None:
        do(store, documents.renew, do(store, documents.claim, LONG), LONG, fraction=fraction)
    queue.documents.delete(task.id, key)
    assert (charged(store, key), folders(store)) == (due, set())


def test_the_documents_of_a_revoked_key_are_refunded_once(store, queue):
    queue.send(key := new_key(store, "dismissed"))
    claimed = do(store, documents.claim, LONG)
    queue.send(key)
    do(store, revocation.revoke, key.id)
    assert not do(store, documents.release, claimed, state="failed")
    assert (charged(store, key), do(store, keys.get, key.id).refunded) == (0, 200)


def test_a_glossary_cannot_be_deleted_under_a_document(store, queue):
    key = new_key(store, "careful")
    add_glossary(store, "terms", key_id=key.id)
    task = queue.send(key, glossary="terms")
    with pytest.raises(Conflict, match="unfinished documents"):
        do(store, glossary_service.delete, key, "terms")
    do(store, documents.renew, claimed := do(store, documents.claim, LONG), LONG, fraction=0.5)
    with pytest.raises(Conflict, match="unfinished documents"):
        do(store, glossary_service.delete, key, "terms")
    do(store, documents.release, claimed, state="done")
    assert do(store, glossary_service.delete, key, "terms").id == task.glossary_id


@pytest.mark.parametrize("deleted", ["glossary", "model"])
def test_a_document_is_refused_if_what_it_needs_is_deleted_while_it_is_read(store, queue, monkeypatch, deleted):
    key = new_key(store, "unlucky", characters_per_month=100)
    add_glossary(store, "terms", key_id=key.id)
    deletions = {"glossary": (glossary_service.delete, key, "terms"), "model": (deletion.delete_versions, "toy", None)}
    monkeypatch.setattr(document_service, "require_languages", lambda *_: do(store, *deletions[deleted]))
    with pytest.raises(NotFound, match=deleted):
        queue.send(key, glossary="terms")
    assert (charged(store, key), folders(store)) == (0, set())


def test_a_failed_insert_leaves_no_text_and_no_charge(store, queue):
    def fail(_connection, _cursor, statement, *_):
        if statement.startswith("INSERT INTO documents"):
            raise OperationalError(statement, None, Exception("The database has gone."))

    key = new_key(store, "unlucky", characters_per_month=100)
    event.listen(store.database.engine, "before_cursor_execute", fail)
    with pytest.raises(OperationalError):
        queue.send(key)
    assert (charged(store, key), folders(store)) == (0, set())
    event.remove(store.database.engine, "before_cursor_execute", fail)
    assert {queue.send(key).id} == folders(store)  # which takes all of the quota


def test_after_a_week_a_document_goes_and_so_does_a_folder_that_never_had_a_row(store, queue):
    key, long_ago = new_key(store, "forgetful"), datetime.now(UTC) - timedelta(days=8)
    expired, waiting = queue.send(key), queue.send(key)
    with store.transaction() as db:
        db.execute(update(DocumentTask).values(created_at=long_ago))
        db.get(DocumentTask, expired.id).state = "done"
    for name in ("old", "recent"):
        store.artifacts.path(f"documents/{name}").mkdir()
    for name in ("old", waiting.id):
        os.utime(store.artifacts.path(f"documents/{name}"), (long_ago.timestamp(),) * 2)
    with queue:
        eventually(lambda: folders(store) == {waiting.id, "recent"})


def test_a_document_is_handed_back_only_once_its_thread_has_stopped_writing(store, queue, monkeypatch):
    states = []

    def finish_while_stopping(attempt):
        eventually(lambda: attempt.caller.is_cancelled)
        eventually(lambda: queue._pool._shutdown)
        states.append(state_of(store, attempt.task))
        return []

    monkeypatch.setattr(queue, "_translate", finish_while_stopping)
    task = queue.send(new_key(store, "interrupted"))
    with queue:
        eventually(lambda: state_of(store, task) == "translating")
    assert [*states, state_of(store, task)] == ["translating", "done"]
