"""The base class of every section of a recipe and of every request body, and the types of their fields."""

import difflib
import re
from collections.abc import Callable
from typing import Annotated, Any, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    ModelWrapValidatorHandler,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import InitErrorDetails, core_schema

from tolmach.ml.core.field_errors import explain, field_error

T = TypeVar("T")

_DOTTED_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}(\.[0-9]{3})+")


def _storable(text: str) -> str:
    """Refuse a text that the database or UTF-8 could not hold."""
    if "\0" in text:
        raise field_error("Text cannot contain the NUL character (U+0000). Remove it.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise field_error("Text cannot contain half of a UTF-16 surrogate pair. Send whole characters.") from None
    return text


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise field_error(f"Give a number, not {str(value).lower()}.")
    return value


def _not_dotted(value: object) -> object:
    """Refuse `10.000`, which much of the world writes for ten thousand, and Pydantic reads as 10."""
    if isinstance(value, str) and _DOTTED_THOUSANDS.fullmatch(value.strip()):
        raise field_error(f"Write a whole number without dots, such as {value.strip().replace('.', ''):.40}.")
    return value


def _not_a_side(name: str) -> str:
    if name in {"source", "target"}:
        raise field_error(f"Every example has a {name} already, so a field cannot be called that. Choose another name.")
    return name


def _matching(pattern: str, rule: str) -> GetPydanticSchema:
    """Return a constraint like `Field(pattern=...)`, whose error states the rule in words."""
    return GetPydanticSchema(
        lambda _type, _handler: core_schema.custom_error_schema(
            core_schema.str_schema(pattern=f"^{pattern}$"), "spelling", custom_error_message=rule
        )
    )


Text = Annotated[str, AfterValidator(_storable)]
Integer = Annotated[int, BeforeValidator(_not_boolean), BeforeValidator(_not_dotted)]
Number = Annotated[float, BeforeValidator(_not_boolean)]

Name = Annotated[
    str,
    _matching(
        r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}",
        "Use up to 64 letters, digits, '.', '_' and '-', starting with a letter or digit",
    ),
]
Language = Annotated[
    str,
    _matching(
        r"[A-Za-z0-9][A-Za-z0-9_-]{0,34}",
        "Use a language tag such as 'de' or 'pt-BR', or a label of up to 35 letters and digits",
    ),
]
FieldName = Annotated[
    str,
    _matching(r"[a-z][a-z0-9_]{0,31}", "Name a field with up to 32 of a-z, 0-9 and '_', starting with a letter"),
    AfterValidator(_not_a_side),
]
Revision = Annotated[
    str,
    _matching(
        r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}(/[A-Za-z0-9][A-Za-z0-9._-]{0,63}){0,3}", "Name a branch, a tag or a commit"
    ),
]
Repository = Annotated[
    str,
    _matching(
        r"[A-Za-z0-9][\w.-]{0,95}(/[A-Za-z0-9][\w.-]{0,95})?", "Name a repository as OWNER/NAME, not by its address"
    ),
]

# A field that names a corpus, a model or the like: by name or id in the service, and by path under `tolmach run`.
Reference = Annotated[Text, Field(min_length=1, max_length=1024)]
# The same, where the schema should say what a form can offer.
CorpusReference = Annotated[Reference, Field(json_schema_extra={"x-refers-to": "corpus"})]
ModelReference = Annotated[Reference, Field(json_schema_extra={"x-refers-to": "model"})]
FileReference = Annotated[Reference, Field(json_schema_extra={"x-refers-to": "file"})]
GlossaryReference = Annotated[Reference, Field(json_schema_extra={"x-refers-to": "glossary"})]
MemoryReference = Annotated[Reference, Field(json_schema_extra={"x-refers-to": "memory"})]
AttackReference = Annotated[Reference, Field(json_schema_extra={"x-refers-to": "attack"})]


class Settings(BaseModel):
    """A frozen model that refuses NaN and infinity, and for an unknown key suggests the nearest known one."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="wrap")
    @classmethod
    def _explain_unknown_keys(cls, data: Any, validate: ModelWrapValidatorHandler[T]) -> T:
        if not isinstance(data, dict) or data.keys() <= cls.model_fields.keys():
            return validate(data)
        unknown = [str(key)[:80] for key in data if key not in cls.model_fields][:10]
        errors = [InitErrorDetails(type=field_error(cls._unknown_key_message(key)), input=None) for key in unknown]
        try:  # so that the other errors are reported in the same answer
            validate({key: value for key, value in data.items() if key in cls.model_fields})
        except ValidationError as remaining:
            errors += [
                InitErrorDetails(type=field_error(explain(error)), loc=error["loc"], input=None)
                for error in remaining.errors()
            ]
        raise ValidationError.from_exception_data(cls.__name__, errors)

    @classmethod
    def _unknown_key_message(cls, key: str) -> str:
        paths = {name: name for name in cls.model_fields}
        for section, field in cls.model_fields.items():  # a key is often right but in the wrong place
            for variant in get_args(field.annotation) or [field.annotation]:
                for name in getattr(variant, "model_fields", ()):
                    paths.setdefault(name, f"{section}.{name}")
        if nearest := difflib.get_close_matches(key, paths, n=1):
            return f"Unknown key {key!r}. Did you mean '{paths[nearest[0]]}'?"
        return f"Unknown key {key!r}. The keys here are {', '.join(cls.model_fields)}."


S = TypeVar("S", bound=Settings)


def with_defaults(settings: S, **choices: Any) -> S:
    """Return a copy of the settings with these values for the fields that are None, and so still automatic."""
    return settings.model_copy(update={key: value for key, value in choices.items() if getattr(settings, key) is None})


def by_kind(*variants: type[Settings], key: str = "kind") -> BeforeValidator:
    """Return a validator that chooses the member of a union by its `kind`, or by another `key`.

    The first variant is the default, and `sgd` is short for `{kind: sgd}`. Pydantic's own discriminator would put the
    kind into the path of every error.
    """
    table = {kind: variant for variant in variants for kind in get_args(variant.model_fields[key].annotation)}

    def choose(value: object, info: ValidationInfo) -> object:
        if isinstance(value, variants):
            return value
        fields = value if isinstance(value, dict) else {key: value}
        kind = fields.get(key, next(iter(table)))
        if not isinstance(kind, str) or kind not in table:
            raise field_error(f"The {key} should be one of {', '.join(table)}; got {kind!r:.80}.")
        return table[kind].model_validate(fields, context=info.context)

    return BeforeValidator(choose)


def text_or(text_type: Any, structured_type: Any) -> Callable[[object, object], object]:
    """Return a function for a `WrapValidator` that reads a list or a mapping as one type, and all else as text.

    A plain union would report each error twice, under the names of its members.
    """
    as_text, as_structure = TypeAdapter(text_type), TypeAdapter(structured_type)

    def validate(value: object, _handler: object) -> object:
        adapter = as_structure if isinstance(value, list | dict | BaseModel) else as_text
        return adapter.validate_python(value)

    return validate
