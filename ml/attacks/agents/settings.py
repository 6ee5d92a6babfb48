"""The settings of the attacks that learn. Where a default is not the published one, the manual says why."""

from typing import Any, Literal

from pydantic import Field, model_validator

from tolmach.ml.attacks.settings import Candidates
from tolmach.ml.core.settings import Integer, Number, Settings
from tolmach.ml.training.optimization.settings import Share, Updates


class DiscriminatorSettings(Settings):
    """The network that tells edited sources from real ones, and the rounds in which it is trained."""

    every: Updates = 150
    """The number of the agent's updates between two rounds of the discriminator's training."""
    max_steps: Updates = 50
    """The most steps that the discriminator takes in one round."""
    bound: Share = 0.65
    """A round ends early once the discriminator's accuracy is above this."""
    converged_bound: Share = 0.53
    """The discriminator counts as fooled if its score at the end of a round is below this."""
    patience: Updates = 10
    """The training ends once the discriminator has been fooled in this many rounds in a row."""
    caught_below: Share = 0.2
    """An episode ends once the discriminator is less sure than this that the source is real."""
    learning_rate: Number = Field(1e-3, gt=0, le=10)
    """The discriminator's learning rate."""
    dropout: Number = Field(0.2, ge=0, le=0.9)
    """The share of the discriminator's last states that is dropped in training."""


class ScorerSettings(DiscriminatorSettings):
    """The network that tells shifted embeddings from real ones. Its score is a contrast ratio, and not an accuracy."""

    every: Updates = 25
    """The number of the agent's updates between two rounds of the discriminator's training."""
    max_steps: Updates = 10
    """The most steps that the discriminator takes in one round."""
    bound: Share = 0.8
    """A round ends early once the discriminator's contrast ratio is above this."""
    caught_below: Share = 0.5
    """An episode ends once the discriminator is less sure than this that the source is real."""
    learning_rate: Number = Field(3e-4, gt=0, le=10)
    """The discriminator's learning rate."""


class AgentCandidates(Candidates):
    """What the agent may replace a token by."""

    neighbours: Literal["close", "all"] = "all"
    """Which of a token's 11 nearest neighbours may replace it: those that are closer than the mean of all such
    distances, or all."""


class _AgentSettings(Settings):
    """The settings that both agents have."""

    kind: str
    goal: Literal["attack", "improve"] = "attack"
    """Whether the agent is rewarded for making translations worse (`attack`) or better (`improve`)."""
    width: Integer = Field(64, ge=4, le=2048)
    """The width of the agent's and the discriminator's states."""
    window: Literal["ordered", "sum"] = "ordered"
    """How the agent reads a token and the two beside it: in their order, or as their sum."""
    discount: Share = 0.99
    """What a reward that comes one step later is worth, as a share."""
    survival_reward: Number = Field(0.5, ge=0, le=1000)
    """The reward for each step at which the agent is not caught, times how sure the discriminator is that the source is
    real."""
    final_reward: Number = Field(10, ge=0, le=1000)
    """The reward at the last token, times the change in the translation's BLEU."""
    beam_size: Integer = Field(1, ge=1, le=32)
    """The beam size of the translations on which rewards are based."""
    optimizer: Literal["adam", "adafactor"] = "adam"
    """The optimiser of the agent and of the discriminator."""
    learning_rate: Number = Field(0.002, gt=0, le=10)
    """The agent's learning rate for its first 100 steps. It then falls with the root of the step's number."""


class ActorCritic(_AgentSettings):
    """Trains an agent that learns which tokens to replace."""

    kind: Literal["actor_critic"]
    discount: Share = 1
    """What a reward that comes one step later is worth, as a share."""
    survival_reward: Number = Field(0.1, ge=0, le=1000)
    """The reward for each step at which the agent is not caught, times how sure the discriminator is that the source is
    real."""
    edit_cost: Number = Field(0.6, ge=0, le=1000)
    """What each replacement takes from the reward. The higher it is, the fewer and the more harmful the edits. With the
    goal `improve` the default is 0, because gains are small."""
    candidates: AgentCandidates = AgentCandidates()
    """What may replace a token. With the goal `improve`, the agent never makes a typo."""
    rollout_choice: Literal["nearest", "uniform"] = "nearest"
    """How a token's replacement is chosen among its candidates in training. A trained agent always takes the
    nearest."""
    rollout_steps: Integer = Field(64, ge=1, le=1024)
    """The number of steps after which a return is cut, and the critic's estimate stands for the rest."""
    gae_lambda: Number = Field(1, ge=0, le=1)
    """How far an advantage rests on later rewards (1), and not on the critic's estimates (0)."""
    entropy_weight: Number = Field(0.15, ge=0, le=100)
    """The weight of the entropy bonus, which keeps the agent exploring."""
    value_weight: Number = Field(0.5, ge=0, le=100)
    """The weight of the critic's loss."""
    dropout: Number = Field(0.2, ge=0, le=0.9)
    """The share of the agent's last states that is dropped in training."""
    discriminator: DiscriminatorSettings = DiscriminatorSettings()

    @model_validator(mode="before")
    @classmethod
    def _default_to_free_edits_when_improving(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("goal") == "improve":
            return {"edit_cost": 0} | data
        return data

    @property
    def effective_candidates(self) -> Candidates:
        """The `candidates` that the agent really has, which include no typos if its goal is to improve."""
        return self.candidates.model_copy(update={"typos": "never"}) if self.goal == "improve" else self.candidates


class SoftActorCritic(_AgentSettings):
    """Trains an agent that learns to shift the source's embeddings."""

    kind: Literal["soft_actor_critic"]
    radius: Number = Field(0.6, gt=0, le=10)
    """The longest shift of a token, in mean distances between near neighbours."""
    guidance: Number = Field(20, ge=0, le=1000)
    """The weight of a loss that turns the critic's gradient towards those of the model and the discriminator."""
    perturbed_starts: bool = False
    """Whether half of the episodes start from a sentence that the actor has shifted already."""
    replay_size: Integer = Field(3000, ge=1, le=10_000_000)
    """The number of steps that the replay buffer holds."""
    replay_batch: Integer = Field(64, ge=1, le=100_000)
    """The number of steps that are drawn from the replay buffer for one batch."""
    replays: Integer = Field(6, ge=1, le=1000)
    """The number of batches from the replay buffer in each update."""
    actor_every: Integer = Field(2, ge=1, le=1000)
    """The actor and the temperature learn from one in every so many of the critic's batches."""
    target_rate: Number = Field(0.02, ge=0, le=1)
    """How far the critic's target network moves towards the critic after each batch."""
    temperature: Number = Field(3e-4, gt=0, le=100)
    """The initial temperature, which is the weight of the policy's entropy."""
    temperature_learning_rate: Number = Field(1e-4, ge=0, le=10)
    """The learning rate at which the temperature adapts."""
    discriminator: ScorerSettings = ScorerSettings()


AgentMethod = ActorCritic | SoftActorCritic


class AgentTraining(Settings):
    """The budget, the data and the checkpoints of an attack that trains an agent."""

    max_minutes: Number | None = Field(None, gt=0, le=525_600)
    """The minutes to train for, across attempts and without the final test. Of several limits, the first reached
    counts."""
    max_updates: Updates | None = None
    """The updates to train for, each on one batch of episodes. Automatic, when there is no limit at all: 450, or 100 in
    embedding space."""
    batch_sentences: Integer | None = Field(None, ge=2, le=10_000)
    """The number of episodes in each process's batch. Automatic: 50, or 24 in embedding space."""
    max_sentences: Integer = Field(5000, ge=1, le=1_000_000)
    """The size of the sample of `data.train` to learn on. The smaller it is, the more often a clean translation is
    known already."""
    max_length: Integer = Field(64, ge=2, le=1024)
    """Training sentences with more tokens than this are left out."""
    checkpoint_every: Updates | None = None
    """The number of updates between checkpoints."""
    checkpoint_minutes: Number = Field(5, gt=0, le=525_600)
    """The most minutes between checkpoints."""

    def for_method(self, method: AgentMethod) -> "AgentTraining":
        """Return these settings with the method's defaults for the budget and the batch size filled in."""
        default_updates, default_sentences = (450, 50) if isinstance(method, ActorCritic) else (100, 24)
        defaults = {"batch_sentences": self.batch_sentences or default_sentences}
        if not self.max_minutes and not self.max_updates:
            defaults["max_updates"] = default_updates
        return self.model_copy(update=defaults)
