"""Glossaries. One never changes, so what has been built from it can be kept by its id."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from tolmach.store.errors import NotFound
from tolmach.store.suggestions import nearest_or
from tolmach.store.tables import Glossary, Key

NEWEST_FIRST = select(Glossary).order_by(Glossary.created_at.desc(), Glossary.id)


def get(db: Session, reference: str, key: Key | None = None) -> Glossary:
    """By its id, or else the newest of that name. The key's own come first, so no other can take their place."""
    own_first = (Glossary.key_id == (key.id if key else "")).desc()
    named = select(Glossary).filter_by(name=reference).order_by(own_first, Glossary.created_at.desc())
    if found := db.get(Glossary, reference) or db.scalar(named.limit(1)):
        return found
    advice = nearest_or("`tolmach glossaries` lists them.", reference, db.scalars(select(Glossary.name)))
    raise NotFound(f"There is no glossary {reference!r}. {advice}")
