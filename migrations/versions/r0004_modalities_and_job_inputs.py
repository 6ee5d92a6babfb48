"""The modality of corpora and versions, and a job's inputs as rows, which also say which checkpoints are pinned.

The functions that list a recipe's inputs are a frozen copy of what the recipes of this release say about themselves.
They read only the stored JSON, so they keep working however the recipes change later.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

Recipe = dict[str, Any]


class Input(NamedTuple):
    """One thing that a recipe names, at the dotted path of its field."""

    type: str
    path: str
    name: str
    use: str = "read"


def upgrade() -> None:
    _add_modalities()
    _fill_job_inputs(_create_job_inputs())
    # Not in batch mode, which on SQLite drops a table that versions refer to.
    op.execute("ALTER TABLE checkpoints DROP COLUMN pinned")


def _add_modalities() -> None:
    """Add the columns, and mark as images what has no language. A corpus also lacks one until it has been imported."""
    for table in ("corpora", "versions"):
        op.add_column(table, sa.Column("modality", sa.Text(), server_default="text", nullable=False))
    without_languages = "source_language = '' AND COALESCE(target_language, '') = ''"
    op.execute(f"UPDATE corpora SET modality = 'image' WHERE state = 'ready' AND {without_languages}")
    op.execute(f"UPDATE versions SET modality = 'image' WHERE {without_languages}")


def _create_job_inputs() -> sa.Table:
    table = op.create_table(
        "job_inputs",
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("use", sa.Text(), nullable=False),
        sa.Column("reference", sa.Text(), nullable=False),
        sa.Column("pinned", sa.Boolean(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("checkpoint_id", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("fk_job_inputs_job_id")),
        sa.PrimaryKeyConstraint("job_id", "path", name=op.f("pk_job_inputs")),
    )
    op.create_index(op.f("ix_job_inputs_type_name"), "job_inputs", ["type", "name"])
    op.create_index(op.f("ix_job_inputs_checkpoint_id"), "job_inputs", ["checkpoint_id"])
    return table


def _fill_job_inputs(table: sa.Table) -> None:
    jobs = sa.text("SELECT id, recipe, pins, bases FROM jobs").columns(recipe=sa.JSON, pins=sa.JSON, bases=sa.JSON)
    rows = []
    for job_id, recipe, pins, bases in op.get_bind().execute(jobs).all():
        for position, item in enumerate(_inputs(recipe)):
            rows.append(_row(job_id, position, item, pins))
        inherited = dict.fromkeys(name for maker in bases for name in maker["corpora"])
        for position, name in enumerate(inherited):
            rows.append(_row(job_id, position, Input("corpus", f"bases.{position}", name, "inherit"), pins))
    if rows:
        op.bulk_insert(table, rows)


def _row(job_id: str, position: int, item: Input, pins: dict[str, str]) -> dict[str, Any]:
    pinned = item.path in pins
    reference = pins[item.path] if pinned else item.name
    name, checkpoint_id = reference, None
    if item.type == "model":
        name = re.split("[:@]", reference)[0]
        checkpoint_id = reference.partition("@")[2] or None
    return {
        "job_id": job_id,
        "path": item.path,
        "position": position,
        "type": item.type,
        "use": item.use,
        "reference": reference,
        "pinned": pinned,
        "name": name,
        "checkpoint_id": checkpoint_id,
    }


def _inputs(recipe: Recipe) -> Iterator[Input]:
    if recipe.get("kind") in _INPUTS_BY_KIND:
        yield from _INPUTS_BY_KIND[recipe["kind"]](recipe)


def _value_at(recipe: Recipe, path: str) -> Any:
    """Return the value at a dotted path, or None if the recipe has none there."""
    value: Any = recipe
    for key in path.split("."):
        if isinstance(value, list) and key.isdecimal():
            value = value[int(key)]
        elif isinstance(value, dict):
            value = value.get(key)
        else:
            return None
    return value


def _field(recipe: Recipe, input_type: str, path: str, use: str = "read") -> Iterator[Input]:
    """Yield the input at a path, if the recipe names one there."""
    name = _value_at(recipe, path)
    if name and isinstance(name, str):
        yield Input(input_type, path, name, use)


def _paths_of_items(recipe: Recipe, path: str) -> list[str]:
    """Return the paths of a list's items. What is no list has none."""
    items = _value_at(recipe, path)
    return [f"{path}.{index}" for index in range(len(items))] if isinstance(items, list) else []


def _of_training(recipe: Recipe) -> Iterator[Input]:
    """Yield the inputs of a `train` or `tune` recipe, for text or for images."""
    yield from _field(recipe, "model", "tokenizer.reuse")
    yield from _field(recipe, "model", "base", "base")
    yield from _field(recipe, "model", "name", "make")
    yield from _field(recipe, "corpus", "data.train", "train")
    for path in _paths_of_items(recipe, "data.train"):
        yield from _field(recipe, "corpus", f"{path}.corpus", "train")
    validation = [
        item
        for path in ["data.valid", *_paths_of_items(recipe, "data.valid")]
        for item in _field(recipe, "corpus", path, "validate")
    ]
    yield from validation
    yield from _field(recipe, "model", "objective.distillation.teacher")
    yield from _of_gate(recipe)
    if recipe.get("harden") is not None:
        if test := _value_at(recipe, "harden.test"):
            yield Input("corpus", "harden.test", test, "report")
        elif validation:
            yield Input("corpus", "harden.test", validation[0].name, "report")
        yield from _field(recipe, "job", "harden.method.job")
        yield from _field(recipe, "job", "harden.attack.job")


def _of_gate(recipe: Recipe) -> Iterator[Input]:
    attacks = _paths_of_items(recipe, "gate.withstands")
    yield from _field(recipe, "corpus", "gate.better_on", "gate")
    for path in [*_paths_of_items(recipe, "gate.keeps"), *attacks]:
        yield from _field(recipe, "corpus", f"{path}.corpus", "gate")
    for path in attacks:
        yield from _field(recipe, "job", f"{path}.method.job")
    yield from _field(recipe, "glossary", "gate.glossary")


def _of_sweep(recipe: Recipe) -> Iterator[Input]:
    yield from _field(recipe, "model", "name", "make")
    for item in _of_training(recipe["recipe"]):
        if item.use != "make":
            use = "read" if item.use == "report" else item.use  # a trial gets no report of its hardening
            yield item._replace(path=f"recipe.{item.path}", use=use)
    yield from _of_gate(recipe)


def _of_attack(recipe: Recipe) -> Iterator[Input]:
    yield from _field(recipe, "model", "model")
    for path in ["data.test", "data.train", *_paths_of_items(recipe, "data.vocabulary")]:
        yield from _field(recipe, "corpus", path)
    yield from _field(recipe, "job", "method.job")


def _of_evaluation(recipe: Recipe) -> Iterator[Input]:
    for path in _paths_of_items(recipe, "models"):
        yield from _field(recipe, "model", path)
        yield from _field(recipe, "file", f"{path}.file")
    yield from _field(recipe, "corpus", "data.test")
    yield from _field(recipe, "model", "rerank.model")
    yield from _field(recipe, "corpus", "rerank.valid")
    yield from _field(recipe, "model", "search.parallel.judge")
    yield from _field(recipe, "glossary", "glossary")


def _of_translation(recipe: Recipe) -> Iterator[Input]:
    yield from _field(recipe, "corpus", "name", "make")
    yield from _field(recipe, "model", "model")
    yield from _field(recipe, "corpus", "data.text")
    yield from _field(recipe, "model", "search.parallel.judge")
    yield from _field(recipe, "glossary", "glossary")


def _of_import(recipe: Recipe) -> Iterator[Input]:
    yield from _field(recipe, "model", "name", "make")
    yield from _field(recipe, "file", "file")


_INPUTS_BY_KIND: dict[str, Callable[[Recipe], Iterator[Input]]] = {
    "train": _of_training,
    "tune": _of_training,
    "sweep": _of_sweep,
    "attack": _of_attack,
    "evaluate": _of_evaluation,
    "translate": _of_translation,
    "import": _of_import,
}
