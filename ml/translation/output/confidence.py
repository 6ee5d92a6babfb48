"""How good a translation probably is: an estimate of its chrF against a human's translation, from 0 to 1.

A sentence's estimate is a logistic function of the model's score, its best match and the checks. `benchmarks/memory.py`
fits the weights on development data. A text's estimate is the mean of its parts', weighted by their characters.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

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
    copied_share: float  # of its words, that are the source's own
    has_fault: float
    shortness: float  # 1 over the number of the source's words


WEIGHTS = Evidence(-2, 3, 1.5, -0.5, -1, -0.5, 0)


def evidence_of(sentence: Sentence, options: SearchOptions) -> Evidence:
    """Return what is known about the sentence's best hypothesis."""
    best = sentence.hypotheses[0]
    source_words = {word.text.lower() for word in best.source.words}
    words = [word.text.lower() for word in best.words if word.span is None and word.text.isalpha()]
    return Evidence(
        constant=1,
        probability=options.confidence([best.token_hypothesis]),
        similarity=sentence.pairs[0].similarity if sentence.pairs else 0,
        is_steered=bool(sentence.pairs),
        copied_share=sum(word in source_words for word in words) / len(words) if words else 1,
        has_fault=bool(best.faults or best.dropped_spans),
        shortness=1 / len(best.source.words),
    )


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
