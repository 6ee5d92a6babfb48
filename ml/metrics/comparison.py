"""Several systems on one test set: scores with their uncertainty, and where the differences lie."""

from collections.abc import Sequence
from itertools import pairwise, zip_longest
from typing import Any

from sacrebleu.metrics.chrf import CHRF
from sacrebleu.significance import PairedTest

from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.metrics.edits import References
from tolmach.ml.metrics.metrics import SACREBLEU, score
from tolmach.ml.metrics.names import BleuTokenizer, Metric

SIGNIFICANCE = 0.05
_LENGTH_BOUNDS = (0, 10, 20, 40, None)  # in words of the source


def compare(
    systems: Sequence[Sequence[str]], references: References, metrics: Sequence[Metric], tokenizer: BleuTokenizer
) -> list[dict[Metric, dict[str, Any]]]:
    """Each system's scores, with sacreBLEU's paired bootstrap against the first (Koehn, 2004)."""
    test = PairedTest(
        [(str(n), outputs) for n, outputs in enumerate(systems)],
        {metric: SACREBLEU[metric](tokenizer) for metric in metrics},
        list(zip_longest(*references)),
        test_type="bs",
    )
    signatures, table = test()
    found: list[dict[Metric, dict[str, Any]]] = [{} for _ in systems]
    for metric, (column, signature) in zip(dict.fromkeys(metrics), signatures.items(), strict=True):
        results: list[Any] = table[column]
        for n, result in enumerate(results):
            found[n][metric] = {
                "score": float(result.score),
                "interval": [float(result.mean - result.ci), float(result.mean + result.ci)],
                "signature": str(signature),
            }
            if n:
                difference = float(result.score - results[0].score)
                # sacreBLEU gives its smallest p-value to two systems that do not differ at all.
                p_value = float(result.p_value) if difference else 1.0
                found[n][metric] |= {
                    "difference": difference,
                    "p_value": p_value,
                    "significant": p_value < SIGNIFICANCE,
                }
    return found


def by_length(
    outputs: Sequence[str], examples: Sequence[Example], metrics: Sequence[Metric], tokenizer: BleuTokenizer
) -> list[dict[str, Any]]:
    lengths, rows = [len(example.source.split()) for example in examples], []
    for low, high in pairwise(_LENGTH_BOUNDS):
        if members := [n for n, length in enumerate(lengths) if (low or 0) < length <= (high or length)]:
            some, references = [outputs[n] for n in members], [examples[n].references for n in members]
            scores = {str(metric): score(metric, some, references, tokenizer).value for metric in metrics}
            rows.append({"min_words": (low or 0) + 1, "max_words": high, "sentences": len(members), **scores})
    return rows


def sentence_chrf(outputs: Sequence[str], references: References) -> list[float]:
    """Of the common metrics, chrF says the most about one sentence."""
    scorer = CHRF()
    return [scorer.sentence_score(output, wanted).score for output, wanted in zip(outputs, references, strict=True)]
