"""Whether the checkpoint of an attack's agent can be used on a model. Nothing here needs torch."""

from pydantic import ValidationError

from tolmach.ml.attacks.agents.settings import AgentMethod, SoftActorCritic
from tolmach.ml.core.errors import InputError
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.tasks.attack.recipe import AttackRecipe, require_workable
from tolmach.ml.training.checkpoints.checkpoint import RECIPE, TOKENIZER, Checkpoint


def read_agent_method(stored: Checkpoint, victim: ModelCheckpoint, for_text: bool = False) -> AgentMethod:
    """The method that it was trained by. Refuses a model that it cannot attack."""
    try:
        method = AttackRecipe.model_validate_json(stored.verified(RECIPE).read_bytes()).method
    except ValidationError:
        method = None
    if not isinstance(method, AgentMethod):
        raise InputError(f"{stored.folder.name} is not the checkpoint of an attack that has trained an agent.")
    if stored.manifest.sha256[TOKENIZER] != victim.manifest.sha256[TOKENIZER]:
        raise InputError(
            "That attacker learned on a model with another vocabulary. Train one on this model, or use a method "
            "that needs no training: noise, random, gradient."
        )
    if for_text and isinstance(method, SoftActorCritic):
        raise InputError(
            "That agent shifts embeddings, and makes no text. Use noise, random, gradient, or an attacker that "
            "actor_critic has trained."
        )
    require_workable(method.kind, victim)
    return method
