"""What the requests and answers of all routes have in common."""

import unicodedata
from collections.abc import Callable, Sequence
from typing import Annotated, Generic, TypeVar

from fastapi import Query
from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from sqlalchemy import Select
from sqlalchemy.orm import Session

from tolmach.api.http.limits import MAX_BODY_BYTES
from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import Text
from tolmach.store.sql.database import page

T = TypeVar("T")
Row = TypeVar("Row")

MAX_INTEGER = 2**62  # leaves room for sums within the databases' 64 bits

Limit = Annotated[int, Query(ge=1, le=1000, description="The most items to return.")]
Offset = Annotated[int, Query(ge=0, le=MAX_INTEGER, description="The number of items to skip.")]


def _require_printable(text: str) -> str:
    if any(unicodedata.category(character) == "Cc" for character in text):
        raise field_error("A name cannot contain line breaks or other control characters.")
    return text


# Text whose only limit is that the whole request must fit into a body.
LongText = Annotated[Text, Field(max_length=MAX_BODY_BYTES)]
# A short name or id, which ends up in messages and terminals.
Label = Annotated[Text, Field(min_length=1, max_length=255), AfterValidator(_require_printable)]


class View(BaseModel):
    """The base of all answers. `model_validate` reads one from the attributes of a row."""

    model_config = ConfigDict(from_attributes=True, use_attribute_docstrings=True)


class Page(BaseModel, Generic[T]):
    """A part of a list, as chosen by `limit` and `offset`. `total` is the length of the whole list."""

    items: list[T]
    total: int


def query_page(db: Session, query: Select[Row], view: Callable[[Row], T], limit: int, offset: int) -> Page[T]:
    """Return one page of a query's rows, each turned into an answer by `view`."""
    rows, total = page(db, query, limit, offset)
    return Page(items=[view(row) for row in rows], total=total)


def slice_page(items: Sequence[Row], view: Callable[[Row], T], limit: int, offset: int) -> Page[T]:
    """Return one page of a list that is in memory, with each item turned into an answer by `view`."""
    return Page(items=[view(item) for item in items[offset : offset + limit]], total=len(items))
