"""Training the rephraser: soft actor-critic (Haarnoja et al., 2018), which also learns to undo its bad moves."""

import copy
import math
from collections.abc import Callable
from functools import partial
from random import Random

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from tolmach.ml.attacks.agents.environment import Environment, Episode, Rows, TrainingPair, curves, roll_out
from tolmach.ml.attacks.agents.learner import DiscriminatorScores, Stateful
from tolmach.ml.attacks.agents.optimizer import NetworkOptimizer
from tolmach.ml.attacks.agents.rephraser import ActionSpace, EmbeddingRollout, Rephraser, States
from tolmach.ml.attacks.agents.replay import ReplayBuffer, StoredEpisode, Transitions
from tolmach.ml.attacks.agents.scorer import Scorer, contrast_ratio, pooled_references, pooled_sources
from tolmach.ml.attacks.agents.settings import SoftActorCritic
from tolmach.ml.attacks.embedding_gradient import EmbeddingGradient
from tolmach.ml.nn.network import autoregressive
from tolmach.ml.training.distributed.process_group import ProcessGroup


class Temperature(nn.Module):
    def __init__(self, start: float) -> None:
        super().__init__()
        self.log = nn.Parameter(torch.tensor(math.log(start)))

    @property
    def value(self) -> float:
        return math.exp(self.log.item())

    def loss(self, entropy: float, wanted: float) -> Tensor:
        return self.log.exp() * (entropy - wanted)


class SoftActorCriticTrainer:
    def __init__(self, method: SoftActorCritic, environment: Environment, process_group: ProcessGroup) -> None:
        self._method, self._environment, self._network = method, environment, environment.victim.network
        self.space = ActionSpace.of(self._network.source_embedding_matrix(), environment.near, method)
        self._target_rows, device = self._network.target_embedding_matrix(), self.space.rows.device
        self._width, settings = self.space.rows.size(1), method.discriminator
        self.agent = Rephraser(method, self._width).to(device).eval()
        self.target = copy.deepcopy(self.agent.critic).requires_grad_(False)
        self.temperature = Temperature(method.temperature).to(device)
        self.scorer = Scorer(self._width, method.width, settings.dropout).to(device).eval()
        self.replay = ReplayBuffer(method.replay_size, self.space)
        self.steppers = {
            "actor": NetworkOptimizer(self.agent.actor, method.optimizer, method.learning_rate, process_group),
            "critic": NetworkOptimizer(self.agent.critic, method.optimizer, method.learning_rate, process_group),
            "temperature": NetworkOptimizer(
                self.temperature, "adam", method.temperature_learning_rate, process_group, steady=True
            ),
            "scorer": NetworkOptimizer(self.scorer, method.optimizer, settings.learning_rate, process_group),
        }
        self.parts: dict[str, Stateful] = {**self.steppers, "target": self.target, "replay": self.replay}
        self._entropy = 0.0

    def learn(self, pairs: list[TrainingPair], trust: float, random: Random) -> dict[str, float]:
        episodes, walk = self.explore(pairs)
        for _ in range(self._method.replays):
            self._learn_from(batch := self.replay.sample(self._method.replay_batch, random), trust)
        with torch.no_grad():
            actions, log_densities = self.agent.actor.sample(batch.states)
            taken = self.agent.critic(batch.states, actions) > 0
        return curves(episodes) | {
            "edit_rate": float(taken.float().mean()),  # in training it takes every action; these it would keep
            "shift": float(torch.stack([a for own in walk.actions for a in own]).square().mean(1).sqrt().mean()),
            "entropy": -float(log_densities.mean()) / self._width,
            "temperature": self.temperature.value,
        }

    @torch.no_grad()
    def explore(self, pairs: list[TrainingPair]) -> tuple[list[Episode], EmbeddingRollout]:
        """Play an episode on each pair, and remember it."""
        walk = EmbeddingRollout(self.agent, self.space, [pair.source for pair in pairs], explore=True, gated=False)
        starts: dict[int, Tensor] = {}
        if self._method.perturbed_starts:
            earlier = self._shifted(pairs[: len(pairs) // 2], explore=True)
            walk.moves[: len(earlier.moves), : earlier.moves.size(1)] = earlier.moves
            starts = {row: moves[: len(pairs[row].source.ids)] for row, moves in enumerate(earlier.moves)}
        references = pooled_references(self._target_rows, [pair.target for pair in pairs])

        def plausibility(rows: Rows) -> list[float]:
            logits = self.scorer(pooled_sources(self._network, walk.states(rows)), references[rows])
            found: list[float] = logits.sigmoid().tolist()
            return found

        def translations(rows: Rows) -> tuple[list[str], list[str]]:
            before = [self.space.reach * starts[row] if row in starts else None for row in rows]
            texts = [pairs[row].source.text for row in rows] * 2
            found = self._environment.victim.translate_shifted(texts, [*before, *map(walk.shift, rows)])
            return found[: len(rows)], found[len(rows) :]

        episodes = self._environment.play(pairs, walk, plausibility, translations)
        nothing = torch.empty(0, self._width)
        slopes = self._slopes(pairs, walk, references).cpu() if self._method.guidance else None
        for row, (pair, episode) in enumerate(zip(pairs, episodes, strict=True)):
            places = torch.tensor(walk.places[row])
            own_slopes = nothing if slopes is None else slopes[row, places[: len(episode.rewards)]]
            start, actions = starts.get(row, nothing).cpu().clone(), torch.stack(walk.actions[row]).cpu()
            self.replay.add(
                StoredEpisode(
                    torch.tensor(pair.source.ids), places, start, actions, torch.tensor(episode.rewards), own_slopes
                )
            )
        return episodes, walk

    def train_discriminator(self, pairs: list[TrainingPair], random: Random) -> None:
        real, shifted, references = self._pooled(pairs, self._shifted(pairs, explore=True))

        def loss() -> Tensor:
            logits = torch.cat([self.scorer(real, references), -self.scorer(shifted, references)])
            return -nn.functional.logsigmoid(logits).mean()

        self.steppers["scorer"].step(loss)

    @torch.no_grad()
    def test_discriminator(self, pairs: list[TrainingPair], random: Random) -> DiscriminatorScores:
        real, shifted, references = self._pooled(pairs, walk := self._shifted(pairs, explore=False))
        of_real, of_shifted = self.scorer(real, references), self.scorer(shifted, references)
        edits = [walk.edits(row) for row in range(len(pairs))]
        return DiscriminatorScores(
            score=contrast_ratio(of_real, of_shifted),
            accuracy=float(torch.cat([of_real >= 0, of_shifted < 0]).float().mean()),
            edit_rate=sum(edits) / sum(pair.source.size for pair in pairs),
            edited_share=sum(map(bool, edits)) / len(pairs),
        )

    @torch.no_grad()
    def critic_targets(self, batch: Transitions) -> Tensor:
        following = batch.next_states()
        actions, log_densities = self.agent.actor.sample(following)
        values: Tensor = self.target(following, actions) - self.temperature.value * log_densities
        return batch.rewards + self._method.discount * batch.goes_on * values

    def _learn_from(self, batch: Transitions, trust: float) -> None:
        targets = self.critic_targets(batch)
        self.steppers["critic"].step(lambda: trust * self._critic_loss(batch, targets))
        if self.steppers["critic"].steps % self._method.actor_every == 0:
            self.steppers["actor"].step(lambda: self._actor_loss(batch.states, trust))
            self.steppers["temperature"].step(lambda: self.temperature.loss(self._entropy, -self._width))
        soft_update(self.target, self.agent.critic, self._method.target_rate)

    def _critic_loss(self, batch: Transitions, targets: Tensor) -> Tensor:
        critic, actions = self.agent.critic, batch.actions.clone().requires_grad_()
        values = critic(batch.states, actions)
        loss = nn.functional.mse_loss(values, targets)
        if self._method.guidance:
            (slopes,) = torch.autograd.grad(values.sum(), actions, create_graph=True)
            loss = loss - self._method.guidance * torch.cosine_similarity(slopes, batch.slopes).mean()
        return loss

    def _actor_loss(self, states: States, trust: float) -> Tensor:
        """The easier its shifts are to detect, the more it practises undoing them."""
        actions, log_densities = self.agent.actor.sample(states)
        self._entropy = -float(log_densities.detach().mean())
        with torch.no_grad():
            features, regretted = states.seen_by(self.agent.critic.features), self.target(states, actions) < 0
        policy = (self.temperature.value * log_densities - self.agent.critic.of_features(features, actions)).mean()
        return trust * rewind_loss(self.agent.actor, states, actions.detach(), regretted) + (1 - trust) * policy

    def _shifted(self, pairs: list[TrainingPair], explore: bool) -> EmbeddingRollout:
        roll_out(walk := EmbeddingRollout(self.agent, self.space, [pair.source for pair in pairs], explore))
        return walk

    @torch.no_grad()
    def _pooled(self, pairs: list[TrainingPair], walk: EmbeddingRollout) -> tuple[Tensor, Tensor, Tensor]:
        """The real sources, the shifted ones and the references."""
        shifted = walk.states(list(range(len(pairs))))
        real = States(self.space, shifted.ids, torch.zeros_like(shifted.moves), shifted.places, shifted.steps)
        references = pooled_references(self._target_rows, [pair.target for pair in pairs])
        return pooled_sources(self._network, real), pooled_sources(self._network, shifted), references

    @torch.enable_grad()
    def _slopes(self, pairs: list[TrainingPair], walk: EmbeddingRollout, references: Tensor) -> Tensor:
        """Which way each token should go, [batch, source, width]: towards the goal as far as the scorer believes in
        the sentence, and otherwise towards being believed. Once every episode is caught, rewards alone say nothing."""
        rows, unit = list(range(len(pairs))), partial(nn.functional.normalize, dim=2)
        ids = [(pair.source.ids, pair.target) for pair in pairs]
        harm = pad_sequence(
            EmbeddingGradient(autoregressive(self._network)).gradients(ids, list(map(walk.shift, rows))),
            batch_first=True,
        )
        states = walk.states(rows)
        states.moves.requires_grad_()
        logits = self.scorer(pooled_sources(self._network, states), references)
        (disguise,) = torch.autograd.grad(logits.sum(), states.moves)
        belief = logits.detach().sigmoid()[:, None, None]
        towards_goal: Tensor = belief * unit(harm if self._method.goal == "attack" else -harm)
        return torch.add(towards_goal, (1 - belief) * unit(disguise))


def rewind_loss(actor: Callable[[States], Tensor], states: States, actions: Tensor, regretted: Tensor) -> Tensor:
    """Where an action is regretted, the actor should take it back if it could act there once more."""
    if not regretted.any():
        return actions.new_zeros(())
    return (regretted[:, None] * (actor(states.moved(actions)) + actions).square()).mean()


@torch.no_grad()
def soft_update(target: nn.Module, network: nn.Module, rate: float) -> None:
    for own, leading in zip(target.parameters(), network.parameters(), strict=True):
        own.lerp_(leading, rate)
