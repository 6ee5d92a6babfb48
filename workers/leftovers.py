"""What a job's lost attempts have left on disk."""

import shutil

from tolmach.ml.checkpoints.shelf import CHECKPOINTS
from tolmach.ml.jobs.plan import SCRATCH
from tolmach.store.artifacts import Artifacts, attempt_key
from tolmach.store.attempts import Claim


def remove_leftovers(artifacts: Artifacts, claim: Claim, recorded: set[str]) -> None:
    """Scratch files, and checkpoints without a row. An earlier attempt can add no row, so this is safe at any time."""
    for number in range(1, claim.attempt):
        key = attempt_key(claim.job_id, number)
        shutil.rmtree(artifacts.path(key) / SCRATCH, ignore_errors=True)
        found = {f"{key}/{CHECKPOINTS}/{folder.name}" for folder in artifacts.path(key).glob(f"{CHECKPOINTS}/*")}
        artifacts.remove(found - recorded)
