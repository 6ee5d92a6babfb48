"""The network that a recipe and a tokenizer describe, with random weights."""

import torch
from torch import nn

from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.families.flowseq.network import FlowSeq
from tolmach.ml.families.huggingface.network import PretrainedNetwork
from tolmach.ml.families.huggingface.tokenizer import PretrainedTokenizer
from tolmach.ml.families.recurrent.network import Recurrent
from tolmach.ml.families.transformer.network import Transformer
from tolmach.ml.nn.encoder_decoder import Sides
from tolmach.ml.nn.network import TextNetwork
from tolmach.ml.training.checkpoints.checkpoint import Origin


def build_network(recipe: Origin, tokenizer: Tokenizer, recompute: bool = False) -> TextNetwork:
    network, several = _of_family(recipe, tokenizer, recompute), recipe.multilingual
    network.output.alpha = recipe.objective.alpha
    if several:
        languages, (vocabulary, width) = len(several.labels()), network.projection().shape
        network.output.allowed = torch.ones(languages, vocabulary, dtype=torch.bool)
        network.output.masks_decoding = several.mask_decoding
        network.output.language_head = nn.Linear(width, languages) if recipe.objective.language else None
    return network


def _of_family(recipe: Origin, tokenizer: Tokenizer, recompute: bool) -> TextNetwork:
    settings = recipe.model
    if isinstance(tokenizer, PretrainedTokenizer):
        return PretrainedNetwork(tokenizer, settings.dropout, recompute)
    sides = Sides(
        target_size=None if tokenizer.joint else len(tokenizer.target_pieces),
        num_encoders=settings.num_encoders(len(tokenizer.field_names)),
        language_embeddings=bool(recipe.multilingual and recipe.multilingual.marking == "embedding"),
    )
    if settings.family == "flowseq":
        return FlowSeq(settings, len(tokenizer), recompute, sides)
    if settings.recurrent:
        return Recurrent(settings, len(tokenizer), sides)
    return Transformer(settings, len(tokenizer), recompute, sides)
