"""A served model's attention over a text, for the very tokens that the pipeline gave the model and got from it."""

from collections.abc import Sequence

import numpy as np

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.events import AttentionMap
from tolmach.ml.core.language_tags import primary
from tolmach.ml.data.tokenizers.special_ids import EOS
from tolmach.ml.data.tokenizers.tokenizer import Fields, IdPair
from tolmach.ml.translation.glossary import Glossary
from tolmach.ml.translation.options import TextOptions
from tolmach.ml.translation.pipeline import Pipeline
from tolmach.ml.translation.sentences.segmentation import split_sentences

# These hold for each side. Nobody could read a larger map.
MAX_SENTENCE_TOKENS = 128
MAX_TOKENS = 256
MAX_CHARACTERS = 10_000  # all are translated, even if one sentence is mapped
_DECIMALS = 4


class TextAttention(AttentionMap):
    """The attention maps of a text's sentences along one diagonal. A token has weights only in its own sentence."""

    translation: str
    """The translation that the model gives for the source."""
    num_sentences: int
    """The number of sentences in the whole text, even if only one is mapped. It is 0 if none went to the model."""


def map_attention(
    pipeline: Pipeline,
    source: str,
    target: str | None,
    options: TextOptions,
    glossary: Glossary | None = None,
    fields: Fields | None = None,
    sentence: int | None = None,
) -> TextAttention:
    """Translate the source, and return the attention of that translation, or of `target` if that is given.

    `sentence`, which counts from 1, chooses one sentence of the text. Raises `InputError` if the map is too large.
    """
    length = max(len(source), len(target or ""))
    if length > MAX_CHARACTERS:
        raise InputError(f"A side has {length:,} characters, but may have at most {MAX_CHARACTERS:,}. Give a part.")
    tokenizer = pipeline.translator.tokenizer
    (translation,) = pipeline.translate([source], options, glossary, [fields or {}])
    pairs = translation.token_ids
    if target is not None and target != translation.text:
        sources = [source_ids for source_ids, _ in pairs] or [tokenizer.encode(source, fields)]
        pairs = _pair_with_target(pipeline, sources, target, options)
    num_sentences = len(pairs)
    if sentence is not None:
        if sentence > max(num_sentences, 1):
            raise InputError(
                f"There is no sentence {sentence:,}: the text has {num_sentences:,}. Ask for one of those."
            )
        pairs = pairs[sentence - 1 : sentence]
    _require_small_enough(pairs, tokenizer.max_source_tokens)
    return TextAttention(
        source_tokens=[tokenizer.pieces[token] for source_ids, _ in pairs for token in source_ids],
        target_tokens=[tokenizer.target_pieces[token] for _, target_ids in pairs for token in target_ids],
        weights=_block_diagonal(pipeline, pairs),
        translation=translation.text,
        num_sentences=num_sentences,
    )


def _pair_with_target(pipeline: Pipeline, sources: list[list[int]], target: str, options: TextOptions) -> list[IdPair]:
    """Pair each source sentence with one of the target's. If their numbers differ, return both texts as one pair."""
    tokenizer = pipeline.translator.tokenizer
    if len(sources) == 1:
        return [(sources[0], tokenizer.encode_target(target))]
    ranges = split_sentences(target, primary(pipeline.languages.target), options.split, keeps_lines=True)
    targets = [tokenizer.encode_target(target[start:end]) for start, end in ranges]
    if len(targets) == len(sources):
        return list(zip(sources, targets, strict=True))
    tokens = [token for ids in sources for token in ids[tokenizer.prefix_length : -1]]
    return [([*tokenizer.prefix, *tokens, EOS], tokenizer.encode_target(target))]


def _require_small_enough(pairs: Sequence[IdPair], model_limit: int) -> None:
    """Raise `InputError` if a sentence, or a whole side, has more tokens than a map may have."""
    limit = min(MAX_SENTENCE_TOKENS, model_limit)
    for side in zip(*pairs, strict=True):
        lengths = list(map(len, side))
        if max(lengths) > limit:
            raise InputError(
                f"A sentence has a side of {max(lengths):,} tokens, but may have at most {limit:,}. Give a shorter one."
            )
        if sum(lengths) > MAX_TOKENS:
            raise InputError(
                f"The text has a side of {sum(lengths):,} tokens, but a map may have at most {MAX_TOKENS}. "
                f"Choose one of its {len(pairs):,} sentences with 'sentence'."
            )


def _block_diagonal(pipeline: Pipeline, pairs: Sequence[IdPair]) -> list[list[list[float]]]:
    """Return the attention of all pairs as one array of [layers, target, source], with zeros between sentences."""
    if not pairs:
        return []
    blocks = dict(pipeline.attention(pairs))
    columns = np.cumsum([0, *(len(source) for source, _ in pairs)])  # where each sentence starts
    rows = np.cumsum([0, *(len(target) for _, target in pairs)])
    weights = np.zeros((len(blocks[0]), rows[-1], columns[-1]))
    for position, block in blocks.items():
        weights[:, rows[position] : rows[position + 1], columns[position] : columns[position + 1]] = block
    rounded: list[list[list[float]]] = weights.round(_DECIMALS).tolist()
    return rounded
