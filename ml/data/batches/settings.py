"""The `multilingual` section: one model for several language pairs."""

from collections.abc import Sequence
from itertools import combinations
from typing import Literal, Self

from pydantic import Field, model_validator

from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import Closeness, closeness, closest, fits, is_usual_variety
from tolmach.ml.core.settings import Integer, Language, Settings
from tolmach.ml.data.tokenizers.special_ids import LANGUAGES


class DirectionSettings(Settings):
    source: Language
    """The language translated from."""
    target: Language
    """The language translated into."""

    @property
    def languages(self) -> LanguagePair:
        return LanguagePair(source=self.source, target=self.target)


class MultilingualSettings(Settings):
    """One model for the language pairs of all the corpora."""

    marking: Literal["token", "embedding"] = "token"
    """How the model is told the language: by a token before the source, or also by a vector at every position."""
    by: Literal["target", "source"] | None = None
    """The side whose language that is. Automatic: the target, unless all corpora have the same."""
    mask_training: bool = False
    """In training, leaves each language only the tokens of its own training targets."""
    mask_decoding: bool = True
    """The same in validation and in service."""
    directions: list[DirectionSettings] = Field([], max_length=200)
    """The language pairs, in the order that gives them their tokens. Automatic: the base's, then the corpora's."""

    def labels(self) -> list[str]:
        """The languages that the model tells apart."""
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
    corpus_tags, listed_tags = _tags(corpora), _tags(listed)

    def shared(tag: str) -> str:
        varieties = [other for other in corpus_tags if closeness(tag, other)]
        is_both_sides = any(closeness(tag, pair.source) and closeness(tag, pair.target) for pair in corpora)
        are_alike = all(
            closeness(one, other) >= Closeness.SYNONYM or (is_usual_variety(one) and is_usual_variety(other))
            for one, other in combinations(varieties, 2)
        )
        if not tag or is_both_sides or not are_alike:
            return tag
        if nearest := closest(tag, listed_tags):
            return nearest[0] if len(nearest) == 1 else tag
        return min((other for other in varieties if fits(tag, other)), key=len)

    tags = {tag: shared(tag) for tag in corpus_tags}
    return [
        pair if any(map(pair.same_as, listed)) else LanguagePair(source=tags[pair.source], target=tags[pair.target])
        for pair in corpora
    ]


def _tags(directions: Sequence[LanguagePair]) -> list[str]:
    return list(dict.fromkeys(tag for direction in directions for tag in (direction.source, direction.target)))


class BatchSettings(Settings):
    batch_tokens: Integer | None = Field(None, ge=16, le=1_000_000)
    """Tokens in one process's batch, as the mean of both sides, without padding. Automatic: in training from
    the device, in validation as in training, but at least 4,000."""
    batch_sentences: Integer | None = Field(None, ge=1, le=1_000_000)
    """Pairs in such a batch, in place of `batch_tokens`."""

    @model_validator(mode="after")
    def _one_batch_size(self) -> Self:
        if self.batch_tokens and self.batch_sentences:
            raise field_error("Give 'batch_tokens' or 'batch_sentences', not both.")
        return self
