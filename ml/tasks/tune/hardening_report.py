"""The report of a hardening, which the job's children make.

The controls repeat the tuning on clean sources and on random substitutions, to show what the attack itself has taught.
The base, the hardened model and the controls are then each attacked anew, and with the base's attacked sentences.
"""

from collections.abc import Mapping

from tolmach.ml.attacks.settings import Control, HardenSettings, Noise, RandomSubstitution, ReplayedAttack
from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.data.corpora.screening import Screening
from tolmach.ml.tasks.attack.children import matched_attacks
from tolmach.ml.tasks.attack.recipe import Method
from tolmach.ml.tasks.catalog import Catalog, StoredCheckpoint, StoredJob
from tolmach.ml.tasks.gate.exposure import exposure_of
from tolmach.ml.tasks.parent import ParentJob, ensure_child, fail_if_any_failed
from tolmach.ml.tasks.tune.recipe import TuneRecipe
from tolmach.ml.tasks.tune.result import HardeningReport, HardeningRow

MIN_REPORT_SENTENCES = 1


def advance_report(settings: HardenSettings, recipe: TuneRecipe, parent: ParentJob) -> bool:
    """Start the report's children, and once they have ended, add it to the job's result. Return whether it has."""
    method = settings.attack or settings.method
    updates = resolved_value(parent.job.result)["updates"]
    controls = {}
    for control in settings.controls:
        control_recipe = _control_recipe(recipe, settings, control, updates)
        controls[f"{control}_control"] = ensure_child(parent, {"control": control}, control_recipe)
    checkpoints = {"hardened": _best_checkpoint(parent.job, parent.catalog)}
    for role, job in controls.items():
        if job.state == "succeeded":
            checkpoints[role] = _control_checkpoint(job, parent.catalog)
    tuned_models = {role: f"{recipe.name}@{checkpoint.id}" for role, checkpoint in checkpoints.items()}

    attacks = _ensure_attacks({"base": recipe.base} | tuned_models, method, recipe, parent)
    replays = {}
    # Noise does not look at the model, so a replay of the base's sentences would be the same attack again.
    if attacks["base"].state == "succeeded" and not isinstance(method, Noise):
        replays = _ensure_attacks(tuned_models, ReplayedAttack(kind="replay", job=attacks["base"].id), recipe, parent)

    all_attacks = [*attacks.values(), *replays.values()]
    if not all(child.has_ended for child in [*controls.values(), *all_attacks]):
        return False
    if fail_if_any_failed(parent, list(controls.values()), "The report's control"):
        return False
    if fail_if_any_failed(parent, all_attacks, "The report's attack"):
        return False

    sentence_counts: dict[str, object] = {}  # which are the same in every attack
    for attack in attacks.values():
        result = attack.result or {}
        sentence_counts |= {key: result[key] for key in ("sentences", "left_out") if key in result}
    rows = _make_rows(attacks, replays, checkpoints)
    report = HardeningReport.model_validate(
        {"corpus": recipe.report_corpus, **sentence_counts, "attack": method.model_dump(), "models": rows}
    )
    parent.add_to_result({"hardening": report.to_json()})
    return True


def report_screening(recipe: TuneRecipe, parent: StoredJob, child: StoredJob, catalog: Catalog) -> Screening | None:
    """Return what an attack of the report must leave out of its test corpus, or None for any other child."""
    if "attacks" not in child.role or not parent.splits_validation:
        return None
    return Screening(exposure=exposure_of(recipe, [], catalog), min_sentences=MIN_REPORT_SENTENCES)


def _control_recipe(recipe: TuneRecipe, settings: HardenSettings, control: Control, updates: int) -> TuneRecipe:
    """Return the hardening's resolved recipe for as many updates, on clean data or on random substitutions."""
    harden = None
    if control == "random":
        harden = settings.model_copy(update={"method": RandomSubstitution()}).model_dump()
    return recipe.with_values(
        {
            "training.max_minutes": None,
            "training.max_epochs": None,
            "training.early_stopping": None,
            "training.max_updates": updates,
            "gate": None,
            "harden": harden,
        }
    )


def _best_checkpoint(job: StoredJob, catalog: Catalog) -> StoredCheckpoint:
    (best,) = [checkpoint for checkpoint in catalog.checkpoints(job.id) if checkpoint.best]
    return best


def _control_checkpoint(job: StoredJob, catalog: Catalog) -> StoredCheckpoint:
    """Return a control's best checkpoint, or its last if the best is its start, which is only the base again."""
    best = _best_checkpoint(job, catalog)
    if best.step > 0:
        return best
    return [checkpoint for checkpoint in catalog.checkpoints(job.id) if not checkpoint.averaged][-1]


def _ensure_attacks(
    victims: Mapping[str, str], method: Method, recipe: TuneRecipe, parent: ParentJob
) -> dict[str, StoredJob]:
    """Return the attack by this method on each model, by the model's role. Start those that do not exist."""
    recipes = matched_attacks(victims, recipe.report_corpus, method, recipe, parent.catalog)
    return {
        role: ensure_child(parent, {"attacks": role, "method": method.kind}, attack) for role, attack in recipes.items()
    }


def _make_rows(
    attacks: Mapping[str, StoredJob], replays: Mapping[str, StoredJob], checkpoints: Mapping[str, StoredCheckpoint]
) -> dict[str, HardeningRow]:
    """Return a row for each model whose attack has succeeded, by the model's role."""
    rows = {}
    for role, attack in attacks.items():
        if attack.state != "succeeded":
            continue
        row = HardeningRow.model_validate(resolved_value(attack.result) | {"job": attack.id})
        rows[role] = row
        replay = replays.get(role)
        if replay and replay.result:
            row.replayed = replay.result["attacked"]
        if role in checkpoints:
            row.step = checkpoints[role].step
            if "base" in rows:
                _compare_with_base(row, rows["base"])
    return rows


def _compare_with_base(row: HardeningRow, base: HardeningRow) -> None:
    """Fill in what a tuned model has won back under attack, and what it has paid for that on clean text."""
    lost = base.clean["bleu"] - base.attacked["bleu"]
    gained = row.attacked["bleu"] - base.attacked["bleu"]
    row.won_back = gained / lost if lost > 0 else None
    row.clean_cost = base.clean["bleu"] - row.clean["bleu"]
