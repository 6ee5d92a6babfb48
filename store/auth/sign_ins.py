"""Browsers' sessions, and the one-time links that open them. Each stands for a key, and ends with it."""

import secrets
from datetime import datetime, timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from tolmach.store.auth import keys
from tolmach.store.sql.database import now
from tolmach.store.tables import Key, SignIn, SignInKind

LIFETIMES: dict[SignInKind, timedelta] = {"link": timedelta(hours=1), "session": timedelta(days=14)}


def create(db: Session, key: Key, kind: SignInKind) -> tuple[str, datetime]:
    """Add a session or a link for the key. Return its token, which cannot be had again, and when it expires."""
    moment = now(db)
    token = secrets.token_urlsafe(32)
    db.execute(delete(SignIn).where(SignIn.expires_at < moment))
    expires_at = moment + LIFETIMES[kind]
    db.add(SignIn(digest=keys.digest(token), kind=kind, key_digest=key.digest, expires_at=expires_at))
    return token, expires_at


def authenticate(db: Session, token: str, kind: SignInKind = "session") -> Key | None:
    """Return the key that a token stands for, or None if the token is unknown or expired, or the key is revoked."""
    # By the key's digest, because the operator's key keeps its id when it is replaced.
    holder = select(Key).join(SignIn, SignIn.key_digest == Key.digest).where(Key.revoked_at.is_(None))
    return db.scalar(
        holder.where(SignIn.digest == keys.digest(token), SignIn.kind == kind, SignIn.expires_at > now(db))
    )


def redeem(db: Session, token: str) -> Key | None:
    """Use up a one-time link, and return its key. Of two requests with the same link, one gets None."""
    key = authenticate(db, token, "link")
    return key if key and end(db, token) else None


def end(db: Session, token: str) -> bool:
    """Delete a session or a link, and return whether it was still there."""
    return db.scalar(delete(SignIn).filter_by(digest=keys.digest(token)).returning(SignIn.digest)) is not None
