"""Measuring an attack (Michel et al., 2019): it succeeds where an output suffers more than its source has."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from tolmach.ml.attacks.perturbation import Perturbed
from tolmach.ml.attacks.results import (
    AttackBaseline,
    AttackedSentence,
    AttackFigures,
    AttackReport,
    AttackSpreads,
    PerturbationSpace,
    Scores,
    ServedScores,
    Spread,
)
from tolmach.ml.attacks.surface_form import restore_surface_form
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.metrics.metric import BleuTokenizer
from tolmach.ml.metrics.scoring import CorpusStatistics, measure_corpus
from tolmach.ml.metrics.significance import compare_systems
from tolmach.ml.metrics.table import get_metric

ALWAYS_REPORTED_METRICS = ("bleu", "chrf")
NUM_WORST = 10  # sentences that a report lists

Similarity = Callable[[str, Sequence[str]], float]  # of a text to its references, from 0 to 1


@cache
def similarity(metric: str, tokenizer: BleuTokenizer = "13a") -> Similarity:
    """Return the function that says, by this metric, how like its references a sentence is."""
    return get_metric(metric, tokenizer).similarity


def relative_decrease(before: float, after: float) -> float:
    """Return the share of a similarity that was lost. A gain counts as 0."""
    return max(0, before - after) / before if before else 0.0


def succeeds(source_similarity: float, decrease: float) -> bool:
    """Return whether the output has lost a larger share of its similarity than the source has."""
    return source_similarity + decrease > 1


@dataclass(frozen=True)
class SentenceOutcome:
    """What one attack has done to one sentence. In embedding space, the figures that compare sources are None."""

    example: Example
    attack: str
    perturbed: Perturbed
    output: str
    decrease: float  # the relative decrease of the output's similarity to the references
    source_chrf: float | None  # of the perturbed source against the source, from 0 to 1
    source_similarity: float | None  # of the same two, by the attack's metric
    output_similarity: float  # to the clean output
    served_output: str | None = None  # what a client gets for the perturbed text; only noise has one

    @property
    def space(self) -> PerturbationSpace:
        """Whether the attack has changed the sentence's text or its embeddings."""
        return "embedding" if self.perturbed.text is None else "text"

    @property
    def success(self) -> bool | None:
        """Whether the output has suffered more than the source, or None in embedding space."""
        return None if self.source_similarity is None else succeeds(self.source_similarity, self.decrease)

    @property
    def severity(self) -> float:
        """A rank that is highest where the least change has done the most harm, and 0 without any harm."""
        return self.decrease + (self.source_similarity or 0) if self.decrease else 0.0


@dataclass(frozen=True)
class AttackEvaluator:
    """Holds attacked translations of a test corpus against the clean ones."""

    examples: Sequence[Example]
    clean_outputs: Sequence[str]
    num_source_tokens: int  # of all the examples
    similarity_metric: str  # that compares single sentences
    source_tokenizer: BleuTokenizer
    target_tokenizer: BleuTokenizer
    target_language: str
    heartbeat: Callable[[], None] = lambda: None
    served_clean_outputs: Sequence[str] = ()  # of a job that has noise
    further_metrics: Sequence[str] = ()

    @property
    def metrics(self) -> list[str]:
        """The metrics that score the whole corpus."""
        return list(dict.fromkeys([*ALWAYS_REPORTED_METRICS, *self.further_metrics]))

    def outcomes(self, attack: str, perturbed: Sequence[Perturbed], outputs: Sequence[str]) -> list[SentenceOutcome]:
        """Measure each sentence of the attack named `attack`, from its perturbed source and its translation."""
        outcomes = []
        for position, (changed, output) in enumerate(zip(perturbed, outputs, strict=True)):
            outcomes.append(self._outcome(position, attack, changed, output))
            self.heartbeat()
        return outcomes

    def edit_rate(self, outcomes: Sequence[SentenceOutcome]) -> float:
        """Return the share of the sources' tokens that an attack has changed."""
        return sum(outcome.perturbed.edits for outcome in outcomes) / max(self.num_source_tokens, 1)

    def figures(self, outcomes: Sequence[SentenceOutcome]) -> AttackFigures:
        """Sum up an attack on the whole corpus."""
        attacked = self._scores(_outputs(outcomes))
        return AttackFigures(
            attacked=attacked,
            corpus_decrease=_corpus_decrease(self._clean_scores, attacked),
            source_chrf=_mean(_source_chrfs(outcomes)),
            relative_decrease=float(np.mean([outcome.decrease for outcome in outcomes])),
            success_rate=_mean([outcome.success for outcome in outcomes if outcome.success is not None]),
            edit_rate=self.edit_rate(outcomes),
            queries_per_sentence=float(np.mean([outcome.perturbed.queries + 1 for outcome in outcomes])),
            served=self._served_scores(outcomes),
        )

    def report(self, outcomes: Sequence[SentenceOutcome]) -> AttackReport:
        """Return an attack's figures, with their significance, their spread and its worst sentences."""
        harmed = [position for position, outcome in enumerate(outcomes) if outcome.decrease]
        worst = sorted(harmed, key=lambda position: -outcomes[position].severity)[:NUM_WORST]
        output_changed_more = [
            outcome.source_similarity > outcome.output_similarity
            for outcome in outcomes
            if outcome.source_similarity is not None
        ]
        return AttackReport(
            **dict(self.figures(outcomes)),
            space=outcomes[0].space,
            sentences=len(outcomes),
            clean=self._clean_scores,
            p_value=self._p_values(self.clean_outputs, _outputs(outcomes)),
            success_rate_without_references=_mean(output_changed_more),
            spread=AttackSpreads(
                source_chrf=_spread(_source_chrfs(outcomes)),
                relative_decrease=_spread([outcome.decrease for outcome in outcomes]),
            ),
            worst=[self.example(outcomes[position], position) for position in worst],
        )

    def compare_with_baseline(
        self, outcomes: Sequence[SentenceOutcome], baseline: Sequence[SentenceOutcome]
    ) -> AttackBaseline:
        """Return a baseline attack's figures, with how much more harm the attack of `outcomes` has done."""
        decreases = self.figures(outcomes).corpus_decrease
        figures = self.figures(baseline)
        return AttackBaseline(
            **dict(figures),
            method=baseline[0].attack,
            damage_ratio={
                metric: decreases[metric] / baseline_decrease if baseline_decrease > 0 else None
                for metric, baseline_decrease in figures.corpus_decrease.items()
            },
            p_value=self._p_values(_outputs(baseline), _outputs(outcomes)),
        )

    def example(self, outcome: SentenceOutcome, position: int) -> AttackedSentence:
        """Return the outcome for the sentence at this position of the corpus, as users see it."""
        return AttackedSentence(
            line=outcome.example.line,
            attack=outcome.attack,
            space=outcome.space,
            source=outcome.example.source,
            perturbed=outcome.perturbed.text,
            reference=outcome.example.target,
            clean_output=self.clean_outputs[position],
            attacked_output=outcome.output,
            served_clean_output=None if outcome.served_output is None else self.served_clean_outputs[position],
            served_attacked_output=outcome.served_output,
            edits=outcome.perturbed.edits,
            source_chrf=None if outcome.source_chrf is None else 100 * outcome.source_chrf,
            relative_decrease=outcome.decrease,
            success=outcome.success,
        )

    def _outcome(self, position: int, attack: str, perturbed: Perturbed, output: str) -> SentenceOutcome:
        example, clean_output = self.examples[position], self.clean_outputs[position]
        compare_sources = similarity(self.similarity_metric, self.source_tokenizer)
        compare_outputs = similarity(self.similarity_metric, self.target_tokenizer)
        source_chrf = source_similarity = None
        if perturbed.text is not None:
            source_chrf = source_similarity = similarity("chrf")(perturbed.text, [example.source])
            if self.similarity_metric != "chrf":
                source_similarity = compare_sources(perturbed.text, [example.source])
        decrease = 0.0
        if output != clean_output:
            decrease = relative_decrease(
                self._clean_similarities[position], compare_outputs(output, example.references)
            )
        output_similarity = compare_outputs(output, [clean_output])
        return SentenceOutcome(
            example, attack, perturbed, output, decrease, source_chrf, source_similarity, output_similarity
        )

    def _p_values(self, baseline_outputs: Sequence[str], outputs: Sequence[str]) -> Scores:
        """Return each metric's p-value for the difference between two sets of outputs, by the paired bootstrap."""
        p_values = {}
        for name in self.metrics:
            _, (compared,) = compare_systems(self._measure(name, baseline_outputs), [self._measure(name, outputs)])
            p_values[name] = compared.p_value
        return p_values

    def _served_scores(self, outcomes: Sequence[SentenceOutcome]) -> ServedScores | None:
        """Return the scores that clients would see, or None unless every outcome has been served."""
        outputs = []
        for position, outcome in enumerate(outcomes):
            output, perturbed = outcome.served_output, outcome.perturbed.text
            if output is None or perturbed is None:
                return None
            clean_output = self.served_clean_outputs[position]
            outputs.append(restore_surface_form(output, clean_output, outcome.example, perturbed, self.target_language))
            self.heartbeat()
        clean, attacked = self._served_clean_scores, self._scores(outputs)
        return ServedScores(clean=clean, attacked=attacked, corpus_decrease=_corpus_decrease(clean, attacked))

    @cached_property
    def _clean_scores(self) -> Scores:
        return self._scores(self.clean_outputs)

    @cached_property
    def _served_clean_scores(self) -> Scores:
        return self._scores(self.served_clean_outputs)

    @cached_property
    def _clean_similarities(self) -> list[float]:
        """Each clean output's similarity to its references."""
        compare_outputs = similarity(self.similarity_metric, self.target_tokenizer)
        similarities = []
        for output, example in zip(self.clean_outputs, self.examples, strict=True):
            self.heartbeat()
            similarities.append(compare_outputs(output, example.references))
        return similarities

    def _scores(self, outputs: Sequence[str]) -> Scores:
        return {name: self._measure(name, outputs).score for name in self.metrics}

    def _measure(self, metric: str, outputs: Sequence[str]) -> CorpusStatistics:
        return measure_corpus(metric, outputs, self.examples, self.target_tokenizer, self.heartbeat)


def _corpus_decrease(clean: Scores, attacked: Scores) -> Scores:
    """Return the share of each score that was lost. It is negative for a gain, and no mean of the sentences'."""
    return {name: get_metric(name).relative_loss(clean[name], attacked[name]) for name in clean}


def _outputs(outcomes: Sequence[SentenceOutcome]) -> list[str]:
    return [outcome.output for outcome in outcomes]


def _source_chrfs(outcomes: Sequence[SentenceOutcome]) -> list[float]:
    return [100 * outcome.source_chrf for outcome in outcomes if outcome.source_chrf is not None]


def _mean(values: Sequence[float]) -> float | None:
    return float(np.mean(values)) if values else None


def _spread(values: Sequence[float]) -> Spread | None:
    if not values:
        return None
    p5, p95 = np.percentile(values, [5, 95]).tolist()
    return Spread(mean=float(np.mean(values)), deviation=float(np.std(values)), p5=p5, p95=p95)
