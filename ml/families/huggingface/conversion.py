"""An imported model as CTranslate2 describes it."""

from typing import Any

import torch
from ctranslate2.converters.transformers import BartLoader, M2M100Loader, T5Loader

from tolmach.ml.data.tokenizers.special_ids import EOS
from tolmach.ml.families.huggingface.network import PretrainedNetwork
from tolmach.ml.families.huggingface.tokenizer import PretrainedTokenizer


@torch.no_grad()
def specify(network: PretrainedNetwork, tokenizer: PretrainedTokenizer) -> Any:
    whole = network.as_theirs()
    config = whole.config
    if config.model_type == "marian":
        # CTranslate2's own loader takes the start token's embedding to be zero, which after tuning it is not.
        config.normalize_before = config.normalize_embedding = False
    spec = {"t5": T5Loader, "marian": BartLoader, "m2m_100": M2M100Loader}[config.model_type]().get_model_spec(whole)
    pieces = [piece for _, piece in sorted(zip(tokenizer.to_theirs, tokenizer.pieces, strict=True))]  # by their ids
    spec.register_source_vocabulary(pieces)
    spec.register_target_vocabulary(pieces)
    spec.config.bos_token = spec.config.decoder_start_token = pieces[config.decoder_start_token_id]
    spec.config.eos_token, spec.config.unk_token = tokenizer.pieces[EOS], tokenizer.unknown_piece
    return spec
