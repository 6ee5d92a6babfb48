"""What the rows say is in the artifact folder."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from tolmach.store.artifacts import document_key
from tolmach.store.tables import Checkpoint, Corpus, DocumentTask, File, Job


def stored(db: Session) -> list[str]:
    """Storage keys, beginning with those that may be pruned soonest."""
    running_first = (Job.state == "running").desc()
    return [
        *db.scalars(select(Checkpoint.storage_key).join(Job).order_by(running_first)),
        *map(document_key, db.scalars(select(DocumentTask.id))),
        *db.scalars(select(File.storage_key)),
        *filter(None, db.scalars(select(Corpus.storage_key))),
    ]
