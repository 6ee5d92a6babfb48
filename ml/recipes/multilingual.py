"""The `multilingual` section: one model for several language pairs."""

from typing import Literal

from pydantic import Field

from tolmach.ml.corpora.stored import Languages
from tolmach.ml.recipes.base import Language, Settings
from tolmach.ml.text.symbols import LANGUAGES


class Direction(Settings):
    source: Language
    """The language translated from."""
    target: Language
    """The language translated into."""

    @property
    def languages(self) -> Languages:
        return Languages(source=self.source, target=self.target)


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
    directions: list[Direction] = Field([], max_length=200)
    """The language pairs, in the order that gives them their tokens. Automatic: the base's, then the corpora's."""

    def labels(self) -> list[str]:
        """The languages that the model tells apart."""
        return list(dict.fromkeys(self._label(direction.languages) for direction in self.directions))

    def token(self, direction: Languages) -> int:
        return LANGUAGES[self.labels().index(self._label(direction))]

    def _label(self, direction: Languages) -> str:
        return (direction.source if self.by == "source" else direction.target).lower()
