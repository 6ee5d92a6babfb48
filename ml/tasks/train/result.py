"""The result of a `train` job."""

from tolmach.ml.data.tokenizers.hints import Hint
from tolmach.ml.metrics.table import get_metric, metric_title
from tolmach.ml.tasks.gate.result import GateVerdict
from tolmach.ml.tasks.result import JobResult, ResultPart
from tolmach.ml.training.checkpoints.checkpoint import CheckpointMetadata


class DroppedPair(ResultPart):
    """An example of the pairs that a rule of cleaning has dropped."""

    corpus: str
    line: int
    source: str
    target: str


class CleaningRuleReport(ResultPart):
    """What one rule of cleaning has dropped."""

    dropped: int
    examples: list[DroppedPair]


class CleaningReport(ResultPart):
    """What cleaning has left of the training pairs."""

    pairs: int
    kept: int
    rules: dict[str, CleaningRuleReport]
    warnings: list[str]

    def sentences(self) -> list[str]:
        """Return a sentence on what was dropped, if anything was, and then the warnings."""
        counts = [f"{rule.dropped:,} {name.replace('_', ' ')}" for name, rule in self.rules.items() if rule.dropped]
        if not counts:
            return self.warnings
        return [f"Cleaning kept {self.kept:,} of {self.pairs:,} pairs (dropped: {', '.join(counts)}).", *self.warnings]


class TrainResult(JobResult):
    """A finished run. A model of text has the keys about pairs, and a model of images those about images."""

    best: CheckpointMetadata
    """The checkpoint that the job's version stands for."""
    stop_reason: str
    """The field of `training` that ended the run, such as `max_updates` or `early_stopping`."""
    updates: int
    """The number of updates that the run has made."""
    skipped_updates: dict[str, int]
    """The updates that were not applied, by cause."""
    epochs: float
    """The number of passes over the training data, with the fraction of the last."""
    minutes: float
    """The time spent on training and validation, in all attempts together."""
    parameters: int
    """The number of the model's parameters."""
    vocabulary_size: int | None = None
    target_vocabulary_size: int | None = None
    """The size of the target's vocabulary, if that is not the source's."""
    train_pairs: int | None = None
    """The training pairs that are left after cleaning, without any that a tuning replays."""
    valid_pairs: int | None = None
    """The pairs on which the checkpoints were scored."""
    learned_valid_pairs: int | None = None
    """The validation pairs that the model has also trained on."""
    long_train_pairs: int | None = None
    """The training pairs that were left out as too long."""
    long_valid_pairs: int | None = None
    """The validation pairs that were left out as too long."""
    hinted_pairs: dict[Hint, int] | None = None
    """How many of the training pairs, replayed ones included, have each of the recipe's hints."""
    train_images: int | None = None
    valid_images: int | None = None
    cleaning: CleaningReport | None = None
    gate: GateVerdict | None = None

    def summary(self) -> str:
        sentences = [*self._describe_run(), *self._describe_score(), *self._describe_surprises()]
        return "\n".join([" ".join(sentences), *self._reports()])

    def _describe_run(self) -> list[str]:
        """Return the sentences on the run's length and on its best checkpoint."""
        vocabulary = f", with a vocabulary of {self.vocabulary_size:,}" if self.vocabulary_size else ""
        best_checkpoint = "the mean of the best ones" if self.best.averaged else f"at update {self.best.step:,}"
        return [
            f"Trained for {self.updates:,} updates in {self.minutes:.1f} minutes{vocabulary}.",
            f"The best checkpoint, {best_checkpoint}, has a {self._metric_in_words()} of {self.best.score:.2f}.",
        ]

    def _metric_in_words(self) -> str:
        """Return what the best score measures, such as `greedy validation BLEU`."""
        name = self.best.metric
        if name is None:
            return "validation score"
        validation = "greedy validation" if get_metric(name).needs_decoding else "validation"
        return f"{validation} {metric_title(name)}"

    def _describe_score(self) -> list[str]:
        """Return the sentences that a reader needs to judge the best score."""
        sentences = []
        if self.hinted_pairs and any(self.hinted_pairs.values()):
            sentences.append("Some validation pairs had hints, so that score is not one of plain text.")
        if self.learned_valid_pairs:
            sentences.append(
                f"It has trained on {self.learned_valid_pairs:,} of the {self.valid_pairs:,} validation pairs, so that "
                "score says little about new text."
            )
        return sentences

    def _describe_surprises(self) -> list[str]:
        """Return a sentence for each way in which the run did less than its recipe may suggest."""
        sentences = []
        if not self.stop_reason.startswith("max_"):
            sentences.append(f"It ended early, by training.{self.stop_reason}.")
        if skipped := sum(self.skipped_updates.values()):
            sentences.append(f"Updates skipped: {skipped:,}.")
        if self.long_valid_pairs:
            sentences.append(f"Validation pairs left out as too long: {self.long_valid_pairs:,}.")
        if missing := [hint for hint, pairs in (self.hinted_pairs or {}).items() if not pairs]:
            sentences.append(f"No training pair had these hints, so it has not taught them: {', '.join(missing)}.")
        if self.cleaning:
            sentences += self.cleaning.sentences()
        return sentences

    def _reports(self) -> list[str]:
        """Return the summaries of what the job's children have found."""
        return [self.gate.summary()] if self.gate else []
