"""What a validation finds, whatever is validated."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import TYPE_CHECKING, TypeVar

from tolmach.ml.core.events import Sample
from tolmach.ml.metrics.table import MetricName
from tolmach.ml.training.distributed.process_group import Clock

if TYPE_CHECKING:
    from tolmach.ml.training.progress import ModelProgress

K = TypeVar("K")


@dataclass(frozen=True)
class Validation:
    metrics: dict[MetricName, float]
    signatures: dict[MetricName, str] = field(default_factory=dict)
    translations: list[Sample] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)  # a few of those, the same each time, with their attention
    complete: bool = True  # False before the first decoding
    parts: dict[str, dict[MetricName, float]] = field(default_factory=dict)  # that `metrics` are the means of
    diagnostics: dict[str, float] = field(default_factory=dict)
    base_domain: dict[MetricName, float] = field(default_factory=dict)  # of a tuning, on its base's validation pairs
    pictures: dict[str, bytes] = field(default_factory=dict)  # PNG files, by what they show


Validator = Callable[["ModelProgress", Clock], Validation | None]  # None if it was stopped


@dataclass(frozen=True)
class MeanValidator:
    """Every figure is the mean of its parts', so all that steers a run heeds each alike."""

    parts: Mapping[str, Validator]
    shown: Sequence[str]  # the parts whose translations are kept

    def __call__(self, progress: "ModelProgress", clock: Clock) -> Validation | None:
        found: dict[str, Validation] = {}
        for name, validate in self.parts.items():
            if (validation := validate(progress, clock)) is None:
                return None
            found[name] = validation
        first, *others = found.values()
        return Validation(
            _means([own.metrics for own in found.values()]),
            # Of several languages, each may have its own.
            {name: own for name, own in first.signatures.items() if all(v.signatures[name] == own for v in others)},
            [translation for name in self.shown for translation in found[name].translations],
            [sample for name in self.shown for sample in found[name].samples],
            first.complete,
            {name: own.metrics for name, own in found.items()},
            _means([own.diagnostics for own in found.values()]),
        )


@dataclass(frozen=True)
class TwoDomainValidator:
    """A tuning's own validation, which steers it, with the scores on its base's, which show what it forgets."""

    own_domain: Validator
    base_domain: Validator

    def __call__(self, progress: "ModelProgress", clock: Clock) -> Validation | None:
        validation = self.own_domain(progress, clock)
        on_base_domain = validation and self.base_domain(progress, clock)
        return validation and on_base_domain and replace(validation, base_domain=on_base_domain.metrics)


def _means(parts: Sequence[Mapping[K, float]]) -> dict[K, float]:
    return {name: fmean(own[name] for own in parts) for name in parts[0] if all(name in own for own in parts)}
