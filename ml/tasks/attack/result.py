"""The result of an `attack` job."""

from tolmach.ml.attacks.results import AgentTrainingSummary, AttackFigures, AttackReport
from tolmach.ml.core.text_table import format_table
from tolmach.ml.tasks.result import JobResult

EXAMPLES_FILE = "examples.jsonl"  # the artifact that has an `AttackedSentence` on each line


class AttackResult(AttackReport, JobResult):
    """How much a model has suffered under an attack."""

    model: str
    method: str
    engine: str
    warnings: list[str]
    left_out: dict[str, int] | None = None
    """The sentences that a gate or a hardening has left out of the corpus, by cause."""
    training: AgentTrainingSummary | None = None

    def summary(self) -> str:
        lines = [
            f"Raw BLEU went from {self.clean['bleu']:.1f} to {self.attacked['bleu']:.1f}, with {self.edit_rate:.0%} "
            "of the tokens edited."
        ]
        if self.space == "embedding":
            lines.append("The edits are to embeddings. No text gives these translations.")

        attacks = self._labelled_figures()
        served = next((figures.served for _, figures in attacks if figures.served), None)
        if served and self.served:
            lines.append(f"As served, BLEU went from {served.clean['bleu']:.1f} to {self.served.attacked['bleu']:.1f}.")
        elif served:  # a suite's main figures are of the worst case for the raw model
            lines.append(f"As served, the clean BLEU is {served.clean['bleu']:.1f}.")

        served_header = ["SERVED BLEU", "SERVED CHRF"] if served else []
        header = ["ATTACK", "RAW BLEU", "RAW CHRF", *served_header, "SOURCE CHRF", "EDITED", "SUCCESS"]
        rows = [_table_row(label, figures, with_served=served is not None) for label, figures in attacks]
        return "\n".join([*lines, format_table(header, rows), *self.warnings])

    def _labelled_figures(self) -> list[tuple[str, AttackFigures]]:
        """Return the main figures, and then those of each kind of noise, each strength and the baseline."""
        attacks: list[tuple[str, AttackFigures]] = [(self.method, self), *(self.by_kind or {}).items()]
        for point in self.curve or []:
            strength = point.rate if point.max_edits is None else point.max_edits
            attacks.append((f"{point.method} {strength}", point))
        if self.baseline:
            attacks.append((f"{self.baseline.method} (p {self.baseline.p_value['bleu']:.3f})", self.baseline))
        return attacks


def _table_row(label: str, figures: AttackFigures, with_served: bool) -> list[str]:
    row = [label, *_format_scores(figures.attacked)]
    if with_served:
        row += _format_scores(figures.served.attacked) if figures.served else ["-", "-"]
    shares = [format_optional(share, ".0%") for share in (figures.edit_rate, figures.success_rate)]
    return [*row, format_optional(figures.source_chrf, ".1f"), *shares]


def _format_scores(scores: dict[str, float]) -> list[str]:
    return [f"{scores['bleu']:.1f}", f"{scores['chrf']:.1f}"]


def format_optional(value: float | None, format_spec: str) -> str:
    """Return a number in this format, or a dash if there is none."""
    return "-" if value is None else format(value, format_spec)
