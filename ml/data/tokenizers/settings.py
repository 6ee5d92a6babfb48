"""The `tokenizer` section: how each side's text is cut into tokens."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import FieldName, Integer, ModelReference, Settings, Text, by_kind

VocabularySize = Annotated[Integer, Field(ge=512, le=256_000)]
Count = Annotated[Integer, Field(ge=1, le=1_000_000)]


class _Level(Settings):
    vocabulary_size: VocabularySize | None = None
    """The most tokens that this vocabulary may have, in place of the tokenizer's `vocabulary_size`."""


class SubwordLevel(_Level):
    """Tokens are parts of words, learned by BPE or by a unigram model. No text is unknown to them."""

    kind: Literal["bpe", "unigram"] = "bpe"


class WordLevel(_Level):
    """Tokens are whole words and punctuation marks."""

    kind: Literal["word"] = "word"
    min_count: Count = 2
    """How often a word must occur in the training data to get a token. A rarer one is unknown."""


class CharacterLevel(_Level):
    """Tokens are single characters."""

    kind: Literal["character"] = "character"
    min_count: Count = 1
    """How often a character must occur in the training data to get a token. A rarer one is unknown."""


class SymbolLevel(_Level):
    """Tokens are the symbols between separators, such as phonemes or grammatical tags."""

    kind: Literal["symbol"] = "symbol"
    separator: Annotated[Text, Field(min_length=1, max_length=10, pattern=r"^[^\r\n]+$")] = " "
    """What stands between two symbols. A space stands for any white space."""
    min_count: Count = 1
    """How often a symbol must occur in the training data to get a token. A rarer one is unknown."""


Level = SubwordLevel | WordLevel | CharacterLevel | SymbolLevel
AnyLevel = Annotated[Level, by_kind(SubwordLevel, WordLevel, CharacterLevel, SymbolLevel)]


class TokenizerSettings(Settings):
    """How text is cut into tokens."""

    vocabulary_size: VocabularySize | None = None
    """The most tokens that each vocabulary may have, special ones included. Automatic: from the size of the corpus."""
    source: AnyLevel = SubwordLevel()
    """What the source's tokens are, such as subwords or characters: a kind, alone or with its settings."""
    target: AnyLevel | None = None
    """What the target's tokens are, if not the same as the source's."""
    fields: dict[FieldName, AnyLevel] = Field({}, max_length=7)
    """What the tokens of further source fields are, by field. Any other field is cut as the source is."""
    joint: bool | None = None
    """Whether both sides share one vocabulary. Automatic: yes, if they have the same kind of tokens."""
    reuse: ModelReference | None = None
    """A model (`news`, `news:3` or `news@ID`) whose tokenizer is taken as it is. Automatic: the teacher's."""

    @property
    def is_joint(self) -> bool:
        """Whether both sides share one vocabulary, with the automatic choice made."""
        return self.target in (None, self.source) if self.joint is None else self.joint

    @property
    def is_customized(self) -> bool:
        """Whether any setting but `reuse` differs from its default."""
        return self.model_copy(update={"reuse": None}) != TokenizerSettings()

    @model_validator(mode="after")
    def _check_conflicts(self) -> Self:
        if self.reuse and self.is_customized:
            raise field_error("A reused tokenizer keeps its size and its levels. Give 'reuse' or those, not both.")
        if self.joint and self.target not in (None, self.source):
            raise field_error("A joint vocabulary needs the same level on both sides. Leave 'joint' or 'target' out.")
        return self
