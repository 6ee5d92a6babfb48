"""Admitting work, running it off the event loop, and dropping it when its client has gone."""

import asyncio
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Annotated, Self, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, HTTPException, Request
from pydantic import Field
from starlette.requests import ClientDisconnect

from tolmach.api.auth.metering import Meter
from tolmach.api.concurrency.coalescing import RequestCoalescer
from tolmach.api.concurrency.fairness import FairLimiter, Shares
from tolmach.api.http.schemas import Label
from tolmach.api.monitoring import prometheus
from tolmach.api.translation.batching import Batcher, Caller, CoalescedCaller, QueuedEngine
from tolmach.api.translation.cache import ModelCache
from tolmach.api.translation.detection import LanguageDetector
from tolmach.api.translation.results import Answer, Route, copy_of
from tolmach.api.translation.selection import ModelChoice, Selection, detector_for, select_model, signature_of
from tolmach.ml.core.processes import usable_cores
from tolmach.ml.core.settings import Number, Settings
from tolmach.ml.data.tokenizers.tokenizer import Fields
from tolmach.ml.inference.rescoring import LanguageModelRescorer, Rescorer
from tolmach.ml.inference.translator import Engine
from tolmach.ml.serving.served_model import ServedCheckpoint
from tolmach.ml.translation.glossary import Glossary
from tolmach.ml.translation.options import TextOptions
from tolmach.ml.translation.pipeline import Pipeline
from tolmach.ml.translation.protection.spans import may_have_markup
from tolmach.ml.translation.results import Translation
from tolmach.scheduler.devices import serving_gpu
from tolmach.store.auth import usage
from tolmach.store.installation import Store
from tolmach.store.model import checkpoints
from tolmach.store.model.models import ResolvedModel
from tolmach.store.tables import Key

if TYPE_CHECKING:
    from tolmach.ml.serving.images import ServedImageModel

T = TypeVar("T")
_Request = tuple[Sequence[str], Caller]

MAX_TEXTS = 2000
_SHORT_CHARACTERS = 400  # of a request that shares its trip to a thread
_ROUND_CHARACTERS = 2000  # about one batch at the usual beam
_LONG_CHARACTERS = 20_000  # of a request that shorter ones should not queue behind
_THREADS_A_BATCH = 4
_OPTIONS = set(TextOptions.model_fields)


class Rerank(Settings):
    model: Label
    """A language model of the target language."""
    weight: Number = Field(ge=0, le=100)
    """Of its log-probability per token, beside the translation's score. An `evaluate` job can tune it."""


def overloaded(detail: str, seconds: int) -> HTTPException:
    return HTTPException(429, f"{detail} Try again shortly.", {"Retry-After": str(seconds)})


class TranslationService:
    def __init__(self, store: Store, meter: Meter) -> None:
        gpu, settings = serving_gpu(store.settings), store.settings
        self.store, self.meter = store, meter
        self._cache = ModelCache(store, gpu["id"] if gpu else None)
        self._batcher = Batcher(batches := 2 if gpu else usable_cores())
        # Enough to keep the batches full. The other requests wait without a thread, because hundreds of those would
        # take the interpreter from the event loop, which must go on refusing requests and answering /health.
        self._usual_places, self._long_places = (FairLimiter(_THREADS_A_BATCH * batches) for _ in range(2))
        self._threads = CapacityLimiter(math.inf)  # apart from the other routes', and bounded by admission
        # More rounds than batches, so that some can search while others are in Python.
        self._rounds = RequestCoalescer[_Request, Answer](2 * batches, _ROUND_CHARACTERS, self._threads)
        self._requests = Shares(settings.max_waiting_requests)
        self._characters = Shares(settings.max_waiting_characters)

    def __enter__(self) -> Self:
        self._cache.__enter__()
        self._batcher.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._batcher.__exit__()
        self._cache.__exit__()

    async def run_uncharged(self, key: Key, request: Request, characters: int, work: Callable[[Caller], T]) -> T:
        """Do a request's work in a thread, in its key's turn. The request's body must have been read."""
        with self._admitted(request, caller := Caller(key.id), characters):
            return await self._in_thread(work, caller, characters)

    async def run_for(self, key: Key, request: Request, characters: int, work: Callable[[Caller], T]) -> T:
        """Do the work as `run_uncharged` does, and count the characters towards the key's month."""
        with self._charged(key, characters) as caller, self._admitted(request, caller, characters):
            return await self._in_thread(work, caller, characters)

    async def answer(
        self,
        request: Request,
        key: Key,
        choice: ModelChoice,
        texts: Sequence[str],
        options: TextOptions,
        fields: Sequence[Fields] = (),
        rerank: Rerank | None = None,
    ) -> Answer:
        """Translate a request's texts, which count towards the key's month. A short one shares its work with others."""

        def alone(caller: Caller) -> Answer:
            return self._answers(key, choice, [texts], options, caller, fields, rerank)[0]

        characters, question = _characters(texts, fields), _question(key, choice)
        size, started = characters + len(texts), time.perf_counter()  # a blank text is work too
        with self._charged(key, characters) as caller, self._admitted(request, caller, characters):
            # Samples go alone, because within a round two requests for one sentence would get the same draws.
            if size > _SHORT_CHARACTERS or options.samples or fields or rerank:
                answer = await self._in_thread(alone, caller, size)
            else:
                # Markup may need attention maps, which plain sentences should not wait for.
                topic = question, options.model_dump_json(include=_OPTIONS), any(map(may_have_markup, texts))
                together = partial(self._together, key, choice, options)
                answer = await self._rounds.join(topic, (texts, caller), together, size)
            caller.heartbeat()
        prometheus.TRANSLATION_SECONDS.observe(time.perf_counter() - started)
        return answer

    async def _in_thread(self, work: Callable[[Caller], T], caller: Caller, size: int) -> T:
        def unless_gone() -> T:
            caller.begin()
            return work(caller)

        places = self._long_places if size > _LONG_CHARACTERS else self._usual_places
        async with places.place(caller.key_id):
            return await to_thread.run_sync(unless_gone, limiter=self._threads)

    def _together(self, key: Key, choice: ModelChoice, options: TextOptions, orders: list[_Request]) -> list[Answer]:
        party = CoalescedCaller(key.id, members=[caller for _, caller in orders])
        party.begin()
        requests = [texts if caller.has_begun else () for texts, caller in orders]
        return self._answers(key, choice, requests, options, party)

    def _answers(
        self,
        key: Key,
        choice: ModelChoice,
        requests: Sequence[Sequence[str]],
        options: TextOptions,
        caller: Caller,
        fields: Sequence[Fields] = (),
        rerank: Rerank | None = None,
    ) -> list[Answer]:
        """Translate the texts of like requests together. No request has a say in the languages of another."""
        texts = [text for request in requests for text in request]
        if not choice.detects:
            chosen = self.choose(key, choice)
            engine, translations = self.translate(chosen, texts, options, caller, fields, rerank)
            routes = {chosen.languages.source: Route(chosen, engine)}
            parts = zip(requests, _by_request(translations, requests), strict=True)
            return [Answer(request, part, routes) for request, part in parts]

        detector = self._detector(key, choice)
        detected = [detector.detect_each(request) for request in requests]
        languages = [language for request in detected for language in request]
        sources = [[language.tag for language in request if language.is_served] for request in detected]
        sources = [tags or detector.sources[:1] for tags in sources]  # every answer names a model

        routes, by_source, done = {}, {}, 0
        for source in dict.fromkeys(chain.from_iterable(sources)):
            chosen = self.choose(key, choice.with_source(source))
            # Blanks take the place of the others, so that an error has the number of its text.
            share = [text if language.tag == source else "" for text, language in zip(texts, languages, strict=True)]
            caller.begin_part(done, size := sum(map(len, share)), total=sum(map(len, texts)))
            engine, by_source[source] = self.translate(chosen, share, options, caller, fields, rerank)
            done += size
            routes[source] = Route(chosen, engine)
        copies = {index: copy_of(texts[index]) for index, language in enumerate(languages) if not language.is_served}
        prometheus.count_warnings(copies.values())
        translations = [copies.get(index) or by_source[language.tag][index] for index, language in enumerate(languages)]
        return [
            Answer(request, part, {source: routes[source] for source in tags}, request_languages)
            for request, part, tags, request_languages in zip(
                requests, _by_request(translations, requests), sources, detected, strict=True
            )
        ]

    @contextmanager
    def _charged(self, key: Key, characters: int) -> Iterator[Caller]:
        """Charge for all the characters if the block succeeds, and for what was done if the client hangs up."""
        caller = Caller(key.id)
        with self.meter.charging(key, characters) as charge:
            try:
                yield caller
            except ClientDisconnect:
                charge.characters_if_failed = usage.charge_if_abandoned(characters, caller.has_begun, caller.share_done)
                raise

    @contextmanager
    def _admitted(self, request: Request, caller: Caller, characters: int) -> Iterator[None]:
        """Hold room for a request during the block, and tell its caller when the client has gone."""
        key_id = caller.key_id
        if not (self._requests.has_room(key_id, 1) and self._characters.has_room(key_id, characters)):
            raise overloaded("Too much is waiting to be translated.", 1)

        async def watch() -> None:
            while (await request.receive())["type"] != "http.disconnect":
                pass
            caller.gone = True

        self._requests.add(key_id, 1)
        self._characters.add(key_id, characters)
        watcher = asyncio.create_task(watch())
        try:
            yield
        finally:
            caller.gone = True  # if the server is stopping, its thread still works
            watcher.cancel()
            self._requests.add(key_id, -1)
            self._characters.add(key_id, -characters)

    def choose(self, key: Key | None, choice: ModelChoice, texts: Sequence[str] = ()) -> Selection:
        """Return one model for all the texts. They have a say only if the choice asks for detection."""
        if choice.detects:
            choice = choice.with_source(self._detector(key, choice).detect_whole(texts))
        return self.store.remembered(_question(key, choice), lambda db: select_model(db, key, choice))

    def _detector(self, key: Key | None, choice: ModelChoice) -> LanguageDetector:
        question = "detector", *_question(key, choice)
        return self.store.remembered(question, lambda db: detector_for(db, key, choice))

    def language_model(self, reference: str, language: str | None = None) -> ResolvedModel:
        with self.store.transaction() as db:
            found = checkpoints.serve(db, reference)
        signature_of(found.version).require_language_model(reference, language)
        return found

    def served(self, found: ResolvedModel) -> ServedCheckpoint:
        return self._cache.model(found)

    def served_for_images(self, found: ResolvedModel) -> "ServedImageModel":
        return self._cache.image_model(found)

    def queued(self, engine: Engine, caller: Caller) -> Engine:
        return QueuedEngine(self._batcher, engine, caller, engine.name)

    def translate(
        self,
        chosen: Selection,
        texts: Sequence[str],
        options: TextOptions,
        caller: Caller,
        fields: Sequence[Fields] = (),
        rerank: Rerank | None = None,
    ) -> tuple[str, list[Translation]]:
        """Return the name of the engine, and a translation for each text. Their warnings are counted."""
        pipeline = self.pipeline(chosen, options, caller, rerank)
        translations = pipeline.translate(texts, options, self.glossary(chosen), fields)
        prometheus.count_warnings(translations)
        return pipeline.translator.engine.name, translations

    def pipeline(
        self, chosen: Selection, options: TextOptions, caller: Caller, rerank: Rerank | None = None
    ) -> Pipeline:
        """Return the chosen model's pipeline, whose searches wait their turn among those of all callers."""
        rescorer: Rescorer | None = None
        if rerank:
            language_model = self.served(self.language_model(rerank.model, chosen.languages.target))
            score_texts = partial(language_model.language_model_scores, heartbeat=caller.heartbeat)
            rescorer = LanguageModelRescorer(score_texts, rerank.weight)
        elif options.judge:
            rescorer = self._translation_rescorer(options.judge, chosen, caller)
        queued = partial(self.queued, caller=caller)
        return self.served(chosen.found).pipeline(options, queued, caller.heartbeat, chosen.languages, rescorer)

    def _translation_rescorer(self, reference: str, chosen: Selection, caller: Caller) -> Rescorer:
        with self.store.transaction() as db:
            found = checkpoints.serve(db, reference)
        signature_of(found.version).require_translator(reference)
        return self.served(found).as_rescorer(reference, chosen.languages, caller.heartbeat)

    def glossary(self, chosen: Selection) -> Glossary | None:
        return self._cache.glossary(chosen.glossary.id) if chosen.glossary else None


def _characters(texts: Sequence[str], fields: Sequence[Fields]) -> int:
    return sum(map(len, texts)) + sum(len(text) for own in fields for text in own.values())


def _by_request(translations: list[Translation], requests: Sequence[Sequence[str]]) -> list[list[Translation]]:
    remaining = iter(translations)
    return [list(islice(remaining, len(texts))) for texts in requests]


def _question(key: Key | None, choice: ModelChoice) -> tuple[str | None, ...]:
    """Return all that decides on the model and the glossary, apart from the texts. A key's models never change."""
    return key.id if key else None, choice.model, choice.source, choice.target, choice.glossary


async def _service(request: Request) -> TranslationService:
    service: TranslationService = request.app.state.translation
    return service


TranslationServiceDep = Annotated[TranslationService, Depends(_service)]
