"""Metrics of exact matches and edits. Of several references, each sentence is held against its closest."""

from collections.abc import Callable, Sequence

from rapidfuzz.distance import Hamming, Levenshtein

References = Sequence[Sequence[str]]  # [sentences, one or more]
Units = Callable[[str], Sequence[str]]


def sequence_accuracy(outputs: Sequence[str], references: References) -> float:
    """The percentage of outputs that equal a reference."""
    return 100 * sum(output in wanted for output, wanted in zip(outputs, references, strict=True)) / len(outputs)


def token_accuracy(outputs: Sequence[str], references: References) -> float:
    """The percentage of places that hold the reference's word. A missing or a surplus word is a wrong one."""
    right = places = 0
    for output, wanted in zip(outputs, references, strict=True):
        words = output.split()
        closest = min(map(str.split, wanted), key=lambda other: Hamming.normalized_distance(words, other))
        right += Hamming.similarity(words, closest)
        places += max(len(words), len(closest))
    return 100 * right / max(places, 1)


def word_error_rate(outputs: Sequence[str], references: References) -> float:
    edits, length = _edits(outputs, references, str.split)
    return 100 * edits / max(length, 1)


def character_error_rate(outputs: Sequence[str], references: References) -> float:
    edits, length = _edits(outputs, references, str)
    return 100 * edits / max(length, 1)


def edit_distance(outputs: Sequence[str], references: References) -> float:
    """Characters to insert, delete or replace in the mean sentence."""
    return _edits(outputs, references, str)[0] / len(outputs)


def _edits(outputs: Sequence[str], references: References, units: Units) -> tuple[int, int]:
    """The sum of the Levenshtein distances, and of the lengths of the references that they lead to."""
    closest = [
        min((Levenshtein.distance(units(output), other), len(other)) for other in map(units, wanted))
        for output, wanted in zip(outputs, references, strict=True)
    ]
    return sum(distance for distance, _ in closest), sum(length for _, length in closest)
