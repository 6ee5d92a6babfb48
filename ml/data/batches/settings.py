"""The settings that shape a run's batches: their size, and the language tokens of a multilingual model."""

from collections.abc import Sequence
from itertools import combinations
from typing import Literal, Self

from pydantic import Field, model_validator

from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import Closeness, closeness, closest, fits, is_usual_variety
from tolmach.ml.core.settings import Integer, Language, Settings
from tolmach.ml.data.tokenizers.special_ids import LANGUAGES


class BatchSettings(Settings):
    """The size of a batch, in tokens or in sentences."""

    batch_tokens: Integer | None = Field(None, ge=16, le=1_000_000)
    """Tokens in one process's batch, as the mean of both sides, without padding. Automatic: in training from
    the device, in validation as in training, but at least 4,000."""
    batch_sentences: Integer | None = Field(None, ge=1, le=1_000_000)
    """Pairs in one process's batch, in place of `batch_tokens`."""

    @model_validator(mode="after")
    def _one_batch_size(self) -> Self:
        if self.batch_tokens and self.batch_sentences:
            raise field_error("Give 'batch_tokens' or 'batch_sentences', not both.")
        return self


class DirectionSettings(Settings):
    """One language pair of a multilingual model."""

    source: Language
    """The language translated from."""
    target: Language
    """The language translated into."""

    @property
    def languages(self) -> LanguagePair:
        """The two languages as a pair."""
        return LanguagePair(source=self.source, target=self.target)


class MultilingualSettings(Settings):
    """One model for the language pairs of all the corpora."""

    marking: Literal["token", "embedding"] = "token"
    """How the model is told the language: by a token before the source, or also by a vector at every position."""
    by: Literal["target", "source"] | None = None
    """Which side's language the model is told. Automatic: the target's, unless all corpora have the same."""
    mask_training: bool = False
    """Whether, in training, each language may use only the tokens that its own training targets have."""
    mask_decoding: bool = True
    """Whether, in validation and in service, each language may use only the tokens that its training targets have."""
    directions: list[DirectionSettings] = Field([], max_length=200)
    """The language pairs, in the order that gives them their tokens. Automatic: the base's, then the corpora's."""

    def labels(self) -> list[str]:
        """Return the languages that the model tells apart, in the order of their tokens."""
        return list(dict.fromkeys(self._label(direction.languages) for direction in self.directions))

    def token(self, direction: LanguagePair) -> int:
        """Return the id of the token for the model's direction that is closest to this one."""
        if not any(direction == listed.languages for listed in self.directions):
            direction = direction.closest(listed.languages for listed in self.directions) or direction
        return LANGUAGES[self.labels().index(self._label(direction))]

    def _label(self, direction: LanguagePair) -> str:
        return (direction.source if self.by == "source" else direction.target).lower()


def with_shared_tags(corpora: Sequence[LanguagePair], listed: Sequence[LanguagePair]) -> list[LanguagePair]:
    """Return the corpora's directions with one tag for each language, so that `de` and `de-DE` share a token.

    `listed` are the directions of the recipe and of its base, whose tags come first. Varieties that the job tells
    apart keep their own tags: `pt-BR` beside `pt-PT`, `fr-CA` beside `fr`, and the two sides of one corpus.
    """
    corpus_tags, listed_tags = _distinct_tags(corpora), _distinct_tags(listed)

    def shared_tag(tag: str) -> str:
        varieties = [variety for variety in corpus_tags if closeness(tag, variety)]
        is_both_sides = any(closeness(tag, pair.source) and closeness(tag, pair.target) for pair in corpora)
        if not tag or is_both_sides or not all(_mean_the_same(*two) for two in combinations(varieties, 2)):
            return tag
        if nearest := closest(tag, listed_tags):
            return nearest[0] if len(nearest) == 1 else tag
        return min((variety for variety in varieties if fits(tag, variety)), key=len)

    shared = {tag: shared_tag(tag) for tag in corpus_tags}
    return [
        pair if any(map(pair.same_as, listed)) else LanguagePair(source=shared[pair.source], target=shared[pair.target])
        for pair in corpora
    ]


def _mean_the_same(first: str, second: str) -> bool:
    """Return whether two tags of one language are synonyms, or both stand for its usual variety."""
    return closeness(first, second) >= Closeness.SYNONYM or (is_usual_variety(first) and is_usual_variety(second))


def _distinct_tags(directions: Sequence[LanguagePair]) -> list[str]:
    return list(dict.fromkeys(tag for direction in directions for tag in (direction.source, direction.target)))
