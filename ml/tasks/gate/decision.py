"""A gate's decision, from the results of its evaluations and attacks, with a sentence about each check."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tolmach.ml.attacks.settings import Noise
from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.data.corpora.screening import describe_left_out
from tolmach.ml.metrics.results import ComparedScore
from tolmach.ml.metrics.table import get_metric
from tolmach.ml.tasks.attack.result import AttackResult
from tolmach.ml.tasks.catalog import StoredJob
from tolmach.ml.tasks.evaluate.result import EvaluateResult
from tolmach.ml.tasks.gate.result import GateCheck, QualityCheck, RobustnessCheck
from tolmach.ml.tasks.gate.settings import GateSettings, Robustness

# For each checked entry of `withstands`, by its index: the attack on the opponent, if any, and that on the candidate.
Attacks = Mapping[int, Sequence[StoredJob]]


@dataclass(frozen=True)
class GateDecision:
    """The checks that a gate has made, and the sentences that explain them."""

    reasons: list[str]
    checks: Sequence[QualityCheck | RobustnessCheck] = ()
    is_complete: bool = True  # false if the gate asks for a gain that could not be measured

    @property
    def passed(self) -> bool:
        """Whether all checks have been made and have passed. A gate without any check does not pass."""
        return self.is_complete and bool(self.checks) and all(check.passed for check in self.checks)


def decide_with_opponent(gate: GateSettings, evaluations: Mapping[str, StoredJob], attacks: Attacks) -> GateDecision:
    """Make all of the gate's checks. `evaluations` has the finished comparison of both models on each corpus."""
    quality = []
    if gate.better_on:
        quality.append(_check_quality(gate, gate.better_on, evaluations[gate.better_on], max_loss=None))
    for safeguard in gate.keeps:
        quality.append(_check_quality(gate, safeguard.corpus, evaluations[safeguard.corpus], safeguard.max_loss))
    robustness = [_check_robustness(gate, gate.withstands[index], group) for index, group in attacks.items()]
    reasons = [_explain_quality(check) for check in quality]
    reasons += [_explain_robustness(gate, check) for check in robustness]
    return GateDecision(reasons, [*quality, *robustness])


def decide_without_opponent(gate: GateSettings, attacks: Attacks) -> GateDecision:
    """Make the only checks that need no opponent: those of the share of its score that an attack takes."""
    checks = [_check_robustness(gate, gate.withstands[index], group) for index, group in attacks.items()]
    unchecked = "no gain or loss could be checked" if checks else "nothing could be checked"
    reasons = [f"It has no base, and no other version is served, so {unchecked}."]
    reasons += [_explain_robustness(gate, check) for check in checks]
    asks_for_gain = gate.better_on or any(robustness.min_gain > 0 for robustness in gate.withstands)
    return GateDecision(reasons, checks, is_complete=not asks_for_gain)


def _check_quality(gate: GateSettings, corpus: str, evaluation: StoredJob, max_loss: float | None) -> QualityCheck:
    """Check that the candidate has lost at most `max_loss`, or without that, that it is significantly better."""
    result = EvaluateResult.model_validate(evaluation.result)
    opponent, candidate = result.systems
    score = candidate.scores[gate.metric]
    assert isinstance(score, ComparedScore)  # as is that of every system but the first
    gain = get_metric(gate.metric).signed(score.difference)
    is_significant_gain = gain > 0 and score.p_value <= gate.significance
    return QualityCheck(
        corpus=corpus,
        evaluation=evaluation.id,
        sentences=result.sentences,
        left_out=result.left_out,
        metric=gate.metric,
        raw=gate.raw,
        served=opponent.scores[gate.metric].score,
        candidate=score.score,
        p_value=score.p_value,
        max_loss=max_loss,
        passed=is_significant_gain if max_loss is None else gain >= -max_loss,
        warnings=candidate.warnings,
        memory=result.memory,
    )


def _explain_quality(check: QualityCheck) -> str:
    before = resolved_value(check.served)
    if check.max_loss is not None:
        finding = f"{'within' if check.passed else 'beyond'} the loss of {check.max_loss:g} that is allowed"
    elif check.passed:
        finding = f"significantly better (p = {check.p_value:.3f})"
    elif get_metric(check.metric).signed(check.candidate - before) < 0:
        finding = f"worse (p = {check.p_value:.3f})"
    else:
        finding = f"not significantly better (p = {check.p_value:.3f})"
    scores = f"{check.metric} went from {before:.1f} to {check.candidate:.1f}"
    explanation = f"On {check.corpus}, {scores}, which is {finding}. {_describe_sentences(check)}"
    if check.memory:
        hidden = f", without {check.memory.hidden:,} entries that are those sentences or nearly so"
        explanation += f" Both models had the memory {check.memory.name}{hidden if check.memory.hidden else ''}."
    return explanation


def _check_robustness(gate: GateSettings, robustness: Robustness, attacks: Sequence[StoredJob]) -> RobustnessCheck:
    """Check the candidate's score under attack against the opponent's, if there is one, and against its clean score.

    Noise is judged by what clients would get. The other methods aim at the raw model, and have only its scores.
    """
    raw = gate.raw or not isinstance(robustness.method, Noise)
    metric = robustness.metric
    results = [AttackResult.model_validate(attack.result) for attack in attacks]
    figures = [result if raw else resolved_value(result.served) for result in results]
    before = figures[0].attacked[metric] if len(figures) > 1 else None
    after = figures[-1].attacked[metric]
    decrease = figures[-1].corpus_decrease[metric]
    gains_enough = before is None or get_metric(metric).signed(after - before) >= robustness.min_gain
    return RobustnessCheck(
        corpus=robustness.corpus,
        method=robustness.method.kind,
        attacks=[attack.id for attack in attacks],
        sentences=results[-1].sentences,
        left_out=results[-1].left_out,
        metric=metric,
        raw=raw,
        served=before,
        candidate=after,
        decrease=decrease,
        min_gain=robustness.min_gain,
        max_decrease=robustness.max_decrease,
        passed=gains_enough and decrease <= robustness.max_decrease,
        warnings=results[-1].warnings,
    )


def _explain_robustness(gate: GateSettings, check: RobustnessCheck) -> str:
    scores = f"is {check.candidate:.1f}"
    demand = f"a decrease of at most {check.max_decrease:.0%}"
    if check.served is not None:
        scores = f"went from {check.served:.1f} to {check.candidate:.1f}"
        demand = f"a gain of {check.min_gain:g} and {demand}"
    if get_metric(check.metric).higher_is_better:
        damage = f"and is {check.decrease:.0%} below the clean score"
    else:
        damage = f"of which the attack caused {check.decrease:.0%}"
    sentences = [
        f"Under {check.method} on {check.corpus}, {check.metric} {scores}, {damage}.",
        f"That {'meets' if check.passed else 'misses'} {demand}.",
        _describe_sentences(check),
    ]
    if check.raw and not gate.raw:
        sentences.append("The scores of that attack are raw.")
    return " ".join(sentences)


def _describe_sentences(check: GateCheck) -> str:
    return f"It was judged on {check.sentences:,} unseen sentences.{describe_left_out(check.left_out or {})}"
