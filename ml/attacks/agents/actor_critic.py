"""The attacker's training: synchronous advantage actor-critic, with one update for each batch of whole episodes."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import torch
from torch import Tensor, nn

from tolmach.ml.attacks.agents.attacker import Attacker, TextRollout
from tolmach.ml.attacks.agents.discriminators import CLEAN, PERTURBED, TextDiscriminator
from tolmach.ml.attacks.agents.encoders import CompactEmbedding
from tolmach.ml.attacks.agents.environment import Environment, Episode, Rows, TrainingPair, episode_statistics, roll_out
from tolmach.ml.attacks.agents.learner import DiscriminatorScores
from tolmach.ml.attacks.agents.optimizer import NetworkOptimizer
from tolmach.ml.attacks.agents.settings import ActorCritic
from tolmach.ml.attacks.settings import RandomSubstitution
from tolmach.ml.attacks.substitution import RandomPerturber
from tolmach.ml.training.distributed.process_group import ProcessGroup

# If the attacker edits a smaller share of the sentences, random edits give the discriminator something to learn.
_MIN_EDITED_SHARE = 0.25


@dataclass(frozen=True)
class _LabelledBatch:
    """Perturbed and clean pairs for the discriminator."""

    sources: list[list[int]]
    references: list[list[int]]
    labels: Tensor  # [batch], `CLEAN` or `PERTURBED`
    attacker_edits: list[dict[int, str]]  # of each sentence that the attacker was given, without any random ones


class ActorCriticTrainer:
    """The `AgentTrainer` of the attacker and its discriminator."""

    def __init__(self, method: ActorCritic, environment: Environment, process_group: ProcessGroup) -> None:
        self._method = method
        self._environment = environment
        self._near_vocabulary = environment.near_vocabulary
        source_embeddings = environment.victim.network.source_embedding_matrix()
        target_embeddings = environment.victim.network.target_embedding_matrix()
        source_tokens = sorted(self._near_vocabulary.neighbours)
        target_tokens = sorted({token for pair in environment.pairs for token in pair.target})
        embedding_width = 2 * method.width
        self._device = source_embeddings.device

        self.agent = Attacker(method, CompactEmbedding.from_model(source_embeddings, source_tokens, embedding_width))
        self.agent.to(self._device).eval()
        self.discriminator = TextDiscriminator(
            CompactEmbedding.from_model(source_embeddings, source_tokens, embedding_width),
            CompactEmbedding.from_model(target_embeddings, target_tokens, embedding_width),
            method.width,
            method.discriminator.dropout,
        )
        self.discriminator.to(self._device).eval()
        self._agent_optimizer = NetworkOptimizer(self.agent, method.optimizer, method.learning_rate, process_group)
        self._discriminator_optimizer = NetworkOptimizer(
            self.discriminator, method.optimizer, method.discriminator.learning_rate, process_group
        )
        self.stateful_parts = {"attacker": self._agent_optimizer, "discriminator": self._discriminator_optimizer}

    def train_agent(self, pairs: list[TrainingPair], trust: float, random: Random) -> dict[str, float]:
        rollout = self._start_rollout(pairs, random, explore=True)
        episodes = self.play(pairs, rollout)
        statistics = episode_statistics(episodes)
        num_steps = sum(map(len, rollout.trajectories))
        statistics["edit_rate"] = sum(map(len, rollout.edits)) / max(num_steps, 1)

        def compute_loss() -> Tensor:
            loss, statistics["entropy"] = self._loss_and_entropy(rollout, episodes)
            return trust * loss / len(pairs)

        self._agent_optimizer.step(compute_loss)
        return statistics

    @torch.no_grad()
    def play(self, pairs: list[TrainingPair], rollout: TextRollout) -> list[Episode]:
        """Play an episode on each pair. Both discriminator and victim get the text that the edits really make."""
        references = self.discriminator.read_reference([pair.target for pair in pairs])

        def plausibility(rows: Rows) -> list[float]:
            logits = self.discriminator([self._encode(rollout.text(row)) for row in rows], references[rows])
            probabilities: list[float] = logits.softmax(1)[:, CLEAN].tolist()
            return probabilities

        def translate(rows: Rows) -> tuple[list[str], list[str]]:
            clean = [pairs[row].source.text for row in rows]
            perturbed = [rollout.text(row) for row in rows]
            outputs = self._environment.victim.translate(clean + perturbed, clean)
            return outputs[: len(rows)], outputs[len(rows) :]

        return self._environment.play(pairs, rollout, plausibility, translate)

    def train_discriminator(self, pairs: list[TrainingPair], random: Random) -> None:
        batch = self._labelled_batch(pairs, random)

        def compute_loss() -> Tensor:
            losses = nn.functional.cross_entropy(self._classify(batch), batch.labels, reduction="none")
            return losses @ _balanced_weights(batch.labels)

        self._discriminator_optimizer.step(compute_loss)

    @torch.no_grad()
    def test_discriminator(self, pairs: list[TrainingPair], random: Random) -> DiscriminatorScores:
        batch = self._labelled_batch(pairs, random)
        is_right = self._classify(batch).argmax(1) == batch.labels
        accuracy = float(is_right.float() @ _balanced_weights(batch.labels))
        edit_counts = [len(edits) for edits in batch.attacker_edits]
        return DiscriminatorScores(
            score=accuracy,
            accuracy=accuracy,
            edit_rate=sum(edit_counts) / sum(pair.source.num_tokens for pair in pairs[: len(edit_counts)]),
            edited_share=sum(count > 0 for count in edit_counts) / len(edit_counts),
        )

    def _start_rollout(self, pairs: list[TrainingPair], random: Random, explore: bool) -> TextRollout:
        sources = [pair.source for pair in pairs]
        return TextRollout(self.agent, self._near_vocabulary, sources, [random] * len(pairs), explore)

    def _labelled_batch(self, pairs: list[TrainingPair], random: Random) -> _LabelledBatch:
        """Let the attacker edit the first half of the pairs, and keep the rest clean. Unedited ones are left out."""
        to_edit, clean = pairs[: len(pairs) // 2], pairs[len(pairs) // 2 :]
        rollout = self._start_rollout(to_edit, random, explore=False)
        roll_out(rollout)
        needs_random_edits = sum(map(bool, rollout.edits)) < _MIN_EDITED_SHARE * len(to_edit)
        substitution = RandomSubstitution(candidates=self._method.effective_candidates)
        random_perturber = RandomPerturber(substitution, self._near_vocabulary)

        sources, references = [], []
        for pair, attacker_edits in zip(to_edit, rollout.edits, strict=True):
            edits = attacker_edits
            if not edits and needs_random_edits:
                edits = random_perturber.draw_edits(pair.source, random)
            if edits:
                sources.append(self._encode(pair.source.with_edits(edits)))
                references.append(pair.target)
        labels = torch.tensor([PERTURBED] * len(sources) + [CLEAN] * len(clean), device=self._device)
        sources += [pair.source.ids for pair in clean]
        references += [pair.target for pair in clean]
        return _LabelledBatch(sources, references, labels, rollout.edits)

    def _classify(self, batch: _LabelledBatch) -> Tensor:
        """Return the discriminator's logits, [batch, 2]."""
        logits: Tensor = self.discriminator(batch.sources, self.discriminator.read_reference(batch.references))
        return logits

    def _loss_and_entropy(self, rollout: TextRollout, episodes: list[Episode]) -> tuple[Tensor, float]:
        """Return the loss of policy and value, summed over all steps, and the policy's mean entropy."""
        method = self._method
        steps = [step for trajectory in rollout.trajectories for step in trajectory]
        observations, actions = zip(*steps, strict=True)
        log_probs, values = self.agent(self.agent.encode(rollout.versions), observations)  # [steps, 2], [steps]

        values_by_episode = values.detach().cpu().split([len(episode.rewards) for episode in episodes])
        estimates = []
        for episode, episode_values in zip(episodes, values_by_episode, strict=True):
            estimates += advantages_and_returns(episode.rewards, episode_values.tolist(), method)
        advantages, returns = values.new_tensor(estimates).T

        entropies = -(log_probs.exp() * log_probs).sum(1)
        policy_losses = -advantages * log_probs[range(len(actions)), actions] - method.entropy_weight * entropies
        value_losses = method.value_weight * (returns - values).square() / 2
        return (policy_losses + value_losses).sum(), float(entropies.detach().mean())

    def _encode(self, text: str) -> list[int]:
        return self._near_vocabulary.subwords.tokenizer.encode(text)


def advantages_and_returns(
    rewards: Sequence[float], values: Sequence[float], method: ActorCritic
) -> list[tuple[float, float]]:
    """Return the generalised advantage (Schulman et al., 2016) and the discounted return of each step of an episode."""
    estimates = []
    advantage = discounted_return = next_value = 0.0
    for step in reversed(range(len(rewards))):
        if (step + 1) % method.rollout_steps == 0:  # the critic's estimate stands for all that follows
            advantage, discounted_return = 0.0, next_value
        temporal_difference = rewards[step] + method.discount * next_value - values[step]
        advantage = temporal_difference + method.discount * method.gae_lambda * advantage
        discounted_return = rewards[step] + method.discount * discounted_return
        next_value = values[step]
        estimates.append((advantage, discounted_return))
    return estimates[::-1]


def _balanced_weights(labels: Tensor) -> Tensor:
    """Return weights that sum to 1 and count both classes alike, so that chance is 0.5 however few are edited."""
    weights = 1 / labels.bincount()[labels]
    return weights / weights.sum()
