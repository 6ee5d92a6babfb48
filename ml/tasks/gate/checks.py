"""The checks of a gate at submission. Its mistakes would otherwise show only after the training."""

from typing import Any

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import errors_at
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.signature import ModelSignature
from tolmach.ml.data.corpora.screening import MIN_GATE_SENTENCES
from tolmach.ml.tasks.attack.checks import check_method
from tolmach.ml.tasks.catalog import Catalog, Installation, StoredModel
from tolmach.ml.tasks.checks import check_test_corpus, is_always_raw
from tolmach.ml.tasks.gate.exposure import exposure_of, require_unseen
from tolmach.ml.tasks.gate.settings import GateSettings
from tolmach.ml.tasks.recipe import JobRecipe
from tolmach.ml.tasks.train.checks import NEW_MODEL, ValidatedRecipe


def check_gate(
    gate: GateSettings, recipe: JobRecipe, training: ValidatedRecipe[Any], installation: Installation
) -> None:
    """Refuse a gate that could not measure both the new model and its opponent, or only on too few sentences.

    `recipe` is the one that has the gate, and `training` is what makes its model: itself, or a sweep's trial.
    """
    bases = [installation.model(reference).pinned for reference in recipe.used_for("base")]
    reference = installation.opponent(recipe.name, bases[0] if bases else None)
    opponent = installation.model(reference) if reference else None

    directions = _check_corpora(gate, training.signature, opponent, installation)
    if gate.needs_pipeline:
        with errors_at(f"gate.{gate.pipeline_field}"):
            gate.validate_model(NEW_MODEL, training.will_be_raw())
            if opponent:
                gate.validate_model(opponent.label, is_always_raw(opponent))
            if gate.glossary:
                for path in gate.evaluated_corpora():
                    installation.pin_glossary("gate.glossary", gate.glossary, directions[path])
    if gate.memory:
        with errors_at("gate.memory"):
            for path in gate.evaluated_corpora():
                installation.memory(gate.memory, directions[path])
    _check_attacks(gate, training, opponent, installation)

    exposure = exposure_of(recipe, [opponent.pinned] if opponent else [], installation)
    for path, name in gate.corpora().items():
        with errors_at(path):
            require_unseen(name, installation.corpus_folder(name), directions[path], exposure, MIN_GATE_SENTENCES)


def _check_corpora(
    gate: GateSettings, signature: ModelSignature, opponent: StoredModel | None, catalog: Catalog
) -> dict[str, LanguagePair]:
    """Refuse a corpus that either model cannot translate. Return the direction of each corpus, by its path."""
    candidate = {NEW_MODEL: signature}
    opponents = {opponent.label: opponent.signature} if opponent else {}
    # The first model chooses the direction. A new model that has only one must be measured in that.
    models = candidate | opponents if len(signature.directions) == 1 else opponents | candidate
    return {path: check_test_corpus(catalog, path, name, models) for path, name in gate.corpora().items()}


def _check_attacks(
    gate: GateSettings, training: ValidatedRecipe[Any], opponent: StoredModel | None, catalog: Catalog
) -> None:
    """Refuse an entry of `withstands` whose method cannot attack both models."""
    victims = [training.recipe.tokenizer_from]  # which stands in for the new model, whose vocabulary it has
    if opponent:
        victims.append(opponent.pinned)
    for index, robustness in enumerate(gate.withstands):
        with errors_at(f"gate.withstands.{index}.method"):
            if training.signature.fields:
                raise InputError("An attack edits a sentence, so it cannot attack a model of several fields.")
            for victim in victims:
                check_method(catalog, robustness.method, victim, for_text=True)
