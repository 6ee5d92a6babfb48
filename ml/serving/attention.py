"""Where a model looks in the source as it writes each token of a given translation."""

from dataclasses import dataclass

import torch

from tolmach.ml.errors import InputError
from tolmach.ml.models.layout import Sentences
from tolmach.ml.models.network import TranslationNetwork
from tolmach.ml.serving.served import AttentionMap
from tolmach.ml.text.symbols import BOS
from tolmach.ml.text.tokenizer import Tokenizer

MAX_TOKENS = 128  # a larger map cannot be read


@dataclass(frozen=True)
class AttentionReader:
    model: TranslationNetwork
    tokenizer: Tokenizer

    def read(self, source: str, target: str) -> AttentionMap:
        source_ids, target_ids = self.tokenizer.encode(source), self.tokenizer.encode_target(target)
        limit = min(MAX_TOKENS, self.tokenizer.max_source_tokens)
        for side, ids in {"source": source_ids, "target": target_ids}.items():
            if len(ids) > limit:
                raise InputError(
                    f"The {side} has {len(ids):,} tokens, but a map has at most {limit}. Give a shorter one."
                )
        with torch.inference_mode():
            weights = self.model.cross_attention(Sentences.of([source_ids]), Sentences.of([[BOS, *target_ids[:-1]]]))
        return AttentionMap(
            source_tokens=[self.tokenizer.pieces[token] for token in source_ids],
            target_tokens=[self.tokenizer.pieces[token] for token in target_ids],
            weights=weights[:, 0].mean(dim=1).double().round(decimals=4).tolist(),
        )
