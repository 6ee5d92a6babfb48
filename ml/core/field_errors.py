"""Validation errors in words that a user can act on."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pydantic import BaseModel
from pydantic_core import PydanticCustomError

from tolmach.ml.core.errors import InputError

MAX_FIELD_ERRORS = 20
_READY_MESSAGE = "mistake"  # the type of an error whose message is already in our own words


class FieldError(BaseModel):
    """What is wrong with one field, which is given by its path, such as `data.train`."""

    field: str
    message: str


class FieldErrors(InputError):
    """All that is wrong with a recipe or a request, made from Pydantic's errors or from others of their form."""

    def __init__(self, errors: Iterable[Mapping[str, Any]]) -> None:
        self.items = [
            FieldError(field=".".join(map(str, error["loc"])), message=explain(error))
            for error in list(errors)[:MAX_FIELD_ERRORS]
        ]
        sentences = [f"{item.field}: {item.message}" if item.field else item.message for item in self.items]
        super().__init__(" ".join(sentences))


@contextmanager
def errors_at(field: str, *also: type[Exception]) -> Iterator[None]:
    """Turn an `InputError` within the block, or an error of the types `also`, into a `FieldErrors` about this field.

    Errors that already have a path get this field before it.
    """
    caught: tuple[type[Exception], ...] = (InputError, *also)
    try:
        yield
    except FieldErrors as inner:
        raise FieldErrors(
            {"type": _READY_MESSAGE, "loc": filter(None, (field, item.field)), "msg": item.message}
            for item in inner.items
        ) from None
    except caught as error:
        raise FieldErrors([{"type": _READY_MESSAGE, "loc": (field,), "msg": str(error)}]) from None


def field_error(message: str) -> PydanticCustomError:
    """Return an error for a Pydantic validator to raise, which the user reads exactly as `message`."""
    return PydanticCustomError(_READY_MESSAGE, "{message}", {"message": message})


def explain(error: Mapping[str, Any]) -> str:
    """Return one of Pydantic's errors as a sentence with the rule and the value received."""
    message: str = error["msg"]
    if error["type"] == _READY_MESSAGE:
        return message
    if error["type"] in {"model_type", "model_attributes_type"}:
        message = "Input should be a mapping of keys to values"
    value = error.get("input")
    if isinstance(value, str | int | float):
        return f"{message}; got {value!r:.80}."  # repr escapes what could not be sent back as it is
    return f"{message}."
