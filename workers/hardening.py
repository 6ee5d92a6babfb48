"""The report of a hardening: its base, its result and its controls, each under an attack of its own."""

from sqlalchemy.orm import Session

from tolmach.ml.recipes.attack import Method
from tolmach.ml.recipes.attack_methods import Noise, RandomSubstitution, Replay
from tolmach.ml.recipes.hardening import Control, HardenSettings
from tolmach.ml.recipes.recipe import TuneRecipe
from tolmach.store import checkpoints, jobs
from tolmach.store.tables import Document, Job
from tolmach.workers.children import attack_on, child_for, fail_with

_FIGURES = ("clean", "attacked", "corpus_decrease", "source_chrf", "edit_rate", "success_rate", "warnings")


def advance_hardening(db: Session, job: Job, recipe: TuneRecipe, settings: HardenSettings) -> Document | None:
    """The report, once there is one. It lacks any model whose jobs were cancelled."""
    corpus, method = settings.test or recipe.data.valid or "", settings.attack or settings.method

    def attack(role: str, model: str, method: Method) -> Job:
        role_fields = {"attacks": role, "method": method.kind}
        return child_for(db, job, role_fields, attack_on(model, corpus, method, job, recipe.resources))

    controls = {
        f"{kind}_control": child_for(db, job, {"control": kind}, _control(recipe, settings, kind, job))
        for kind in settings.controls
    }
    tuned = {"hardened": job} | {role: child for role, child in controls.items() if child.state == "succeeded"}
    named = {"base": recipe.base} | {role: _best_of(db, maker) for role, maker in tuned.items()}
    fresh, replays = {role: attack(role, model, method) for role, model in named.items()}, {}
    # Noise does not look at the model, so the base's sentences would be the same again.
    if fresh["base"].state == "succeeded" and not isinstance(method, Noise):
        replays = {role: attack(role, named[role], Replay(kind="replay", job=fresh["base"].id)) for role in tuned}
    children = [*controls.values(), *fresh.values(), *replays.values()]
    if any(child.state not in jobs.ENDED for child in children) or fail_with(db, job, children, "The report's"):
        return None

    rows = {role: _row(child, replays.get(role)) for role, child in fresh.items() if child.state == "succeeded"}
    for role in tuned.keys() & rows.keys() if "base" in rows else ():
        rows[role] |= _against_base(rows[role], rows["base"])
    return {"corpus": corpus, "attack": method.model_dump(), "models": rows}


def _control(recipe: TuneRecipe, settings: HardenSettings, kind: Control, job: Job) -> TuneRecipe:
    """The resolved recipe, for as many updates as the hardening made."""
    unlimited = dict.fromkeys(["max_minutes", "max_epochs", "early_stopping"])
    budget = {
        f"training.{name}": value
        for name, value in (unlimited | {"max_updates": (job.result or {})["updates"]}).items()
    }
    random = settings.model_copy(update={"method": RandomSubstitution()}).model_dump()
    return recipe.with_values(budget | {"gate": None, "harden": random if kind == "random" else None})


def _best_of(db: Session, maker: Job) -> str:
    (best,) = [checkpoint for checkpoint in checkpoints.in_use(db, maker.id) if checkpoint.best]
    return f"{maker.name}@{best.id}"


def _row(attack: Job, replay: Job | None) -> Document:
    result = attack.result or {}
    row = {"model": result["model"], "attack": attack.id} | {name: result[name] for name in _FIGURES}
    if by_kind := result.get("by_kind"):
        row["by_kind"] = {kind: figures["attacked"] for kind, figures in by_kind.items()}
    if replay and replay.result:
        row["replayed"] = replay.result["attacked"]
    return row


def _against_base(row: Document, base: Document) -> Document:
    lost, gained = base["clean"]["bleu"] - base["attacked"]["bleu"], row["attacked"]["bleu"] - base["attacked"]["bleu"]
    return {"won_back": gained / lost if lost > 0 else None, "clean_cost": base["clean"]["bleu"] - row["clean"]["bleu"]}
