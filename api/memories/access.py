"""What a key may change in a memory, and what it may see of one while it translates."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from tolmach.ml.translation.results import Match
from tolmach.store.auth import keys
from tolmach.store.errors import Forbidden
from tolmach.store.tables import Key, TranslationMemory


def may_write(db: Session, key: Key, memory: TranslationMemory) -> bool:
    """Return whether the key may change or delete the memory.

    A key for certain models must not change what other clients get. So it may write to a default only if an admin has
    made that its own default too.
    """
    if not keys.allows(key, "train"):
        return False
    if not key.models or memory.id in key.memories:
        return True
    defaults_of_keys = db.scalars(select(Key.memories).where(keys.valid()))
    return memory.chosen_at is None and not any(memory.id in memory_ids for memory_ids in defaults_of_keys)


def require_write(db: Session, key: Key, memory: TranslationMemory) -> None:
    """Refuse a key that has the scope `train`, but may not change this memory."""
    if not may_write(db, key, memory):
        raise Forbidden(
            f"The memory {memory.name!r} is a default of other keys, so a key for certain models cannot change it. "
            "Suggest an entry, or ask an admin to make the memory this key's default too."
        )


def visible_matches(key: Key, text: str, matches: Sequence[Match]) -> list[Match]:
    """Return the matches of a text that the key may see. Without `read`, those are only sources that it has sent."""
    if keys.allows(key, "read"):
        return list(matches)
    return [match for match in matches if match.source.strip() in text]
