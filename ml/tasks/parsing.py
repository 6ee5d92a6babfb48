"""From the bytes of a YAML or JSON document to a checked recipe."""

import json
from collections.abc import Hashable, Iterable
from typing import Any

import yaml
from pydantic import ValidationError

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import FieldErrors
from tolmach.ml.tasks.recipe import ALREADY_RUN, JobRecipe
from tolmach.ml.tasks.table import RECIPE
from tolmach.ml.training.checkpoints.checkpoint import RECIPE as RECIPE_FILE
from tolmach.ml.training.checkpoints.checkpoint import Checkpoint

MAX_RECIPE_BYTES = 64 * 1024


def parse_recipe(document: bytes) -> JobRecipe:
    """Return the recipe in a YAML or JSON document. Raise `InputError` with every mistake that it has."""
    if len(document) > MAX_RECIPE_BYTES:
        raise InputError(f"A recipe may have at most {MAX_RECIPE_BYTES:,} bytes. Is this the right file?")
    content = load_document(document)
    if not isinstance(content, dict):
        raise InputError("A recipe is a mapping with at least the keys 'kind', 'name' and 'data'.")
    if content.get("kind") is None:  # which says what the other keys should be
        raise FieldErrors([{"type": "missing", "loc": ("kind",), "msg": "Field required", "input": content}])
    try:
        # A section whose lines are all commented out is null to YAML.
        return RECIPE.validate_python({key: value for key, value in content.items() if value is not None})
    except ValidationError as error:
        raise FieldErrors(error.errors()) from None


def read_recipe(checkpoint: Checkpoint) -> JobRecipe:
    """Return the resolved recipe of the job that has made a checkpoint. Rules added since then are not applied."""
    return RECIPE.validate_python(json.loads(checkpoint.verified(RECIPE_FILE).read_bytes()), context=ALREADY_RUN)


def load_document(document: bytes) -> Any:
    """Return the content of a YAML or JSON document. YAML's values stay text, for their fields to read."""
    return _load(_decode(document))


def _decode(document: bytes) -> str:
    try:
        return document.decode(json.detect_encoding(document))  # UTF-8, 16 or 32, with or without a BOM
    except UnicodeDecodeError as error:
        line = document.count(b"\n", 0, error.start) + 1
        raise InputError(f"Line {line} of the recipe is not valid UTF-8. Save it as UTF-8.") from None


def _load(text: str) -> Any:
    """Return the content of a JSON or YAML text, or raise `InputError` with the place of its first mistake."""
    try:
        try:  # JSON first: YAML refuses the tabs that JSON allows
            return json.loads(text, object_pairs_hook=_without_repeats)
        except json.JSONDecodeError:
            return yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        hint = " It has a no-break space, which YAML does not take for a space." if "\xa0" in text else ""
        raise InputError(f"The recipe is not valid YAML or JSON{place}: {error.problem}.{hint}") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise InputError(f"The recipe is not valid YAML or JSON: {str(error).splitlines()[0]}.") from None
    except RecursionError:
        raise InputError("The recipe is nested too deeply. Is this the right file?") from None


def _without_repeats(pairs: Iterable[tuple[Hashable, Any]]) -> dict[Hashable, Any]:
    """Return the pairs as a dict, and refuse a repeated key, of which both parsers would silently keep the last."""
    mapping = {}
    for key, value in pairs:
        if key in mapping:
            raise InputError(f"The recipe gives the key {key!r:.80} twice. Keep one.")
        mapping[key] = value
    return mapping


class _TextLoader(yaml.BaseLoader):
    """Reads every value as text, and leaves types to the recipe's fields.

    YAML's own guesses would turn the corpus `no` (Norwegian) into False and the name `007` into 7.
    """

    def construct_scalar(self, node: Any) -> Any:
        is_null = node.style is None and node.value in {"", "~", "null", "Null", "NULL"}
        return None if is_null else super().construct_scalar(node)

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Hashable, Any]:
        return _without_repeats(
            (super(_TextLoader, self).construct_scalar(key), self.construct_object(value, deep))
            for key, value in node.value
        )
