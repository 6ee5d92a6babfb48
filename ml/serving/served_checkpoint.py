"""A checkpoint in service. Its parts, and torch, are loaded when they are first needed."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.tokenizers.tokenizer import IdPair, Tokenizer
from tolmach.ml.families.checkpoint import ModelCheckpoint, load_network
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.inference.rescoring import Rescorer, RescoringEngine, TranslationModelRescorer, require_rescorer
from tolmach.ml.inference.translator import Engine, TextScore, Translator
from tolmach.ml.translation.casing.truecaser import Truecaser
from tolmach.ml.translation.memory.near import PairCache
from tolmach.ml.translation.pipeline import Pipeline
from tolmach.ml.translation.sentences.alphabet import Alphabet
from tolmach.ml.translation.sentences.placeholders import PlaceholderTokens
from tolmach.ml.translation.words import Matrix

if TYPE_CHECKING:
    from tolmach.ml.inference.inspection import Inspector
    from tolmach.ml.serving.engines import EngineName

CheckCancelled = Callable[[], None]  # called between batches, and may raise to end the work

# A tokenizer's tables are in another library's memory. SentencePiece's take 16 times their file, and T5's 21 times.
_TOKENIZER_BYTES_PER_STORED_BYTE = 20


class UnloadableCheckpoint(InputError):
    """A checkpoint cannot be served. The fault is the checkpoint's or the machine's, and not the caller's."""


class ServedCheckpoint:
    """A model of text that translates and scores. Threads may share it.

    Where a method takes a `direction`, that is one of the signature's, and need be given only if there are several.
    """

    def __init__(
        self,
        folder: Path,
        gpu: str | None = None,
        around_loading: Callable[[], AbstractContextManager[object]] = nullcontext,
        inspector_lock: AbstractContextManager[object] | None = None,
    ) -> None:
        """`around_loading` surrounds each reading of its files. `inspector_lock` is held for scores and attention."""
        self._gpu = gpu
        self._around_loading = around_loading
        self._inspector_lock = inspector_lock
        self._loading_lock = threading.Lock()
        self._translators: dict[str, Translator] = {}  # by engine
        self._truecasers: dict[str, Truecaser] = {}  # by direction
        self._pair_caches: dict[str, PairCache] = {}  # by direction
        self._inspector: Inspector | None = None
        self._inspector_bytes = 0
        with self._loading():
            self._checkpoint = ModelCheckpoint(folder)
            self._config = self._checkpoint.config
            self.signature = self._checkpoint.signature()

    @property
    def bytes(self) -> int:
        """The memory that its loaded parts take. What a search needs only while it runs is not counted."""
        # The dicts are copied, because another thread may be adding to them.
        translators = list(self._translators.values())
        network_bytes = sum(translator.engine_bytes for translator in translators) + self._inspector_bytes
        if not network_bytes:  # the tokenizer is loaded with the first network
            return 0
        tokenizer_bytes = _TOKENIZER_BYTES_PER_STORED_BYTE * len(self._checkpoint.tokenizer().model)
        tables: list[Truecaser | PairCache] = [*self._truecasers.values(), *self._pair_caches.values()]
        cache_bytes = sum(translator.cache_bytes() for translator in translators) + sum(table.bytes for table in tables)
        return network_bytes + tokenizer_bytes + cache_bytes

    @property
    def always_raw(self) -> bool:
        """Whether its texts are not sentences, and so skip the pipeline."""
        return bool(self._config.decoding.raw)

    def translator_for(self, options: SearchOptions) -> Translator:
        """Return the model on CTranslate2 if that can run it with these options, and otherwise on PyTorch."""
        from tolmach.ml.serving.engines import engine_for

        return self._translator_on(engine_for(self._checkpoint, options, self._gpu))

    def _translator_on(self, engine_name: "EngineName") -> Translator:
        from tolmach.ml.serving.engines import open_translator

        if engine_name not in self._translators:
            with self._loading():
                if engine_name not in self._translators:  # or another thread has loaded it meanwhile
                    self._translators[engine_name] = open_translator(self._checkpoint, engine_name, gpu=self._gpu)
        return self._translators[engine_name]

    def pipeline(
        self,
        options: SearchOptions,
        wrap_engine: Callable[[Engine], Engine] | None = None,
        check_cancelled: CheckCancelled = lambda: None,
        direction: LanguagePair | None = None,
        rescorer: Rescorer | None = None,
    ) -> Pipeline:
        """Return the pipeline that translates texts with this model.

        `wrap_engine` may put something between the text and the engine, such as a queue. `rescorer` reorders the
        hypotheses of each search.
        """
        self.signature.require_translator("The model")
        translator, tokenizer = self.translator_for(options), self._tokenizer(direction)

        def wrapped(engine: Engine) -> Engine:
            engine = wrap_engine(engine) if wrap_engine else engine
            return RescoringEngine(engine, tokenizer, rescorer, engine.name) if rescorer else engine

        def steerable_engine() -> Engine:
            from tolmach.ml.serving.engines import steerable_engine_for

            return wrapped(self._translator_on(steerable_engine_for(self._gpu)).engine)

        direction = direction or self.signature.directions[0]
        has_reserved_placeholders = self._config.learned_placeholders and bool(tokenizer.placeholder_ids)
        return Pipeline(
            replace(translator, engine=wrapped(translator.engine), tokenizer=tokenizer),
            direction,
            PlaceholderTokens(tokenizer, reserved=has_reserved_placeholders),
            self._alphabet,
            self._truecaser(direction),
            self._attention,
            self._config.decoding.sentence_tokens,
            check_cancelled,
            always_raw=self.always_raw,
            is_autoregressive=self._config.family.autoregressive,
            steerable_engine=steerable_engine if self._config.family.autoregressive else None,
            pair_cache=self._pair_caches.setdefault(str(direction), PairCache()),
            hints=self._config.hints,
        )

    def require_attention(self) -> None:
        """Raise `InputError` unless the model has an attention over its source that could be shown."""
        family = self._config.family
        if not family.has_attention:
            raise InputError(f"A {family.name} model has no attention to show. Name a model of another family.")

    def score(
        self,
        pairs: Sequence[Example],
        check_cancelled: CheckCancelled = lambda: None,
        direction: LanguagePair | None = None,
    ) -> list[TextScore]:
        """Return how likely the model finds each pair's target. For a language model, the sources are empty.

        Raises `InputError` if a pair is too long or has other fields than the model reads.
        """
        inspector, tokenizer = self._loaded_inspector(), self._tokenizer(direction)
        noun = "Pair" if self.signature.translates else "Text"
        encoded = [_encode_pair(tokenizer, pair, f"{noun} {number}") for number, pair in enumerate(pairs, 1)]
        totals = _log_probabilities(inspector, encoded, check_cancelled)
        return [TextScore.of(total, len(target)) for total, (_, target) in zip(totals, encoded, strict=True)]

    def language_model_scores(
        self, texts: Sequence[str], check_cancelled: CheckCancelled = lambda: None
    ) -> list[float]:
        """Return each text's log-probability per token under this language model, as far as it can read."""
        return self._scores_per_token([("", text) for text in texts], None, check_cancelled)

    def as_rescorer(
        self, name: str, direction: LanguagePair, check_cancelled: CheckCancelled = lambda: None
    ) -> Rescorer:
        """Return this model as a rescorer of another's translations. Raise `InputError` if it cannot be one."""
        require_rescorer(name, self._config.family.autoregressive, self.signature, direction)
        score_pairs = partial(self._scores_per_token, direction=direction, check_cancelled=check_cancelled)
        return TranslationModelRescorer(score_pairs)

    def _scores_per_token(
        self, texts: Sequence[tuple[str, str]], direction: LanguagePair | None, check_cancelled: CheckCancelled
    ) -> list[float]:
        """Return each target's log-probability per token, given its source. A side that is too long is cut."""
        inspector, tokenizer = self._loaded_inspector(), self._tokenizer(direction)
        limit = tokenizer.max_source_tokens
        pairs = [
            (tokenizer.encode(source)[:limit], tokenizer.encode_target(target)[:limit]) for source, target in texts
        ]
        totals = _log_probabilities(inspector, pairs, check_cancelled)
        return [total / len(target) for total, (_, target) in zip(totals, pairs, strict=True)]

    def _attention(self, pairs: Sequence[IdPair]) -> Iterator[tuple[int, Matrix]]:
        return self._loaded_inspector().attention(pairs)

    @cached_property
    def _alphabet(self) -> Alphabet:
        return Alphabet(self._checkpoint.tokenizer())

    def _truecaser(self, direction: LanguagePair) -> Truecaser:
        name = str(direction)
        if name not in self._truecasers:
            with self._loading():
                tables = self._checkpoint.case_tables()
            self._truecasers[name] = Truecaser.of(self._checkpoint.tokenizer(), direction, tables)
        return self._truecasers[name]

    def _tokenizer(self, direction: LanguagePair | None) -> Tokenizer:
        """Return the tokenizer that marks sources for this direction. A network must be loaded, which has read it."""
        tokenizer, multilingual = self._checkpoint.tokenizer(), self._config.multilingual
        if not multilingual:
            return tokenizer
        return tokenizer.for_language(multilingual.token(direction or self.signature.direction_between(None, None)))

    def _loaded_inspector(self) -> "Inspector":
        """Return the inspector. It has a network of its own on the CPU, so that it costs the translators nothing."""
        from tolmach.ml.inference.inspection import Inspector

        if self._inspector is None:
            with self._loading():
                if self._inspector is None:  # or another thread has loaded it meanwhile
                    network = load_network(self._checkpoint)
                    self._inspector = Inspector(network, self._inspector_lock)
                    self._inspector_bytes = network.count_bytes()
        return self._inspector

    @contextmanager
    def _loading(self) -> Iterator[None]:
        """Let one thread at a time read the files, and turn any `InputError` into `UnloadableCheckpoint`."""
        with self._around_loading(), self._loading_lock:
            try:
                yield
            except InputError as error:
                raise UnloadableCheckpoint(str(error)) from error


def _log_probabilities(inspector: "Inspector", pairs: Sequence[IdPair], check_cancelled: CheckCancelled) -> list[float]:
    """Return the log-probability of each pair's target, in the order of the pairs."""
    by_position = {}
    for position, total in inspector.log_probabilities(pairs):
        check_cancelled()
        by_position[position] = total
    return [by_position[position] for position in range(len(pairs))]


def _encode_pair(tokenizer: Tokenizer, pair: Example, label: str) -> IdPair:
    """Return a pair's ids, or raise an `InputError` that calls it `label` if the model cannot read it."""
    tokenizer.require_fields(pair.fields, label)
    source, target = tokenizer.encode(pair.source, pair.fields), tokenizer.encode_target(pair.target)
    longest, limit = max(len(source), len(target)), tokenizer.max_source_tokens
    if longest > limit:
        raise InputError(
            f"{label} has a side of {longest:,} tokens, but may have at most {limit:,}. Give a shorter one."
        )
    return source, target
