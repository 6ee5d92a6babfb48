"""BLEU, as sacreBLEU computes it by default: cased, on untokenised text."""

from collections.abc import Sequence
from typing import NamedTuple

from sacrebleu.metrics.bleu import BLEU


class Score(NamedTuple):
    value: float
    signature: str  # the settings and version, without which scores cannot be compared


def corpus_bleu(outputs: Sequence[str], references: Sequence[str]) -> Score:
    metric = BLEU()
    value = metric.corpus_score(outputs, [references]).score
    return Score(value, str(metric.get_signature()))
