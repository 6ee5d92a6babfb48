"""A gate's checks, from the results of its evaluations and attacks, with a sentence about each."""

from dataclasses import dataclass, field

from tolmach.ml.attacks.settings import Noise
from tolmach.ml.data.corpora.screening import describe_left_out
from tolmach.ml.metrics.table import get_metric
from tolmach.ml.tasks.gate.settings import GateSettings, Robustness
from tolmach.store.tables import Job, JsonObject


@dataclass(frozen=True)
class Verdict:
    reasons: list[str]
    checks: list[JsonObject] = field(default_factory=list)
    complete: bool = True  # False if the gate asks for a gain that could not be measured

    @property
    def passed(self) -> bool:
        return self.complete and bool(self.checks) and all(check["passed"] for check in self.checks)


def judge_comparison(gate: GateSettings, evaluations: dict[str, Job], attacks: dict[int, list[Job]]) -> Verdict:
    quality = [_check(gate, evaluations[gate.better_on], None)] if gate.better_on else []
    quality += [_check(gate, evaluations[safeguard.corpus], safeguard.max_loss) for safeguard in gate.keeps]
    robustness = [_check_attack(gate, gate.withstands[number], group) for number, group in attacks.items()]
    reasons = [*map(_explain, quality), *(_explain_attack(gate, check) for check in robustness)]
    return Verdict(reasons, quality + robustness)


def judge_alone(gate: GateSettings, attacks: dict[int, list[Job]]) -> Verdict:
    """Judge a version that has no opponent. Only the share that an attack takes can be checked."""
    checks = [_check_attack(gate, gate.withstands[number], group) for number, group in attacks.items()]
    unchecked = "no gain or loss could be checked" if checks else "nothing could be checked"
    reasons = [f"It has no base, and no other version is served, so {unchecked}."]
    reasons += [_explain_attack(gate, check) for check in checks]
    asks_for_gain = gate.better_on or any(robustness.min_gain > 0 for robustness in gate.withstands)
    return Verdict(reasons, checks, complete=not asks_for_gain)


def _check(gate: GateSettings, evaluation: Job, max_loss: float | None) -> JsonObject:
    result = evaluation.result or {}
    opponent, candidate = result["systems"]
    before, after = opponent["scores"][gate.metric], candidate["scores"][gate.metric]
    gain = get_metric(gate.metric).signed(after["difference"])
    return {
        "corpus": evaluation.recipe["data"]["test"],
        "evaluation": evaluation.id,
        "sentences": result["sentences"],
        "left_out": result["left_out"],
        "metric": gate.metric,
        "raw": gate.raw,
        "served": before["score"],
        "candidate": after["score"],
        "p_value": after["p_value"],
        "max_loss": max_loss,
        "passed": gain > 0 and after["p_value"] <= gate.significance if max_loss is None else gain >= -max_loss,
        "warnings": candidate["warnings"],
    }


def _explain(check: JsonObject) -> str:
    if check["max_loss"] is None:
        worse = get_metric(check["metric"]).signed(check["candidate"] - check["served"]) < 0
        verdict = "significantly better" if check["passed"] else "worse" if worse else "not significantly better"
        finding = f"{verdict} (p = {check['p_value']:.3f})"
    else:
        finding = f"{'within' if check['passed'] else 'beyond'} the loss of {check['max_loss']:g} that is allowed"
    scores = f"{check['metric']} went from {check['served']:.1f} to {check['candidate']:.1f}"
    return f"On {check['corpus']}, {scores}, which is {finding}. {_sentences_judged(check)}"


def _check_attack(gate: GateSettings, robustness: Robustness, attacks: list[Job]) -> JsonObject:
    """Check the attacks on the opponent, if there is one, and on the candidate.

    Noise is judged by what clients would get. The other methods aim at the raw model, and have only its scores.
    """
    raw, metric = gate.raw or not isinstance(robustness.method, Noise), robustness.metric
    results = [attack.result or {} for attack in attacks]
    *opponents, candidate = results if raw else [result["served"] for result in results]
    before = opponents[0]["attacked"][metric] if opponents else None
    after, decrease = candidate["attacked"][metric], candidate["corpus_decrease"][metric]
    gains_enough = before is None or get_metric(metric).signed(after - before) >= robustness.min_gain
    return {
        "corpus": robustness.corpus,
        "method": robustness.method.kind,
        "attacks": [attack.id for attack in attacks],
        "sentences": results[-1]["sentences"],
        "left_out": results[-1]["left_out"],
        "metric": metric,
        "raw": raw,
        "served": before,
        "candidate": after,
        "decrease": decrease,
        **robustness.model_dump(include={"min_gain", "max_decrease"}),
        "passed": gains_enough and decrease <= robustness.max_decrease,
        "warnings": results[-1]["warnings"],
    }


def _explain_attack(gate: GateSettings, check: JsonObject) -> str:
    scores, demand = f"is {check['candidate']:.1f}", f"a decrease of at most {check['max_decrease']:.0%}"
    if check["served"] is not None:
        scores = f"went from {check['served']:.1f} to {check['candidate']:.1f}"
        demand = f"a gain of {check['min_gain']:g} and {demand}"
    damage = f"and is {check['decrease']:.0%} below the clean score"
    if not get_metric(check["metric"]).higher_is_better:
        damage = f"of which the attack caused {check['decrease']:.0%}"
    return (
        f"Under {check['method']} on {check['corpus']}, {check['metric']} {scores}, {damage}. "
        f"That {'meets' if check['passed'] else 'misses'} {demand}. {_sentences_judged(check)}"
    ) + (" The scores of that attack are raw." if check["raw"] and not gate.raw else "")


def _sentences_judged(check: JsonObject) -> str:
    return f"It was judged on {check['sentences']:,} unseen sentences.{describe_left_out(check['left_out'])}"
