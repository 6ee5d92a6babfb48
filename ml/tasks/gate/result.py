"""A gate's verdict, as it is stored with the job's result and with its version."""

from tolmach.ml.tasks.memories import UsedMemory
from tolmach.ml.tasks.result import RAW_SCORES_NOTE, JsonObject, ResultPart, with_empty_lists


class GateCheck(ResultPart):
    """One condition of a gate, with the scores that decided it."""

    corpus: str
    sentences: int | None = None
    """The number of unseen sentences that were judged."""
    left_out: dict[str, int] | None = None
    """The sentences that were left out, by cause. Absent if an earlier release judged on all of them."""
    metric: str
    raw: bool = True
    """Whether the scores are of the raw model, without the pipeline that serves it."""
    served: float | None
    """The opponent's score, or null without an opponent."""
    candidate: float
    """The new version's score."""
    passed: bool
    warnings: list[str]


class QualityCheck(GateCheck):
    """The check of `better_on`, or of one entry of `keeps`."""

    evaluation: str
    """The id of the job that scored both models."""
    p_value: float
    max_loss: float | None
    """The loss that is allowed, or null if a significant gain is required."""
    memory: UsedMemory | None = None
    """The memory with which both models have translated, if the gate names one."""


class RobustnessCheck(GateCheck):
    """The check of one entry of `withstands`. Its scores are those under attack."""

    method: str
    attacks: list[str]
    """The ids of the attacks, with the one on the new version last."""
    decrease: float
    """The share of the new version's clean score that the attack took."""
    min_gain: float
    max_decrease: float


class GateVerdict(ResultPart):
    """Whether a version was promoted, and why."""

    promoted: bool
    against: str | None
    """The opponent, or null if there was none."""
    raw: bool = True
    """Whether the gate measured the raw models, without the pipeline that serves them."""
    reason: str
    checks: list[QualityCheck | RobustnessCheck]

    def summary(self) -> str:
        """Return the verdict with its reasons, and then a line for each warning."""
        promotion = "Promoted." if self.checks else "Served without any check."  # as an earlier release did
        sentences = [promotion if self.promoted else "Not promoted.", self.reason]
        if self.checks and self.against:
            sentences.append(f"It was held against {self.against}.")
        if self.checks and self.raw:
            sentences.append(RAW_SCORES_NOTE)
        if any(check.left_out is None for check in self.checks):
            sentences.append(
                "This verdict is from an earlier release, which also judged on sentences that a model had seen."
            )
        warnings = dict.fromkeys(f"{check.corpus}: {warning}" for check in self.checks for warning in check.warnings)
        return "\n".join([" ".join(sentences), *warnings])


def verdict_without_text(verdict: JsonObject) -> JsonObject:
    """Return a stored verdict without its warnings, which may quote a segment that the pipeline has refused."""
    return with_empty_lists(verdict, "warnings")


def without_gate_text(result: JsonObject) -> JsonObject:
    """Return a stored result with `verdict_without_text` in place of its verdict, if it has one."""
    return result | {"gate": verdict_without_text(result["gate"])} if result.get("gate") else result
