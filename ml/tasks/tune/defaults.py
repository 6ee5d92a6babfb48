"""The automatic choices in which a tuning differs from a run from scratch."""

import math

from tolmach.ml.attacks.settings import GradientSearch, HardenSettings
from tolmach.ml.core.settings import with_defaults
from tolmach.ml.tasks.train.circumstances import Circumstances
from tolmach.ml.tasks.train.defaults import RunProfile, resolve_run
from tolmach.ml.tasks.tune.recipe import TuneRecipe
from tolmach.ml.training.optimization.settings import Adam, Muon

_WARMUP_UPDATES = 50


def resolve_tuning(recipe: TuneRecipe, given: Circumstances) -> TuneRecipe:
    """Fill in all that a recipe leaves open once it has inherited from its base. A resolved one comes back as it is."""
    if recipe.harden:
        recipe = recipe.model_copy(update={"harden": _resolve_hardening(recipe.harden)})
    profile = RunProfile(
        optimizer=Muon() if _continues_training(recipe) else Adam(),
        learning_rate_share=_learning_rate_share(recipe, given.corpus_pairs),
        warmup_updates=_WARMUP_UPDATES,
        is_short=True,
        reinitialized=recipe.tuning.reinitialize,
    )
    return resolve_run(recipe, given, profile)


def _resolve_hardening(settings: HardenSettings) -> HardenSettings:
    """Verifying candidates would make an update ten times slower, so only the report's search does."""
    settings, method = with_defaults(settings, attack=settings.method), settings.method
    if isinstance(method, GradientSearch) and "verify" not in method.model_fields_set:
        method = method.model_copy(update={"verify": 1})
    return settings.model_copy(update={"method": method})


def _learning_rate_share(recipe: TuneRecipe, corpus_pairs: int) -> float:
    """Return the share of the usual rate. The less the data can teach a model, the less the model should move."""
    if not recipe.family.from_scratch:
        return 1 / 2 if recipe.tuning.lora else 1 / 5
    if recipe.harden:  # it is to translate clean text as before
        return 1 / 2
    by_size = min(max(math.sqrt(corpus_pairs / 10_000), 1 / 2), 1)
    return by_size / 2 if _continues_training(recipe) else by_size


def _continues_training(recipe: TuneRecipe) -> bool:
    """Return whether it replays the data of a model that was trained here. Training's optimiser then forgets least."""
    return bool(recipe.tuning.replayed) and recipe.family.from_scratch
