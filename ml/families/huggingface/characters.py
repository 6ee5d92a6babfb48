"""Growing an imported model's vocabulary by the characters that a tuning's data needs."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping

import torch
from torch import Tensor

from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.families.huggingface.network import PretrainedNetwork
from tolmach.ml.families.huggingface.tokenizer import MAX_ADDED_CHARACTERS, AddedCharacters, PretrainedTokenizer

_MIN_SOURCE_COUNT = 20  # for the model to learn what a character means. Words with a rarer one are better copied.


def with_missing_characters(tokenizer: PretrainedTokenizer, examples: Iterable[Example]) -> PretrainedTokenizer:
    """Return a tokenizer that also has every character of the targets, and the common letters of the sources."""
    source_counts, target_counts = Counter[str](), Counter[str]()
    for example in examples:
        source_counts.update(example.source)
        target_counts.update(example.target)
    common_letters = [
        character
        for character, count in source_counts.most_common()
        if count >= _MIN_SOURCE_COUNT and _is_letter(character)
    ]
    needed = [*(character for character, _ in target_counts.most_common()), *common_letters]
    missing = [character for character in needed if tokenizer.lacks(character)]

    earlier = tokenizer.added
    characters = "".join(dict.fromkeys([*earlier.characters, *missing]))[:MAX_ADDED_CHARACTERS]
    seen_in_sources = {*earlier.readable, *common_letters}
    readable = "".join(character for character in characters if character in seen_in_sources)
    added = AddedCharacters(characters=characters, readable=readable)
    return tokenizer if added == earlier else tokenizer.with_characters(added)


@torch.no_grad()
def add_embeddings(network: PretrainedNetwork, old: PretrainedTokenizer, new: PretrainedTokenizer) -> None:
    """Append to a network of the `old` tokenizer the embeddings that the `new` one needs, for a new network to copy.

    The model has learned to read and write the unknown token where these characters belong, so each starts halfway
    between that and an embedding of its own: near that of a related letter, or else a random one.
    """
    characters = new.added.characters[len(old.added.characters) :]
    if not characters:
        return
    unknown_id = old.library_ids[old.unknown_id]
    library_id_by_piece = dict(zip(old.pieces, old.library_ids, strict=True))
    related_ids = [_related_letter_id(character, library_id_by_piece) for character in characters]
    generator = torch.Generator().manual_seed(len(old))
    for weight in dict.fromkeys([network.source_embedding.weight, network.output_embedding.weight]):  # if tied, one
        embeddings = weight.mean(0) + weight.std(0) * torch.randn(len(characters), weight.size(1), generator=generator)
        for row, related_id in enumerate(related_ids):
            if related_id is not None:
                embeddings[row] = embeddings[row].lerp(weight[related_id], 0.75)  # Ò and Ô must not start as twins
        _append_rows(weight, embeddings.lerp(weight[unknown_id], 0.5))
    if network.output_bias is not None:
        _append_rows(network.output_bias, network.output_bias.median().expand(len(characters)))


def _append_rows(parameter: Tensor, rows: Tensor) -> None:
    parameter.data = torch.cat([parameter.data, rows])


def _related_letter_id(character: str, id_by_piece: Mapping[str, int]) -> int | None:
    """Return the id of the character in its other case, or without its accent, if there is one."""
    forms = character.swapcase(), unicodedata.normalize("NFKD", character)[0]
    return next((id_by_piece[form] for form in forms if form in id_by_piece), None)


def _is_letter(character: str) -> bool:
    return unicodedata.category(character)[0] in "LM"  # a combining mark counts too
