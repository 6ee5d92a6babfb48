"""The result of a `tune` job, with the report of a hardening."""

from pydantic import ConfigDict, Field

from tolmach.ml.attacks.results import AttackFigures, ServedScores
from tolmach.ml.core.text_table import format_table
from tolmach.ml.metrics.table import METRICS, get_metric
from tolmach.ml.tasks.attack.result import format_optional
from tolmach.ml.tasks.result import ResultPart
from tolmach.ml.tasks.train.result import TrainResult


class ReplayedCorpus(ResultPart):
    """A corpus of the base that the tuning has trained on again."""

    corpus: str
    pairs: int
    """The number of the corpus's pairs in each epoch."""


class BaseDomainScores(ResultPart):
    """The scores on the base's own validation data, before and after the tuning."""

    corpora: list[str]
    pairs: int
    """The number of their pairs that were scored."""
    before: dict[str, float]
    """The base's scores, by metric."""
    after: dict[str, float]
    """The best checkpoint's scores, by metric."""

    def summary(self) -> str:
        """Return a sentence on how the score has changed, by the first metric of the table that was measured."""
        metric = next(name for name in METRICS if name in self.before and name in self.after)
        title = get_metric(metric).title or f"the {metric.replace('_', ' ')}"
        return (
            f"On the base's validation data ({', '.join(self.corpora)}), {title} "
            f"went from {self.before[metric]:.2f} to {self.after[metric]:.2f}."
        )


class TuningBase(ResultPart):
    """What a tuning has gained on its base, and what it has done to keep what the base knew."""

    model: str
    score: float
    """The score before the first update."""
    won: bool
    """Whether no later checkpoint beat the base's score, so that the base's weights are the best checkpoint."""
    replayed: list[ReplayedCorpus] = Field([])
    interpolation: float = 0
    """The share of the base's weights in each checkpoint."""
    domain: BaseDomainScores | None = None

    def describe_forgetting(self) -> list[str]:
        """Return sentences on what the tuning has done against forgetting, and on how much it has forgotten."""
        sentences = []
        if self.replayed:
            sentences.append(f"It replayed {', '.join(entry.corpus for entry in self.replayed)}.")
        if self.interpolation:
            sentences.append(f"To forget less, its weights are {self.interpolation:.0%} the base's.")
        if self.domain:
            sentences.append(self.domain.summary())
        elif sentences:
            sentences.append("To see what it has forgotten, evaluate both models on text of the base's kind.")
        return sentences


class HardeningAttack(ResultPart):
    """The method that has attacked every model of a hardening's report, with all its settings."""

    model_config = ConfigDict(extra="allow")

    kind: str


class HardeningRow(ResultPart):
    """One model of a hardening's report, with the main figures of the attack on it."""

    job: str
    """The id of the job that has attacked the model."""
    model: str
    clean: dict[str, float]
    attacked: dict[str, float]
    corpus_decrease: dict[str, float]
    source_chrf: float | None
    edit_rate: float
    by_kind: dict[str, AttackFigures] | None = None
    served: ServedScores | None = None
    warnings: list[str] = Field([])
    replayed: dict[str, float] | None = None
    """The scores on the very sentences that the attack on the base has made."""
    step: int | None = None
    """The update of the checkpoint that was attacked. The base has none."""
    won_back: float | None = None
    """The share of the BLEU that the attack took from the base which this model has won back."""
    clean_cost: float | None = None
    """The BLEU that this model has lost on clean text."""


class HardeningReport(ResultPart):
    """The base, the hardened model and its controls, each under an attack of its own."""

    corpus: str
    sentences: int | None = None
    left_out: dict[str, int] | None = None
    """The sentences that were left out, by cause. Absent if an earlier release judged on all of them."""
    attack: HardeningAttack
    models: dict[str, HardeningRow]
    """The models by role: `base`, `hardened`, `clean_control` and `random_control`. One whose jobs were cancelled is
    absent."""

    def summary(self) -> str:
        """Return the report as a table, and then a line for each warning."""
        test_data = self.corpus if self.left_out is None else f"{self.sentences:,} unseen sentences of {self.corpus}"
        heading = f"Raw BLEU on {test_data}, under {self.attack.kind}:"
        rows = [
            (
                "base (kept)" if role == "hardened" and row.step == 0 else role.replace("_", " "),
                f"{row.clean['bleu']:.1f}",
                f"{row.attacked['bleu']:.1f}",
                format_optional(row.replayed["bleu"] if row.replayed else None, ".1f"),
                format_optional(row.won_back, ".0%"),
            )
            for role, row in self.models.items()
        ]
        table = format_table(("MODEL", "CLEAN", "FRESH ATTACK", "OLD ATTACK", "WON BACK"), rows)
        warnings = dict.fromkeys(warning for row in self.models.values() for warning in row.warnings)
        return "\n".join([heading, table, *warnings])


class TuneResult(TrainResult):
    """A finished tuning."""

    base: TuningBase
    hardened: bool
    """Whether the tuning has trained on perturbed sources too. Its scores are then means of clean and attacked ones."""
    hardening: HardeningReport | None = None

    def _metric_in_words(self) -> str:
        metric = super()._metric_in_words()
        return f"mean clean and attacked {metric}" if self.hardened else metric

    def _describe_score(self) -> list[str]:
        base = self.base
        start = "Tuning did not beat the start, so that is kept." if base.won else f"It began at {base.score:.2f}."
        return [start, *super()._describe_score(), *base.describe_forgetting()]

    def _reports(self) -> list[str]:
        reports = super()._reports()
        return [self.hardening.summary(), *reports] if self.hardening else reports
