"""Making, opening and deleting a glossary for a key, whichever protocol asks."""

from collections.abc import Iterable, Mapping

from sqlalchemy.orm import Session

from tolmach.api.auth.model_access import hiding_others
from tolmach.api.jobs.dependents import require_glossary_unneeded
from tolmach.ml.core.language_tags import Subtags, folded, subtags
from tolmach.store import glossaries
from tolmach.store.auth import audit, keys
from tolmach.store.errors import Conflict, Forbidden
from tolmach.store.sql.database import advisory_lock
from tolmach.store.tables import Glossary, Key

_LISTED_PAIRS = 30


def create(db: Session, key: Key, name: str, languages: tuple[str, str], terms: Mapping[str, str]) -> Glossary:
    glossary = Glossary(
        name=name,
        source_language=languages[0],
        target_language=languages[1],
        size=len(terms),
        entries=list(map(list, terms.items())),
        key_id=key.id,
    )
    db.add(glossary)
    db.flush()
    audit.note(db, key, "glossary.add", glossary.id)
    return glossary


def read(db: Session, key: Key, reference: str) -> Glossary:
    """Return a glossary whose entries the key may read, by its id or by a name that one language pair has."""
    candidates = glossaries.find(db, key, reference)
    readable = [glossary for glossary in current(candidates) if glossaries.may_read(db, key, glossary)]
    if not readable:
        raise Forbidden(
            f"The glossary {reference!r} is the team's. This key may translate with it, "
            "but reading it needs the scope 'read', and deleting it the scope 'train'."
        )
    if len(readable) > 1:
        pairs = ", ".join(
            f"{own.id} ({own.source_language} to {own.target_language})" for own in readable[:_LISTED_PAIRS]
        )
        raise Conflict(f"Several language pairs have a glossary named {reference!r}. Give the id of one: {pairs}.")
    return readable[0]


def delete(db: Session, key: Key, reference: str) -> Glossary:
    advisory_lock(db, "pins")  # or a job could name it this moment
    glossary = read(db, key, reference)
    if glossary.key_id != key.id and not keys.allows(key, "train"):
        raise Forbidden(f"The glossary {reference!r} is the team's. Deleting it needs the scope 'train'.")
    with hiding_others(db, key):
        require_glossary_unneeded(db, glossary)
    db.delete(glossary)
    audit.note(db, key, "glossary.delete", glossary.id)
    return glossary


def current(candidates: Iterable[Glossary]) -> list[Glossary]:
    """Return the first of each name and language pair, which is the one that the name stands for."""
    firsts: dict[object, Glossary] = {}
    for glossary in candidates:
        pair = _meaning(glossary.source_language), _meaning(glossary.target_language)
        firsts.setdefault((glossary.name, pair), glossary)
    return list(firsts.values())


def _meaning(tag: str) -> Subtags | str:
    """Return what is equal for the synonyms of a tag, such as `de` and `deu_Latn`."""
    return folded(tag) if subtags(tag).is_label else subtags(tag)
