"""The way of a request from its texts to their translations. Start at `TranslationService.translate_request`."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Annotated, Self

from fastapi import Depends, Request

from tolmach.api.auth.metering import Meter
from tolmach.api.auth.model_access import require_models
from tolmach.api.concurrency.coalescing import RequestCoalescer
from tolmach.api.monitoring import prometheus
from tolmach.api.translation.admission import AdmissionControl
from tolmach.api.translation.batching import Batcher, QueuedEngine
from tolmach.api.translation.cache import ModelCache
from tolmach.api.translation.caller import Caller, CoalescedCaller
from tolmach.api.translation.detection import LanguageDetector
from tolmach.api.translation.results import TranslatedBy, TranslatedRequest, untranslated_copy
from tolmach.api.translation.schemas import AttentionRequest, Rerank, ScoreAnswer, ScoreRequest, model_fields_of
from tolmach.api.translation.selection import ModelChoice, Selection, detector_for, select_model, signature_of
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.memory import Memory
from tolmach.ml.core.processes import usable_cores
from tolmach.ml.data.tokenizers.tokenizer import Fields
from tolmach.ml.inference.rescoring import LanguageModelRescorer, Rescorer
from tolmach.ml.inference.translator import Engine
from tolmach.ml.serving import attention_maps
from tolmach.ml.serving.attention_maps import TextAttention
from tolmach.ml.translation.glossary import Glossary
from tolmach.ml.translation.options import TextOptions
from tolmach.ml.translation.pipeline import Pipeline
from tolmach.ml.translation.protection.spans import may_have_markup
from tolmach.ml.translation.results import Translation
from tolmach.scheduler.devices import serving_gpu
from tolmach.store.installation import Store
from tolmach.store.memories.index import StoredMemory
from tolmach.store.models import checkpoints
from tolmach.store.models.models import ResolvedModel
from tolmach.store.tables import Key, TranslationMemory

_ShortRequest = tuple[Sequence[str], Caller]  # its texts, and who waits for them

_MAX_SHORT_CHARACTERS = 400  # of a request that is coalesced with others
_MAX_COALESCED_CHARACTERS = 2000  # of those together: about one batch at the usual beam
_GPU_BATCHES = 2  # under way at once
_OPTION_NAMES = set(TextOptions.model_fields)


class TranslationService:
    """Translates for every route, protocol and document of one API process. Its threads run within a `with` block.

    `translate_request` is for the event loop. The other methods block, so they belong in the thread that `admission`
    gives a request. Where they take a key, None stands for a stored document, whose key was checked when it was sent.
    """

    def __init__(self, store: Store, meter: Meter) -> None:
        gpu = serving_gpu(store.settings)
        num_concurrent_batches = _GPU_BATCHES if gpu else usable_cores()
        self.store = store
        self.meter = meter
        self.admission = AdmissionControl(store.settings, meter, num_concurrent_batches)
        self.cache = ModelCache(store, gpu["id"] if gpu else None)
        self._batcher = Batcher(num_concurrent_batches)
        # Twice as many threads as batches, so that the engine stays busy while others prepare and check their texts.
        self._coalescer = RequestCoalescer[_ShortRequest, TranslatedRequest](
            2 * num_concurrent_batches, _MAX_COALESCED_CHARACTERS, self.admission.threads
        )

    def __enter__(self) -> Self:
        self.cache.__enter__()
        self._batcher.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._batcher.__exit__()
        self.cache.__exit__()

    async def translate_request(
        self,
        request: Request,
        key: Key,
        choice: ModelChoice,
        texts: Sequence[str],
        options: TextOptions,
        fields: Sequence[Fields] = (),
        rerank: Rerank | None = None,
    ) -> TranslatedRequest:
        """Admit a request, translate its texts, and charge its API key. Short requests share a call to a thread."""

        def translate_alone(caller: Caller) -> TranslatedRequest:
            return self._translate_requests(key, choice, [texts], options, caller, fields, rerank)[0]

        started = time.perf_counter()
        characters = _count_characters(texts, fields)
        size = characters + len(texts)  # a blank text is work too
        with self.admission.charged(key, characters) as caller, self.admission.admitted(request, caller, characters):
            # Samples go alone, because in one call two requests for the same sentence would get the same draws.
            if size > _MAX_SHORT_CHARACTERS or options.is_sampling or fields or rerank:
                result = await self.admission.run_in_thread(translate_alone, caller, size)
            else:
                # Markup may need attention maps, which plain sentences should not wait for.
                has_markup = any(map(may_have_markup, texts))
                group_key = _selection_key(key, choice), options.model_dump_json(include=_OPTION_NAMES), has_markup
                translate_together = partial(self._translate_coalesced, key, choice, options)
                result = await self._coalescer.submit(group_key, (texts, caller), translate_together, size)
            caller.check_cancelled()
        prometheus.TRANSLATION_SECONDS.observe(time.perf_counter() - started)
        return result

    def _translate_coalesced(
        self, key: Key, choice: ModelChoice, options: TextOptions, short_requests: list[_ShortRequest]
    ) -> list[TranslatedRequest]:
        """Translate short requests as one, without the texts of those whose clients have gone."""
        coalesced_caller = CoalescedCaller(key.id, members=[caller for _, caller in short_requests])
        coalesced_caller.begin()
        requests = [texts if caller.has_begun else () for texts, caller in short_requests]
        return self._translate_requests(key, choice, requests, options, coalesced_caller)

    def _translate_requests(
        self,
        key: Key,
        choice: ModelChoice,
        requests: Sequence[Sequence[str]],
        options: TextOptions,
        caller: Caller,
        fields: Sequence[Fields] = (),
        rerank: Rerank | None = None,
    ) -> list[TranslatedRequest]:
        """Translate requests that differ only in their texts together, and return a result for each."""
        if choice.needs_detection:
            return self._detect_and_translate(key, choice, requests, options, caller, fields, rerank)
        texts = list(chain.from_iterable(requests))
        selection = self._select_for_options(key, choice, options)
        engine, translations = self.translate(selection, texts, options, caller, fields, rerank)
        translated_by = {selection.languages.source: TranslatedBy(selection, engine)}
        return [
            TranslatedRequest(request, request_translations, translated_by)
            for request, request_translations in zip(requests, _split_by_request(translations, requests), strict=True)
        ]

    def _detect_and_translate(
        self,
        key: Key,
        choice: ModelChoice,
        requests: Sequence[Sequence[str]],
        options: TextOptions,
        caller: Caller,
        fields: Sequence[Fields],
        rerank: Rerank | None,
    ) -> list[TranslatedRequest]:
        """Detect each text's language, and translate one language after another, each with its own model."""
        detector = self._detector(key, choice)
        detected_by_request = [detector.detect_each(request) for request in requests]  # each request by itself
        sources_by_request = []
        for detected in detected_by_request:
            sources = [language.tag for language in detected if language.is_served]
            sources_by_request.append(sources or detector.sources[:1])  # every answer names a model

        # Each model is called once, for its texts of all the requests.
        texts = list(chain.from_iterable(requests))
        languages = list(chain.from_iterable(detected_by_request))
        translated_by, translations_by_source = {}, {}
        done, total = 0, sum(map(len, texts))
        for source in dict.fromkeys(chain.from_iterable(sources_by_request)):
            selection = self._select_for_options(key, choice.with_source(source), options)
            # Blanks take the place of the other languages' texts, so that an error has the number of its text.
            part = [text if language.tag == source else "" for text, language in zip(texts, languages, strict=True)]
            size = sum(map(len, part))
            caller.begin_part(done, size, total)
            engine, translations_by_source[source] = self.translate(selection, part, options, caller, fields, rerank)
            translated_by[source] = TranslatedBy(selection, engine)
            done += size

        # Each text takes its translation from its own language's model. One that no model reads stays as it is.
        translations = []
        for index, language in enumerate(languages):
            if language.is_served:
                translations.append(translations_by_source[language.tag][index])
            else:
                translations.append(untranslated_copy(texts[index]))
                prometheus.count_warnings(translations[-1:])

        results = []
        for index, request_translations in enumerate(_split_by_request(translations, requests)):
            models = {source: translated_by[source] for source in sources_by_request[index]}
            results.append(TranslatedRequest(requests[index], request_translations, models, detected_by_request[index]))
        return results

    def translate(
        self,
        selection: Selection,
        texts: Sequence[str],
        options: TextOptions,
        caller: Caller,
        fields: Sequence[Fields] = (),
        rerank: Rerank | None = None,
    ) -> tuple[str, list[Translation]]:
        """Translate texts with one model, and count their warnings. Return the engine's name and the translations."""
        pipeline = self.pipeline(selection, options, caller, rerank)
        memory = self.memory(selection, options)
        translations = pipeline.translate(texts, options, self.glossary(selection), fields, memory=memory)
        prometheus.count_warnings(translations)
        return pipeline.translator.engine.name, translations

    def score(self, key: Key, body: ScoreRequest, caller: Caller) -> ScoreAnswer:
        """Return the chosen model's score of each of a request's pairs."""
        selection = self.select(key, body, [pair.source for pair in body.pairs])
        examples = [pair.example for pair in body.pairs]
        model = self.cache.text_model(selection.model)
        scores = model.score(examples, caller.step_callback(len(examples)), selection.languages)
        return ScoreAnswer(**model_fields_of(selection), scores=scores)

    def map_attention(self, key: Key, body: AttentionRequest, caller: Caller) -> TextAttention:
        """Return the chosen model's attention between a request's source and its translation."""
        selection = self.select(key, body.choice, [body.source])
        self.cache.text_model(selection.model).require_attention()
        pipeline = self.pipeline(selection, body, caller, body.rerank)
        glossary = self.glossary(selection)
        return attention_maps.map_attention(
            pipeline, body.source, body.target, body, glossary, body.fields, body.sentence
        )

    def select(self, key: Key | None, choice: ModelChoice, texts: Sequence[str] = ()) -> Selection:
        """Return one model for all the texts, which are read only if their language must be detected."""
        if choice.needs_detection:
            choice = choice.with_source(self._detector(key, choice).detect_whole(texts))
        return self.store.cached(_selection_key(key, choice), lambda db: select_model(db, key, choice))

    def _select_for_options(self, key: Key, choice: ModelChoice, options: TextOptions) -> Selection:
        """Return the selection of a choice whose source language is known, with the memory that will be used."""
        selection = self.select(key, choice)
        return replace(selection, memory=self.memory_row(selection, options)) if selection.memory else selection

    def _detector(self, key: Key | None, choice: ModelChoice) -> LanguageDetector:
        cache_key = "detector", *_selection_key(key, choice)
        return self.store.cached(cache_key, lambda db: detector_for(db, key, choice))

    def resolve(self, reference: str) -> ResolvedModel:
        """Return the version and the checkpoint that `news`, `news:3` or `news@ID` stands for. No key is checked."""
        with self.store.transaction() as db:
            return checkpoints.resolve_for_serving(db, reference)

    def resolve_language_model(self, reference: str, language: str | None = None) -> ResolvedModel:
        """Resolve a reference, and raise `InputError` unless it is a language model, of `language` if that is given."""
        model = self.resolve(reference)
        signature_of(model.version).require_language_model(reference, language)
        return model

    def pipeline(
        self, selection: Selection, options: TextOptions, caller: Caller, rerank: Rerank | None = None
    ) -> Pipeline:
        """Return the selected model's pipeline, whose searches wait their turn among those of all callers."""
        rescorer = self._rescorer(selection, options, caller, rerank)
        wrap_engine = partial(self.queued, caller=caller)
        model = self.cache.text_model(selection.model)
        return model.pipeline(options, wrap_engine, caller.check_cancelled, selection.languages, rescorer)

    def _rescorer(
        self, selection: Selection, options: TextOptions, caller: Caller, rerank: Rerank | None
    ) -> Rescorer | None:
        """Return the second model that chooses among the search's hypotheses, if the request names one."""
        if rerank:
            model = self.resolve_language_model(rerank.model, selection.languages.target)
            language_model = self.cache.text_model(model)
            return LanguageModelRescorer(
                lambda texts: language_model.language_model_scores(texts, caller.check_cancelled), rerank.weight
            )
        if options.judge:
            model = self.resolve(options.judge)
            signature_of(model.version).require_translator(options.judge)
            return self.cache.text_model(model).as_rescorer(options.judge, selection.languages, caller.check_cancelled)
        return None

    def queued(self, engine: Engine, caller: Caller) -> Engine:
        """Return an engine that sends the caller's searches through the shared batches to the given one."""
        return QueuedEngine(self._batcher, engine, caller, engine.name)

    def glossary(self, selection: Selection) -> Glossary | None:
        """Return the selection's glossary, loaded, if it has one."""
        return self.cache.glossary(selection.glossary) if selection.glossary else None

    def memory_row(self, selection: Selection, options: TextOptions | None = None) -> TranslationMemory | None:
        """Return the row of the memory to translate with. Raw texts, which can use none, do not get a default."""
        if selection.memory is None or selection.is_memory_named:
            return selection.memory
        is_raw = (options is not None and options.raw) or self.cache.text_model(selection.model).always_raw
        return None if is_raw else selection.memory

    def memory(self, selection: Selection, options: TextOptions | None = None) -> Memory | None:
        """Return the memory to translate with, if any. It reads the database at every look-up."""
        row = self.memory_row(selection, options)
        return StoredMemory(self.store, row.id) if row else None


def validate_rescoring(key: Key, rerank: Rerank | None, options: TextOptions) -> None:
    """Raise unless the key may use the rescoring model, only one is named, and it has several hypotheses to rank."""
    require_models(key, rerank.model if rerank else None, options.judge)
    if rerank and options.judge:
        raise InputError("Both 'rerank' and the judge would choose the translation. Leave one of the two out.")
    if rerank and options.width == 1:
        raise InputError("A search for one translation leaves nothing to rerank. Ask for a wider beam, or more draws.")


def _count_characters(texts: Sequence[str], fields: Sequence[Fields]) -> int:
    return sum(map(len, texts)) + sum(len(value) for text_fields in fields for value in text_fields.values())


def _split_by_request(translations: list[Translation], requests: Sequence[Sequence[str]]) -> list[list[Translation]]:
    remaining = iter(translations)
    return [list(islice(remaining, len(texts))) for texts in requests]


def _selection_key(key: Key | None, choice: ModelChoice) -> tuple[str | None, ...]:
    """Return all that decides on the model, the glossary and the memory, apart from the texts."""
    return key.id if key else None, choice.model, choice.source, choice.target, choice.glossary, choice.memory


async def _service_of(request: Request) -> TranslationService:
    service: TranslationService = request.app.state.translation
    return service


TranslationServiceDep = Annotated[TranslationService, Depends(_service_of)]
