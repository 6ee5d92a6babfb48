"""The report of a hardening: its base, its result and its controls, each under an attack of its own."""

from collections.abc import Collection

from sqlalchemy.orm import Session

from tolmach.ml.attacks.settings import Control, HardenSettings, Noise, RandomSubstitution, ReplayedAttack
from tolmach.ml.tasks.attack.recipe import Method
from tolmach.ml.tasks.tune.recipe import TuneRecipe
from tolmach.store.job import jobs
from tolmach.store.model import checkpoints
from tolmach.store.tables import Checkpoint, Job, JsonObject
from tolmach.workers.children import child_for, fail_with, like_attacks

_FIGURES = (
    "model",
    "clean",
    "attacked",
    "corpus_decrease",
    "source_chrf",
    "edit_rate",
    "by_kind",
    "served",
    "warnings",
)


def advance_hardening(db: Session, job: Job, recipe: TuneRecipe, settings: HardenSettings) -> JsonObject | None:
    """The report, once there is one. It lacks any model whose jobs were cancelled."""
    corpus, method = recipe.report_corpus, settings.attack or settings.method

    controls = {
        f"{kind}_control": child_for(db, job, {"control": kind}, _control(recipe, settings, kind, job))
        for kind in settings.controls
    }
    makers = {"hardened": job} | {role: child for role, child in controls.items() if child.state == "succeeded"}
    tuned = {role: _checkpoint_of(db, maker, is_control=maker is not job) for role, maker in makers.items()}
    named = {"base": recipe.base} | {role: f"{job.name}@{checkpoint.id}" for role, checkpoint in tuned.items()}

    def attack(roles: Collection[str], method: Method) -> dict[str, Job]:
        recipes = like_attacks(db, [named[role] for role in roles], corpus, method, job, recipe.resources)
        return {
            role: child_for(db, job, {"attacks": role, "method": method.kind}, own)
            for role, own in zip(roles, recipes, strict=True)
        }

    fresh, replays = attack(named, method), {}
    # Noise does not look at the model, so the base's sentences would be the same again.
    if fresh["base"].state == "succeeded" and not isinstance(method, Noise):
        replays = attack(tuned, ReplayedAttack(kind="replay", job=fresh["base"].id))
    children = [*controls.values(), *fresh.values(), *replays.values()]
    if any(child.state not in jobs.ENDED for child in children) or fail_with(db, job, children, "The report's"):
        return None

    rows = {role: _row(child, replays.get(role)) for role, child in fresh.items() if child.state == "succeeded"}
    for role in tuned.keys() & rows.keys():
        rows[role] |= {"step": tuned[role].step} | (_against_base(rows[role], rows["base"]) if "base" in rows else {})
    results = [child.result or {} for child in fresh.values()]
    judged: JsonObject = {
        name: result[name] for result in results for name in ("sentences", "left_out") if name in result
    }
    return {"corpus": corpus, **judged, "attack": method.model_dump(), "models": rows}


def _control(recipe: TuneRecipe, settings: HardenSettings, kind: Control, job: Job) -> TuneRecipe:
    """The resolved recipe, for as many updates as the hardening made."""
    unlimited = dict.fromkeys(["max_minutes", "max_epochs", "early_stopping"])
    budget = {
        f"training.{name}": value
        for name, value in (unlimited | {"max_updates": (job.result or {})["updates"]}).items()
    }
    random = settings.model_copy(update={"method": RandomSubstitution()}).model_dump()
    return recipe.with_values(budget | {"gate": None, "harden": random if kind == "random" else None})


def _checkpoint_of(db: Session, maker: Job, is_control: bool) -> Checkpoint:
    """Its best. But a control that has not beaten its start must not stand in the report as the base again."""
    held = checkpoints.in_use(db, maker.id)
    (best,) = [checkpoint for checkpoint in held if checkpoint.best]
    return [checkpoint for checkpoint in held if not checkpoint.averaged][-1] if is_control and not best.step else best


def _row(attack: Job, replay: Job | None) -> JsonObject:
    result = attack.result or {}
    row = {"job": attack.id} | {name: result[name] for name in _FIGURES if name in result}
    if replay and replay.result:
        row["replayed"] = replay.result["attacked"]
    return row


def _against_base(row: JsonObject, base: JsonObject) -> JsonObject:
    lost, gained = base["clean"]["bleu"] - base["attacked"]["bleu"], row["attacked"]["bleu"] - base["attacked"]["bleu"]
    return {"won_back": gained / lost if lost > 0 else None, "clean_cost": base["clean"]["bleu"] - row["clean"]["bleu"]}
