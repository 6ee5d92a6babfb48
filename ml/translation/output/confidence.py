"""How good a translation probably is: an estimate of its chrF against a human's translation, from 0 to 1.

A sentence's estimate is a logistic function of the model's score, its best match and the checks. `benchmarks/memory.py`
fits the weights on development data. A text's estimate is the mean of its parts', weighted by their characters.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.translation.preparation import PreparedPassage
from tolmach.ml.translation.search.hypotheses import Sentence

STORED, REPAIRED = 1.0, 0.95  # an exact match, and one whose numbers, placeholders or tags were changed
UNTRANSLATED = 0.1  # text that never reached the model


class Evidence(NamedTuple):
    """What is known about a sentence's translation, or else the weight of each such thing."""

    constant: float
    probability: float  # the geometric mean over its tokens
    similarity: float  # of the best match
    is_steered: float
    has_fault: float  # such as being left untranslated
    shortfall: float  # the logarithm of how much shorter it is than its matches' translations would suggest
    excess: float  # or how much longer


WEIGHTS = Evidence(
    constant=-2.3, probability=3.5, similarity=0.5, is_steered=0.4, has_fault=-0.5, shortfall=-1.9, excess=-1.7
)


def evidence_of(sentence: Sentence, options: SearchOptions) -> Evidence:
    """Return what is known about the sentence's best hypothesis."""
    best, pairs = sentence.hypotheses[0], sentence.pairs
    length_error = 0.0
    if pairs:  # which tell how long a translation into this language is
        tokenizer = best.source.placeholders.tokenizer
        expected = _length_ratio([(pair.source, pair.target) for pair in pairs], tokenizer)
        length_error = math.log(_length_ratio([(best.source.ids, best.token_hypothesis.ids)], tokenizer) / expected)
    return Evidence(
        constant=1,
        probability=options.confidence([best.token_hypothesis]),
        similarity=pairs[0].similarity if pairs else 0,
        is_steered=bool(pairs),
        has_fault=bool(best.faults or best.dropped_spans),
        shortfall=max(-length_error, 0),
        excess=max(length_error, 0),
    )


def _length_ratio(pairs: Sequence[tuple[Sequence[int], Sequence[int]]], tokenizer: Tokenizer) -> float:
    """Return the characters of these targets for each character of their sources."""
    source_pieces, target_pieces, start = tokenizer.pieces, tokenizer.target_pieces, tokenizer.prefix_length
    source_length = sum(len(source_pieces[token]) for source, _ in pairs for token in source[start:])
    return sum(len(target_pieces[token]) for _, target in pairs for token in target) / source_length


def estimate_quality(evidence: Evidence, weights: Evidence = WEIGHTS) -> float:
    """Return the expected chrF of a sentence's translation."""
    return 1 / (1 + math.exp(-sum(weight * value for weight, value in zip(weights, evidence, strict=True))))


def confidence_of(passages: Iterable[PreparedPassage], options: SearchOptions) -> float:
    """Return the expected chrF of these passages' translation. It is 1 if they have nothing to translate."""
    estimates = [estimate for prepared in passages for estimate in _estimates(prepared, options)]
    characters = sum(length for length, _ in estimates)
    return sum(length * estimate for length, estimate in estimates) / characters if characters else 1


def _estimates(prepared: PreparedPassage, options: SearchOptions) -> Iterator[tuple[int, float]]:
    """Yield the length and the estimate of each part of a passage."""
    for sentence in prepared.sentences:
        yield len(sentence.source.text), estimate_quality(evidence_of(sentence, options))
    for (start, end), is_repaired in prepared.stored:
        yield end - start, REPAIRED if is_repaired else STORED
    for fault in prepared.faults:
        if fault.code == "untranslated":
            yield fault.end - fault.start, UNTRANSLATED
