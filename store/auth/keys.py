"""API keys. Only their hashes are stored; a key is long and random, so a fast hash is enough."""

import hashlib
import os
import secrets
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sqlalchemy import ColumnElement, Text, cast, or_, select, update
from sqlalchemy.orm import Session

from tolmach.store.errors import Forbidden, NotFound, SetupError
from tolmach.store.settings import MIN_KEY_LENGTH, ServiceSettings
from tolmach.store.sql.database import insert_if_absent
from tolmach.store.tables import DocumentTask, Key, Scope

OPERATOR_KEY_ID = "admin"

_GRANTS: dict[Scope, set[Scope]] = {
    "admin": {"admin", "train", "read", "translate"},
    "train": {"train", "read"},
    "read": {"read"},
    "translate": {"translate"},
}


def create(
    db: Session, name: str, scopes: Sequence[Scope], models: Sequence[str] = (), **limits: int | None
) -> tuple[Key, str]:
    """Add a key, and return its row and its secret. The secret is not stored, so it cannot be had again."""
    secret = _new_secret()
    key = Key(name=name, digest=digest(secret), scopes=sorted(set(scopes)), models=list(models), **limits)
    db.add(key)
    db.flush()
    return key, secret


def get(db: Session, key_id: str) -> Key:
    """Return the key with this id, even if it is revoked, or raise `NotFound`."""
    key = db.get(Key, key_id)
    if key is None:
        raise NotFound(f"There is no key with the id {key_id!r}.")
    return key


def authenticate(db: Session, secret: str) -> Key | None:
    """Return the key that has this secret, or None if there is none or it is revoked."""
    return db.scalar(select(Key).where(Key.digest == digest(secret), Key.revoked_at.is_(None)))


def allows(key: Key, scope: Scope) -> bool:
    """Return whether the key has this scope, or one that includes it."""
    return any(scope in _GRANTS[key_scope] for key_scope in key.scopes)


def allowing(scope: Scope) -> ColumnElement[bool]:
    """Return the condition on a key's row that it has this scope, or one that includes it."""
    sufficient = [key_scope for key_scope, granted in _GRANTS.items() if scope in granted]
    # Postgres and SQLite share no function that looks into a JSON list.
    return or_(*(cast(Key.scopes, Text).contains(f'"{key_scope}"') for key_scope in sufficient))


def require_valid(db: Session, key: Key) -> None:
    """Refuse a key that has been revoked since it was read. No revocation can commit before this transaction ends."""
    # An empty write, because SQLite has no SELECT FOR UPDATE.
    locked = update(Key).where(Key.id == key.id, Key.revoked_at.is_(None)).values(name=Key.name)
    if db.scalar(locked.returning(Key.id)) is None:
        raise Forbidden("This API key has been revoked. Ask an admin for another.")


def install_operator_key(db: Session, settings: ServiceSettings) -> Path | None:
    """Make the operator's admin key valid in place of any earlier one, and return the path of its file, if any.

    Its secret is that of TOLMACH_ADMIN_KEY, or else the one in the home folder, which is made at the first start.
    """
    path = None
    if settings.admin_key:
        secret = settings.admin_key.get_secret_value()
    else:
        path = settings.home / "admin.key"
        secret = _stored_secret(path)
    insert_if_absent(db, Key, id=OPERATOR_KEY_ID, name="admin", digest=digest(secret), scopes=["admin"])
    replaced = update(Key).where(Key.id == OPERATOR_KEY_ID, Key.digest != digest(secret)).values(digest=digest(secret))
    if db.scalar(replaced.returning(Key.id)):  # the earlier key's download links end with it
        db.execute(update(DocumentTask).filter_by(key_id=OPERATOR_KEY_ID).values(secret_digest=""))
    return path


def _stored_secret(path: Path) -> str:
    """Return the secret in a file, and write a new one there first if the file is missing."""
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:  # readable by its owner alone
            print(_new_secret(), file=draft, flush=True)
            os.fsync(draft.fileno())
            with suppress(FileExistsError):  # another process got there first, and its key is as good
                path.hardlink_to(draft.name)
    secret = path.read_text(encoding="utf-8-sig").strip()
    if len(secret) < MIN_KEY_LENGTH:
        raise SetupError(f"{path} holds no key of at least {MIN_KEY_LENGTH} characters. Delete it to get a new one.")
    return secret


def _new_secret() -> str:
    return f"tol_{secrets.token_urlsafe(32)}"


def digest(secret: str) -> str:
    """Return the hash that is stored in place of a secret."""
    return hashlib.sha256(secret.encode()).hexdigest()
