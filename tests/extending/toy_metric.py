"""A toy metric: the percentage of outputs whose first word is wrong."""

from tolmach.ml.metrics.metric import Metric


class FirstWordErrorRate(Metric):
    higher_is_better = False

    def statistics(self, segment):
        first_words = [reference.split()[:1] for reference in segment.references]
        is_wrong = segment.output.split()[:1] not in first_words
        return [int(is_wrong), 1]

    def score(self, totals):
        num_wrong, num_segments = totals
        return 100 * num_wrong / num_segments
