"""The metrics' names and directions. Recipes need these, so nothing heavy is imported here."""

from typing import Literal

TextMetric = Literal[
    "bleu", "chrf", "ter", "token_accuracy", "sequence_accuracy", "cer", "wer", "edit_distance", "loss", "perplexity"
]
Metric = Literal[TextMetric, "bits_per_dim"]
# sacreBLEU's, but for those that fetch a model from the network.
BleuTokenizer = Literal["13a", "intl", "zh", "ja-mecab", "ko-mecab", "char", "none"]

WITHOUT_DECODING: tuple[Metric, ...] = ("loss", "perplexity")
_MAXIMISED = frozenset({"bleu", "chrf", "token_accuracy", "sequence_accuracy", "reward"})


def merit(metric: Metric | Literal["reward"], score: float) -> float:
    """The score with the sign that makes more better."""
    return score if metric in _MAXIMISED else -score
