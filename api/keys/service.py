"""Creating, changing and revoking API keys, and reading what they have used and changed."""

from contextlib import AbstractContextManager
from datetime import UTC, datetime
from itertools import combinations

from fastapi import HTTPException
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from tolmach.api.auth.dependencies import require_scope
from tolmach.api.keys.schemas import CreatedKey, KeyLimits, KeySettings, KeyView, NewKey
from tolmach.api.memories.selection import are_rivals, languages_of
from tolmach.api.projects.service import acting_in
from tolmach.store import tenancy
from tolmach.store.auth import audit, keys, revocation
from tolmach.store.errors import Conflict, Forbidden, Invalid
from tolmach.store.memories import memories
from tolmach.store.models import loans, models, references
from tolmach.store.sql import locks
from tolmach.store.tables import AuditEntry, Key, Usage

_LATEST_EXPIRY = datetime(9000, 1, 1, tzinfo=UTC)  # which can be written in every time zone


def create(db: Session, caller: Key, new_key: NewKey) -> CreatedKey:
    """Create a key in one of the caller's projects, and return it with its secret. What it names must exist."""
    if "monitor" in new_key.scopes and not caller.is_operator:
        raise Forbidden("The scope 'monitor' reads the metrics of all projects, so only the operator may give it.")
    with acting_in(db, caller, new_key.project) as admin:
        require_scope(admin, "admin")
        locks.prevent_deletions(db)
        for name in new_key.models:
            _require_model(db, name)
        limits = new_key.model_dump(include=set(KeyLimits.model_fields))
        expires_at = _expiry(admin, new_key.expires_at)
        key, secret = keys.create(db, new_key.name, new_key.scopes, new_key.models, expires_at, **limits)
        key.memories = _default_memory_ids(db, new_key.memories)
        audit.note(db, admin, "key.create", key.id)
        return CreatedKey(key=secret, **describe(db, key).model_dump())


def describe(db: Session, key: Key) -> KeyView:
    """Describe a key of the current project, with the names of its default memories."""
    names = [memory.name for memory_id in key.memories if (memory := memories.find(db, memory_id))]
    return KeyView.model_validate(key).model_copy(update={"memories": names})


def _default_memory_ids(db: Session, names: list[str]) -> list[str]:
    """Return the ids of the memories that are to be a key's defaults. Raise if two have the same languages."""
    chosen = [memories.get_ready(db, name) for name in dict.fromkeys(names)]
    for memory, other in combinations(chosen, 2):
        if are_rivals(memory, other):
            raise Invalid(
                f"A key has one default memory for each language pair, but {memory.name!r} and {other.name!r} are "
                f"both {languages_of(memory)}. Leave one out."
            )
    return [memory.id for memory in chosen]


def _require_model(db: Session, name: str) -> None:
    lender, _ = references.split_lender(name)
    if lender is None:
        models.get(db, name)
    else:
        loans.get_borrowed(db, name)


def _expiry(creator: Key, requested: datetime | None) -> datetime | None:
    """Return when a new key expires. That is never later than its creator does, which could otherwise renew itself."""
    if requested is None:
        return creator.expires_at
    if not datetime.now(UTC) < requested < _LATEST_EXPIRY:
        raise Invalid(f"'expires_at' must be in the future, before the year {_LATEST_EXPIRY.year}; got {requested}.")
    if creator.expires_at and requested > creator.expires_at:
        raise Invalid(f"A new key cannot outlast the one that creates it, which expires at {creator.expires_at}.")
    return requested.astimezone(UTC)


def select_keys(of_people: bool) -> Select[Key]:
    """Return the query of the keys that have secrets, or else of those through which people act, the oldest first."""
    column = Key.person_id if of_people else Key.digest
    return select(Key).where(column.is_not(None)).order_by(Key.created_at, Key.id)


def change(db: Session, caller: Key, key_id: str, settings: KeySettings) -> KeyView:
    """Change those of a key's limits and default memories that the request names, and describe the key."""
    with _in_project_of(db, caller, key_id) as admin:
        locks.prevent_deletions(db)
        key = keys.get(db, key_id)
        limits = settings.model_dump(exclude_unset=True, exclude={"memories"})
        sets_memories = "memories" in settings.model_fields_set
        if limits or not sets_memories:
            if key.is_operator and not key.person_id:
                raise Conflict("The operator's admin key has no limits, so that it can always lift another's.")
            for name, value in limits.items():
                setattr(key, name, value)
            audit.note(db, admin, "key.limit", key_id)
        if sets_memories:
            key.memories = _default_memory_ids(db, settings.memories)
            audit.note(db, admin, "key.memories", key_id)
        return describe(db, key)


def revoke(db: Session, caller: Key, key_id: str) -> KeyView:
    """Revoke a key with all that depends on it, and describe the key."""
    with _in_project_of(db, caller, key_id) as admin:
        audit.note(db, admin, "key.revoke", key_id)
        return describe(db, revocation.revoke(db, key_id))


def _in_project_of(db: Session, caller: Key, key_id: str) -> AbstractContextManager[Key]:
    """Let an operator act in the project of any key, so that one which has leaked is revoked by its id alone."""
    with tenancy.across_projects():
        project = db.scalar(select(Key.project).filter_by(id=key_id)) if caller.is_operator else None
    return acting_in(db, caller, project)


def require_self_or_admin(caller: Key, key_id: str | None, what: str) -> None:
    """Raise a 403 if a caller who is no admin asks for `what` of another key, such as its "usage"."""
    if key_id not in {None, caller.id} and not keys.allows(caller, "admin"):
        raise HTTPException(403, f"Reading the {what} of another key needs the scope 'admin'.")


def select_usage(db: Session, key_id: str) -> Select[Usage]:
    """Return the query of a key's months, the latest first. Raises `NotFound` if there is no such key."""
    return select(Usage).filter_by(key_id=keys.get(db, key_id).id).order_by(Usage.month.desc())


def select_audit_entries(
    reader: Key, action: str | None, subject: str | None, key_id: str | None
) -> Select[AuditEntry]:
    """Return the query of the audit entries that have all the given values, the newest first."""
    filters = {"action": action, "subject": subject, "key_id": key_id}
    query = select(AuditEntry).filter_by(**{column: value for column, value in filters.items() if value})
    if not reader.is_operator:
        query = query.where(AuditEntry.action.not_in(audit.INSTALLATION_ACTIONS))
    return query.order_by(AuditEntry.time.desc(), AuditEntry.id)
