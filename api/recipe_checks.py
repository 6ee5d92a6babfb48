"""Every check of a recipe that needs the database, and can be made before a worker is troubled."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy.orm import Session

from tolmach.api.attack_checks import check_method, check_replay
from tolmach.ml.corpora.stored import Languages
from tolmach.ml.errors import InputError
from tolmach.ml.recipes.attack import AttackRecipe
from tolmach.ml.recipes.attack_methods import Replay
from tolmach.ml.recipes.evaluation import EvaluateRecipe, GateSettings, check_test
from tolmach.ml.recipes.kinds import Recipe
from tolmach.ml.recipes.mistakes import Mistakes
from tolmach.ml.recipes.recipe import TrainingRecipe, TrainRecipe, TuneRecipe
from tolmach.ml.recipes.sweep import SweepRecipe
from tolmach.ml.recipes.translation import TranslateRecipe
from tolmach.store import checkpoints, corpora, files
from tolmach.store.artifacts import Artifacts
from tolmach.store.errors import Invalid, NotFound
from tolmach.store.tables import Corpus, Model, Version


def check(db: Session, recipe: Recipe, artifacts: Artifacts) -> Languages | None:
    """The languages of the version that the job adds, if it adds one now."""
    for path, file_id in recipe.named_files().items():
        with _blame(path):
            files.get(db, file_id)
    named = {}
    for path, name in recipe.named_models().items():
        with _blame(path):
            named[name] = _languages(checkpoints.pin(db, name).version)

    match recipe:
        case TrainRecipe() | TuneRecipe():
            return _check_verdicts(db, artifacts, recipe, recipe.gate, _check_training(db, recipe, named, ""), "")
        case SweepRecipe():
            languages = _check_training(db, recipe.recipe, named, "recipe.")
            return _check_verdicts(db, artifacts, recipe.recipe, recipe.gate, languages, "recipe.")
        case AttackRecipe():
            _check_attack(db, artifacts, recipe, named[recipe.model])
        case EvaluateRecipe():
            with _blame("data.test"):
                test = corpora.get_ready(db, recipe.data.test)
                check_test(test.name, _languages(test), test.size or 0, named)
        case TranslateRecipe():
            with _blame("data.text"):
                text = corpora.get_ready(db, recipe.data.text)
                _languages(text).require_side(named[recipe.model].source, text.name)
            corpora.require_free(db, recipe.name)
    return None


def _check_training(db: Session, recipe: TrainingRecipe, named: dict[str, Languages], within: str) -> Languages:
    paths = recipe.named_corpora()
    with _blame(within + next(iter(paths))):
        first = corpora.get_ready(db, recipe.data.uses()[0].corpus)
        _languages(first).require_either_way(_languages(first), first.name)
        languages = recipe.data.languages(_languages(first), named[recipe.base] if recipe.kind == "tune" else None)
        recipe.data.pairs_to_hold_out(first.size or 0)
    for path, name in paths.items():
        with _blame(within + path):
            _languages(corpora.get_ready(db, name)).require_either_way(languages, name)
    return languages


def _check_verdicts(
    db: Session,
    artifacts: Artifacts,
    recipe: TrainingRecipe,
    gate: GateSettings | None,
    languages: Languages,
    within: str,
) -> Languages:
    """The gate and the hardening, whose mistakes would otherwise show only after the training."""
    for path, name in (gate.corpora() if gate else {}).items():
        _check_test(db, path, name, languages)
    like = recipe.base if recipe.kind == "tune" else recipe.tokenizer.reuse  # a model with the new one's vocabulary
    served = db.get(Model, recipe.name)
    for n, wanted in enumerate(gate.withstands if gate else []):
        with _blame(f"gate.withstands.{n}.method"):
            for model in [like, recipe.name] if served and served.served_version else [like]:
                check_method(db, artifacts, wanted.method, model, for_text=True)
    if recipe.kind == "tune" and (harden := recipe.harden):
        _check_test(db, f"{within}harden.test", harden.test or recipe.data.valid or "", languages)
        for field, method in {"method": harden.method, "attack": harden.attack or harden.method}.items():
            with _blame(f"{within}harden.{field}"):
                check_method(db, artifacts, method, like, for_text=True)
    return languages


def _check_attack(db: Session, artifacts: Artifacts, recipe: AttackRecipe, languages: Languages) -> None:
    _check_test(db, "data.test", recipe.data.test, languages)
    for path, name in recipe.named_corpora().items():
        with _blame(path):
            own = _languages(corpora.get_ready(db, name))
            if path == "data.train":
                own.require_either_way(languages, name)
            own.require_side(languages.source, name)
    with _blame("method"):
        if isinstance(recipe.method, Replay):
            check_replay(db, recipe.method, recipe.data.test)
        check_method(db, artifacts, recipe.method, recipe.model)


def _check_test(db: Session, path: str, name: str, languages: Languages) -> None:
    with _blame(path):
        test = corpora.get_ready(db, name)
        check_test(name, _languages(test), test.size or 0, {"The job": languages})


def _languages(row: Corpus | Version) -> Languages:
    return Languages(source=row.source_language, target=row.target_language or "")


@contextmanager
def _blame(field: str) -> Iterator[None]:
    """A name in a recipe that leads nowhere is a mistake in that field, not a missing page."""
    try:
        yield
    except (NotFound, Invalid, InputError) as error:
        raise Mistakes([{"type": "mistake", "loc": (field,), "msg": str(error)}]) from None
