"""Metrics of exact matches and edits. Of several references, each output is compared with its closest."""

from collections.abc import Callable, Sequence

from rapidfuzz.distance import Hamming, Levenshtein

from tolmach.ml.metrics.metric import Metric, ScoredSegment


class _Percentage(Metric):
    """A metric whose two statistics are a count, and the total that it is a share of."""

    def score(self, totals: Sequence[float]) -> float:
        count, total = totals
        return 100 * count / max(total, 1)


class SequenceAccuracy(_Percentage):
    """The percentage of outputs that equal a reference."""

    def statistics(self, segment: ScoredSegment) -> Sequence[float]:
        return int(segment.output in segment.references), 1


class TokenAccuracy(_Percentage):
    """The percentage of positions that hold the reference's word. A missing or a surplus word is a wrong one."""

    def statistics(self, segment: ScoredSegment) -> Sequence[float]:
        words = segment.output.split()
        references = [reference.split() for reference in segment.references]
        closest = min(references, key=lambda reference: Hamming.normalized_distance(words, reference))
        return Hamming.similarity(words, closest), max(len(words), len(closest))


class WordErrorRate(_Percentage):
    """The words to insert, delete or replace, for each 100 of the references."""

    title = "WER"
    higher_is_better = False

    def statistics(self, segment: ScoredSegment) -> Sequence[float]:
        return _edits_to_closest(segment, str.split)


class CharacterErrorRate(_Percentage):
    """The characters to insert, delete or replace, for each 100 of the references."""

    title = "CER"
    higher_is_better = False

    def statistics(self, segment: ScoredSegment) -> Sequence[float]:
        return _edits_to_closest(segment, str)


class EditDistance(Metric):
    """The characters to insert, delete or replace in the mean output. As a cost in training, it counts tokens."""

    higher_is_better = False
    is_percentage = False
    costs_token_edits = True

    def statistics(self, segment: ScoredSegment) -> Sequence[float]:
        edits, _ = _edits_to_closest(segment, str)
        return edits, 1

    def score(self, totals: Sequence[float]) -> float:
        edits, num_segments = totals
        return edits / num_segments


def _edits_to_closest(segment: ScoredSegment, split: Callable[[str], Sequence[str]]) -> tuple[int, int]:
    """Return the Levenshtein distance to the closest reference, and that one's length, in the units of `split`."""
    output = split(segment.output)
    references = map(split, segment.references)
    return min((Levenshtein.distance(output, reference), len(reference)) for reference in references)
