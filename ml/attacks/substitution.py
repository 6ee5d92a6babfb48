"""Random substitution from the near vocabulary: the baseline of every other attack on tokens."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from tolmach.ml.attacks.neighbours import NUM_NEAREST, TYPO, NearVocabulary
from tolmach.ml.attacks.perturbation import Perturbed, random_for_example, round_at_random
from tolmach.ml.attacks.settings import RandomSubstitution
from tolmach.ml.attacks.vocabulary import TokenizedSentence
from tolmach.ml.data.corpora.corpus import Example

DEFAULT_RATE = 0.15


@dataclass(frozen=True)
class RandomPerturber:
    """A `Perturber` that replaces tokens at random by their neighbours, or by typos."""

    settings: RandomSubstitution
    near_vocabulary: NearVocabulary

    def __call__(self, examples: Sequence[Example], seed: int) -> list[Perturbed]:
        perturbed = []
        for example in examples:
            sentence = self.near_vocabulary.subwords.tokenize(example.source)
            edits = self.draw_edits(sentence, random_for_example(seed, example))
            perturbed.append(Perturbed(sentence.with_edits(edits), len(edits)))
        return perturbed

    def draw_edits(self, sentence: TokenizedSentence, random: Random) -> dict[int, str]:
        """Choose the tokens of a sentence to replace, and return their new spellings by position."""
        positions = self._draw_positions(sentence, random)
        return {position: self._draw_replacement(sentence.ids[position], random) for position in positions}

    def _draw_positions(self, sentence: TokenizedSentence, random: Random) -> list[int]:
        settings = self.settings
        positions = [position for position in sentence.spans if self._candidates(sentence.ids[position])]
        if settings.propensity is not None:
            return [
                position
                for position in positions
                if random.random() < settings.propensity * self._replaceability(sentence.ids[position])
            ]
        count = settings.max_edits
        if count is None:
            rate = DEFAULT_RATE if settings.rate is None else settings.rate
            count = round_at_random(sentence.num_tokens * rate, random)
        return random.sample(positions, min(count, len(positions)))

    def _replaceability(self, token: int) -> float:
        """Return a number from 0 to 1 that is highest for a short token with many neighbours."""
        neighbours = [candidate for candidate in self._candidates(token) if candidate != TYPO]
        return len(neighbours) / (NUM_NEAREST * len(self.near_vocabulary.subwords.spellings[token]))

    def _draw_replacement(self, token: int, random: Random) -> str:
        candidates = self._candidates(token)
        match self.settings.choice:
            case "nearest":
                chosen = candidates[0]
            case "uniform":
                (chosen,) = random.choices(candidates)
            case "similar_length":
                weights = [1 / (1 + self._length_difference(token, candidate)) for candidate in candidates]
                (chosen,) = random.choices(candidates, weights)
        return self.near_vocabulary.spell(token, chosen, random)

    def _length_difference(self, token: int, candidate: int) -> int:
        spellings = self.near_vocabulary.subwords.spellings
        return 0 if candidate == TYPO else abs(len(spellings[candidate]) - len(spellings[token]))

    def _candidates(self, token: int) -> list[int]:
        return self.near_vocabulary.candidates(token, self.settings.candidates)
