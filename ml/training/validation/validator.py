"""What a validation finds, whatever is validated, and validators that are made of others."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from tolmach.ml.core.events import Sample
from tolmach.ml.metrics.table import MetricName
from tolmach.ml.training.distributed.process_group import Clock
from tolmach.ml.training.progress import ModelProgress


@dataclass(frozen=True)
class Validation:
    """The scores and outputs of a model on its validation data."""

    metrics: dict[MetricName, float]
    signatures: dict[MetricName, str] = field(default_factory=dict)  # of the metrics that have one
    translations: list[Sample] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)  # a few translations, the same each time, with their attention
    complete: bool = True  # whether every metric was measured, which is not so before the first decoding
    parts: dict[str, dict[MetricName, float]] = field(default_factory=dict)  # the scores whose means are `metrics`
    diagnostics: dict[str, float] = field(default_factory=dict)
    base_domain: dict[MetricName, float] = field(default_factory=dict)  # a tuning's scores on its base's validation
    pictures: dict[str, bytes] = field(default_factory=dict)  # PNG files, by what they show


# Scores the model as it is now. It returns None if the job is asked to stop meanwhile.
Validator = Callable[[ModelProgress, Clock], Validation | None]


@dataclass(frozen=True)
class MeanValidator:
    """Gives the mean of several validators' scores, so that each part has the same say in steering the run."""

    parts: Mapping[str, Validator]
    shown: Sequence[str]  # the parts whose translations are kept

    def __call__(self, progress: ModelProgress, clock: Clock) -> Validation | None:
        validations: dict[str, Validation] = {}
        for name, validator in self.parts.items():
            validation = validator(progress, clock)
            if validation is None:
                return None
            validations[name] = validation
        first, *rest = validations.values()
        # Languages may differ in their BLEU tokenizer, and then the mean has no signature.
        shared_signatures = {
            metric: signature
            for metric, signature in first.signatures.items()
            if all(validation.signatures[metric] == signature for validation in rest)
        }
        return Validation(
            metrics=_means([validation.metrics for validation in validations.values()]),
            signatures=shared_signatures,
            translations=[translation for name in self.shown for translation in validations[name].translations],
            samples=[sample for name in self.shown for sample in validations[name].samples],
            complete=first.complete,
            parts={name: validation.metrics for name, validation in validations.items()},
            diagnostics=_means([validation.diagnostics for validation in validations.values()]),
        )


@dataclass(frozen=True)
class TwoDomainValidator:
    """Validates a tuning on its new domain, which steers the run, and on its base's, which shows what it forgets."""

    new_domain: Validator
    base_domain: Validator

    def __call__(self, progress: ModelProgress, clock: Clock) -> Validation | None:
        validation = self.new_domain(progress, clock)
        if validation is None:
            return None
        base_validation = self.base_domain(progress, clock)
        return None if base_validation is None else replace(validation, base_domain=base_validation.metrics)


def _means(parts: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Return the mean of each figure that all the parts have."""
    shared = [name for name in parts[0] if all(name in part for part in parts)]
    return {name: fmean(part[name] for part in parts) for name in shared}
