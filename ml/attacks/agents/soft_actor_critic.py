"""The rephraser's training: soft actor-critic (Haarnoja et al., 2018), with two further losses.

Guidance turns the critic's gradient towards the gradients of the victim and of the discriminator. Rewinding teaches
the actor to undo an action that has turned out badly.
"""

import copy
import math
from collections.abc import Callable
from dataclasses import replace
from random import Random

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from tolmach.ml.attacks.agents.discriminators import (
    EmbeddingDiscriminator,
    contrast_ratio,
    pool_references,
    pool_sources,
)
from tolmach.ml.attacks.agents.environment import Environment, Episode, Rows, TrainingPair, episode_statistics, roll_out
from tolmach.ml.attacks.agents.learner import DiscriminatorScores, Stateful
from tolmach.ml.attacks.agents.optimizer import NetworkOptimizer
from tolmach.ml.attacks.agents.rephraser import ActionSpace, EmbeddingRollout, Rephraser, States
from tolmach.ml.attacks.agents.replay import ReplayBuffer, StoredEpisode, Transitions
from tolmach.ml.attacks.agents.settings import SoftActorCritic
from tolmach.ml.attacks.embedding_gradient import EmbeddingGradient
from tolmach.ml.nn.network import autoregressive
from tolmach.ml.training.distributed.process_group import ProcessGroup


class Temperature(nn.Module):
    """The learned weight of the policy's entropy."""

    def __init__(self, initial: float) -> None:
        super().__init__()
        self.log = nn.Parameter(torch.tensor(math.log(initial)))

    @property
    def value(self) -> float:
        """The temperature itself. The parameter is its logarithm, which keeps it positive."""
        return math.exp(self.log.item())

    def loss(self, entropy: float, target_entropy: float) -> Tensor:
        """Return a loss that raises the temperature while the entropy is below its target, and otherwise lowers it."""
        return self.log.exp() * (entropy - target_entropy)


class SoftActorCriticTrainer:
    """The `AgentTrainer` of the rephraser and its discriminator."""

    def __init__(self, method: SoftActorCritic, environment: Environment, process_group: ProcessGroup) -> None:
        self._method = method
        self._environment = environment
        self._network = environment.victim.network
        self.space = ActionSpace.build(self._network.source_embedding_matrix(), environment.near_vocabulary, method)
        self._target_embeddings = self._network.target_embedding_matrix()
        self._model_width = self.space.embeddings.size(1)
        device = self.space.embeddings.device

        self.agent = Rephraser(method, self._model_width).to(device).eval()
        self.target_critic = copy.deepcopy(self.agent.critic).requires_grad_(False)
        self.temperature = Temperature(method.temperature).to(device)
        self.discriminator = EmbeddingDiscriminator(self._model_width, method.width, method.discriminator.dropout)
        self.discriminator.to(device).eval()
        self.replay_buffer = ReplayBuffer(method.replay_size, self.space)

        kind = method.optimizer
        self.actor_optimizer = NetworkOptimizer(self.agent.actor, kind, method.learning_rate, process_group)
        self.critic_optimizer = NetworkOptimizer(self.agent.critic, kind, method.learning_rate, process_group)
        self._temperature_optimizer = NetworkOptimizer(
            self.temperature, "adam", method.temperature_learning_rate, process_group, constant_rate=True
        )
        self._discriminator_optimizer = NetworkOptimizer(
            self.discriminator, kind, method.discriminator.learning_rate, process_group
        )
        self.stateful_parts: dict[str, Stateful] = {
            "actor": self.actor_optimizer,
            "critic": self.critic_optimizer,
            "temperature": self._temperature_optimizer,
            "scorer": self._discriminator_optimizer,
            "target": self.target_critic,
            "replay": self.replay_buffer,
        }
        self._entropy = 0.0  # of the policy at the actor's last step

    def train_agent(self, pairs: list[TrainingPair], trust: float, random: Random) -> dict[str, float]:
        episodes, rollout = self.explore(pairs)
        for _ in range(self._method.replays):
            batch = self.replay_buffer.sample(self._method.replay_batch, random)
            self._learn_from(batch, trust)
        with torch.no_grad():
            actions, log_densities = self.agent.actor.sample(batch.states)
            # In training it takes every action. Once trained, it would take only these.
            is_worthwhile = self.agent.critic(batch.states, actions) > 0
        taken = torch.stack([action for actions_in_sentence in rollout.actions for action in actions_in_sentence])
        return episode_statistics(episodes) | {
            "edit_rate": float(is_worthwhile.float().mean()),
            "shift": float(taken.square().mean(1).sqrt().mean()),
            "entropy": -float(log_densities.mean()) / self._model_width,
            "temperature": self.temperature.value,
        }

    @torch.no_grad()
    def explore(self, pairs: list[TrainingPair]) -> tuple[list[Episode], EmbeddingRollout]:
        """Play an episode on each pair, and add it to the replay buffer."""
        rollout = EmbeddingRollout(self.agent, self.space, [pair.source for pair in pairs], explore=True, gated=False)
        initial_offsets: dict[int, Tensor] = {}  # by row, each [source, width]
        if self._method.perturbed_starts:
            offsets = self._roll_out(pairs[: len(pairs) // 2], explore=True).offsets
            rollout.offsets[: offsets.size(0), : offsets.size(1)] = offsets
            initial_offsets = {row: offsets[row, : len(pairs[row].source.ids)] for row in range(len(offsets))}
        references = pool_references(self._target_embeddings, [pair.target for pair in pairs])

        def plausibility(rows: Rows) -> list[float]:
            logits = self.discriminator(pool_sources(self._network, rollout.states(rows)), references[rows])
            probabilities: list[float] = logits.sigmoid().tolist()
            return probabilities

        def translate(rows: Rows) -> tuple[list[str], list[str]]:
            texts = [pairs[row].source.text for row in rows]
            before = [
                self.space.action_scale * initial_offsets[row] if row in initial_offsets else None for row in rows
            ]
            after = [rollout.shift(row) for row in rows]
            outputs = self._environment.victim.translate_shifted(texts + texts, [*before, *after])
            return outputs[: len(rows)], outputs[len(rows) :]

        episodes = self._environment.play(pairs, rollout, plausibility, translate)
        guidance = self._guidance(pairs, rollout, references).cpu() if self._method.guidance else None
        no_rows = torch.empty(0, self._model_width)
        for row, (pair, episode) in enumerate(zip(pairs, episodes, strict=True)):
            positions = torch.tensor(rollout.positions[row])
            stored = StoredEpisode(
                ids=torch.tensor(pair.source.ids),
                places=positions,
                start=initial_offsets.get(row, no_rows).cpu().clone(),
                actions=torch.stack(rollout.actions[row]).cpu(),
                rewards=torch.tensor(episode.rewards),
                slopes=no_rows if guidance is None else guidance[row, positions[: len(episode.rewards)]],
            )
            self.replay_buffer.add(stored)
        return episodes, rollout

    def train_discriminator(self, pairs: list[TrainingPair], random: Random) -> None:
        real, shifted, references = self._discriminator_inputs(pairs, self._roll_out(pairs, explore=True))

        def compute_loss() -> Tensor:
            logits_of_truth = torch.cat(
                [self.discriminator(real, references), -self.discriminator(shifted, references)]
            )
            return -nn.functional.logsigmoid(logits_of_truth).mean()

        self._discriminator_optimizer.step(compute_loss)

    @torch.no_grad()
    def test_discriminator(self, pairs: list[TrainingPair], random: Random) -> DiscriminatorScores:
        rollout = self._roll_out(pairs, explore=False)
        real, shifted, references = self._discriminator_inputs(pairs, rollout)
        real_logits = self.discriminator(real, references)
        shifted_logits = self.discriminator(shifted, references)
        edit_counts = [rollout.count_edits(row) for row in range(len(pairs))]
        return DiscriminatorScores(
            score=contrast_ratio(real_logits, shifted_logits),
            accuracy=float(torch.cat([real_logits >= 0, shifted_logits < 0]).float().mean()),
            edit_rate=sum(edit_counts) / sum(pair.source.num_tokens for pair in pairs),
            edited_share=sum(count > 0 for count in edit_counts) / len(pairs),
        )

    @torch.no_grad()
    def critic_targets(self, batch: Transitions) -> Tensor:
        """Return what the critic should predict, [batch]: the reward plus the next state's discounted soft value."""
        next_states = batch.next_states()
        actions, log_densities = self.agent.actor.sample(next_states)
        soft_values: Tensor = self.target_critic(next_states, actions) - self.temperature.value * log_densities
        return batch.rewards + self._method.discount * batch.not_done * soft_values

    def _learn_from(self, batch: Transitions, trust: float) -> None:
        """Take a step of the critic, and every `actor_every` times one of the actor and of the temperature too."""
        targets = self.critic_targets(batch)
        self.critic_optimizer.step(lambda: trust * self._critic_loss(batch, targets))
        if self.critic_optimizer.steps % self._method.actor_every == 0:
            self.actor_optimizer.step(lambda: self._actor_loss(batch.states, trust))
            self._temperature_optimizer.step(lambda: self.temperature.loss(self._entropy, -self._model_width))
        soft_update(self.target_critic, self.agent.critic, self._method.target_rate)

    def _critic_loss(self, batch: Transitions, targets: Tensor) -> Tensor:
        actions = batch.actions.clone().requires_grad_()
        values = self.agent.critic(batch.states, actions)
        loss = nn.functional.mse_loss(values, targets)
        if self._method.guidance:
            (gradients,) = torch.autograd.grad(values.sum(), actions, create_graph=True)  # [batch, width]
            loss = loss - self._method.guidance * torch.cosine_similarity(gradients, batch.guidance).mean()
        return loss

    def _actor_loss(self, states: States, trust: float) -> Tensor:
        """Mix the policy's loss with rewinding, which counts more the easier the shifts are to detect."""
        actions, log_densities = self.agent.actor.sample(states)
        self._entropy = -float(log_densities.detach().mean())
        with torch.no_grad():
            features = states.encode(self.agent.critic.features)
            is_regretted = self.target_critic(states, actions) < 0
        entropy_costs = self.temperature.value * log_densities
        policy_loss = (entropy_costs - self.agent.critic.values_from_features(features, actions)).mean()
        return trust * rewind_loss(self.agent.actor, states, actions.detach(), is_regretted) + (1 - trust) * policy_loss

    def _roll_out(self, pairs: list[TrainingPair], explore: bool) -> EmbeddingRollout:
        """Return a finished rollout over the pairs' sources, which no discriminator has watched."""
        rollout = EmbeddingRollout(self.agent, self.space, [pair.source for pair in pairs], explore)
        roll_out(rollout)
        return rollout

    @torch.no_grad()
    def _discriminator_inputs(
        self, pairs: list[TrainingPair], rollout: EmbeddingRollout
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the real sources, the shifted sources and the references, each pooled to [batch, width]."""
        shifted = rollout.states(list(range(len(pairs))))
        real = replace(shifted, offsets=torch.zeros_like(shifted.offsets))
        references = pool_references(self._target_embeddings, [pair.target for pair in pairs])
        return pool_sources(self._network, real), pool_sources(self._network, shifted), references

    @torch.enable_grad()
    def _guidance(self, pairs: list[TrainingPair], rollout: EmbeddingRollout, references: Tensor) -> Tensor:
        """Return the direction in which each token should move, [batch, source, width].

        That is towards the goal as far as the discriminator believes in the sentence, and otherwise towards being
        believed. Rewards alone would say nothing once every episode is caught.
        """
        rows = list(range(len(pairs)))
        id_pairs = [(pair.source.ids, pair.target) for pair in pairs]
        shifts = [rollout.shift(row) for row in rows]
        gradients = EmbeddingGradient(autoregressive(self._network)).gradients(id_pairs, shifts)
        towards_harm = pad_sequence(gradients, batch_first=True)
        towards_goal = towards_harm if self._method.goal == "attack" else -towards_harm

        states = rollout.states(rows)
        states.offsets.requires_grad_()
        logits = self.discriminator(pool_sources(self._network, states), references)
        (towards_belief,) = torch.autograd.grad(logits.sum(), states.offsets)
        belief = logits.detach().sigmoid()[:, None, None]  # [batch, 1, 1]
        return torch.add(
            belief * nn.functional.normalize(towards_goal, dim=2),
            (1 - belief) * nn.functional.normalize(towards_belief, dim=2),
        )


def rewind_loss(actor: Callable[[States], Tensor], states: States, actions: Tensor, is_regretted: Tensor) -> Tensor:
    """Return how far the actor is from taking back each regretted action, if it could act on that token again."""
    if not is_regretted.any():
        return actions.new_zeros(())
    return (is_regretted[:, None] * (actor(states.with_actions(actions)) + actions).square()).mean()


@torch.no_grad()
def soft_update(target: nn.Module, network: nn.Module, rate: float) -> None:
    """Move a target network's weights the share `rate` of the way to the network's."""
    for target_weight, weight in zip(target.parameters(), network.parameters(), strict=True):
        target_weight.lerp_(weight, rate)
