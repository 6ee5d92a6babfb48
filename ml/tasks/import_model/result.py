"""The result of an `import` job."""

from tolmach.ml.tasks.result import JobResult
from tolmach.ml.training.checkpoints.checkpoint import CheckpointMetadata


class ImportResult(JobResult):
    """The model that an `import` job has brought in."""

    best: CheckpointMetadata
    """The imported checkpoint, with any scores that it came with."""
    parameters: int
    """The number of the model's parameters."""

    def summary(self) -> str:
        return f"Imported a model of {self.parameters:,} parameters."
