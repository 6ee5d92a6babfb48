"""The model under attack. Its weights never change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tolmach.ml.families.checkpoint import ModelCheckpoint, load_model
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.inference.pytorch_engine import BATCH_TOKENS
from tolmach.ml.inference.search import search
from tolmach.ml.inference.translator import Translator, batch_by_length
from tolmach.ml.nn.network import TextNetwork
from tolmach.ml.serving.loading import engine_for, open_translator

_CHUNK = 500  # texts between signs of life


@dataclass(frozen=True)
class Victim:
    """A text that is too long for it gets a blank translation."""

    network: TextNetwork  # for gradients and embeddings
    translator: Translator  # for text: the engine that serves it
    options: SearchOptions
    heartbeat: Callable[[], None] = lambda: None
    # Of clean sources. The engines round differently, so each is compared with itself.
    _from_text: dict[str, str] = field(init=False, default_factory=dict)
    _from_embeddings: dict[str, str] = field(init=False, default_factory=dict)

    @classmethod
    def open(
        cls, checkpoint: ModelCheckpoint, options: SearchOptions, device: torch.device, heartbeat: Callable[[], None]
    ) -> "Victim":
        gpu = str(device.index) if device.type == "cuda" else None
        translator = open_translator(checkpoint, engine_for(checkpoint, options, gpu), gpu=gpu)
        return cls(load_model(checkpoint).requires_grad_(False).to(device), translator, options, heartbeat)

    def translate(self, texts: Sequence[str], clean: Sequence[str] = ()) -> list[str]:
        """The `clean` texts go into the same batches, and are remembered."""
        new = [text for text in dict.fromkeys([*clean, *texts]) if text not in self._from_text]
        found = {}
        for start in range(0, len(new), _CHUNK):
            some = new[start : start + _CHUNK]
            for text, own in zip(some, self.translator.translate_readable(some, self.options), strict=True):
                found[text] = own[0].text if own else ""
            self.heartbeat()
        self._from_text.update({text: found[text] for text in clean if text in found})
        return [found[text] if text in found else self._from_text[text] for text in texts]

    def translate_shifted(self, texts: Sequence[str], shifts: Sequence[Tensor | None]) -> list[str]:
        """With a shift, [source, width], added to each text's embeddings. None is no shift, and is remembered."""
        clean = [shift is None or not shift.any() for shift in shifts]
        new = [n for n, text in enumerate(texts) if not (clean[n] and text in self._from_embeddings)]
        sources = [self.translator.tokenizer.encode(texts[n]) for n in new]
        found = dict(zip(new, self._search(sources, [shifts[n] for n in new]), strict=True))
        self._from_embeddings.update({texts[n]: found[n] for n in new if clean[n]})
        return [found[n] if n in found else self._from_embeddings[text] for n, text in enumerate(texts)]

    @torch.no_grad()
    def _search(self, sources: list[list[int]], shifts: list[Tensor | None]) -> list[str]:
        tokenizer, rows, outputs = (
            self.translator.tokenizer,
            self.network.source_embedding_matrix(),
            [""] * len(sources),
        )
        for batch in batch_by_length(sources, BATCH_TOKENS // self.options.width):
            if not (batch := [n for n in batch if len(sources[n]) <= tokenizer.max_source_tokens]):
                continue
            vectors = [rows[sources[n]] + (0 if (shift := shifts[n]) is None else shift) for n in batch]
            own, embeddings = [sources[n] for n in batch], pad_sequence(vectors, batch_first=True)
            bounds = [self.translator.max_output_length(len(ids)) for ids in own]
            searched = search(self.network, own, bounds, self.options, tokenizer.banned_ids, embeddings)
            for n, found in zip(batch, searched, strict=True):
                outputs[n] = tokenizer.decode(found[0].ids) if found else ""
            self.heartbeat()
        return outputs
