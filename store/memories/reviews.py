"""How much reviewers have had to edit the translations that went into a memory, day by day. No text is kept."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, date
from typing import Literal, NamedTuple

import regex
from rapidfuzz.distance import Levenshtein
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from tolmach.store.memories import entries
from tolmach.store.sql.database import insert_if_absent, now
from tolmach.store.tables import ReviewTally, TranslationMemory

# Unlike the words by which sources are matched, these keep their case, which a reviewer has to correct too.
_WORD = regex.compile(r"(?V1)[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]+|\S\p{M}*")


class Review(NamedTuple):
    """One translation as it was proposed, and as a reviewer has accepted it."""

    proposed: str
    accepted: str
    origin: Literal["memory", "model"]


def record(
    db: Session, memory: TranslationMemory, proposed: str, accepted: str, origin: Literal["memory", "model"]
) -> None:
    """Count one reviewed segment towards today, with the edits between the translation proposed and that accepted."""
    record_all(db, memory, [Review(proposed, accepted, origin)])


def record_all(db: Session, memory: TranslationMemory, reviews: Iterable[Review]) -> None:
    """Count any number of reviewed segments towards today, with a few statements for each origin."""
    counts_by_origin = defaultdict[str, Counter[str]](Counter)
    for proposed, accepted, origin in reviews:
        proposed_words, accepted_words = _WORD.findall(proposed), _WORD.findall(accepted)
        counts_by_origin[origin].update(
            segments=1,
            unchanged=int(proposed == accepted),
            edits=Levenshtein.distance(proposed_words, accepted_words),
            words=max(len(proposed_words), len(accepted_words)),
        )
    for counted_origin, counts in counts_by_origin.items():
        entries.lock(db, memory)
        day = now(db).astimezone(UTC).date().isoformat()
        identity = {"memory_id": memory.id, "day": day, "origin": counted_origin}
        insert_if_absent(db, ReviewTally, **identity, **dict.fromkeys(counts, 0))
        sums = {column: getattr(ReviewTally, column) + count for column, count in counts.items()}
        db.execute(update(ReviewTally).filter_by(**identity).values(sums))


def tallies(db: Session, memory: TranslationMemory, since: date) -> Sequence[ReviewTally]:
    """Return a memory's tallies from one day on, the oldest first. A day has one for each origin that was reviewed."""
    query = select(ReviewTally).filter_by(memory_id=memory.id).where(ReviewTally.day >= since.isoformat())
    return db.scalars(query.order_by(ReviewTally.day, ReviewTally.origin)).all()
