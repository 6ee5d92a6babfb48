"""How much reviewers have had to edit the translations that went into a memory, day by day. No text is kept."""

from collections.abc import Sequence
from datetime import UTC, date
from typing import Literal

import regex
from rapidfuzz.distance import Levenshtein
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from tolmach.store.memories import entries
from tolmach.store.sql.database import insert_if_absent, now
from tolmach.store.tables import ReviewTally, TranslationMemory

# Unlike the words by which sources are matched, these keep their case, which a reviewer has to correct too.
_WORD = regex.compile(r"(?V1)[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]+|\S\p{M}*")


def record(
    db: Session, memory: TranslationMemory, proposed: str, accepted: str, origin: Literal["memory", "model"]
) -> None:
    """Count one reviewed segment towards today, with the edits between the translation proposed and that accepted."""
    proposed_words, accepted_words = _WORD.findall(proposed), _WORD.findall(accepted)
    entries.lock(db, memory)
    identity = {"memory_id": memory.id, "day": now(db).astimezone(UTC).date().isoformat(), "origin": origin}
    insert_if_absent(db, ReviewTally, **identity, segments=0, unchanged=0, edits=0, words=0)
    counting = update(ReviewTally).filter_by(**identity)
    db.execute(
        counting.values(
            segments=ReviewTally.segments + 1,
            unchanged=ReviewTally.unchanged + int(proposed == accepted),
            edits=ReviewTally.edits + Levenshtein.distance(proposed_words, accepted_words),
            words=ReviewTally.words + max(len(proposed_words), len(accepted_words)),
        )
    )


def tallies(db: Session, memory: TranslationMemory, since: date) -> Sequence[ReviewTally]:
    """Return a memory's tallies from one day on, the oldest first. A day has one for each origin that was reviewed."""
    query = select(ReviewTally).filter_by(memory_id=memory.id).where(ReviewTally.day >= since.isoformat())
    return db.scalars(query.order_by(ReviewTally.day, ReviewTally.origin)).all()
