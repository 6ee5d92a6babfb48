"""A Hugging Face model as CTranslate2 describes it."""

from typing import Any

import torch
from ctranslate2.converters.transformers import BartLoader, M2M100Loader, T5Loader

from tolmach.ml.data.tokenizers.special_ids import EOS
from tolmach.ml.families.huggingface.tokenizer import PretrainedTokenizer

# CTranslate2's loader for Marian takes the start token's embedding to be zero, which after tuning it is not.
_LOADERS = {"t5": T5Loader, "marian": BartLoader, "m2m_100": M2M100Loader}


@torch.no_grad()
def pretrained_spec(model: Any, tokenizer: PretrainedTokenizer) -> Any:
    """Return CTranslate2's specification of a model of the `transformers` library."""
    config = model.config
    if config.model_type == "marian":  # what tells BART's loader that it is Marian
        config.normalize_before = config.normalize_embedding = False
    spec = _LOADERS[config.model_type]().get_model_spec(model)
    pieces_by_library_id = [piece for _, piece in sorted(zip(tokenizer.library_ids, tokenizer.pieces, strict=True))]
    spec.register_source_vocabulary(pieces_by_library_id)
    spec.register_target_vocabulary(pieces_by_library_id)
    spec.config.bos_token = spec.config.decoder_start_token = pieces_by_library_id[config.decoder_start_token_id]
    spec.config.eos_token = tokenizer.pieces[EOS]
    spec.config.unk_token = tokenizer.unknown_piece
    return spec
