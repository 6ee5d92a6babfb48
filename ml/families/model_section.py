"""The `model` section of the recipes that train, put together from the table of families.

Under `train` it is the settings of one family, chosen by `family`. Under `tune` it is changes to the settings of the
base, whose family is not known until the base is read.
"""

import operator
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, partial, reduce
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic_core import InitErrorDetails

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import FieldErrors, errors_at, field_error
from tolmach.ml.core.settings import Settings
from tolmach.ml.core.signature import Modality
from tolmach.ml.families.family import Family
from tolmach.ml.families.settings import ImageModelSettings, ModelSettings, TextModelSettings
from tolmach.ml.families.table import DEFAULT_FAMILY, FAMILIES, families_of, get_family, get_text_family


def modality_of(section: object) -> Modality:
    """Return the modality of the family that an unvalidated `model` section names, or else the default family's."""
    name = str(section.get("family")).lower() if isinstance(section, dict) else DEFAULT_FAMILY
    return get_family(name if name in FAMILIES else DEFAULT_FAMILY).modality


def default_settings() -> TextModelSettings:
    """Return the settings of a recipe that has no `model` section."""
    settings: TextModelSettings = get_text_family(DEFAULT_FAMILY).settings_class.model_validate({})
    return settings


def apply_changes(base: TextModelSettings, changes: "ModelChanges") -> TextModelSettings:
    """Return the base's settings with a tuning's changes, or raise `InputError` if its family cannot have them."""
    if changes.family not in {None, base.family}:
        raise InputError(f"model.family of a {base.family} model cannot be changed. Leave it out.")
    values = {name: value for name, value in changes.model_dump(exclude_unset=True).items() if value is not None}
    with errors_at("model"):
        try:
            return base.with_changes(_without_foreign_settings(values, get_family(base.family)))
        except ValidationError as error:
            raise FieldErrors(error.errors()) from None


@cache
def _all_settings(modality: Modality) -> dict[str, FieldInfo]:
    """Return the settings of all families of a modality by name, each as the first family that has it declares it."""
    settings: dict[str, FieldInfo] = {}
    for family in families_of(modality):
        for name, field in family.settings_class.model_fields.items():
            settings.setdefault(name, field)
    return settings


def _without_foreign_settings(values: Mapping[str, Any], family: Family[Any]) -> dict[str, Any]:
    """Return the values without the settings of other families. Raise `InputError` if one is not at its default.

    A resolved recipe of release 0.1.0 lists the settings of all families of text, and users submit such recipes again.
    """
    all_settings = _all_settings("text") if family.modality == "text" else {}
    foreign = [name for name in values if name in all_settings and name not in family.settings_class.model_fields]
    for name in foreign:
        if not _is_default(values[name], all_settings[name]):
            raise InputError(f"The family {family.name} has no '{name}'. Leave it out.")
    return {name: value for name, value in values.items() if name not in foreign}


def _is_default(value: object, field: FieldInfo) -> bool:
    if value is None or field.default is None:
        return value is field.default
    with suppress(ValidationError):  # YAML gives every value as text
        value = TypeAdapter(type(field.default)).validate_python(value)
    return bool(value == field.default)


def _parse_settings(modality: Modality, section: object) -> object:
    """Return a `train` recipe's `model` section as the settings of the family that it names."""
    if isinstance(section, ModelSettings):
        return section
    if not isinstance(section, dict):
        return get_family(DEFAULT_FAMILY).settings_class.model_validate(section)  # which says what is wrong
    name = section.get("family", DEFAULT_FAMILY)
    if name not in [family.name for family in _trainable(families_of(modality))]:
        # A family of another modality gets here where only this one is allowed, as in a sweep.
        is_of_other_modality = modality_of(section) != modality
        choices = families_of(modality) if is_of_other_modality else list(map(get_family, FAMILIES))
        names = ", ".join(family.name for family in _trainable(choices))
        error = field_error(f"The family should be one of {names}; got {name!r:.80}.")
        raise ValidationError.from_exception_data("model", [InitErrorDetails(type=error, loc=("family",), input=None)])
    family = get_family(name)
    try:
        values = _without_foreign_settings(section, family)
    except InputError as refusal:
        raise field_error(str(refusal)) from None
    return family.settings_class.model_validate(values)


def _trainable(families: Iterable[Family[Any]]) -> list[Family[Any]]:
    return [family for family in families if family.from_scratch]


def _union_of_settings(modality: Modality) -> Any:
    """Return the type of a `train` recipe's `model`. Pydantic's discriminator would put the family in every path."""
    union = reduce(operator.or_, (family.settings_class for family in _trainable(families_of(modality))))
    return Annotated[union, BeforeValidator(partial(_parse_settings, modality))]


def _changes_class() -> type[Settings]:
    """Return a class that has the settings of every family of text, all optional."""
    fields: dict[str, Any] = {}
    for name, field in _all_settings("text").items():
        constrained: Any = Annotated[field.annotation, *field.metadata] if field.metadata else field.annotation
        fields[name] = constrained | None, Field(None, description=field.description)
    names: Any = Literal[tuple(family.name for family in families_of("text"))]
    fields["family"] = names | None, Field(None, description="The base's family, which a tuning cannot change.")
    description = "Changes to the settings of the base model. Whatever is left out stays as it is in the base."
    return create_model("ModelChanges", __base__=Settings, __module__=__name__, __doc__=description, **fields)


if TYPE_CHECKING:
    TextModelSection = TextModelSettings
    ImageModelSection = ImageModelSettings

    class ModelChanges(Settings):
        family: str | None = None

else:
    TextModelSection = _union_of_settings("text")
    ImageModelSection = _union_of_settings("image")
    ModelChanges = _changes_class()
