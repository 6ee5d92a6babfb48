"""Glossaries, and whose they are. What is built from one can be kept by its id and its revision.

A glossary that a key with the scope `train` has made is the team's. Any other is private to the key that made it.
"""

from sqlalchemy import ColumnElement, Select, select, true
from sqlalchemy.orm import Session

from tolmach.store.auth import keys
from tolmach.store.errors import NotFound, with_suggestion
from tolmach.store.sql import locks
from tolmach.store.sql.database import insert_if_absent
from tolmach.store.tables import Glossary, GlossarySnapshot, Job, Key

_NEWEST_FIRST = (Glossary.created_at.desc(), Glossary.id)
_OF_THE_TEAM = ~Glossary.private


def get(db: Session, glossary_id: str) -> Glossary:
    """Return the glossary that a stored job or document has pinned, whichever key made it."""
    glossary = db.get(Glossary, glossary_id)
    if glossary is None:
        raise NotFound(f"There is no glossary {glossary_id!r}. It has been deleted.")
    return glossary


def lock(db: Session, glossary: Glossary) -> None:
    """Wait for other edits of the glossary, and read its row again. The caller holds `locks.prevent_deletions`."""
    locks.advisory_lock(db, f"glossary:{glossary.id}")
    db.expire(glossary)


def snapshot(db: Session, job: Job, glossary_id: str) -> GlossarySnapshot:
    """Return the glossary as it was at the first call for this job, for its parent or for any of its siblings.

    Submitting a job makes that call, so no edit can come between two attempts, or between the two sides of a gate.
    """
    while job.parent_id:
        job = db.get_one(Job, job.parent_id)
    taken = select(GlossarySnapshot).filter_by(job_id=job.id, glossary_id=glossary_id)
    if existing := db.scalar(taken):
        return existing
    terms = select(Glossary.name, Glossary.tables).filter_by(id=get(db, glossary_id).id)
    name, tables = db.execute(terms).one()
    values = {"job_id": job.id, "glossary_id": glossary_id, "name": name, "tables": tables}
    insert_if_absent(db, GlossarySnapshot, project=job.project, **values)
    return db.scalars(taken).one()


def private_to(db: Session, glossary: Glossary) -> Key | None:
    """Return the key that the glossary is private to, or None if it is the team's."""
    return keys.get(db, glossary.key_id) if glossary.private else None


def readable(key: Key) -> Select[Glossary]:
    """Select the glossaries whose entries the key may read, the newest first."""
    return select(Glossary).where(_readable_by(key)).order_by(*_NEWEST_FIRST)


def may_read(db: Session, key: Key, glossary: Glossary) -> bool:
    """Return whether the key may read the glossary's entries."""
    return db.scalar(readable(key).filter_by(id=glossary.id)) is not None


def usable(key: Key) -> Select[Glossary]:
    """Select the glossaries that the key can name in a translation: its own and then the team's, the newest first."""
    made_by_key = Glossary.key_id == key.id
    return select(Glossary).where(made_by_key | _OF_THE_TEAM).order_by(made_by_key.desc(), *_NEWEST_FIRST)


def find(db: Session, key: Key, reference: str) -> list[Glossary]:
    """Return all that an id or a name can mean to this key, in the order of `usable`, or raise `NotFound`."""
    with_id = select(Glossary).where(Glossary.id == reference, _readable_by(key) | _OF_THE_TEAM)
    glossaries = list(db.scalars(with_id)) or list(db.scalars(usable(key).filter_by(name=reference)))
    if glossaries:
        return glossaries
    names = db.scalars(usable(key).with_only_columns(Glossary.name))
    advice = with_suggestion("`tolmach glossaries` lists them.", reference, names)
    raise NotFound(f"There is no glossary {reference!r}. {advice}")


def _readable_by(key: Key) -> ColumnElement[bool]:
    if keys.allows(key, "admin"):
        return true()
    made_by_key = Glossary.key_id == key.id
    return made_by_key | _OF_THE_TEAM if keys.allows(key, "read") else made_by_key
