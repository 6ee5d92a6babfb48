"""The record of requests that have been carried out under an `Idempotency-Key`.

A request's row is committed with its change, or not at all. Of any number of repeats, in any number of processes, only
one can insert it, and the others roll back. So no lock is held while a request runs, and none outlives a crash.
"""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import timedelta

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from tolmach.store.auth import keys
from tolmach.store.errors import Conflict
from tolmach.store.sql.database import insert_if_absent, now
from tolmach.store.tables import IdempotencyRecord

RETENTION = timedelta(days=1)


@dataclass
class KeyedRequest:
    """One sending of a request that has an idempotency key."""

    key_id: str
    idempotency_key: str
    credential: str = field(repr=False)  # the API key itself, or the token of a sign-in
    fingerprint: str  # of its method and address, and of its body once that has been read
    nonce: str = field(default_factory=lambda: secrets.token_hex(12))  # of this sending, and for its answer's cipher

    @property
    def digest(self) -> str:
        """The hash that all repeats of the request share, and under which its record is stored."""
        return keys.digest(f"{self.key_id} {self.idempotency_key}")


_current: ContextVar[KeyedRequest | None] = ContextVar("keyed_request", default=None)


@contextmanager
def carrying_out(request: KeyedRequest) -> Iterator[None]:
    """Make this the request that `record` means, within the block and the threads that it starts."""
    token = _current.set(request)
    try:
        yield
    finally:
        _current.reset(token)


def record(db: Session) -> None:
    """Record the present request as carried out, if it has an idempotency key. Raise if a repeat has been first.

    Call it in the transaction that makes the change. `audit.note` does, so only a change that is not audited must.
    """
    request = _current.get()
    if request is None:
        return
    insert_if_absent(
        db,
        IdempotencyRecord,
        digest=request.digest,
        fingerprint=request.fingerprint,
        nonce=request.nonce,
        created_at=now(db),
    )
    if db.scalar(select(IdempotencyRecord.nonce).filter_by(digest=request.digest)) != request.nonce:
        raise Conflict("A request with this Idempotency-Key has been carried out already.")


def find(db: Session, request: KeyedRequest) -> IdempotencyRecord | None:
    """Return the record of this request or of a repeat of it, if one has been carried out."""
    return db.get(IdempotencyRecord, request.digest)


def delete_expired(db: Session) -> None:
    """Delete the records that are older than a day. Their idempotency keys can then be used again."""
    db.execute(delete(IdempotencyRecord).where(IdempotencyRecord.created_at < now(db) - RETENTION))


def store_answer(db: Session, request: KeyedRequest, status: int, body: bytes) -> None:
    """Store a request's answer. It is encrypted, because it may hold a new API key."""
    answer = _cipher(request).encrypt(bytes.fromhex(request.nonce), body, None)
    this_sending = update(IdempotencyRecord).filter_by(digest=request.digest, nonce=request.nonce)
    db.execute(this_sending.values(status=status, answer=answer))


def stored_answer(row: IdempotencyRecord, repeat: KeyedRequest) -> bytes | None:
    """Return the body of the first answer, or None if there is none that this sender can decrypt."""
    if row.answer is None:
        return None
    try:
        return _cipher(repeat).decrypt(bytes.fromhex(row.nonce), row.answer, None)
    except InvalidTag:  # it was sent under another sign-in, or the row is damaged
        return None


def _cipher(request: KeyedRequest) -> AESGCM:
    """Return AES-GCM keyed by the sender's credential and the idempotency key. The database has only their hashes."""
    derivation = HKDF(SHA256(), length=32, salt=None, info=request.idempotency_key.encode())
    return AESGCM(derivation.derive(request.credential.encode()))
