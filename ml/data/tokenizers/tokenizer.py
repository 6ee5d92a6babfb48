"""The tokenizer, which turns an example's texts into the ids that a network reads, and its outputs into text.

A source is one list of ids, however much it holds: the token of its language, if the model has several, then each
of its fields with an EOS after it. So batches, engines and queues need know nothing of languages and fields.
"""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Self

from pydantic import BaseModel

from tolmach.ml.core.errors import InputError
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.tokenizers.settings import Level, SubwordLevel, SymbolLevel, TokenizerSettings
from tolmach.ml.data.tokenizers.special_ids import (
    BOS,
    EOS,
    LEARNED_PLACEHOLDERS,
    MAX_OUTPUT_TOKENS,
    MAX_SOURCE_TOKENS,
    NUM_FIXED,
    NUM_RESERVED,
    PAD,
    UNKNOWN,
)
from tolmach.ml.data.tokenizers.vocabularies import ListVocabulary, SubwordVocabulary, Vocabulary

_LINE_BREAKS = frozenset("\0\n\r")

Fields = Mapping[str, str]  # the texts of an example's further source fields, by name
IdPair = tuple[list[int], list[int]]  # a source and its target, each with its EOS


class Vocabularies(BaseModel):
    """The vocabularies of a tokenizer. A side or a field that has None shares the source's."""

    source: Vocabulary
    target: Vocabulary | None = None
    fields: dict[str, Vocabulary | None] = {}

    @property
    def is_one_subword_model(self) -> bool:
        """Whether one SentencePiece model cuts both sides, and there are no fields."""
        return isinstance(self.source, SubwordVocabulary) and self.target is None and not self.fields


class Tokenizer:
    """Encodes sources and targets, and decodes outputs.

    `model` is the file that a checkpoint stores: a SentencePiece model if one serves for everything, and otherwise
    `Vocabularies` as JSON. The tokenizer of an imported model is a subclass, and overrides the attributes below.
    """

    has_tags = True  # whether ids are reserved for the tags of corpora
    joint = True  # whether both sides have the same vocabulary
    reads_prose = True  # whether it is for running text, and not for characters, symbols or fields
    writes_subwords = True
    field_names: Sequence[str] = ()
    unknown_id = UNKNOWN
    placeholder_ids: Sequence[int] = LEARNED_PLACEHOLDERS  # banned in an output, unless its source has one
    unreadable: frozenset[str] = frozenset()  # characters that have a piece, which the model has only learned to write
    forced_ids: Sequence[int] = ()  # that the model writes before every translation
    prefix: Sequence[int] = ()  # before every source, and not of its text
    max_source_tokens = MAX_SOURCE_TOKENS
    max_output_tokens = MAX_OUTPUT_TOKENS

    def __init__(self, model: bytes) -> None:
        self.model = model
        if model.startswith(b"{"):
            vocabularies = Vocabularies.model_validate_json(model)
        else:
            vocabularies = Vocabularies(source=SubwordVocabulary(proto=model))
        self.source = vocabularies.source
        self.target = vocabularies.target or vocabularies.source
        self.joint = vocabularies.target is None
        self.field_names = list(vocabularies.fields)
        self.writes_subwords = isinstance(self.target, SubwordVocabulary)
        self.reads_prose = not vocabularies.fields and all(
            isinstance(side, SubwordVocabulary) or side.kind == "word" for side in (self.source, self.target)
        )
        self.placeholder_ids = LEARNED_PLACEHOLDERS if vocabularies.is_one_subword_model else ()

        # The pieces of a field's own vocabulary follow the source's, so its ids are shifted by an offset.
        self._fields: dict[str, tuple[Vocabulary, int]] = {}
        self._pieces = list(self.source.pieces)
        for name, vocabulary in vocabularies.fields.items():
            if vocabulary is None:
                self._fields[name] = self.source, 0
            else:
                self._fields[name] = vocabulary, len(self._pieces) - NUM_RESERVED
                self._pieces += vocabulary.pieces[NUM_RESERVED:]

    def __reduce__(self) -> tuple[type["Tokenizer"], tuple[bytes], dict[str, Sequence[int]]]:
        """Pickle only the stored file and the prefix, from which another process builds the rest."""
        return type(self), (self.model,), {"prefix": self.prefix}

    def __copy__(self) -> Self:
        """Share all that has been loaded, which a copy by way of `__reduce__` would load again."""
        duplicate = object.__new__(type(self))
        duplicate.__dict__.update(self.__dict__)
        return duplicate

    @classmethod
    def of(cls, vocabularies: Vocabularies) -> "Tokenizer":
        """Return the tokenizer that has these vocabularies."""
        if vocabularies.is_one_subword_model and isinstance(vocabularies.source, SubwordVocabulary):
            return cls(vocabularies.source.proto)
        return cls(vocabularies.model_dump_json().encode())

    def for_language(self, token: int) -> Self:
        """Return a copy that puts this language token of a multilingual model before every source."""
        marking = copy.copy(self)
        marking.prefix = [token]
        return marking

    def __len__(self) -> int:
        return len(self.pieces)

    @property
    def prefix_length(self) -> int:
        """The number of ids before the text of every source."""
        return len(self.prefix)

    @cached_property
    def pieces(self) -> list[str]:
        """The spelling of each id of a source."""
        return self._pieces

    @property
    def target_pieces(self) -> list[str]:
        """The spelling of each id of a target."""
        return self.pieces if self.joint else self.target.pieces

    @property
    def merges(self) -> bool:
        """Whether a side is cut by our own BPE, whose merges BPE dropout can pass over."""
        return any(isinstance(side, SubwordVocabulary) and side.is_bpe for side in (self.source, self.target))

    @cached_property
    def banned_ids(self) -> list[int]:
        """What a search must not produce: ids without text, and pieces that would break a line of output."""
        size = len(self.target.pieces)
        line_breaks = [token for token in range(NUM_RESERVED, size) if set(self.target.decode([token])) & _LINE_BREAKS]
        field_pieces = range(size, len(self.target_pieces))
        return [PAD, UNKNOWN, BOS, *range(EOS + 1, NUM_RESERVED), *line_breaks, *field_pieces]

    @cached_property
    def special_ids(self) -> frozenset[int]:
        """The ids of a source whose pieces do not spell a part of its text: reserved ones, and bytes."""
        return frozenset(range(NUM_FIXED if isinstance(self.source, SubwordVocabulary) else NUM_RESERVED))

    def require_fields(self, fields: Fields, label: str) -> None:
        """Raise `InputError` unless a text of a request, such as `Text 2`, has just the fields that the model reads."""
        if fields.keys() != set(self.field_names):
            expected = f"the fields {', '.join(self.field_names)}" if self.field_names else "no fields"
            received = ", ".join(name[:40] for name in list(fields)[:8]) or "none"
            raise InputError(f"The model reads {expected} beside each text, but {label.lower()} has {received}.")

    def encode(self, text: str, fields: Fields | None = None) -> list[int]:
        """Return the ids of a source: the prefix, then the text and each of `field_names`, each with an EOS."""
        ids = [*self.prefix, *self.source.encode(text), EOS]
        for name, (vocabulary, offset) in self._fields.items():
            field_ids = vocabulary.encode((fields or {})[name])
            ids += [token if token == UNKNOWN else token + offset for token in field_ids]
            ids.append(EOS)
        return ids

    def encode_target(self, text: str) -> list[int]:
        """Return the ids of a target, with its EOS."""
        return [*self.target.encode(text), EOS]

    def decode(self, ids: Sequence[int]) -> str:
        """Return the text of a target or an output."""
        return self.target.decode(ids)

    def decode_source(self, ids: Sequence[int]) -> str:
        """Return the text of a source that has no fields, from its ids after the prefix."""
        return self.decode(ids) if self.joint else self.source.decode(ids)


def learn_tokenizer(
    settings: TokenizerSettings, examples: Sequence[Example], fields: Sequence[str], max_size: int
) -> Tokenizer:
    """Learn the tokenizer that the settings ask for, for a model that reads these source fields.

    `max_size` bounds each vocabulary whose level has no size of its own.
    """

    def source_texts() -> Iterator[str]:
        """Yield every text that the source's vocabulary cuts."""
        for example in examples:
            yield example.source
            yield from (example.fields[name] for name in fields if name not in settings.fields)
            if is_joint:
                yield example.target

    is_joint = settings.is_joint
    field_vocabularies = {}
    for name, level in settings.fields.items():
        field_vocabularies[name] = _learn_vocabulary(level, [example.fields[name] for example in examples], max_size)
    source = _learn_vocabulary(settings.source, filter(None, source_texts()), max_size)
    target = None
    if not is_joint:
        targets = (example.target for example in examples)
        target = _learn_vocabulary(settings.target or settings.source, targets, max_size)
    return Tokenizer.of(
        Vocabularies(source=source, target=target, fields={name: field_vocabularies.get(name) for name in fields})
    )


def _learn_vocabulary(level: Level, texts: Iterable[str], max_size: int) -> Vocabulary:
    size = level.vocabulary_size or max_size
    if isinstance(level, SubwordLevel):
        return SubwordVocabulary.learn(texts, size, level.kind)
    separator = level.separator if isinstance(level, SymbolLevel) else " "
    return ListVocabulary(kind=level.kind, separator=separator).learned(texts, size, level.min_count)
