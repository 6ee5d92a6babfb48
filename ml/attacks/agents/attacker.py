"""The attacker (Zou et al., 2020): an agent that keeps or replaces each token of a source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

import torch
from torch import Tensor, nn

from tolmach.ml.attacks.agents.encoders import WINDOW_SIZE, CompactEmbedding, StateEncoder, progress_features
from tolmach.ml.attacks.agents.environment import Rows, roll_out
from tolmach.ml.attacks.agents.settings import ActorCritic
from tolmach.ml.attacks.neighbours import NearVocabulary
from tolmach.ml.attacks.perturbation import Perturbed, random_for_example
from tolmach.ml.attacks.vocabulary import TokenizedSentence
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.tokenizers.special_ids import PAD

KEEP, REPLACE = range(2)  # the actions

# It begins by replacing one token in six. With every other one replaced, it is always caught, and learns to do nothing.
_INITIAL_LOG_ODDS = -1.6


class Observation(NamedTuple):
    """What the attacker sees at one token."""

    version: int  # the sentence as edited so far, as an index into `TextRollout.versions`
    window: list[int]  # the ids of the token and of those beside it
    progress: list[float]  # from `progress_features`


class Attacker(nn.Module):
    """A policy and a value function, which share their features."""

    def __init__(self, method: ActorCritic, embedding: CompactEmbedding) -> None:
        super().__init__()
        self.method = method
        self.embedding = embedding
        self.features = StateEncoder(2 * method.width, method, method.dropout)
        self.policy = nn.Linear(method.width, 2)
        self.value = nn.Linear(method.width, 1)
        nn.init.zeros_(self.policy.weight)
        self.policy.bias.data = torch.tensor([0, _INITIAL_LOG_ODDS])

    @classmethod
    def from_weights(cls, method: ActorCritic, weights: Mapping[str, Tensor]) -> "Attacker":
        """Return a trained attacker, in evaluation mode."""
        attacker = cls(method, CompactEmbedding(weights["embedding.places"].clone(), 2 * method.width))
        attacker.load_state_dict(weights)
        return attacker.eval()

    def encode(self, sentences: Sequence[Sequence[int]]) -> Tensor:
        """Return a context vector for each sentence, [sentences, 2 * width]."""
        contexts: Tensor = self.features.reader(self.embedding(sentences), [len(ids) for ids in sentences])
        return contexts

    def forward(self, contexts: Tensor, observations: Sequence[Observation]) -> tuple[Tensor, Tensor]:
        """Return the actions' log-probabilities, [observations, 2], and the values, [observations].

        `contexts` has a row from `encode` for every version that the observations refer to.
        """
        versions, windows, progress = zip(*observations, strict=True)
        features = self.features(contexts[list(versions)], self.embedding(windows), contexts.new_tensor(progress))
        return self.policy(features).log_softmax(1), self.value(features).squeeze(1)


class TextRollout:
    """The attacker's `Rollout`.

    While it explores, it draws its actions from the policy. Otherwise it replaces a token only where the policy prefers
    that and the value is positive. `randoms` has a generator for each sentence, and they may all be the same one.
    """

    def __init__(
        self,
        attacker: Attacker,
        near_vocabulary: NearVocabulary,
        sentences: Sequence[TokenizedSentence],
        randoms: Sequence[Random],
        explore: bool = False,
    ) -> None:
        self._attacker = attacker
        self._near_vocabulary = near_vocabulary
        self._sentences = sentences
        self._randoms = randoms
        self._explore = explore
        self._candidate_settings = attacker.method.effective_candidates
        self.positions = [self._replaceable_positions(sentence) for sentence in sentences]
        self.edits: list[dict[int, str]] = [{} for _ in sentences]  # new spellings, by position
        self.trajectories: list[list[tuple[Observation, int]]] = [[] for _ in sentences]  # with the actions taken
        self.versions = [sentence.ids for sentence in sentences]  # every edit adds its sentence's new ids
        self._latest_version = list(range(len(sentences)))
        self._contexts: list[Tensor] = []  # of the versions that have been encoded so far

    def text(self, row: int) -> str:
        """Return a sentence with the edits made so far."""
        return self._sentences[row].with_edits(self.edits[row])

    @torch.no_grad()
    def act(self, rows: Rows, step: int) -> Rows:
        num_encoded = sum(map(len, self._contexts))
        if new_versions := self.versions[num_encoded:]:
            self._contexts.append(self._attacker.encode(new_versions))
        observations = [self._observe(row, step) for row in rows]
        log_probs, values = self._attacker(torch.cat(self._contexts), observations)
        probabilities = log_probs[:, REPLACE].exp().tolist()
        changed = []
        for row, observation, probability, value in zip(
            rows, observations, probabilities, values.tolist(), strict=True
        ):
            action = self._choose_action(row, probability, value)
            self.trajectories[row].append((observation, action))
            if action == REPLACE:
                self._replace(row, self.positions[row][step])
                changed.append(row)
        return changed

    def _replaceable_positions(self, sentence: TokenizedSentence) -> list[int]:
        return [position for position in sentence.spans if self._candidates(sentence.ids[position])]

    def _candidates(self, token: int) -> list[int]:
        return self._near_vocabulary.candidates(token, self._candidate_settings)

    def _observe(self, row: int, step: int) -> Observation:
        version = self._latest_version[row]
        position = self.positions[row][step]
        # PAD stands before the first token. The end token follows the last one anyway.
        window = [PAD, *self.versions[version]][position : position + WINDOW_SIZE]
        return Observation(version, window, progress_features(step, len(self.positions[row]), len(self.edits[row])))

    def _choose_action(self, row: int, replace_probability: float, value: float) -> int:
        if self._explore:
            return REPLACE if self._randoms[row].random() < replace_probability else KEEP
        return REPLACE if replace_probability > 0.5 and value > 0 else KEEP

    def _replace(self, row: int, position: int) -> None:
        """Replace a token by one of its candidates, and add the sentence's new version."""
        ids = list(self.versions[self._latest_version[row]])
        random = self._randoms[row]
        candidates = self._candidates(ids[position])
        draws_candidate = self._explore and self._attacker.method.rollout_choice == "uniform"
        candidate = random.choice(candidates) if draws_candidate else candidates[0]
        self.edits[row][position] = self._near_vocabulary.spell(ids[position], candidate, random)
        ids[position] = candidate
        self._latest_version[row] = len(self.versions)
        self.versions.append(ids)


@dataclass(frozen=True)
class AttackerPerturber:
    """A `Perturber` that is a trained attacker. It needs no reference, no discriminator and no query of the model."""

    attacker: Attacker
    near_vocabulary: NearVocabulary

    def __call__(self, examples: Sequence[Example], seed: int) -> list[Perturbed]:
        sentences = [self.near_vocabulary.subwords.tokenize(example.source) for example in examples]
        randoms = [random_for_example(seed, example) for example in examples]
        rollout = TextRollout(self.attacker, self.near_vocabulary, sentences, randoms)
        roll_out(rollout)
        return [Perturbed(rollout.text(row), len(edits)) for row, edits in enumerate(rollout.edits)]
