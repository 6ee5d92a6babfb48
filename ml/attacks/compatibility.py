"""Whether a method of attack, or a trained agent, can be used on a model. The API asks too, so this needs no torch."""

from pydantic import BaseModel, Field, ValidationError

from tolmach.ml.attacks.agents.settings import AgentMethod, SoftActorCritic
from tolmach.ml.core.errors import InputError
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.training.checkpoints.checkpoint import RECIPE, TOKENIZER, Checkpoint

_METHODS_WITHOUT_GRADIENTS = ("noise", "random", "actor_critic", "trained", "replay")


class _StoredAgent(BaseModel):
    """The part of an agent's stored recipe that describes the agent."""

    method: AgentMethod = Field(discriminator="kind")


def require_attackable(method_kind: str, victim: ModelCheckpoint) -> None:
    """Raise `InputError` unless the method of this kind can attack the model."""
    family = victim.family
    if not family.translates:
        raise InputError("A language model has no source to attack. Name a translation model.")
    if victim.config.fields:
        raise InputError(
            "An attack edits a sentence, so it cannot attack a model that reads several fields. Name a model that "
            "reads plain text."
        )
    if not family.differentiable and method_kind not in _METHODS_WITHOUT_GRADIENTS:
        raise InputError(
            f"The method {method_kind} works through a model's embeddings, which the family {family.name} "
            f"does not allow. These can attack it: {', '.join(_METHODS_WITHOUT_GRADIENTS)}."
        )


def read_agent_method(stored: Checkpoint, victim: ModelCheckpoint, for_text: bool = False) -> AgentMethod:
    """Return the settings of the agent in the checkpoint `stored`.

    Raise `InputError` if there is no agent, if it cannot attack the victim, or if `for_text` and it makes no text.
    """
    try:
        method = _StoredAgent.model_validate_json(stored.verified(RECIPE).read_bytes()).method
    except ValidationError:
        raise InputError(
            f"{stored.folder.name} is not the checkpoint of an attack that has trained an agent."
        ) from None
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
    require_attackable(method.kind, victim)
    return method
