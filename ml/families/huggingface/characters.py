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
    sources, targets = Counter[str](), Counter[str]()
    for example in examples:
        sources.update(example.source)
        targets.update(example.target)
    common_letters = [c for c, count in sources.most_common() if count >= _MIN_SOURCE_COUNT and _is_letter(c)]
    needed = [*(character for character, _ in targets.most_common()), *common_letters]
    missing = [character for character in needed if tokenizer.lacks(character)]
    earlier = tokenizer.added
    characters = list(dict.fromkeys([*earlier.characters, *missing]))[:MAX_ADDED_CHARACTERS]
    readable = {*earlier.readable, *common_letters}
    added = AddedCharacters(characters="".join(characters), readable="".join(c for c in characters if c in readable))
    return tokenizer if added == earlier else tokenizer.with_characters(added)


@torch.no_grad()
def add_embeddings(network: PretrainedNetwork, old: PretrainedTokenizer, new: PretrainedTokenizer) -> None:
    """Give a network of the `old` tokenizer the rows that the `new` one needs, for a new network to take over.

    The model has learned to read and write the unknown token where these characters belong, so each starts halfway
    between that and a row of its own: the nearest known letter's, or else a random one.
    """
    characters = new.added.characters[len(old.added.characters) :]
    if not characters:
        return
    unknown = old.to_theirs[old.unknown_id]
    their_ids = dict(zip(old.pieces, old.to_theirs, strict=True))
    relatives = [_relative(character, their_ids) for character in characters]
    generator = torch.Generator().manual_seed(len(old))
    for weight in dict.fromkeys([network.source_embedding.weight, network.output_embedding.weight]):  # if tied, one
        rows = weight.mean(0) + weight.std(0) * torch.randn(len(characters), weight.size(1), generator=generator)
        for number, relative in enumerate(relatives):
            if relative is not None:
                rows[number] = rows[number].lerp(weight[relative], 0.75)  # Ò and Ô must not start as twins
        _append(weight, rows.lerp(weight[unknown], 0.5))
    if network.output_bias is not None:
        _append(network.output_bias, network.output_bias.median().expand(len(characters)))


def _append(parameter: Tensor, rows: Tensor) -> None:
    parameter.data = torch.cat([parameter.data, rows])


def _relative(character: str, ids: Mapping[str, int]) -> int | None:
    """Return the id of the character in its other case, or without its accent, if there is one."""
    forms = character.swapcase(), unicodedata.normalize("NFKD", character)[0]
    return next((ids[form] for form in forms if form in ids), None)


def _is_letter(character: str) -> bool:
    return unicodedata.category(character)[0] in "LM"
