"""The automatic choices. A resolved recipe records them, so they may improve between releases."""

import math
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from tolmach.ml.corpora.stored import Languages
from tolmach.ml.recipes.base import Settings, resolved
from tolmach.ml.recipes.model import Preset, TransformerSettings
from tolmach.ml.recipes.recipe import Recipe
from tolmach.ml.recipes.training import TrainingSettings

S = TypeVar("S", bound=Settings)


@dataclass(frozen=True)
class Circumstances:
    """What the choices depend on."""

    device: Literal["cpu", "cuda"]
    languages: Languages
    corpus_pairs: int
    epoch_tokens: int  # the mean of both sides
    length_ratio: float  # the output bound that nearly all training pairs fit


def vocabulary_size(recipe: Recipe, corpus_pairs: int) -> int:
    automatic = 8_000 if corpus_pairs < 200_000 else 16_000 if corpus_pairs < 2_000_000 else 32_000
    return recipe.tokenizer.vocabulary_size or automatic


def resolve(recipe: Recipe, given: Circumstances) -> Recipe:
    """Fill in all that the recipe leaves open. A resolved recipe comes back unchanged."""
    model = recipe.model.filled(_preset(given))
    size = None if recipe.tokenizer.reuse else vocabulary_size(recipe, given.corpus_pairs)
    device = given.device if recipe.resources.device == "auto" else recipe.resources.device
    return recipe.model_copy(
        update={
            "data": _fill(
                recipe.data,
                source_language=given.languages.source,
                target_language=given.languages.target,
                held_out_pairs=recipe.data.pairs_to_hold_out(given.corpus_pairs) or None,
            ),
            "tokenizer": _fill(recipe.tokenizer, vocabulary_size=size),
            "model": model,
            "training": _training(recipe.training, model, given),
            "decoding": _fill(recipe.decoding, max_length_ratio=max(2.0, math.ceil(given.length_ratio * 10) / 10)),
            "resources": recipe.resources.model_copy(update={"device": device}),
        }
    )


def _preset(given: Circumstances) -> Preset:
    if given.device == "cpu" or given.corpus_pairs < 100_000:
        return "tiny"
    return "small" if given.corpus_pairs < 1_000_000 else "base"


def _training(training: TrainingSettings, model: TransformerSettings, given: Circumstances) -> TrainingSettings:
    width = resolved(model.width)
    # Wider models need smaller steps, and post-norm ones diverge unless they start gently.
    rate = 2e-3 * math.sqrt(256 / width) / (2 if model.norm == "post" else 1)
    training = _fill(
        training,
        batch_tokens=1_000 if given.device == "cpu" else 4_000 if width <= 256 else 8_000,
        learning_rate=float(f"{rate:.2g}"),
        warmup_updates=300 if width <= 256 and model.norm == "pre" else 2_000,
    )
    epoch_updates = math.ceil(given.epoch_tokens / resolved(training.batch_tokens))
    if not (training.max_minutes or training.max_updates or training.max_epochs):
        training = _fill(training, max_updates=min(max(30 * epoch_updates, 500), 200_000))
    if training.validate_every:
        return training
    # About one validation in 10 minutes or 1,000 updates, by the limit that allows the fewest.
    limits = [
        (training.max_minutes, 1 / 10),
        (training.max_updates, 1e-3),
        (training.max_epochs, epoch_updates / 1e3),
    ]
    count = min(limit * per_unit for limit, per_unit in limits if limit)
    return _fill(training, num_validations=min(max(4, math.ceil(count)), 100))


def _fill(settings: S, **choices: Any) -> S:
    return settings.model_copy(update={k: v for k, v in choices.items() if getattr(settings, k) is None})
