"""The network that a recipe and a tokenizer describe, with random weights."""

from tolmach.ml.models.network import TranslationNetwork
from tolmach.ml.models.transformer import Transformer
from tolmach.ml.pretrained.network import PretrainedNetwork
from tolmach.ml.pretrained.tokenizer import PretrainedTokenizer
from tolmach.ml.recipes.model import ModelSettings
from tolmach.ml.text.tokenizer import Tokenizer


def build_network(settings: ModelSettings, tokenizer: Tokenizer, recompute: bool = False) -> TranslationNetwork:
    if isinstance(tokenizer, PretrainedTokenizer):
        return PretrainedNetwork(tokenizer, settings.dropout, recompute)
    return Transformer(settings, len(tokenizer), recompute)
