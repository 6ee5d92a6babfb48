"""A checkpoint in service. Its parts, and torch, are loaded when they are first needed."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tolmach.ml.checkpoints.folder import WEIGHTS, Checkpoint
from tolmach.ml.errors import InputError
from tolmach.ml.search.options import SearchOptions
from tolmach.ml.serving.answers import AttentionMap, PairScore
from tolmach.ml.serving.prose.alignment import Matrix
from tolmach.ml.serving.prose.stand_ins import StandIns
from tolmach.ml.serving.prose.translating import ProseTranslator
from tolmach.ml.serving.translator import Engine, Translator
from tolmach.ml.text.encoded import IdPair

if TYPE_CHECKING:
    from tolmach.ml.serving.inspection import Inspector

MAX_MAPPED_TOKENS = 128  # a larger map cannot be read


class Unloadable(InputError):
    """The fault is the checkpoint's or the machine's, and not the caller's."""


class ServedCheckpoint:
    """`pulse` is called between batches, and may raise to end the work."""

    def __init__(self, folder: Path, gpu: str | None = None) -> None:
        self._gpu = gpu
        self._translators: dict[str, Translator] = {}  # by engine
        self._inspector: Inspector | None = None
        self._turn = threading.Lock()
        with self._loading():
            self._checkpoint = Checkpoint(folder)
            self._recipe = self._checkpoint.recipe()
            self._weight_bytes = (folder / WEIGHTS).stat().st_size if (folder / WEIGHTS).exists() else 0

    @property
    def bytes(self) -> int:
        """An estimate of the memory that its loaded parts take. CTranslate2 keeps a byte for each weight."""
        copies = sum(1 / 4 if name == "ctranslate2" else 1 for name in list(self._translators))
        return round(self._weight_bytes * (copies + (self._inspector is not None)))

    def translator_for(self, options: SearchOptions) -> Translator:
        """On CTranslate2 if that can do what is asked, otherwise on PyTorch."""
        from tolmach.ml.serving.loading import engine_for, open_translator

        if (engine := engine_for(options, self._gpu)) not in self._translators:
            with self._loading():
                if engine not in self._translators:
                    self._translators[engine] = open_translator(self._checkpoint, engine, gpu=self._gpu)
        return self._translators[engine]

    def prose(
        self,
        options: SearchOptions,
        through: Callable[[Engine], Engine] | None = None,
        pulse: Callable[[], None] = lambda: None,
    ) -> ProseTranslator:
        """`through` may put something between the text and the engine, such as a queue."""
        translator = self.translator_for(options)
        if through:
            translator = replace(translator, engine=through(translator.engine))

        def attention(pairs: Sequence[IdPair]) -> Iterator[tuple[int, Matrix]]:
            return self._inspected().attention(pairs)

        taught = self._recipe.kind != "import" and self._recipe.training.placeholder_rate > 0
        stand_ins = StandIns(translator.tokenizer, taught and bool(translator.tokenizer.carrier_ids))
        limit = self._recipe.decoding.sentence_tokens
        return ProseTranslator(
            translator, stand_ins, attention, self._checkpoint.manifest.languages.source, limit, pulse
        )

    def score(self, pairs: Sequence[tuple[str, str]], pulse: Callable[[], None] = lambda: None) -> list[PairScore]:
        inspector, found = self._inspected(), {}
        encoded = [self._encoded(*pair, f"Pair {n}") for n, pair in enumerate(pairs, 1)]
        for n, total in inspector.log_probabilities(encoded):
            pulse()
            mean = total / (tokens := len(encoded[n][1]))
            found[n] = PairScore(score=mean, log_probability=total, tokens=tokens, confidence=math.exp(mean))
        return [found[n] for n in range(len(pairs))]

    def attention_map(self, source: str, target: str) -> AttentionMap:
        inspector, pieces = self._inspected(), self._checkpoint.tokenizer().pieces
        ((_, weights),) = inspector.attention([pair := self._encoded(source, target, "The pair", MAX_MAPPED_TOKENS)])
        sources, targets = ([pieces[token] for token in ids] for ids in pair)
        return AttentionMap(
            source_tokens=sources, target_tokens=targets, weights=weights.astype(float).round(4).tolist()
        )

    def _encoded(self, source: str, target: str, label: str, limit: float = math.inf) -> IdPair:
        tokenizer = self._checkpoint.tokenizer()
        pair, limit = (
            (tokenizer.encode(source), tokenizer.encode_target(target)),
            min(limit, tokenizer.max_source_tokens),
        )
        if (longest := max(map(len, pair))) > limit:
            raise InputError(
                f"{label} has a side of {longest:,} tokens, but may have at most {limit:,}. Give a shorter one."
            )
        return pair

    def _inspected(self) -> "Inspector":
        """With a model of its own on the CPU, so that looking costs the translators nothing."""
        from tolmach.ml.checkpoints.weights import load_model
        from tolmach.ml.serving.inspection import Inspector

        if self._inspector is None:
            with self._loading():
                self._inspector = self._inspector or Inspector(load_model(self._checkpoint))
        return self._inspector

    @contextmanager
    def _loading(self) -> Iterator[None]:
        with self._turn:
            try:
                yield
            except InputError as error:
                raise Unloadable(str(error)) from error
