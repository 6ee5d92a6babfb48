"""The agent that keeps or replaces each token (Zou et al., 2020), and its walk through sentences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

import torch
from torch import Tensor, nn

from tolmach.ml.attacks.agents.encoders import Features, KnownEmbedding, progress_at
from tolmach.ml.attacks.agents.environment import Rows, roll_out
from tolmach.ml.attacks.agents.settings import ActorCritic
from tolmach.ml.attacks.neighbours import NearVocabulary
from tolmach.ml.attacks.perturbation import Perturbed, chance
from tolmach.ml.attacks.vocabulary import TokenizedSentence
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.tokenizers.special_ids import PAD

KEEP, REPLACE = range(2)
# It begins by replacing one token in six. With every other one replaced, it is always caught, and learns to do nothing.
_FIRST_LOG_ODDS = -1.6


class Visit(NamedTuple):
    """A state."""

    version: int  # of the sentence, among all that the walk has made
    window: list[int]
    progress: list[float]


class Attacker(nn.Module):
    def __init__(self, method: ActorCritic, embedding: KnownEmbedding) -> None:
        super().__init__()
        self.method, self.embedding = method, embedding
        self.features = Features(2 * method.width, method, method.dropout)
        self.policy, self.value = nn.Linear(method.width, 2), nn.Linear(method.width, 1)
        nn.init.zeros_(self.policy.weight)
        self.policy.bias.data = torch.tensor([0, _FIRST_LOG_ODDS])

    @classmethod
    def stored(cls, method: ActorCritic, weights: Mapping[str, Tensor]) -> "Attacker":
        attacker = cls(method, KnownEmbedding(weights["embedding.places"].clone(), 2 * method.width))
        attacker.load_state_dict(weights)
        return attacker.eval()

    def read(self, sentences: Sequence[Sequence[int]]) -> Tensor:
        contexts: Tensor = self.features.reader(self.embedding(sentences), list(map(len, sentences)))
        return contexts  # [sentences, 2 * width]

    def forward(self, contexts: Tensor, visits: Sequence[Visit]) -> tuple[Tensor, Tensor]:
        """The log-probabilities of the actions, [visits, 2], and the values, [visits]."""
        versions, windows, progress = zip(*visits, strict=True)
        features = self.features(contexts[list(versions)], self.embedding(windows), contexts.new_tensor(progress))
        return self.policy(features).log_softmax(1), self.value(features).squeeze(1)


class TextRollout:
    """A `Walk`. Exploring, it draws its actions. Otherwise it replaces where it prefers to and expects a gain."""

    def __init__(
        self,
        attacker: Attacker,
        near: NearVocabulary,
        sentences: Sequence[TokenizedSentence],
        chances: Sequence[Random],
        explore: bool = False,
    ) -> None:
        self._attacker, self._near, self._sentences, self._chances = attacker, near, sentences, chances
        self._explore, self._kinds = explore, attacker.method.candidates_in_use
        self.places = [[p for p in s.spans if near.candidates(s.ids[p], self._kinds)] for s in sentences]
        self.stems: list[dict[int, str]] = [{} for _ in sentences]  # of the edits, by position
        self.taken: list[list[tuple[Visit, int]]] = [[] for _ in sentences]  # each state, and the action in it
        self.versions = [sentence.ids for sentence in sentences]
        self._current = list(range(len(sentences)))
        self._contexts: list[Tensor] = []  # a version is read once, when it is first needed

    def text(self, row: int) -> str:
        return self._sentences[row].rewritten(self.stems[row])

    @torch.no_grad()
    def act(self, rows: Rows, step: int) -> Rows:
        if unread := self.versions[sum(map(len, self._contexts)) :]:
            self._contexts.append(self._attacker.read(unread))
        visits = [self._visit(row, step) for row in rows]
        log_probs, values = self._attacker(torch.cat(self._contexts), visits)
        for row, visit, wish, value in zip(
            rows, visits, log_probs[:, REPLACE].exp().tolist(), values.tolist(), strict=True
        ):
            replaces = self._chances[row].random() < wish if self._explore else wish > 0.5 and value > 0
            self.taken[row].append((visit, REPLACE if replaces else KEEP))
            if replaces:
                self._replace(row, self.places[row][step])
        return [row for row in rows if self.taken[row][-1][1] == REPLACE]

    def _visit(self, row: int, step: int) -> Visit:
        version, place = self._current[row], self.places[row][step]
        window = [PAD, *self.versions[version]][place : place + 3]  # EOS follows the last place
        return Visit(version, window, progress_at(step, len(self.places[row]), len(self.stems[row])))

    def _replace(self, row: int, place: int) -> None:
        ids, random = list(self.versions[self._current[row]]), self._chances[row]
        candidates = self._near.candidates(ids[place], self._kinds)
        drawn = self._explore and self._attacker.method.rollout_choice == "uniform"
        candidate = random.choice(candidates) if drawn else candidates[0]
        self.stems[row][place] = self._near.spelling(ids[place], candidate, random)
        ids[place], self._current[row] = candidate, len(self.versions)
        self.versions.append(ids)


@dataclass(frozen=True)
class AttackerPerturber:
    """It needs no reference, no discriminator and no answer from the model."""

    attacker: Attacker
    near: NearVocabulary

    def __call__(self, examples: Sequence[Example], seed: int) -> list[Perturbed]:
        sentences = [self.near.pieces.segment(example.source) for example in examples]
        walk = TextRollout(self.attacker, self.near, sentences, [chance(seed, example) for example in examples])
        roll_out(walk)
        return [Perturbed(walk.text(row), len(stems)) for row, stems in enumerate(walk.stems)]
