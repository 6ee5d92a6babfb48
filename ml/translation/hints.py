"""Showing a sentence's match, terms and context to a model that has learned to use them."""

from collections.abc import Collection, Sequence

from tolmach.ml.data.tokenizers.hints import MIN_SIMILARITY, Hint, HintEncoder
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer

__all__ = ["Hint", "with_hints"]


def with_hints(
    tokenizer: Tokenizer,
    source_ids: Sequence[int],
    hints: Collection[Hint],
    match_target_ids: Sequence[int] = (),
    terms: Sequence[str] = (),
    context: str = "",
    similarity: float = 1,
) -> list[int]:
    """Return a source's ids, followed by those of its hints that the model has learned and has room for.

    `match_target_ids` is the best match's target as the model would write it, and `similarity` is that match's. `terms`
    are in the target language, and `context` is the text before the sentence.
    """
    if not hints:
        return list(source_ids)
    if similarity < MIN_SIMILARITY:
        match_target_ids = ()
    # A search allows placeholder tokens wherever its input has one, so a match must bring none of its own.
    foreign_placeholders = set(tokenizer.placeholder_ids).difference(source_ids)
    match_target_ids = [token for token in match_target_ids if token not in foreign_placeholders]
    room = tokenizer.max_source_tokens - len(source_ids)
    encoded = HintEncoder(tokenizer, hints).encode(room, match_target_ids, terms, context)
    return [*source_ids, *(token for ids in encoded.values() for token in ids)]
