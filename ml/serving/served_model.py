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
from tolmach.ml.serving.memory import network_bytes, tokenizer_bytes
from tolmach.ml.translation.casing.truecaser import Truecaser
from tolmach.ml.translation.pipeline import Pipeline
from tolmach.ml.translation.sentences.alphabet import Alphabet
from tolmach.ml.translation.sentences.placeholders import PlaceholderTokens
from tolmach.ml.translation.words import Matrix

if TYPE_CHECKING:
    from tolmach.ml.inference.inspection import Inspector

Heartbeat = Callable[[], None]  # called between batches, and may raise to end the work


class UnloadableCheckpoint(InputError):
    """The fault is the checkpoint's or the machine's, and not the caller's."""


class ServedCheckpoint:
    """A `direction` is one of its scope's, and need be given only if it has several."""

    def __init__(
        self,
        folder: Path,
        gpu: str | None = None,
        around_loading: Callable[[], AbstractContextManager[object]] = nullcontext,
        inspector_turn: AbstractContextManager[object] | None = None,
    ) -> None:
        """`around_loading` surrounds each reading of its files. `inspector_turn` is the lock for scores and maps."""
        self._gpu, self._around_loading, self._inspector_turn = gpu, around_loading, inspector_turn
        self._translators: dict[str, Translator] = {}  # by engine
        self._truecasers: dict[str, Truecaser] = {}  # by direction
        self._inspector: Inspector | None = None
        self._inspector_bytes = 0
        self._turn = threading.Lock()
        with self._loading():
            self._checkpoint = ModelCheckpoint(folder)
            self._config, self.scope = self._checkpoint.config, self._checkpoint.signature()

    @property
    def bytes(self) -> int:
        """The memory that its loaded parts take."""
        networks = self._inspector_bytes + sum(loaded.engine_bytes for loaded in list(self._translators.values()))
        if not networks:  # the first of them brings the tokenizer
            return 0
        spellings = sum(truecaser.bytes for truecaser in list(self._truecasers.values()))
        return networks + tokenizer_bytes(self._checkpoint.tokenizer()) + spellings

    def translator_for(self, options: SearchOptions) -> Translator:
        """On CTranslate2 if that can run the model and do what is asked, otherwise on PyTorch."""
        from tolmach.ml.serving.engines import engine_for, open_translator

        if (engine := engine_for(self._checkpoint, options, self._gpu)) not in self._translators:
            with self._loading():
                if engine not in self._translators:
                    self._translators[engine] = open_translator(self._checkpoint, engine, gpu=self._gpu)
        return self._translators[engine]

    def pipeline(
        self,
        options: SearchOptions,
        wrap_engine: Callable[[Engine], Engine] | None = None,
        check_cancelled: Heartbeat = lambda: None,
        direction: LanguagePair | None = None,
        rescorer: Rescorer | None = None,
    ) -> Pipeline:
        """Return the pipeline around this model.

        `wrap_engine` may put something between the text and the engine, such as a queue. `rescorer` reorders the
        hypotheses of each search.
        """
        self.scope.require_translator("The model")
        translator, tokenizer = self.translator_for(options), self._tokenizer(direction)
        engine = wrap_engine(translator.engine) if wrap_engine else translator.engine
        if rescorer:
            engine = RescoringEngine(engine, tokenizer, rescorer, engine.name)

        def attention(pairs: Sequence[IdPair]) -> Iterator[tuple[int, Matrix]]:
            return self._inspected().attention(pairs)

        return Pipeline(
            replace(translator, engine=engine, tokenizer=tokenizer),
            direction or self.scope.directions[0],
            PlaceholderTokens(
                tokenizer, reserved=self._config.learned_placeholders and bool(tokenizer.placeholder_ids)
            ),
            self._alphabet,
            self._truecaser(direction or self.scope.directions[0]),
            attention,
            self._config.decoding.sentence_tokens,
            check_cancelled,
            always_raw=bool(self._config.decoding.raw),
            has_beam=self._config.family.autoregressive,
        )

    def score(
        self, pairs: Sequence[Example], heartbeat: Heartbeat = lambda: None, direction: LanguagePair | None = None
    ) -> list[TextScore]:
        """A language model's have empty sources."""
        inspector, tokenizer, found = self._inspected(), self._tokenizer(direction), {}
        label = "Pair" if self.scope.translates else "Text"
        encoded = [_encoded(tokenizer, pair, f"{label} {n}") for n, pair in enumerate(pairs, 1)]
        for n, total in inspector.log_probabilities(encoded):
            heartbeat()
            found[n] = TextScore.of(total, len(encoded[n][1]))
        return [found[n] for n in range(len(pairs))]

    def language_model_scores(self, texts: Sequence[str], heartbeat: Heartbeat = lambda: None) -> list[float]:
        """Return each text's log-probability per token under this language model, as far as it can read."""
        return self._per_token([("", text) for text in texts], None, heartbeat)

    def as_rescorer(self, name: str, direction: LanguagePair, heartbeat: Heartbeat = lambda: None) -> Rescorer:
        """Return this model as a rescorer of another's translations. Raise `InputError` if it cannot be one."""
        require_rescorer(name, self._config.family.autoregressive, self.scope, direction)
        return TranslationModelRescorer(partial(self._per_token, direction=direction, heartbeat=heartbeat))

    def _per_token(
        self, texts: Sequence[tuple[str, str]], direction: LanguagePair | None, heartbeat: Heartbeat
    ) -> list[float]:
        inspector, tokenizer, found = self._inspected(), self._tokenizer(direction), {}
        limit = tokenizer.max_source_tokens
        pairs = [
            (tokenizer.encode(source)[:limit], tokenizer.encode_target(target)[:limit]) for source, target in texts
        ]
        for n, total in inspector.log_probabilities(pairs):
            heartbeat()
            found[n] = total / len(pairs[n][1])
        return [found[n] for n in range(len(texts))]

    @cached_property
    def _alphabet(self) -> Alphabet:
        return Alphabet(self._checkpoint.tokenizer())

    def _truecaser(self, direction: LanguagePair) -> Truecaser:
        if (name := str(direction)) not in self._truecasers:
            with self._loading():
                tables = self._checkpoint.case_tables()
            self._truecasers[name] = Truecaser.of(self._checkpoint.tokenizer(), direction, tables)
        return self._truecasers[name]

    def _tokenizer(self, direction: LanguagePair | None) -> Tokenizer:
        """Once the model is loaded, which has read it."""
        tokenizer, several = self._checkpoint.tokenizer(), self._config.multilingual
        if not several:
            return tokenizer
        return tokenizer.for_language(several.token(direction or self.scope.direction_between(None, None)))

    def _inspected(self) -> "Inspector":
        """With a model of its own on the CPU, so that looking costs the translators nothing."""
        from tolmach.ml.inference.inspection import Inspector

        if self._inspector is None:
            with self._loading():
                if self._inspector is None:
                    model = load_network(self._checkpoint)
                    self._inspector = Inspector(model, self._inspector_turn)
                    self._inspector_bytes = network_bytes(model)
        return self._inspector

    @contextmanager
    def _loading(self) -> Iterator[None]:
        with self._around_loading(), self._turn:
            try:
                yield
            except InputError as error:
                raise UnloadableCheckpoint(str(error)) from error


def _encoded(tokenizer: Tokenizer, pair: Example, label: str) -> IdPair:
    tokenizer.require_fields(pair.fields, label)
    ids = tokenizer.encode(pair.source, pair.fields), tokenizer.encode_target(pair.target)
    if (longest := max(map(len, ids))) > (limit := tokenizer.max_source_tokens):
        raise InputError(
            f"{label} has a side of {longest:,} tokens, but may have at most {limit:,}. Give a shorter one."
        )
    return ids
