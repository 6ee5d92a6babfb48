"""What an agent earns, whether it replaces tokens or shifts embeddings, and whether it attacks or improves."""

from dataclasses import dataclass

from tolmach.ml.attacks.learned.settings import ActorCritic, Agent


@dataclass(frozen=True)
class Rewards:
    """A plausibility is how sure the discriminator is that a source is real. It and BLEU go from 0 to 1."""

    method: Agent

    def is_caught(self, plausibility: float) -> bool:
        return plausibility < self.method.discriminator.caught_below

    def of_step(self, plausibility: float, edited: bool) -> float:
        method = self.method
        if self.is_caught(plausibility):
            return -1.0 if isinstance(method, ActorCritic) else -method.final_reward * (1 - plausibility)
        cost = method.edit_cost if edited and isinstance(method, ActorCritic) else 0
        return method.survival_reward * plausibility - cost

    def achievement(self, clean_bleu: float, bleu: float) -> float:
        """The last step earns `final_reward` times this. It is negative for the opposite of the goal."""
        if self.method.goal == "improve" and not isinstance(self.method, ActorCritic):
            return bleu - clean_bleu
        decrease = max((clean_bleu - bleu) / clean_bleu, -1.0) if clean_bleu else 0.0
        return decrease if self.method.goal == "attack" else -decrease
