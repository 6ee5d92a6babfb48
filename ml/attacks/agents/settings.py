"""The attack methods that learn. Where a default is not the published one, docs/attack-agents.md says why."""

from typing import Any, Literal

from pydantic import Field, model_validator

from tolmach.ml.attacks.settings import Candidates
from tolmach.ml.core.settings import Integer, Number, Settings
from tolmach.ml.training.optimization.settings import Share, Updates


class DiscriminatorSettings(Settings):
    """The network that tells edited sources from real ones, and its rounds of training."""

    every: Updates = 150
    """Updates of the agent between rounds."""
    max_steps: Updates = 50
    """In one round."""
    bound: Share = 0.65
    """A round ends once its accuracy is higher."""
    converged_bound: Share = 0.53
    """A round that ends below this has been fooled."""
    patience: Updates = 10
    """Such rounds in a row that end the training."""
    caught_below: Share = 0.2
    """An episode ends once the discriminator is less sure than this that the source is real."""
    learning_rate: Number = Field(1e-3, gt=0, le=10)
    """Of its own optimiser."""
    dropout: Number = Field(0.2, ge=0, le=0.9)
    """Share of its last states that is dropped in training."""


class ScorerSettings(DiscriminatorSettings):
    """That of embeddings. Its bounds are on the contrast ratio."""

    every: Updates = 25
    """Updates of the agent between rounds."""
    max_steps: Updates = 10
    """In one round."""
    bound: Share = 0.8
    """A round ends once its contrast ratio is higher."""
    caught_below: Share = 0.5
    """An episode ends once the scorer gives the source less than this."""
    learning_rate: Number = Field(3e-4, gt=0, le=10)
    """Of its own optimiser."""


class AgentCandidates(Candidates):
    neighbours: Literal["close", "all"] = "all"
    """Of its 11 nearest: those closer than the mean of all such distances, or all."""


class _Agent(Settings):
    kind: str
    goal: Literal["attack", "improve"] = "attack"
    """`improve` rewards better translations."""
    width: Integer = Field(64, ge=4, le=2048)
    """Of the agent's and the discriminator's states."""
    window: Literal["ordered", "sum"] = "ordered"
    """How the agent reads a token and the two beside it."""
    discount: Share = 0.99
    """What a reward one step later is worth."""
    survival_reward: Number = Field(0.5, ge=0, le=1000)
    """For each step at which it is not caught, times how sure the discriminator is that the source is real."""
    final_reward: Number = Field(10, ge=0, le=1000)
    """At the last token, times the change in the translation's BLEU."""
    beam_size: Integer = Field(1, ge=1, le=32)
    """Of the translations behind rewards."""
    optimizer: Literal["adam", "adafactor"] = "adam"
    """The agent's."""
    learning_rate: Number = Field(0.002, gt=0, le=10)
    """For 100 steps. It then falls with the root of the step's number."""


class ActorCritic(_Agent):
    """An agent that learns which tokens to replace."""

    kind: Literal["actor_critic"]
    discount: Share = 1
    """What a reward one step later is worth."""
    survival_reward: Number = Field(0.1, ge=0, le=1000)
    """For each step at which it is not caught, times how sure the discriminator is that the source is real."""
    edit_cost: Number = Field(0.6, ge=0, le=1000)
    """Taken from the reward for each replacement. The higher it is, the fewer and the more telling the edits.
    To improve, the default is 0, because gains are small."""
    candidates: AgentCandidates = AgentCandidates()
    """To improve, it never makes a typo."""
    rollout_choice: Literal["nearest", "uniform"] = "nearest"
    """Among a token's candidates, in training. Once trained, it takes the nearest."""
    rollout_steps: Integer = Field(64, ge=1, le=1024)
    """After so many steps, a return is cut and the critic's estimate stands for the rest."""
    gae_lambda: Number = Field(1, ge=0, le=1)
    """How far an advantage rests on later rewards, and not on the critic's estimates."""
    entropy_weight: Number = Field(0.15, ge=0, le=100)
    """Of the bonus that keeps the agent exploring."""
    value_weight: Number = Field(0.5, ge=0, le=100)
    """Of the critic's loss."""
    dropout: Number = Field(0.2, ge=0, le=0.9)
    """Share of the agent's last states that is dropped in training."""
    discriminator: DiscriminatorSettings = DiscriminatorSettings()

    @model_validator(mode="before")
    @classmethod
    def _improving_is_free(cls, data: Any) -> Any:
        return {"edit_cost": 0} | data if isinstance(data, dict) and data.get("goal") == "improve" else data

    @property
    def candidates_in_use(self) -> Candidates:
        return self.candidates.model_copy(update={"typos": "never"}) if self.goal == "improve" else self.candidates


class SoftActorCritic(_Agent):
    """An agent that learns to shift the source's embeddings."""

    kind: Literal["soft_actor_critic"]
    radius: Number = Field(0.6, gt=0, le=10)
    """The longest shift of a token, in mean distances between near neighbours."""
    guidance: Number = Field(20, ge=0, le=1000)
    """Weight of a loss that turns the critic's slope towards the gradients of the model and the scorer."""
    perturbed_starts: bool = False
    """Whether half of the episodes start from a sentence that the actor has shifted already."""
    replay_size: Integer = Field(3000, ge=1, le=10_000_000)
    """Steps to remember."""
    replay_batch: Integer = Field(64, ge=1, le=100_000)
    """Steps to learn from at once."""
    replays: Integer = Field(6, ge=1, le=1000)
    """Such batches in each update."""
    actor_every: Integer = Field(2, ge=1, le=1000)
    """The actor and the temperature learn from every so many of them."""
    target_rate: Number = Field(0.02, ge=0, le=1)
    """How far the critic's target copy moves after each."""
    temperature: Number = Field(3e-4, gt=0, le=100)
    """At the start."""
    temperature_learning_rate: Number = Field(1e-4, ge=0, le=10)
    """How fast the temperature adapts."""
    discriminator: ScorerSettings = ScorerSettings()


AgentMethod = ActorCritic | SoftActorCritic


class AgentTraining(Settings):
    """The budget of a method that learns."""

    max_minutes: Number | None = Field(None, gt=0, le=525_600)
    """Across attempts, without the final test. Of several limits, the first reached counts."""
    max_updates: Updates | None = None
    """Batches of episodes. Automatic, when there is no limit at all: 450, or 100 in embedding space."""
    batch_sentences: Integer | None = Field(None, ge=2, le=10_000)
    """Episodes in each process's batch. Automatic: 50, or 24 in embedding space."""
    max_sentences: Integer = Field(5000, ge=1, le=1_000_000)
    """A sample of `data.train`. The smaller it is, the more often a clean translation is known already."""
    max_length: Integer = Field(64, ge=2, le=1024)
    """Sentences with more tokens are left out."""
    checkpoint_every: Updates | None = None
    """Updates between checkpoints."""
    checkpoint_minutes: Number = Field(5, gt=0, le=525_600)
    """The longest time between checkpoints."""

    def filled(self, method: AgentMethod) -> "AgentTraining":
        updates, sentences = (450, 50) if isinstance(method, ActorCritic) else (100, 24)
        budget = {} if self.max_minutes or self.max_updates else {"max_updates": updates}
        return self.model_copy(update=budget | {"batch_sentences": self.batch_sentences or sentences})
