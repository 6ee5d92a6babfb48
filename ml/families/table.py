"""The model families, by the names that recipes give in `model.family`.

To add a family, write a module with its settings and a `Family`, and name that object here. The module must not load
torch, because the API imports it to describe recipes. `recurrent/family.py` is one to read.
"""

import pkgutil
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, cast

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.signature import Modality

if TYPE_CHECKING:
    from tolmach.ml.families.family import Family, ImageFamily, TextFamily

FAMILIES = {
    "transformer": "tolmach.ml.families.transformer.family:TRANSFORMER",
    "recurrent": "tolmach.ml.families.recurrent.family:RECURRENT",
    "flowseq": "tolmach.ml.families.flowseq.family:FLOWSEQ",
    "transformer_lm": "tolmach.ml.families.transformer.family:TRANSFORMER_LM",
    "recurrent_lm": "tolmach.ml.families.recurrent.family:RECURRENT_LM",
    "pretrained": "tolmach.ml.families.huggingface.family:PRETRAINED",
    "wolf": "tolmach.ml.families.images.family:WOLF",
    "pixelcnn": "tolmach.ml.families.images.family:PIXELCNN",
}
DEFAULT_FAMILY = "transformer"


@cache
def get_family(name: str) -> "Family[Any]":
    """Return the family of this name, or raise `InputError` if there is none."""
    if name not in FAMILIES:
        raise InputError(f"There is no model family {name!r:.80}. The families are {', '.join(FAMILIES)}.")
    return cast("Family[Any]", pkgutil.resolve_name(FAMILIES[name]))


def get_text_family(name: str) -> "TextFamily[Any]":
    """Return the family of this name, which the caller knows to be one of text."""
    return cast("TextFamily[Any]", get_family(name))


def get_image_family(name: str) -> "ImageFamily[Any]":
    """Return the family of this name, which the caller knows to be one of images."""
    return cast("ImageFamily[Any]", get_family(name))


def families_of(modality: Modality) -> "list[Family[Any]]":
    """Return the families whose models read this modality, in the order of the table."""
    return [family for family in map(get_family, FAMILIES) if family.modality == modality]


def text_family_names(has_capability: "Callable[[TextFamily[Any]], bool]") -> str:
    """Return the names of the text families that have a capability, joined by "or" for a message."""
    names = [family.name for family in families_of("text")]
    return " or ".join(name for name in names if has_capability(get_text_family(name)))
