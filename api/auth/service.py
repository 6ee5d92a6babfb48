"""Starting a browser's session."""

from sqlalchemy.orm import Session

from tolmach.api.auth.dependencies import UNKNOWN_KEY, unauthorized
from tolmach.api.auth.metering import Meter
from tolmach.api.auth.schemas import Credentials
from tolmach.store.auth import keys, sign_ins
from tolmach.store.tables import Key


def start_session(db: Session, meter: Meter, credentials: Credentials, previous_token: str | None) -> tuple[Key, str]:
    """Start a session in place of the browser's previous one, and return its key and its token. Or raise a 401."""
    key = _key_of(db, credentials)
    meter.count_request(key)
    if previous_token:
        sign_ins.end(db, previous_token)
    token, _ = sign_ins.create(db, key, "session")
    return key, token


def _key_of(db: Session, credentials: Credentials) -> Key:
    """Return the key that the credentials stand for, and use up their link if they are one."""
    if credentials.key is not None:
        if key := keys.authenticate(db, credentials.key.strip()):
            return key
        raise unauthorized(UNKNOWN_KEY)
    if key := sign_ins.redeem(db, credentials.token or ""):
        return key
    raise unauthorized(
        "This link has been used or has expired. Sign in with a key, or get a link from `tolmach keys link`."
    )
