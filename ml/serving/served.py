"""A checkpoint in service. Torch is imported when the first translator is loaded, not before."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import BaseModel

from tolmach.ml.checkpoints.folder import Checkpoint
from tolmach.ml.search.options import SearchOptions
from tolmach.ml.serving.translator import Hypothesis, Translator

if TYPE_CHECKING:
    from tolmach.ml.serving.attention import AttentionReader

CUT_SHORT = "The translation reached its length bound and may be incomplete."


class ServedCheckpoint:
    def __init__(self, folder: Path, gpu: str | None = None) -> None:
        self._folder = folder
        self._gpu = gpu
        self._translators: dict[str, Translator] = {}  # by engine
        self._reader: AttentionReader | None = None
        self._loading = threading.Lock()

    def translator_for(self, options: SearchOptions) -> Translator:
        """On CTranslate2 if that can do what is asked, otherwise on PyTorch."""
        from tolmach.ml.serving.loading import engine_for, open_translator

        engine = engine_for(options, self._gpu)
        with self._loading:
            if engine not in self._translators:
                self._translators[engine] = open_translator(Checkpoint(self._folder), engine, gpu=self._gpu)
            return self._translators[engine]

    def attention_reader(self) -> "AttentionReader":
        """With a model of its own on the CPU, so that looking costs the translators nothing."""
        from tolmach.ml.checkpoints.weights import load_model
        from tolmach.ml.serving.attention import AttentionReader

        with self._loading:
            if self._reader is None:
                checkpoint = Checkpoint(self._folder)
                self._reader = AttentionReader(load_model(checkpoint), checkpoint.tokenizer())
            return self._reader


class AttentionMap(BaseModel):
    source_tokens: list[str]
    target_tokens: list[str]
    weights: list[list[list[float]]]  # [layers, target, source], the mean of each layer's heads


class Alternative(BaseModel):
    text: str
    score: float


class Translation(Alternative):
    alternatives: list[Alternative]  # the rest of the n best
    warnings: list[str]

    @classmethod
    def of(cls, hypotheses: list[Hypothesis]) -> Self:
        best, *others = hypotheses
        return cls(
            text=best.text,
            score=best.score,
            alternatives=[Alternative(text=other.text, score=other.score) for other in others],
            warnings=[] if best.complete else [CUT_SHORT],
        )
