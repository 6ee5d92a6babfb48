"""The model under attack. Its weights never change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tolmach.ml.families.checkpoint import ModelCheckpoint, load_network
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.inference.pytorch_engine import BATCH_TOKENS
from tolmach.ml.inference.search import search
from tolmach.ml.inference.translator import Translator, batch_by_length
from tolmach.ml.nn.network import TextNetwork
from tolmach.ml.serving.engines import engine_for, open_translator

_TEXTS_PER_HEARTBEAT = 500


@dataclass(frozen=True)
class Victim:
    """Translates texts, or texts with shifted embeddings. A text that is too long for it gets a blank translation."""

    network: TextNetwork  # for gradients and embeddings
    translator: Translator  # for text, on the engine that serves the model
    options: SearchOptions
    heartbeat: Callable[[], None] = lambda: None
    # The translations of clean sources. The two engines round differently, so each is compared only with itself.
    _clean_by_translator: dict[str, str] = field(init=False, default_factory=dict)
    _clean_by_network: dict[str, str] = field(init=False, default_factory=dict)

    @classmethod
    def open(
        cls, checkpoint: ModelCheckpoint, options: SearchOptions, device: torch.device, heartbeat: Callable[[], None]
    ) -> "Victim":
        """Load a checkpoint's model onto a device, frozen, beside the translator that would serve it."""
        gpu = str(device.index) if device.type == "cuda" else None
        translator = open_translator(checkpoint, engine_for(checkpoint, options, gpu), gpu=gpu)
        return cls(load_network(checkpoint).requires_grad_(False).to(device), translator, options, heartbeat)

    def translate(self, texts: Sequence[str], clean: Sequence[str] = ()) -> list[str]:
        """Return the translations of `texts`. Those of the `clean` texts are made along with them, and remembered."""
        cached = self._clean_by_translator
        new_texts = [text for text in dict.fromkeys([*clean, *texts]) if text not in cached]
        outputs = {}
        for start in range(0, len(new_texts), _TEXTS_PER_HEARTBEAT):
            chunk = new_texts[start : start + _TEXTS_PER_HEARTBEAT]
            for text, hypotheses in zip(
                chunk, self.translator.translate_unless_too_long(chunk, self.options), strict=True
            ):
                outputs[text] = hypotheses[0].text if hypotheses else ""
            self.heartbeat()
        cached.update({text: outputs[text] for text in clean if text in outputs})
        return [outputs[text] if text in outputs else cached[text] for text in texts]

    def translate_shifted(self, texts: Sequence[str], shifts: Sequence[Tensor | None]) -> list[str]:
        """Translate each text with its shift, [source, width], added to its embeddings.

        A shift of None or of zeros leaves the text clean, and its translation is remembered.
        """
        cached = self._clean_by_network
        is_clean = [shift is None or not shift.any() for shift in shifts]
        new = [n for n, text in enumerate(texts) if not (is_clean[n] and text in cached)]
        sources = [self.translator.tokenizer.encode(texts[n]) for n in new]
        outputs = dict(zip(new, self._search_shifted(sources, [shifts[n] for n in new]), strict=True))
        cached.update({texts[n]: outputs[n] for n in new if is_clean[n]})
        return [outputs[n] if n in outputs else cached[text] for n, text in enumerate(texts)]

    @torch.no_grad()
    def _search_shifted(self, sources: list[list[int]], shifts: list[Tensor | None]) -> list[str]:
        tokenizer = self.translator.tokenizer
        outputs = [""] * len(sources)
        for group in batch_by_length(sources, BATCH_TOKENS // self.options.width):
            indices = [n for n in group if len(sources[n]) <= tokenizer.max_source_tokens]
            if not indices:
                continue
            batch = [sources[n] for n in indices]
            embeddings = pad_sequence([self._embed(sources[n], shifts[n]) for n in indices], batch_first=True)
            max_lengths = [self.translator.max_output_length(len(ids)) for ids in batch]
            n_best_lists = search(self.network, batch, max_lengths, self.options, tokenizer.banned_ids, embeddings)
            for n, hypotheses in zip(indices, n_best_lists, strict=True):
                outputs[n] = tokenizer.decode(hypotheses[0].ids) if hypotheses else ""
            self.heartbeat()
        return outputs

    def _embed(self, ids: list[int], shift: Tensor | None) -> Tensor:
        embeddings = self.network.source_embedding_matrix()[ids]  # [source, width]
        return embeddings if shift is None else embeddings + shift
