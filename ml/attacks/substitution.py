"""Random substitution from the near vocabulary: the baseline of every other attack on tokens."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from tolmach.ml.attacks.neighbours import NEAREST, TYPO, NearVocabulary
from tolmach.ml.attacks.perturbation import Perturbed, chance, share_of
from tolmach.ml.attacks.settings import RandomSubstitution
from tolmach.ml.attacks.vocabulary import TokenizedSentence
from tolmach.ml.data.corpora.corpus import Example

DEFAULT_RATE = 0.15


@dataclass(frozen=True)
class RandomPerturber:
    settings: RandomSubstitution
    near: NearVocabulary

    def __call__(self, examples: Sequence[Example], seed: int) -> list[Perturbed]:
        found = []
        for example in examples:
            sentence = self.near.pieces.segment(example.source)
            stems = self.edits(sentence, chance(seed, example))
            found.append(Perturbed(sentence.rewritten(stems), len(stems)))
        return found

    def edits(self, sentence: TokenizedSentence, random: Random) -> dict[int, str]:
        """New stems, by position."""
        return {place: self._stand_in(sentence.ids[place], random) for place in self._places(sentence, random)}

    def _places(self, sentence: TokenizedSentence, random: Random) -> list[int]:
        settings = self.settings
        places = [place for place in sentence.spans if self.near.candidates(sentence.ids[place], settings.candidates)]
        if settings.propensity is not None:
            return [
                place for place in places if random.random() < settings.propensity * self._ease(sentence.ids[place])
            ]
        if (count := settings.max_edits) is None:
            count = share_of(sentence.size, DEFAULT_RATE if settings.rate is None else settings.rate, random)
        return random.sample(places, min(count, len(places)))

    def _ease(self, token: int) -> float:
        real = [other for other in self.near.candidates(token, self.settings.candidates) if other != TYPO]
        return len(real) / (NEAREST * len(self.near.pieces.stems[token]))

    def _stand_in(self, token: int, random: Random) -> str:
        candidates, stems = self.near.candidates(token, self.settings.candidates), self.near.pieces.stems
        weights = None
        if self.settings.choice == "similar_length":
            weights = [1 if c == TYPO else 1 / (1 + abs(len(stems[c]) - len(stems[token]))) for c in candidates]
        chosen = candidates[0] if self.settings.choice == "nearest" else random.choices(candidates, weights)[0]
        return self.near.spelling(token, chosen, random)
