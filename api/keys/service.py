"""Creating, limiting and revoking API keys, and reading what they have used and changed."""

from fastapi import HTTPException
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from tolmach.api.keys.schemas import CreatedKey, KeyLimits, KeyView, NewKey
from tolmach.store.auth import audit, keys, revocation
from tolmach.store.errors import Conflict
from tolmach.store.models import models
from tolmach.store.sql import locks
from tolmach.store.tables import AuditEntry, Key, Usage


def create(db: Session, admin: Key, new_key: NewKey) -> CreatedKey:
    """Create a key, and return it with its secret. Any models that it names must exist."""
    locks.prevent_deletions(db)
    model_names = [models.get(db, name).name for name in new_key.models]
    limits = new_key.model_dump(include=set(KeyLimits.model_fields))
    key, secret = keys.create(db, new_key.name, new_key.scopes, model_names, **limits)
    audit.note(db, admin, "key.create", key.id)
    return CreatedKey(key=secret, **KeyView.model_validate(key).model_dump())


def set_limits(db: Session, admin: Key, key_id: str, limits: KeyLimits) -> Key:
    """Change those limits of a key that the request names, and return the key."""
    if key_id == keys.OPERATOR_KEY_ID:
        raise Conflict("The operator's admin key has no limits, so that it can always lift another's.")
    key = keys.get(db, key_id)
    for name, value in limits.model_dump(exclude_unset=True).items():
        setattr(key, name, value)
    audit.note(db, admin, "key.limit", key_id)
    return key


def revoke(db: Session, admin: Key, key_id: str) -> Key:
    """Revoke a key with all that depends on it, and return the key."""
    audit.note(db, admin, "key.revoke", key_id)
    return revocation.revoke(db, key_id)


def require_self_or_admin(caller: Key, key_id: str | None, what: str) -> None:
    """Raise a 403 if a caller who is no admin asks for `what` of another key, such as its "usage"."""
    if key_id not in {None, caller.id} and not keys.allows(caller, "admin"):
        raise HTTPException(403, f"Reading the {what} of another key needs the scope 'admin'.")


def select_usage(db: Session, key_id: str) -> Select[Usage]:
    """Return the query of a key's months, the latest first. Raises `NotFound` if there is no such key."""
    return select(Usage).filter_by(key_id=keys.get(db, key_id).id).order_by(Usage.month.desc())


def select_audit_entries(action: str | None, subject: str | None, key_id: str | None) -> Select[AuditEntry]:
    """Return the query of the audit entries that have all the given values, the newest first."""
    filters = {"action": action, "subject": subject, "key_id": key_id}
    query = select(AuditEntry).filter_by(**{column: value for column, value in filters.items() if value})
    return query.order_by(AuditEntry.time.desc(), AuditEntry.id)
