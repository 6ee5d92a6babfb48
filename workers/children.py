"""The jobs that a parent needs done before it can conclude."""

from sqlalchemy.orm import Session

from tolmach.ml.recipes.attack import AttackRecipe, Method
from tolmach.ml.recipes.evaluation import EvaluateRecipe
from tolmach.ml.recipes.job import ResourceSettings
from tolmach.ml.recipes.recipe import TuneRecipe
from tolmach.store import jobs, parents
from tolmach.store.tables import Document, Job


def child_for(db: Session, parent: Job, role: Document, recipe: AttackRecipe | EvaluateRecipe | TuneRecipe) -> Job:
    """The child that has this role. The first call starts it."""
    for child in jobs.children(db, parent):
        if role.items() <= child.role.items():
            return child
    return parents.add_child(db, parent, recipe.model_dump(exclude_unset=True), recipe.resources.model_dump(), role)


def one_process(resources: ResourceSettings) -> Document:
    return resources.model_dump(include={"device", "priority"})


def attack_on(model: str, corpus: str, method: Method, parent: Job, resources: ResourceSettings) -> AttackRecipe:
    # The whole method, so that children which start under different releases attack alike.
    fields = {"model": model, "method": method.model_dump(), "data": {"test": corpus}}
    return AttackRecipe.model_validate(
        {"kind": "attack", "name": parent.name, **fields, "resources": one_process(resources)}
    )


def fail_with(db: Session, parent: Job, children: list[Job], whose: str) -> bool:
    """Fails the parent if one of these has failed."""
    if failed := next((child for child in children if child.state == "failed"), None):
        what = {"evaluate": "evaluation", "tune": "control"}.get(failed.kind, failed.kind)
        parents.fail(
            db, parent, f"{whose} {what} {failed.id} failed, and resuming this job tries it again. {failed.error}"
        )
    return failed is not None
