"""How a recipe has training pairs changed, anew in each epoch."""

from collections.abc import Callable
from random import Random

from tolmach.ml.data.batches.encoded import EncodedCorpus, IdPair
from tolmach.ml.data.batches.placeholders import PlaceholderLessons
from tolmach.ml.data.tokenizers.bpe_dropout import BpeDropout
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.data.tokenizers.vocabularies import Subwords
from tolmach.ml.training.settings import TrainingSettings

Augment = Callable[[IdPair, Random], IdPair]


def augmentation(settings: TrainingSettings, tokenizer: Tokenizer, corpus: EncodedCorpus) -> Augment | None:
    steps: list[Augment] = []
    if settings.placeholder_rate and tokenizer.carrier_ids:  # first, since it knows words by their usual pieces
        steps.append(PlaceholderLessons.learn(corpus, tokenizer, settings.placeholder_rate))
    if settings.bpe_dropout:
        steps.append(_recutting(tokenizer, settings))

    def augment(pair: IdPair, random: Random) -> IdPair:
        for step in steps:
            pair = step(pair, random)
        return pair

    return augment if steps else None


def _recutting(tokenizer: Tokenizer, settings: TrainingSettings) -> Augment:
    sides = [
        BpeDropout(own.pieces, settings.bpe_dropout) if isinstance(own, Subwords) and own.merges else None
        for own in (tokenizer.source, tokenizer.target)
    ]

    def recut(pair: IdPair, random: Random) -> IdPair:
        source, target = (side(ids, random) if side else ids for side, ids in zip(sides, pair, strict=True))
        return (source, target) if max(len(source), len(target)) <= settings.max_length else pair

    return recut
