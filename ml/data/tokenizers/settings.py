"""The `tokenizer` section: how each side's text is cut into tokens."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import FieldName, Integer, ModelReference, Settings, Text, by_kind

VocabularySize = Annotated[Integer, Field(ge=512, le=256_000)]
Count = Annotated[Integer, Field(ge=1, le=1_000_000)]


class _Level(Settings):
    vocabulary_size: VocabularySize | None = None
    """A ceiling on this vocabulary, in place of the tokenizer's."""


class SubwordLevel(_Level):
    kind: Literal["bpe", "unigram"] = "bpe"


class WordLevel(_Level):
    kind: Literal["word"] = "word"
    min_count: Count = 2
    """A word that is rarer in the training data is unknown."""


class CharacterLevel(_Level):
    kind: Literal["character"] = "character"
    min_count: Count = 1
    """A character that is rarer in the training data is unknown."""


class SymbolLevel(_Level):
    kind: Literal["symbol"] = "symbol"
    separator: Annotated[Text, Field(min_length=1, max_length=10, pattern=r"^[^\r\n]+$")] = " "
    """Between two symbols. A space stands for any white space."""
    min_count: Count = 1
    """A symbol that is rarer in the training data is unknown."""


Level = SubwordLevel | WordLevel | CharacterLevel | SymbolLevel
AnyLevel = Annotated[Level, by_kind(SubwordLevel, WordLevel, CharacterLevel, SymbolLevel)]


class TokenizerSettings(Settings):
    """How text is cut into tokens."""

    vocabulary_size: VocabularySize | None = None
    """A ceiling on each vocabulary, special ids included. Automatic: from the size of the corpus."""
    source: AnyLevel = SubwordLevel()
    """The level of the source: a kind, alone or with its settings."""
    target: AnyLevel | None = None
    """The level of the target, if not the same."""
    fields: dict[FieldName, AnyLevel] = Field({}, max_length=7)
    """The levels of further source fields, by name. Any other field is cut as the source is."""
    joint: bool | None = None
    """One vocabulary for both sides. Automatic: if they have the same level."""
    reuse: ModelReference | None = None
    """A model (`news`, `news:3` or `news@ID`) whose tokenizer is taken as it is. Automatic: the teacher's."""

    @property
    def is_joint(self) -> bool:
        return self.target in (None, self.source) if self.joint is None else self.joint

    @property
    def is_customized(self) -> bool:
        return self.model_copy(update={"reuse": None}) != TokenizerSettings()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.reuse and self.is_customized:
            raise field_error("A reused tokenizer keeps its size and its levels. Give 'reuse' or those, not both.")
        if self.joint and self.target not in (None, self.source):
            raise field_error("A joint vocabulary needs the same level on both sides. Leave 'joint' or 'target' out.")
        return self
