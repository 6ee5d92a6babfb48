"""How far an agent's training has come. A checkpoint stores this."""

from pydantic import BaseModel

from tolmach.ml.attacks.agents.learner import DiscriminatorScores
from tolmach.ml.attacks.agents.settings import AgentTraining, DiscriminatorSettings

_EDITS_IN_EARNEST = 0.25  # the share of sentences


class AgentProgress(BaseModel):
    step: int = 0  # updates of the agent
    seconds: float = 0.0
    fraction: float = 0.0
    stop_reason: str | None = None
    rounds: int = 0  # that the discriminator has finished
    round_step: int = 0  # within the one under way
    trust: float = 0.5  # its last score
    fooled_rounds: int = 0  # in a row
    unreported: list[dict[str, float]] = []  # since the last point of the curves
    reward: float = 0.0  # at that point

    def round_due(self, settings: DiscriminatorSettings) -> bool:
        """Not near the end. A round teaches the agent's favourite edits, and it needs time to find others."""
        if self.rounds * settings.every > self.step:
            return False
        return self.step == 0 or round(self.step / self.fraction) - self.step >= settings.every

    def end_round(self, detection: DiscriminatorScores, settings: DiscriminatorSettings) -> None:
        self.rounds, self.round_step, self.trust = self.rounds + 1, 0, detection.score
        # An agent that edits nothing also keeps the discriminator at chance, and has not learned.
        fooled = detection.score < settings.converged_bound and detection.edited_share >= _EDITS_IN_EARNEST
        self.fooled_rounds = self.fooled_rounds + 1 if fooled else 0
        if self.fooled_rounds >= settings.patience:
            self.stop_reason, self.fraction = "converged", 1.0

    def end_update(self, seconds: float, budget: AgentTraining) -> None:
        self.step, self.seconds = self.step + 1, seconds
        shares = {
            "max_updates": self.step / budget.max_updates if budget.max_updates else 0,
            "max_minutes": seconds / 60 / budget.max_minutes if budget.max_minutes else 0,
        }
        self.fraction = min(1.0, max(shares.values()))
        if self.fraction == 1:
            self.stop_reason = max(shares, key=shares.__getitem__)
