"""One report for every method (Michel et al., 2019). BLEU and chrF are given from 0 to 100, and shares from 0 to 1.

All figures are of the raw model, except those under `served`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from tolmach.ml.attacks.perturbation import Perturbed
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.metrics.metric import BleuTokenizer
from tolmach.ml.metrics.scoring import CorpusStatistics, measure_corpus
from tolmach.ml.metrics.significance import compare_systems
from tolmach.ml.metrics.table import MetricName, get_metric

METRICS: tuple[MetricName, ...] = ("bleu", "chrf")
LISTED_WORST = 10

Similarity = Callable[[str, Sequence[str]], float]  # of a text to its references, from 0 to 1


@cache
def similarity(metric: str, tokenizer: BleuTokenizer = "13a") -> Similarity:
    """Return the function that says, by this metric, how like its references a sentence is."""
    return get_metric(metric, tokenizer).similarity


def relative_decrease(before: float, after: float) -> float:
    return max(0, before - after) / before if before else 0.0


def succeeds(source_similarity: float, decrease: float) -> bool:
    """Whether the output has suffered more than the input."""
    return source_similarity + decrease > 1


@dataclass(frozen=True)
class SentenceOutcome:
    """Of one attack on one sentence. In embedding space, nothing that compares two sources has a value."""

    example: Example
    attack: str
    perturbed: Perturbed
    output: str
    decrease: float
    source_chrf: float | None
    source_similarity: float | None
    output_similarity: float  # to the clean output
    served_output: str | None = None  # what a client gets for the perturbed text; only noise has one

    @property
    def success(self) -> bool | None:
        return None if self.source_similarity is None else succeeds(self.source_similarity, self.decrease)

    @property
    def severity(self) -> float:
        return self.decrease + (self.source_similarity or 0) if self.decrease else 0.0


@dataclass(frozen=True)
class AttackEvaluator:
    examples: Sequence[Example]
    clean_outputs: Sequence[str]
    tokens: int  # of all sources
    metric: str  # that compares single sentences
    source_tokenizer: BleuTokenizer
    target_tokenizer: BleuTokenizer
    heartbeat: Callable[[], None] = lambda: None
    served_clean_outputs: Sequence[str] = ()  # of a job that has noise
    further_metrics: Sequence[str] = ()

    @property
    def metrics(self) -> list[str]:
        """The metrics that score the whole corpus."""
        return list(dict.fromkeys([*METRICS, *self.further_metrics]))

    @cached_property
    def clean(self) -> dict[MetricName, float]:
        return self._scores(self.clean_outputs)

    def outcomes(self, attack: str, perturbed: Sequence[Perturbed], outputs: Sequence[str]) -> list[SentenceOutcome]:
        of_sources, of_outputs = (similarity(self.metric, t) for t in (self.source_tokenizer, self.target_tokenizer))
        found = []
        for example, clean, before, changed, output in zip(
            self.examples, self.clean_outputs, self._clean_similarities, perturbed, outputs, strict=True
        ):
            chrf = alike = None
            if changed.text is not None:
                chrf = similarity("chrf")(changed.text, [example.source])
                alike = chrf if self.metric == "chrf" else of_sources(changed.text, [example.source])
            decrease = 0.0 if output == clean else relative_decrease(before, of_outputs(output, example.references))
            found.append(
                SentenceOutcome(example, attack, changed, output, decrease, chrf, alike, of_outputs(output, [clean]))
            )
            self.heartbeat()
        return found

    def figures(self, outcomes: Sequence[SentenceOutcome]) -> dict[str, Any]:
        attacked = self._scores([outcome.output for outcome in outcomes])
        return {
            "attacked": attacked,
            "corpus_decrease": _corpus_decrease(self.clean, attacked),
            "source_chrf": _mean(_source_chrfs(outcomes)),
            "relative_decrease": _mean([outcome.decrease for outcome in outcomes]),
            "success_rate": _mean([outcome.success for outcome in outcomes if outcome.success is not None]),
            "edit_rate": sum(outcome.perturbed.edits for outcome in outcomes) / max(self.tokens, 1),
            "queries_per_sentence": _mean([outcome.perturbed.queries + 1 for outcome in outcomes]),
            "served": self._served_figures(outcomes),
        }

    def report(self, outcomes: Sequence[SentenceOutcome]) -> dict[str, Any]:
        worst = sorted((n for n, o in enumerate(outcomes) if o.decrease), key=lambda n: -outcomes[n].severity)
        easier = [o.source_similarity > o.output_similarity for o in outcomes if o.source_similarity is not None]
        return {
            "space": "embedding" if outcomes[0].perturbed.text is None else "text",
            "sentences": len(outcomes),
            "clean": self.clean,
            **self.figures(outcomes),
            "p_value": self.p_values(self.clean_outputs, [outcome.output for outcome in outcomes]),
            "success_rate_without_references": _mean(easier),
            "spread": {
                "source_chrf": _spread(_source_chrfs(outcomes)),
                "relative_decrease": _spread([outcome.decrease for outcome in outcomes]),
            },
            "worst": [self.row(outcomes[n], n) for n in worst[:LISTED_WORST]],
        }

    def p_values(self, one: Sequence[str], other: Sequence[str]) -> dict[MetricName, float]:
        """Of the paired bootstrap."""
        p_values = {}
        for name in self.metrics:
            _, (compared,) = compare_systems(self._measure(name, one), [self._measure(name, other)])
            p_values[name] = compared.p_value
        return p_values

    def row(self, outcome: SentenceOutcome, position: int) -> Mapping[str, Any]:
        """Return the example of the outcome for the sentence at this position."""
        return {
            "line": outcome.example.line,
            "attack": outcome.attack,
            "space": "embedding" if outcome.perturbed.text is None else "text",
            "source": outcome.example.source,
            "perturbed": outcome.perturbed.text,
            "reference": outcome.example.target,
            "clean_output": self.clean_outputs[position],
            "attacked_output": outcome.output,
            "served_clean_output": None if outcome.served_output is None else self.served_clean_outputs[position],
            "served_attacked_output": outcome.served_output,
            "edits": outcome.perturbed.edits,
            "source_chrf": None if outcome.source_chrf is None else 100 * outcome.source_chrf,
            "relative_decrease": outcome.decrease,
            "success": outcome.success,
        }

    def _served_figures(self, outcomes: Sequence[SentenceOutcome]) -> dict[str, dict[MetricName, float]] | None:
        """Return the scores that clients would see, or None unless every outcome has been served."""
        outputs = [outcome.served_output for outcome in outcomes if outcome.served_output is not None]
        if len(outputs) < len(outcomes):
            return None
        clean, attacked = self._served_clean, self._scores(outputs)
        return {"clean": clean, "attacked": attacked, "corpus_decrease": _corpus_decrease(clean, attacked)}

    @cached_property
    def _served_clean(self) -> dict[MetricName, float]:
        return self._scores(self.served_clean_outputs)

    @cached_property
    def _clean_similarities(self) -> list[float]:
        of_outputs = similarity(self.metric, self.target_tokenizer)
        similarities = []
        for output, example in zip(self.clean_outputs, self.examples, strict=True):
            self.heartbeat()
            similarities.append(of_outputs(output, example.references))
        return similarities

    def _scores(self, outputs: Sequence[str]) -> dict[MetricName, float]:
        return {name: self._measure(name, outputs).score for name in self.metrics}

    def _measure(self, metric: str, outputs: Sequence[str]) -> CorpusStatistics:
        return measure_corpus(metric, outputs, self.examples, self.target_tokenizer, self.heartbeat)


def _corpus_decrease(clean: dict[MetricName, float], attacked: dict[MetricName, float]) -> dict[MetricName, float]:
    """Return the share of each score that was lost. It is negative for a gain, and no mean of the sentences'."""
    return {name: get_metric(name).relative_loss(clean[name], attacked[name]) for name in clean}


def _source_chrfs(outcomes: Sequence[SentenceOutcome]) -> list[float]:
    return [100 * outcome.source_chrf for outcome in outcomes if outcome.source_chrf is not None]


def _mean(values: Sequence[float]) -> float | None:
    return float(np.mean(values)) if values else None


def _spread(values: Sequence[float]) -> dict[str, float] | None:
    if not values:
        return None
    low, high = np.percentile(values, [5, 95]).tolist()
    return {"mean": float(np.mean(values)), "deviation": float(np.std(values)), "p5": low, "p95": high}
