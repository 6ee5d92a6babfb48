"""Training the attacker: synchronous advantage actor-critic, with an update for each batch of whole episodes."""

from collections.abc import Sequence
from random import Random

import torch
from torch import Tensor, nn

from tolmach.ml.attacks.agents.attacker import Attacker, TextRollout
from tolmach.ml.attacks.agents.discriminators import CLEAN, PERTURBED, Discriminator
from tolmach.ml.attacks.agents.encoders import KnownEmbedding
from tolmach.ml.attacks.agents.environment import Environment, Episode, Rows, TrainingPair, curves, roll_out
from tolmach.ml.attacks.agents.learner import DiscriminatorScores
from tolmach.ml.attacks.agents.optimizer import NetworkOptimizer
from tolmach.ml.attacks.agents.settings import ActorCritic
from tolmach.ml.attacks.settings import RandomSubstitution
from tolmach.ml.attacks.substitution import RandomPerturber
from tolmach.ml.training.distributed.process_group import ProcessGroup

_FEWEST_EDITED = 0.25  # of the sentences that are meant to be; random edits make up for any fewer


class ActorCriticTrainer:
    def __init__(self, method: ActorCritic, environment: Environment, process_group: ProcessGroup) -> None:
        self._method, self._environment, self._near = method, environment, environment.near
        network, width, settings = environment.victim.network, method.width, method.discriminator
        rows, sources = network.source_embedding_matrix(), sorted(self._near.neighbours)
        targets = sorted({token for pair in environment.pairs for token in pair.target})
        self.agent = Attacker(method, KnownEmbedding.like(rows, sources, 2 * width)).to(rows.device).eval()
        sides = (
            KnownEmbedding.like(rows, sources, 2 * width),
            KnownEmbedding.like(network.target_embedding_matrix(), targets, 2 * width),
        )
        self.discriminator = Discriminator(*sides, width, settings.dropout).to(rows.device).eval()
        self.parts = {
            "attacker": NetworkOptimizer(self.agent, method.optimizer, method.learning_rate, process_group),
            "discriminator": NetworkOptimizer(
                self.discriminator, method.optimizer, settings.learning_rate, process_group
            ),
        }

    def learn(self, pairs: list[TrainingPair], trust: float, random: Random) -> dict[str, float]:
        walk = TextRollout(self.agent, self._near, [pair.source for pair in pairs], [random] * len(pairs), explore=True)
        episodes, entropies = self.play(pairs, walk), []

        def loss() -> Tensor:
            total, entropy = self._loss(walk, episodes)
            entropies.append(entropy)
            return trust * total / len(pairs)

        self.parts["attacker"].step(loss)
        edit_rate = sum(map(len, walk.stems)) / max(sum(map(len, walk.taken)), 1)
        return curves(episodes) | {"edit_rate": edit_rate, "entropy": entropies[0]}

    @torch.no_grad()
    def play(self, pairs: list[TrainingPair], walk: TextRollout) -> list[Episode]:
        """The discriminator and the model both get the text that the edits really make."""
        references = self.discriminator.read_reference([pair.target for pair in pairs])

        def plausibility(rows: Rows) -> list[float]:
            logits = self.discriminator([self._encode(walk.text(row)) for row in rows], references[rows])
            found: list[float] = logits.softmax(1)[:, CLEAN].tolist()
            return found

        def translations(rows: Rows) -> tuple[list[str], list[str]]:
            clean = [pairs[row].source.text for row in rows]
            found = self._environment.victim.translate([*clean, *map(walk.text, rows)], clean)
            return found[: len(rows)], found[len(rows) :]

        return self._environment.play(pairs, walk, plausibility, translations)

    def train_discriminator(self, pairs: list[TrainingPair], random: Random) -> None:
        sources, targets, labels, _ = self._lesson(pairs, random)

        def loss() -> Tensor:
            logits = self.discriminator(sources, self.discriminator.read_reference(targets))
            return nn.functional.cross_entropy(logits, labels, reduction="none") @ _balanced(labels)

        self.parts["discriminator"].step(loss)

    @torch.no_grad()
    def test_discriminator(self, pairs: list[TrainingPair], random: Random) -> DiscriminatorScores:
        sources, targets, labels, walk = self._lesson(pairs, random)
        right = self.discriminator(sources, self.discriminator.read_reference(targets)).argmax(1) == labels
        accuracy = float(right.float() @ _balanced(labels))
        edit_rate = sum(map(len, walk.stems)) / sum(pair.source.size for pair in pairs[: len(walk.stems)])
        return DiscriminatorScores(accuracy, accuracy, edit_rate, sum(map(bool, walk.stems)) / len(walk.stems))

    def _lesson(
        self, pairs: list[TrainingPair], random: Random
    ) -> tuple[list[list[int]], list[list[int]], Tensor, TextRollout]:
        """Sources, references and labels. The first half is rewritten, and left out where that changes nothing."""
        half = len(pairs) // 2
        walk = TextRollout(self.agent, self._near, [pair.source for pair in pairs[:half]], [random] * half)
        roll_out(walk)
        stems = walk.stems
        if sum(map(bool, stems)) < _FEWEST_EDITED * half:
            baseline = RandomPerturber(RandomSubstitution(candidates=self._method.candidates_in_use), self._near)
            stems = [own or baseline.edits(pair.source, random) for own, pair in zip(stems, pairs, strict=False)]
        edited = [(self._encode(p.source.rewritten(own)), p) for own, p in zip(stems, pairs, strict=False) if own]
        shown = edited + [(pair.source.ids, pair) for pair in pairs[half:]]
        labels = torch.tensor([PERTURBED] * len(edited) + [CLEAN] * (len(pairs) - half))
        return [ids for ids, _ in shown], [p.target for _, p in shown], labels.to(self.agent.value.weight.device), walk

    def _loss(self, walk: TextRollout, episodes: list[Episode]) -> tuple[Tensor, float]:
        """Summed over all steps. And the mean entropy."""
        method = self._method
        visits, actions = zip(*(taken for steps in walk.taken for taken in steps), strict=True)
        log_probs, values = self.agent(self.agent.read(walk.versions), visits)  # [visits, 2], [visits]
        by_episode = values.detach().cpu().split([len(episode.rewards) for episode in episodes])
        estimates = [
            estimate
            for episode, own in zip(episodes, by_episode, strict=True)
            for estimate in advantages_and_returns(episode.rewards, own.tolist(), method)
        ]
        advantages, returns = values.new_tensor(estimates).T
        entropies = -(log_probs.exp() * log_probs).sum(1)
        policy = -advantages * log_probs[range(len(actions)), actions] - method.entropy_weight * entropies
        return (policy + method.value_weight * (returns - values).square() / 2).sum(), float(entropies.detach().mean())

    def _encode(self, text: str) -> list[int]:
        return self._near.pieces.tokenizer.encode(text)


def advantages_and_returns(
    rewards: Sequence[float], values: Sequence[float], method: ActorCritic
) -> list[tuple[float, float]]:
    """The generalised advantage (Schulman et al., 2016) and the return of each step of one episode."""
    found, advantage, following, next_value = [], 0.0, 0.0, 0.0
    for step in reversed(range(len(rewards))):
        if (step + 1) % method.rollout_steps == 0:
            advantage, following = 0.0, next_value
        surprise = rewards[step] + method.discount * next_value - values[step]
        advantage = surprise + method.discount * method.gae_lambda * advantage
        following, next_value = rewards[step] + method.discount * following, values[step]
        found.append((advantage, following))
    return found[::-1]


def _balanced(labels: Tensor) -> Tensor:
    """Weights under which both classes count the same, so that chance is 0.5 however few are edited."""
    weights = 1 / labels.bincount()[labels]
    return weights / weights.sum()
