"""The automatic choices in which a tuning differs from a run from scratch. Those about replay are in `replay.py`."""

import math

from tolmach.ml.attacks.settings import GradientSearch, HardenSettings
from tolmach.ml.core.settings import with_defaults
from tolmach.ml.tasks.train.defaults import RunFacts, RunProfile, resolve_run
from tolmach.ml.tasks.tune.recipe import TuneRecipe
from tolmach.ml.training.optimization.settings import Adam, Muon


def resolve_tuning(recipe: TuneRecipe, facts: RunFacts) -> TuneRecipe:
    """Return a `tune` recipe, which has inherited from its base, with every automatic choice made.

    A resolved recipe comes back unchanged.
    """
    if recipe.harden:
        recipe = recipe.model_copy(update={"harden": _resolve_hardening(recipe.harden)})
    profile = RunProfile(
        # Under replay, Muon forgets least. A caption model that was tuned on Tatoeba scored 21.4 BLEU there and kept
        # 40.7 on captions. With AdamW it had 22.3 and 38.8, or at half the rate 20.4 and 40.4.
        optimizer=Muon() if _continues_training(recipe) else Adam(),
        learning_rate_share=_choose_learning_rate_share(recipe, facts.corpus_pairs),
        warmup_updates=50,  # the whole run may have only 100 updates
        is_short=True,
        reinitialized=recipe.tuning.reinitialize,
    )
    return resolve_run(recipe, facts, profile)


def _resolve_hardening(settings: HardenSettings) -> HardenSettings:
    """Return the settings with the report's attack named, and any gradient search made fast enough to train on."""
    settings = with_defaults(settings, attack=settings.method)
    method = settings.method
    # Verifying candidates would make an update ten times slower, so by default only the report's attack does that.
    if isinstance(method, GradientSearch) and "verify" not in method.model_fields_set:
        method = method.model_copy(update={"verify": 1})
    return settings.model_copy(update={"method": method})


def _continues_training(recipe: TuneRecipe) -> bool:
    """Return whether the tuning replays the data of a model that Tolmach has trained from scratch."""
    return bool(recipe.tuning.replayed) and recipe.family.from_scratch


def _choose_learning_rate_share(recipe: TuneRecipe, corpus_pairs: int) -> float:
    """Return the tuning's learning rate as a share of the rate of a run from scratch."""
    if not recipe.family.from_scratch:  # nothing can be replayed to such a model, so its own weights must move little
        return 1 / 2 if recipe.tuning.lora else 1 / 5
    if recipe.harden:  # the model is to translate clean text as before
        return 1 / 2
    # The less the data can teach a model, the less the model should move.
    share = min(max(math.sqrt(corpus_pairs / 10_000), 1 / 2), 1)
    return share / 2 if _continues_training(recipe) else share
