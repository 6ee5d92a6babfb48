"""Teaching a model to carry placeholders: a word and its translation are both replaced by one reserved token."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from random import Random
from typing import Self

from tolmach.ml.data.batches.encoded import EncodedCorpus, IdPair
from tolmach.ml.data.tokenizers.symbols import CARRIERS, NUM_FIXED
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer

_SAMPLED_WORDS = 150_000  # of the sources, from which word pairs are learned
_MAX_WORDS = 40  # of a sampled sentence; its cost is the square
_MIN_WORDS = 3  # a shorter sentence would have no context left
_MIN_DICE = 0.5
_MIN_COUNT = 3
_MAX_SHARE = 0.2  # of the sentences; a commoner word is an article or the like, and no placeholder stands for that

Word = tuple[int, ...]


@dataclass(frozen=True)
class PlaceholderLessons:
    rate: float
    pieces: Sequence[str]
    translations: dict[Word, Word]

    @classmethod
    def learn(cls, corpus: EncodedCorpus, tokenizer: Tokenizer, rate: float) -> Self:
        """Words are taken for translations if they mostly come together (Dice, 1945)."""
        stride = int(corpus.lengths[:, 0].sum()) // _SAMPLED_WORDS + 1
        sample = [[_words(ids, tokenizer.pieces) for ids in corpus[n]] for n in range(0, len(corpus), stride)]
        sample = [pair for pair in sample if max(map(len, pair)) <= _MAX_WORDS]
        sources, targets = (Counter(word for pair in sample for word in pair[side]) for side in (0, 1))

        def telling(words: dict[Word, slice], counts: Counter[Word]) -> list[Word]:
            return [word for word in words if _MIN_COUNT <= counts[word] <= _MAX_SHARE * len(sample)]

        together = Counter(pair for s, t in sample for pair in product(telling(s, sources), telling(t, targets)))
        dice = {
            (s, t): 2 * count / (sources[s] + targets[t]) for (s, t), count in together.items() if count >= _MIN_COUNT
        }
        likeliest_last = sorted((pair for pair in dice if dice[pair] >= _MIN_DICE), key=dice.__getitem__)
        return cls(rate, tokenizer.pieces, dict(likeliest_last))

    def __call__(self, pair: IdPair, random: Random) -> IdPair:
        if random.random() >= self.rate:
            return pair
        source, target = (_words(ids, self.pieces) for ids in pair)
        # A word that is spelt alike on both sides is a name or a number, which is what placeholders often stand for.
        matches = {own: word for word in source if (own := self.translations.get(word, word)) in target}
        if len(source) < _MIN_WORDS or not matches:
            return pair
        count = min(random.choice([1, 1, 2, 2, 3, len(CARRIERS)]), len(matches), len(source) - 1)
        chosen = sorted(random.sample(list(matches), count), key=lambda own: source[matches[own]].start)
        return _replaced(pair[0], [source[matches[own]] for own in chosen]), _replaced(
            pair[1], [target[own] for own in chosen]
        )


def _words(ids: list[int], pieces: Sequence[str]) -> dict[Word, slice]:
    """Those that come once, each with its place. Punctuation is no part of a word."""
    places: list[slice] = []
    for n, token in enumerate(ids):
        if token < NUM_FIXED or not pieces[token].lstrip("▁").isalnum():
            continue
        if pieces[token].startswith("▁"):
            places.append(slice(n, n + 1))
        elif places and places[-1].stop == n:
            places[-1] = slice(places[-1].start, n + 1)
    counts = Counter(words := [tuple(ids[place]) for place in places])
    return {word: place for word, place in zip(words, places, strict=True) if counts[word] == 1}


def _replaced(ids: list[int], places: list[slice]) -> list[int]:
    changed = list(ids)
    for carrier, place in sorted(zip(CARRIERS, places, strict=False), key=lambda own: -own[1].start):
        changed[place] = [carrier]
    return changed
