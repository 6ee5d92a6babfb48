"""Changing the training pairs anew in each epoch: placeholders in place of words, and BPE dropout."""

import operator
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from random import Random
from typing import Self

from tolmach.ml.data.batches.encoded import EncodedCorpus
from tolmach.ml.data.tokenizers.hints import RESERVED_MARKERS, each_hint, split_hints
from tolmach.ml.data.tokenizers.special_ids import LEARNED_PLACEHOLDERS, NUM_FIXED, SPACE
from tolmach.ml.data.tokenizers.tokenizer import IdPair, Tokenizer
from tolmach.ml.data.tokenizers.vocabularies import SubwordVocabulary, Vocabulary

Augment = Callable[[IdPair, Random], IdPair]
Word = tuple[int, ...]  # the ids of its pieces

_SAMPLED_TOKENS = 150_000  # of the sources, from which word pairs are learned
_MAX_WORDS = 40  # of a sampled sentence; its cost is the square
_MIN_WORDS = 3  # a shorter sentence would have no context left
_MIN_DICE = 0.5
_MIN_COUNT = 3
_MAX_SHARE = 0.2  # of the sentences; a commoner word is an article or the like, and no placeholder stands for that
_PLACEHOLDERS_PER_PAIR = [1, 1, 2, 2, 3, len(LEARNED_PLACEHOLDERS)]  # one of these is drawn


def augmentation(
    corpus: EncodedCorpus, tokenizer: Tokenizer, *, placeholder_rate: float, bpe_dropout: float, max_length: int
) -> Augment | None:
    """Return the function that changes a training pair as these settings ask, or None if they ask for nothing."""
    steps: list[Augment] = []
    if placeholder_rate and tokenizer.placeholder_ids:  # first, since it knows words by their usual pieces
        steps.append(PlaceholderAugmentation.learn(corpus, tokenizer, placeholder_rate))
    if bpe_dropout:
        steps.append(_bpe_dropout_of_pairs(tokenizer, bpe_dropout, max_length))

    def augment(pair: IdPair, random: Random) -> IdPair:
        for step in steps:
            pair = step(pair, random)
        return pair

    return augment if steps else None


@dataclass(frozen=True)
class PlaceholderAugmentation:
    """Teaches a model to copy placeholders, by replacing a word and its translation with the same reserved token."""

    rate: float  # the share of the pairs that are changed
    pieces: Sequence[str]
    translations: dict[Word, Word]

    @classmethod
    def learn(cls, corpus: EncodedCorpus, tokenizer: Tokenizer, rate: float) -> Self:
        """Learn from a sample of the corpus which words translate each other, by Dice's coefficient (1945)."""
        stride = int(corpus.lengths[:, 0].sum()) // _SAMPLED_TOKENS + 1
        sample = []
        for index in range(0, len(corpus), stride):
            source, target = (_unique_words(ids, tokenizer.pieces) for ids in corpus[index])
            if max(len(source), len(target)) <= _MAX_WORDS:
                sample.append((source, target))
        source_counts = Counter(word for source, _ in sample for word in source)
        target_counts = Counter(word for _, target in sample for word in target)

        def content_words(words: dict[Word, slice], counts: Counter[Word]) -> list[Word]:
            return [word for word in words if _MIN_COUNT <= counts[word] <= _MAX_SHARE * len(sample)]

        cooccurrences = Counter[tuple[Word, Word]]()
        for source, target in sample:
            cooccurrences.update(product(content_words(source, source_counts), content_words(target, target_counts)))
        dice = {
            (source_word, target_word): 2 * count / (source_counts[source_word] + target_counts[target_word])
            for (source_word, target_word), count in cooccurrences.items()
            if count >= _MIN_COUNT
        }
        likeliest_last = sorted((pair for pair in dice if dice[pair] >= _MIN_DICE), key=dice.__getitem__)
        return cls(rate, tokenizer.pieces, dict(likeliest_last))

    def __call__(self, pair: IdPair, random: Random) -> IdPair:
        """Return the pair, in `rate` of all calls with placeholders for a few words and their translations."""
        if random.random() >= self.rate:
            return pair
        source_ids, hint_ids = split_hints(pair[0])
        target_ids = pair[1]
        source_spans = _unique_words(source_ids, self.pieces)
        target_spans = _unique_words(target_ids, self.pieces)
        span_in_source: dict[Word, slice] = {}  # by target word
        for word, span in source_spans.items():
            # A word that is spelt alike on both sides is a name or a number, which placeholders often stand for.
            translation = self.translations.get(word, word)
            if translation in target_spans:
                span_in_source[translation] = span
        if len(source_spans) < _MIN_WORDS or not span_in_source:
            return pair
        count = min(random.choice(_PLACEHOLDERS_PER_PAIR), len(span_in_source), len(source_spans) - 1)
        chosen = sorted(random.sample(list(span_in_source), count), key=lambda word: span_in_source[word].start)
        source_ids = _with_placeholders(source_ids, [span_in_source[word] for word in chosen])
        target_ids = _with_placeholders(target_ids, [target_spans[word] for word in chosen])
        for hint in each_hint(hint_ids):
            source_ids += self._adapt_hint(hint, chosen, target_ids)
        return source_ids, target_ids

    def _adapt_hint(self, hint: list[int], replaced: list[Word], target_ids: list[int]) -> list[int]:
        """Return a hint as it suits a target in which placeholders have replaced these words.

        A match gets the same placeholders, as it does in service. A term stays only if the target still spells it.
        """
        if hint[0] == RESERVED_MARKERS["matches"]:
            spans = _unique_words(hint, self.pieces)
            return _with_placeholders(hint, [spans.get(word) for word in replaced])
        if hint[0] == RESERVED_MARKERS["terms"]:
            term = hint[1:-1]
            is_spelt = any(target_ids[start : start + len(term)] == term for start in range(len(target_ids)))
            return hint if is_spelt else []
        return hint


def _unique_words(ids: list[int], pieces: Sequence[str]) -> dict[Word, slice]:
    """Return the words that a sentence has only once, each with its span. Punctuation is no part of a word."""
    spans: list[slice] = []
    for position, token in enumerate(ids):
        if token < NUM_FIXED or not pieces[token].lstrip(SPACE).isalnum():
            continue
        if pieces[token].startswith(SPACE):
            spans.append(slice(position, position + 1))
        elif spans and spans[-1].stop == position:
            spans[-1] = slice(spans[-1].start, position + 1)
    words = [tuple(ids[span]) for span in spans]
    counts = Counter(words)
    return {word: span for word, span in zip(words, spans, strict=True) if counts[word] == 1}


def _with_placeholders(ids: list[int], spans: Sequence[slice | None]) -> list[int]:
    """Return the ids with the first placeholder in place of the first of these spans, and so on. None skips one."""
    replacements = [(span, token) for span, token in zip(spans, LEARNED_PLACEHOLDERS, strict=False) if span]
    replacements.sort(key=lambda replacement: replacement[0].start, reverse=True)  # so that no span moves
    changed = list(ids)
    for span, placeholder in replacements:
        changed[span] = [placeholder]
    return changed


class BpeDropout:
    """BPE dropout (Provilkov et al., 2020): words are cut anew, and each merge is passed over with some probability.

    SentencePiece has it too, but no seed makes its draws the same in another process, so a run could not be resumed.
    """

    def __init__(self, pieces: Sequence[str], rate: float) -> None:
        self._pieces = pieces
        self._rate = rate
        # The lower a piece's id, the earlier its merge.
        self._ids = {piece: token for token, piece in enumerate(pieces) if token >= NUM_FIXED}

    def __call__(self, ids: Sequence[int], random: Random) -> list[int]:
        """Return the ids of the same text, cut anew. Reserved ids, bytes and other vocabularies' pieces stay."""
        new_ids: list[int] = []
        word = ""
        for token in ids:
            is_learned_piece = NUM_FIXED <= token < len(self._pieces)
            if word and (not is_learned_piece or self._pieces[token].startswith(SPACE)):
                new_ids += self._encode_word(word, random)
                word = ""
            if is_learned_piece:
                word += self._pieces[token]
            else:
                new_ids.append(token)
        return new_ids + self._encode_word(word, random)

    def _encode_word(self, word: str, random: Random) -> list[int]:
        """Merge a word's characters, each time by the earliest merge that is not dropped, until none is left."""
        pieces, ids = list(word), self._ids
        while True:
            merged = map(operator.add, pieces, pieces[1:])
            merges = sorted((ids[piece], position) for position, piece in enumerate(merged) if piece in ids)
            position = next((position for _, position in merges if random.random() >= self._rate), None)
            if position is None:
                return [ids[piece] for piece in pieces]
            pieces[position : position + 2] = [pieces[position] + pieces[position + 1]]


def _bpe_dropout_of_pairs(tokenizer: Tokenizer, rate: float, max_length: int) -> Augment:
    """Return BPE dropout for each side that is cut by BPE. A pair that would grow too long stays as it is."""

    def dropout_for(vocabulary: Vocabulary) -> Callable[[list[int], Random], list[int]]:
        if isinstance(vocabulary, SubwordVocabulary) and vocabulary.is_bpe:
            return BpeDropout(vocabulary.pieces, rate)
        return lambda ids, _: ids

    source_dropout, target_dropout = dropout_for(tokenizer.source), dropout_for(tokenizer.target)

    def augment(pair: IdPair, random: Random) -> IdPair:
        source = source_dropout(pair[0], random)
        target = target_dropout(pair[1], random)
        return (source, target) if max(len(source), len(target)) <= max_length else pair

    return augment
