"""Validation errors in words that a user can act on."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pydantic import BaseModel
from pydantic_core import PydanticCustomError

from tolmach.ml.core.errors import InputError

MAX_FIELD_ERRORS = 20


class FieldError(BaseModel):
    field: str
    message: str


class FieldErrors(InputError):
    """Everything that is wrong with a document, each with its path."""

    def __init__(self, errors: Iterable[Mapping[str, Any]]) -> None:
        self.items = [
            FieldError(field=".".join(map(str, error["loc"])), message=explain(error))
            for error in list(errors)[:MAX_FIELD_ERRORS]
        ]
        super().__init__(" ".join(f"{m.field}: {m.message}" if m.field else m.message for m in self.items))


@contextmanager
def errors_at(field: str, *also: type[Exception]) -> Iterator[None]:
    """An InputError within the block is a mistake in this field, or in the one below it that it names already."""
    blamed: tuple[type[Exception], ...] = (InputError, *also)
    try:
        yield
    except FieldErrors as inner:
        raise FieldErrors(
            {"type": "mistake", "loc": filter(None, (field, m.field)), "msg": m.message} for m in inner.items
        ) from None
    except blamed as error:
        raise FieldErrors([{"type": "mistake", "loc": (field,), "msg": str(error)}]) from None


def field_error(message: str) -> PydanticCustomError:
    """A validation error that reads exactly as `message`."""
    return PydanticCustomError("mistake", "{message}", {"message": message})


def explain(error: Mapping[str, Any]) -> str:
    """One of Pydantic's errors as a sentence with the rule and the value received."""
    message: str = error["msg"]
    if error["type"] == "mistake":
        return message
    if error["type"] in {"model_type", "model_attributes_type"}:
        message = "Input should be a mapping of keys to values"
    if isinstance(value := error.get("input"), str | int | float):
        return f"{message}; got {value!r:.80}."  # repr escapes what could not be sent back as it is
    return f"{message}."
