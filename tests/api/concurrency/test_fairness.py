"""No key can starve another, and none gets work for nothing. Events are put in order by holding work up."""

import asyncio
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from itertools import islice, permutations

import pytest
from fastapi import HTTPException
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import select
from starlette.requests import ClientDisconnect

from tests.api.in_process import SOURCE, Connection, add_model, charged, new_key, settle
from tests.store.rows import do
from tests.support.needs import eventually
from tests.support.web import PATIENCE
from tolmach.api.auth.metering import Meter, OverQuota
from tolmach.api.concurrency.fairness import FairLimiter, FairLock, current_key_id, has_room
from tolmach.api.glossaries import routes
from tolmach.api.glossaries.schemas import GlossaryUpload, NewGlossary
from tolmach.api.protocols.deepl import routes as deepl
from tolmach.api.translation import service as service_module
from tolmach.api.translation.selection import ModelChoice
from tolmach.api.translation.service import TranslationService
from tolmach.ml.core.errors import InputError
from tolmach.ml.inference.ctranslate2_engine import CTranslate2Engine
from tolmach.ml.translation.options import TextOptions
from tolmach.store.tables import Glossary

LARGE = 1_900_000  # characters, of which five fit into the default limit


@pytest.fixture
def translation(store, monkeypatch):
    monkeypatch.setattr(service_module, "usable_cores", lambda: 1)  # one batch, and four threads for each size
    with TranslationService(store, Meter(store)) as service:
        yield service


def run(scenario):
    return asyncio.run(asyncio.wait_for(scenario, PATIENCE))


@asynccontextmanager
async def flooding(translation, key, count, characters):
    """Keep so many requests of the key unfinished during the block. Yields their tasks."""
    go_on = threading.Event()
    requests = [
        translation.admission.run_charged(key, Connection(), characters, lambda _: go_on.wait()) for _ in range(count)
    ]
    tasks = list(map(asyncio.create_task, requests))
    await settle()
    try:
        yield tasks
    finally:
        go_on.set()
        await asyncio.gather(*tasks, return_exceptions=True)


@pytest.mark.parametrize(
    ("count", "characters", "admitted"), [(6, LARGE, 5), (300, 30_000, 256), (300, 500, 256)], ids=str
)
def test_a_key_alone_may_fill_the_service_and_another_is_still_answered_meanwhile(
    store, translation, count, characters, admitted
):
    greedy, modest = new_key(store, "greedy"), new_key(store, "modest")

    async def scenario():
        async with flooding(translation, greedy, count, characters) as flood:
            refusals = [task.exception().status_code for task in flood if task.done()]
            assert refusals == [429] * (count - admitted)
            for _ in range(2):
                assert (
                    await translation.admission.run_charged(modest, Connection(), characters, lambda _: "done")
                    == "done"
                )
            with pytest.raises(HTTPException, match="429"):
                await translation.admission.run_charged(greedy, Connection(), characters, lambda _: "done")
        async with flooding(translation, greedy, admitted, characters) as flood:  # all the room has come back
            assert not any(task.done() for task in flood)

    run(scenario())


def test_glossaries_are_read_in_their_keys_share_under_every_route(store, translation):
    greedy, modest = new_key(store, "greedy"), new_key(store, "modest")
    named, table = {"name": "terms", "source_language": "de", "target_language": "en"}, "Hund\thound"
    deepl_parameters = {"name": "terms", "source_lang": "DE", "target_lang": "EN", "entries": table}

    def additions(key):
        yield routes.add_glossary(NewGlossary(**named, table=table), Connection(table), translation, key)
        yield routes.upload_glossary(GlossaryUpload(**named), Connection(table), translation, key)
        yield deepl.add_glossary(Connection(), translation, key, deepl_parameters)

    async def scenario():
        async with flooding(translation, greedy, 256, 1):
            for addition in additions(greedy):
                with pytest.raises(HTTPException, match="429"):
                    await addition
            for addition in additions(modest):
                await addition

    run(scenario())
    translation.meter.flush()
    assert do(store, lambda db: db.scalars(select(Glossary.key_id)).all()) == [modest.id] * 3
    assert charged(store, modest) == 0


def test_a_key_that_comes_to_a_full_queue_gets_an_even_share():
    held = Counter()
    for key_id in "abc":
        while has_room(held, key_id, 1, 60):
            held[key_id] += 1
    assert held == {"a": 60, "b": 30, "c": 20}
    assert has_room({"a": 500}, "b", 1, 60)  # one request may be larger than the limit


@given(st.lists(st.integers(0, 40), max_size=200))
def test_all_keys_together_never_hold_more_than_twice_a_limit(arrivals):
    held = Counter()
    for key_id in map(str, arrivals):
        if has_room(held, key_id, 1, 8):
            held[key_id] += 1
    assert held.total() <= 16
    assert max(held.values(), default=0) <= 8


def test_a_free_thread_goes_to_the_key_with_the_fewest_and_a_cancelled_request_takes_none():
    started, ends = [], {}

    async def work(limiter, name):
        async with limiter.slot(name[0]):
            started.append(name)
            await ends.setdefault(name, asyncio.Event()).wait()

    async def scenario():
        limiter = FairLimiter(4)
        names = "a1 a2 a3 a4 a5 a6 b1 b2 b3".split()
        tasks = {name: asyncio.create_task(work(limiter, name)) for name in names}
        await settle()
        assert started == ["a1", "a2", "a3", "a4", "b1"]
        tasks["b2"].cancel()
        for name in ("a1", "a2", "a3"):
            ends[name].set()
            await settle()
        assert started[5:] == ["b3", "a5"]

    run(scenario())


def test_a_model_that_does_one_thing_at_a_time_goes_round_the_keys():
    lock, order = FairLock(), []

    def work(name):
        current_key_id.set(name[0])
        with lock:
            order.append(name)

    with ThreadPoolExecutor(5) as pool, lock:
        for number, name in enumerate(["a1", "a2", "a3", "b1", "b2"], 2):
            pool.submit(work, name)
            eventually(lambda number=number: sum(map(len, list(lock._queues.values()))) == number)
    assert order == ["a1", "b1", "a2", "b2", "a3"]


def test_work_is_done_in_the_name_of_its_key(store, translation):
    key = new_key(store, "named")
    work = translation.admission.run_uncharged(
        key, Connection(), 1, lambda caller: (caller.key_id, current_key_id.get())
    )
    assert run(work) == (key.id, key.id)


@pytest.mark.parametrize(("steps_done", "due"), [(0, 100), (3, 750), (4, 1000)])
def test_a_client_that_hangs_up_pays_for_what_was_done_and_at_least_a_tenth(store, translation, steps_done, due):
    key, reached, go_on = new_key(store, "hasty", characters_per_month=1000), threading.Event(), threading.Event()

    def work(caller):
        finish_step = caller.step_callback(4)
        for _ in range(steps_done):
            finish_step()
        reached.set()
        go_on.wait()
        caller.check_cancelled()

    async def scenario():
        task = asyncio.create_task(translation.admission.run_charged(key, connection := Connection(), 1000, work))
        await asyncio.to_thread(reached.wait)
        await connection.hang_up()
        go_on.set()
        with pytest.raises(ClientDisconnect):
            await task
        with pytest.raises(OverQuota, match=f"has {1000 - due} left"):
            await translation.admission.run_charged(key, Connection(), 1000, work)

    run(scenario())
    translation.meter.flush()
    assert charged(store, key) == due


def test_a_request_that_is_refused_or_given_up_before_it_begins_costs_nothing(store, translation):
    key = new_key(store, "patient")

    def refuse(_):
        raise InputError("No.")

    async def scenario():
        with pytest.raises(InputError):
            await translation.admission.run_charged(key, Connection(), 1000, refuse)
        async with flooding(translation, key, 4, 1):
            task = asyncio.create_task(translation.admission.run_charged(key, connection := Connection(), 1000, refuse))
            await connection.hang_up()
        with pytest.raises(ClientDisconnect):
            await task

    run(scenario())
    translation.meter.flush()
    assert charged(store, key) == 4


@pytest.mark.parametrize(("count", "least", "most"), [(1, 1, 1), (100, 0.15, 0.5)], ids=["short", "long"])
def test_a_translation_that_is_given_up_is_charged_as_far_as_it_was_searched(
    store, translation, toy_checkpoint, monkeypatch, count, least, most
):
    add_model(store, "toy", toy_checkpoint)
    key = new_key(store, "hasty")
    texts = [f"Heute {' '.join(words)}." for words in islice(permutations(SOURCE[:-1].split()[1:]), count)]
    searching, go_on, search = threading.Event(), threading.Event(), CTranslate2Engine.search

    def held_search(*arguments):
        searching.set()
        go_on.wait()
        return search(*arguments)

    async def scenario():
        answer = translation.translate_request(
            connection := Connection(), key, ModelChoice(model="toy"), texts, TextOptions()
        )
        task = asyncio.create_task(answer)
        await asyncio.to_thread(searching.wait)
        await connection.hang_up()
        try:
            with pytest.raises(ClientDisconnect):
                await task
        finally:
            go_on.set()

    monkeypatch.setattr(CTranslate2Engine, "search", held_search)
    run(scenario())
    translation.meter.flush()
    assert least <= charged(store, key) / sum(map(len, texts)) <= most


def test_a_request_that_is_given_up_in_its_first_language_does_not_pay_for_its_second(
    store, translation, toy_checkpoint
):
    add_model(store, "german", toy_checkpoint)
    add_model(store, "french", toy_checkpoint, ("fr", "en"))
    key, translate = new_key(store, "hasty"), translation.translate
    french = "Aujourd'hui, le petit chien regarde le vieux chat qui dort dans la cuisine de nos voisins."
    texts = [french] * 3 + [SOURCE] * 20

    def translate_and_hang_up(selection, texts, options, caller, *more):
        result = translate(selection, texts, options, caller, *more)
        caller.is_cancelled = True
        return result

    translation.translate = translate_and_hang_up
    with pytest.raises(ClientDisconnect):
        run(translation.translate_request(Connection(), key, ModelChoice(target="en"), texts, TextOptions()))
    translation.meter.flush()
    assert charged(store, key) == pytest.approx(3 * len(french), abs=1)
