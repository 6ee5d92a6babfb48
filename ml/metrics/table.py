"""The table of metrics, and the types with which a recipe names one.

To add a metric, write a subclass of `Metric` and give it a line in `METRICS`. Recipes load every member to read its
traits, so a member's module imports heavy libraries only inside its methods.
"""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Annotated

from pydantic import GetPydanticSchema
from pydantic_core import core_schema

from tolmach.ml.metrics.metric import BleuTokenizer, Metric

METRICS = {
    "bleu": "tolmach.ml.metrics.sacrebleu_metrics:Bleu",
    "chrf": "tolmach.ml.metrics.sacrebleu_metrics:Chrf",
    "ter": "tolmach.ml.metrics.sacrebleu_metrics:Ter",
    "token_accuracy": "tolmach.ml.metrics.edits:TokenAccuracy",
    "sequence_accuracy": "tolmach.ml.metrics.edits:SequenceAccuracy",
    "cer": "tolmach.ml.metrics.edits:CharacterErrorRate",
    "wer": "tolmach.ml.metrics.edits:WordErrorRate",
    "edit_distance": "tolmach.ml.metrics.edits:EditDistance",
    "loss": "tolmach.ml.metrics.losses:MeanLoss",
    "perplexity": "tolmach.ml.metrics.losses:Perplexity",
    "bits_per_dim": "tolmach.ml.metrics.losses:BitsPerDimension",
    "reward": "tolmach.ml.metrics.losses:MeanReward",
}


def get_metric(name: str, tokenizer: BleuTokenizer = "13a") -> Metric:
    """Return the metric of this name. `tokenizer` matters only to those that count words."""
    metric: Metric = resolve_name(METRICS[name])(tokenizer)
    return metric


def metric_title(name: str) -> str:
    """Return the metric's name as people write it, such as chrF."""
    return get_metric(name).title or name


def metric_names(condition: Callable[[Metric], bool]) -> list[str]:
    """Return the names of the metrics that meet the condition, in the order of the table."""
    return [name for name in METRICS if condition(get_metric(name))]


def _one_of(condition: Callable[[Metric], bool]) -> GetPydanticSchema:
    """Make a string validate like a `Literal` of the metrics that meet the condition, and show as an enum."""
    return GetPydanticSchema(lambda _type, _handler: core_schema.literal_schema(metric_names(condition)))


def _scores_text(metric: Metric) -> bool:
    return metric.in_recipes and metric.needs_decoding and metric.modality == "text"


def _compares_any_texts(metric: Metric) -> bool:
    return _scores_text(metric) and metric.is_percentage and metric.needs_references and not metric.needs_sources


# What a checkpoint may have been scored by.
StoredMetricName = Annotated[str, _one_of(lambda _metric: True)]
# What a validation may measure.
MetricName = Annotated[str, _one_of(lambda metric: metric.in_recipes)]
# What can score translations, whichever system has made them.
TextMetricName = Annotated[str, _one_of(_scores_text)]
# What can say how alike two sentences are.
SimilarityMetricName = Annotated[str, _one_of(_compares_any_texts)]
