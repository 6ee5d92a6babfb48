"""The requests and answers about API keys, their usage and the audit record."""

from datetime import datetime
from typing import Self

from pydantic import AwareDatetime, Field, model_validator

from tolmach.api.http.schemas import Label, View
from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import Integer, Settings
from tolmach.store.tables import Scope


class KeyLimits(Settings):
    """How much an API key may use."""

    requests_per_minute: Integer | None = Field(None, ge=1, le=10**9)
    """The most requests a minute, to all routes together. Null for no limit."""
    characters_per_month: Integer | None = Field(None, ge=0, le=10**15)
    """The most characters that models may read for the key in a calendar month (UTC). Null for no limit."""


class KeySettings(KeyLimits):
    """What can be changed of an API key."""

    memories: list[Label] = Field([], max_length=100)
    """The translation memories that the key gets if a request names none, at most one for each language pair."""


class NewKey(KeySettings):
    """An API key to create."""

    name: Label
    """Whom or what the key is for."""
    scopes: list[Scope] = Field(min_length=1, max_length=100)
    """What the key may do. `train` includes `read`, and `admin` includes all but `monitor`."""
    models: list[Label] = Field([], max_length=100)
    """The only models that this key may use and see. Without any, it may use all."""
    project: Label | None = None
    """The project that the key belongs to. If it is left out, that is the project of the request."""
    expires_at: AwareDatetime | None = None
    """When the key stops working, with a time zone. If it is left out, it lasts as long as the key that creates it."""

    @model_validator(mode="after")
    def _refuse_models_for_admin(self) -> Self:
        if self.models and "admin" in self.scopes:
            raise field_error("An admin can make itself a key for any model. Leave 'models' out, or give other scopes.")
        return self


class KeyView(View):
    """An API key, without its secret."""

    id: str
    name: str
    project: str
    scopes: list[Scope]
    models: list[str]
    """The only models that the key may use. If there are none, it may use all."""
    memories: list[str]
    """The names of the key's default memories."""
    requests_per_minute: int | None
    characters_per_month: int | None
    characters: int
    """The characters that the key has used this month."""
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None


class CreatedKey(KeyView):
    """A new API key, with its secret."""

    key: str
    """The secret to send in the header `Authorization: Bearer KEY`. It cannot be read again."""


class UsageView(View):
    """What models have done for one key in one calendar month."""

    month: str
    """The month as YYYY-MM, in UTC."""
    requests: int
    characters: int


class AuditView(View):
    """One change or export, and the key that has made it."""

    time: datetime
    action: str
    subject: str
    """The name or the id of what was changed or exported."""
    key_id: str
    """Empty if another project has exported or given back something that was lent to it."""
    key_name: str
    by_job: str | None
    """The id of the job that has acted for the key which submitted it, if the key has not acted itself."""
    request_id: str | None
    """The `X-Request-ID` of the request, under which the log has more."""
