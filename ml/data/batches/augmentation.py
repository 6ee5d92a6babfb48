"""How a recipe has training pairs changed, anew in each epoch."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from random import Random
from typing import Self

from tolmach.ml.data.batches.encoded import EncodedCorpus
from tolmach.ml.data.tokenizers.special_ids import LEARNED_PLACEHOLDERS, NUM_FIXED, SPACE
from tolmach.ml.data.tokenizers.tokenizer import IdPair, Tokenizer
from tolmach.ml.data.tokenizers.vocabularies import SubwordVocabulary

Augment = Callable[[IdPair, Random], IdPair]


def augmentation(
    corpus: EncodedCorpus, tokenizer: Tokenizer, *, placeholder_rate: float, bpe_dropout: float, max_length: int
) -> Augment | None:
    steps: list[Augment] = []
    if placeholder_rate and tokenizer.placeholder_ids:  # first, since it knows words by their usual pieces
        steps.append(PlaceholderAugmentation.learn(corpus, tokenizer, placeholder_rate))
    if bpe_dropout:
        steps.append(_recutting(tokenizer, bpe_dropout, max_length))

    def augment(pair: IdPair, random: Random) -> IdPair:
        for step in steps:
            pair = step(pair, random)
        return pair

    return augment if steps else None


def _recutting(tokenizer: Tokenizer, bpe_dropout: float, max_length: int) -> Augment:
    sides = [
        BpeDropout(own.pieces, bpe_dropout) if isinstance(own, SubwordVocabulary) and own.merges else None
        for own in (tokenizer.source, tokenizer.target)
    ]

    def recut(pair: IdPair, random: Random) -> IdPair:
        source, target = (side(ids, random) if side else ids for side, ids in zip(sides, pair, strict=True))
        return (source, target) if max(len(source), len(target)) <= max_length else pair

    return recut


_SAMPLED_WORDS = 150_000  # of the sources, from which word pairs are learned
_MAX_WORDS = 40  # of a sampled sentence; its cost is the square
_MIN_WORDS = 3  # a shorter sentence would have no context left
_MIN_DICE = 0.5
_MIN_COUNT = 3
_MAX_SHARE = 0.2  # of the sentences; a commoner word is an article or the like, and no placeholder stands for that

Word = tuple[int, ...]


@dataclass(frozen=True)
class PlaceholderAugmentation:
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
        count = min(random.choice([1, 1, 2, 2, 3, len(LEARNED_PLACEHOLDERS)]), len(matches), len(source) - 1)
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
    for carrier, place in sorted(zip(LEARNED_PLACEHOLDERS, places, strict=False), key=lambda own: -own[1].start):
        changed[place] = [carrier]
    return changed


class BpeDropout:
    def __init__(self, pieces: Sequence[str], rate: float) -> None:
        self._pieces, self._rate = pieces, rate
        self._ids = {piece: n for n, piece in enumerate(pieces) if n >= NUM_FIXED}  # in the order of their merges

    def __call__(self, ids: Sequence[int], random: Random) -> list[int]:
        """Reserved ids, bytes and the pieces of other vocabularies stay as they are."""
        found, word = list[int](), ""
        for token in ids:
            learned = NUM_FIXED <= token < len(self._pieces)
            if word and (not learned or self._pieces[token].startswith(SPACE)):
                found += self._merged(word, random)
                word = ""
            if learned:
                word += self._pieces[token]
            else:
                found.append(token)
        return found + self._merged(word, random)

    def _merged(self, word: str, random: Random) -> list[int]:
        parts, ids = list(word), self._ids
        while True:
            merges = sorted((ids[both], n) for n in range(len(parts) - 1) if (both := parts[n] + parts[n + 1]) in ids)
            place = next((n for _, n in merges if random.random() >= self._rate), None)
            if place is None:
                return [ids[part] for part in parts]
            parts[place : place + 2] = [parts[place] + parts[place + 1]]
