"""Glossaries. One never changes, so what has been built from it can be kept by its id."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from tolmach.store.errors import NotFound
from tolmach.store.suggestions import nearest_or
from tolmach.store.tables import Glossary

NEWEST_FIRST = select(Glossary).order_by(Glossary.created_at.desc(), Glossary.id)


def get(db: Session, reference: str) -> Glossary:
    """By its id, or else the newest of that name. Its entries are read only if they are asked for."""
    if found := db.get(Glossary, reference) or db.scalar(NEWEST_FIRST.filter_by(name=reference).limit(1)):
        return found
    advice = nearest_or("`tolmach glossaries` lists them.", reference, db.scalars(select(Glossary.name)))
    raise NotFound(f"There is no glossary {reference!r}. {advice}")
