"""What the requests and answers of all routes have in common."""

import unicodedata
from typing import Annotated, Generic, TypeVar

from fastapi import Query
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from tolmach.api.http.limits import MAX_BODY_BYTES
from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import Text

T = TypeVar("T")

MAX_INTEGER = 2**62  # leaves room for sums within the databases' 64 bits

Limit = Annotated[int, Query(ge=1, le=1000, description="The most items to return.")]
Offset = Annotated[int, Query(ge=0, le=MAX_INTEGER, description="Items to skip.")]


def _printable(text: str) -> str:
    if any(unicodedata.category(character) == "Cc" for character in text):
        raise field_error("A name cannot contain line breaks or other control characters.")
    return text


# Any number of them must also fit into the body together.
LongText = Annotated[Text, Field(max_length=MAX_BODY_BYTES)]
# Free text that ends up in messages and terminals.
Label = Annotated[Text, Field(min_length=1, max_length=255), AfterValidator(_printable)]


class View(BaseModel):
    """An answer, read from the attributes of a row."""

    model_config = ConfigDict(from_attributes=True)


class Page(BaseModel, Generic[T]):
    items: list[T]
    total: int
