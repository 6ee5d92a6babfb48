"""The table of job kinds. To add one, write a `Task` and give it a line here."""

import operator
import pkgutil
from collections.abc import Callable
from functools import cache, reduce
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, GetPydanticSchema, SerializeAsAny, TypeAdapter, ValidationInfo

from tolmach.ml.core.field_errors import field_error
from tolmach.ml.tasks.recipe import JobRecipe
from tolmach.ml.tasks.result import JsonObject

if TYPE_CHECKING:  # a task takes a plan, which holds a recipe
    from tolmach.ml.tasks.task import Task

TASKS = {
    "train": "tolmach.ml.tasks.train.task:TRAIN",
    "tune": "tolmach.ml.tasks.tune.task:TUNE",
    "attack": "tolmach.ml.tasks.attack.task:ATTACK",
    "evaluate": "tolmach.ml.tasks.evaluate.task:EVALUATE",
    "translate": "tolmach.ml.tasks.translate.task:TRANSLATE",
    "sweep": "tolmach.ml.tasks.sweep.task:SWEEP",
    "import": "tolmach.ml.tasks.import_model.task:IMPORT",
}


@cache
def get_task(kind: str) -> "Task[Any, Any]":
    """Return the task of a kind of job, and import its module if this is the first time."""
    task: Task[Any, Any] = pkgutil.resolve_name(TASKS[kind])
    return task


def described_as(make_type: Callable[[], Any]) -> GetPydanticSchema:
    """Return an annotation that gives a field the JSON Schema of another type, which is made only when asked for."""
    return GetPydanticSchema(
        get_pydantic_json_schema=lambda _schema, handler: handler(TypeAdapter(make_type()).core_schema)
    )


def _recipe_union() -> Any:
    return reduce(operator.or_, (recipe for kind in TASKS for recipe in get_task(kind).recipe_types))


def _result_union() -> Any:
    return reduce(operator.or_, (get_task(kind).result_type for kind in TASKS))


def _validate_by_kind(value: object, info: ValidationInfo) -> object:
    """Validate a document as the recipe class that its `kind` stands for."""
    if isinstance(value, JobRecipe):
        return value
    document = value if isinstance(value, dict) else {"kind": value}
    kind = document.get("kind")
    if not isinstance(kind, str) or kind not in TASKS:
        raise field_error(f"The kind should be one of {', '.join(TASKS)}; got {kind!r:.80}.")
    return get_task(kind).recipe_type_for(document).model_validate(document, context=info.context)


# The types of fields that hold a kind's name, a recipe of any kind, and a result of any kind. A result is passed on as
# it was stored, whichever release has stored it.
KindName = Annotated[str, described_as(lambda: Literal[*TASKS])]
AnyRecipe = Annotated[SerializeAsAny[JobRecipe], BeforeValidator(_validate_by_kind), described_as(_recipe_union)]
AnyResult = Annotated[JsonObject, described_as(_result_union)]

RECIPE: TypeAdapter[JobRecipe] = TypeAdapter(AnyRecipe)
