"""The jobs that a parent needs done before it can conclude."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.signature import ModelSignature
from tolmach.ml.tasks.attack.recipe import AttackRecipe, Method
from tolmach.ml.tasks.evaluate.recipe import EvaluateRecipe
from tolmach.ml.tasks.recipe import ResourceSettings
from tolmach.ml.tasks.tune.recipe import TuneRecipe
from tolmach.store import corpora
from tolmach.store.job import jobs, parents
from tolmach.store.model import lineage, models
from tolmach.store.tables import Corpus, Job, JsonObject, Version


def child_for(db: Session, parent: Job, role: JsonObject, recipe: AttackRecipe | EvaluateRecipe | TuneRecipe) -> Job:
    """The child that has this role. The first call starts it."""
    for child in jobs.children(db, parent):
        if role.items() <= child.role.items():
            return child
    return parents.add_child(db, parent, recipe.model_dump(exclude_unset=True), recipe.resources.model_dump(), role)


def one_process(resources: ResourceSettings) -> JsonObject:
    return resources.model_dump(include={"device", "priority"})


def like_attacks(
    db: Session,
    named: Sequence[str],
    corpus: str,
    method: Method,
    parent: Job,
    resources: ResourceSettings,
    metrics: Sequence[str] = (),
) -> list[AttackRecipe]:
    """One on each model, with the words that any of them has trained on, so that none is let off more lightly."""
    found = [models.resolve(db, name) for name in named]
    makers = [maker for model in found for maker in lineage.makers(db, model.checkpoint)]
    trained_on = {name for maker in makers for name in maker["corpora"]}
    rows = db.scalars(select(Corpus).where(Corpus.name.in_(trained_on)))
    language = _language_read(db, found[0].version, corpus)
    words = sorted(row.name for row in rows if _languages_of(row).has_side(language))
    # The whole method, so that children which start under different releases attack alike.
    shared: JsonObject = {"method": method.model_dump(), "data": {"test": corpus, "vocabulary": words}}
    shared |= {"resources": one_process(resources), "metrics": list(metrics)}
    return [AttackRecipe.model_validate({"kind": "attack", "name": parent.name, "model": n, **shared}) for n in named]


def _language_read(db: Session, version: Version, corpus: str) -> str:
    """A multilingual model reads the corpus as it lies if it can, and otherwise turned round."""
    scope = ModelSignature.from_pairs("text", version.directions)
    if len(scope.directions) == 1:
        return scope.languages.source
    return scope.direction_of_corpus(_languages_of(corpora.get(db, corpus)), corpus).source


def _languages_of(corpus: Corpus) -> LanguagePair:
    return LanguagePair(source=corpus.source_language, target=corpus.target_language or "")


def fail_with(db: Session, parent: Job, children: list[Job], whose: str) -> bool:
    """Fails the parent if one of these has failed."""
    if failed := next((child for child in children if child.state == "failed"), None):
        what = {"evaluate": "evaluation", "tune": "control"}.get(failed.kind, failed.kind)
        parents.fail(
            db, parent, f"{whose} {what} {failed.id} failed, and resuming this job tries it again. {failed.error}"
        )
    return failed is not None
