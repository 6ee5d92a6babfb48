"""The result of a `translate` job."""

from pydantic import Field

from tolmach.ml.tasks.result import JobResult, list_counts


class TranslateResult(JobResult):
    """The corpus that a `translate` job has made."""

    corpus: str
    """The name of the new corpus. It is the job's name, unless that was taken meanwhile."""
    pairs: int
    dropped: dict[str, int]
    """The segments that got no usable translation, by cause."""
    engine: str
    raw: bool = True
    """Whether the translations are the raw model's, without the pipeline that serves it."""
    warning_counts: dict[str, int] = Field({})
    """How often each warning was given, in the pairs that are kept."""
    from_memory: int | None = None
    """The pairs whose translation came from the memory, if the job has one."""

    def summary(self) -> str:
        sentences = [f"The corpus {self.corpus} has {self.pairs:,} pairs."]
        if self.raw:
            sentences.append("They are the raw model's.")
        if self.from_memory is not None:
            sentences.append(f"Those that came from the memory: {self.from_memory:,}.")
        if self.dropped:
            sentences.append(f"Dropped: {list_counts(self.dropped)}.")
        if self.warning_counts:
            sentences.append(f"Warnings in those that are kept: {list_counts(self.warning_counts)}.")
        return " ".join(sentences)
