"""The requests and answers of signing in."""

from datetime import datetime
from typing import Self, get_args

from pydantic import model_validator

from tolmach.api.http.schemas import LongText, View
from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import Settings
from tolmach.store.auth import keys
from tolmach.store.tables import Key, Scope


class Credentials(Settings):
    """What a browser signs in with: either an API key or the token of a one-time link."""

    key: LongText | None = None
    """An API key."""
    token: LongText | None = None
    """The token of a one-time link, in place of a key."""

    @model_validator(mode="after")
    def _require_key_or_token(self) -> Self:
        if (self.key is None) == (self.token is None):
            raise field_error("Give either a 'key' or a link's 'token'.")
        return self


class SessionView(View):
    """The API key that a browser is signed in with."""

    key_id: str
    name: str
    """The key's name."""
    allows: list[Scope]
    """The key's scopes, with those that they include."""

    @classmethod
    def of(cls, key: Key) -> Self:
        """Describe a session of this key."""
        scopes = [scope for scope in get_args(Scope) if keys.allows(key, scope)]
        return cls(key_id=key.id, name=key.name, allows=scopes)


class SignInLinkView(View):
    """A token that signs one browser in, at the dashboard's address `/#token=TOKEN`."""

    token: str
    expires_at: datetime
