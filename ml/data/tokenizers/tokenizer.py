"""Between an example's texts and the ids that a network reads and writes.

A source is one list of ids, however much it holds: the token of its language, if the model has several, then each
of its fields with an EOS after it. So batches, engines and queues need know nothing of languages and fields.
"""

import copy
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Self

from pydantic import BaseModel

from tolmach.ml.core.errors import InputError
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.tokenizers.settings import Level, SubwordLevel, TokenizerSettings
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

Fields = Mapping[str, str]
IdPair = tuple[list[int], list[int]]


class Vocabularies(BaseModel):
    """Where there is None, the source's serves."""

    source: Vocabulary
    target: Vocabulary | None = None
    fields: dict[str, Vocabulary | None] = {}

    @property
    def plain(self) -> bool:
        return isinstance(self.source, SubwordVocabulary) and self.target is None and not self.fields


class Tokenizer:
    """`model` is a SentencePiece model if one serves for everything, and otherwise `Vocabularies` as JSON."""

    # What a tokenizer of an imported model has otherwise.
    has_tags = joint = reads_prose = writes_subwords = True
    field_names: Sequence[str] = ()
    unknown_id = UNKNOWN
    placeholder_ids: Sequence[int] = LEARNED_PLACEHOLDERS  # banned, unless the source has one
    unreadable: frozenset[str] = frozenset()  # characters that have a piece, which the model has only learned to write
    forced_ids: Sequence[int] = ()  # that the model writes before every translation
    prefix: Sequence[int] = ()  # before every source, and not of its text
    max_source_tokens, max_output_tokens = MAX_SOURCE_TOKENS, MAX_OUTPUT_TOKENS

    def __init__(self, model: bytes) -> None:
        self.model = model
        own = (
            Vocabularies.model_validate_json(model)
            if model[:1] == b"{"
            else Vocabularies(source=SubwordVocabulary(proto=model))
        )
        self.source, self.target = own.source, own.target or own.source
        self.joint, self.field_names = own.target is None, list(own.fields)
        self.writes_subwords = isinstance(self.target, SubwordVocabulary)
        self.reads_prose = not own.fields and all(
            isinstance(side, SubwordVocabulary) or side.kind == "word" for side in (self.source, self.target)
        )
        self.placeholder_ids = LEARNED_PLACEHOLDERS if own.plain else ()
        # A field's own pieces follow the source's, so its ids are shifted.
        self._fields: dict[str, tuple[Vocabulary, int]] = {}
        self._pieces = list(own.source.pieces)
        for name, vocabulary in own.fields.items():
            self._fields[name] = (vocabulary, len(self._pieces) - NUM_RESERVED) if vocabulary else (own.source, 0)
            self._pieces += vocabulary.pieces[NUM_RESERVED:] if vocabulary else []

    def __reduce__(self) -> tuple[type["Tokenizer"], tuple[bytes], dict[str, Sequence[int]]]:
        return type(self), (self.model,), {"prefix": self.prefix}

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__)
        return other

    @classmethod
    def of(cls, own: Vocabularies) -> "Tokenizer":
        return cls(
            own.source.proto
            if own.plain and isinstance(own.source, SubwordVocabulary)
            else own.model_dump_json().encode()
        )

    def for_language(self, token: int) -> Self:
        other = copy.copy(self)
        other.prefix = [token]
        return other

    def __len__(self) -> int:
        return len(self.pieces)

    @property
    def prefix_length(self) -> int:
        return len(self.prefix)

    @cached_property
    def pieces(self) -> list[str]:
        """Of sources."""
        return self._pieces

    @property
    def target_pieces(self) -> list[str]:
        return self.pieces if self.joint else self.target.pieces

    @property
    def merges(self) -> bool:
        """Whether a side is cut by our BPE."""
        return any(isinstance(side, SubwordVocabulary) and side.merges for side in (self.source, self.target))

    @cached_property
    def banned_ids(self) -> list[int]:
        """What a search must not produce: ids without text, and pieces that would break a line of output."""
        size = len(self.target.pieces)
        breaking = [n for n in range(NUM_RESERVED, size) if not set(self.target.decode([n])).isdisjoint("\0\n\r")]
        of_fields = range(size, len(self.target_pieces))
        return [PAD, UNKNOWN, BOS, *range(EOS + 1, NUM_RESERVED), *breaking, *of_fields]

    @cached_property
    def special_ids(self) -> frozenset[int]:
        """Those of a source whose piece does not spell a part of the text."""
        return frozenset(range(NUM_FIXED if isinstance(self.source, SubwordVocabulary) else NUM_RESERVED))

    def require_fields(self, given: Fields, label: str) -> None:
        """Of one text of a request, in which any other field would be ignored."""
        if given.keys() != set(self.field_names):
            wanted = f"the fields {', '.join(self.field_names)}" if self.field_names else "no fields"
            found = ", ".join(name[:40] for name in list(given)[:8]) or "none"
            raise InputError(f"The model reads {wanted} beside each text, but {label.lower()} has {found}.")

    def encode(self, text: str, fields: Fields | None = None) -> list[int]:
        """`fields` must have all of `field_names`."""
        ids = [*self.prefix, *self.source.encode(text), EOS]
        for name, (vocabulary, shift) in self._fields.items():
            own = vocabulary.encode((fields or {})[name])
            ids += [*(token + shift * (token != UNKNOWN) for token in own), EOS]
        return ids

    def encode_target(self, text: str) -> list[int]:
        return [*self.target.encode(text), EOS]

    def decode(self, ids: Sequence[int]) -> str:
        return self.target.decode(ids)

    def decode_source(self, ids: Sequence[int]) -> str:
        """Of one without fields, from after its prefix."""
        return self.decode(ids) if self.joint else self.source.decode(ids)


def learn_tokenizer(
    settings: TokenizerSettings, examples: Sequence[Example], fields: Sequence[str], max_size: int
) -> Tokenizer:
    def learned(level: Level, texts: Iterable[str]) -> Vocabulary:
        size = level.vocabulary_size or max_size
        if isinstance(level, SubwordLevel):
            return SubwordVocabulary.learn(texts, size, level.kind)
        return ListVocabulary(kind=level.kind, separator=getattr(level, "separator", " ")).learned(
            texts, size, level.min_count
        )

    def read_by_source(example: Example) -> list[str]:
        shared = [example.fields[name] for name in fields if name not in settings.fields]
        return [example.source, *shared, *[example.target] * settings.is_joint]

    own = {name: learned(level, (e.fields[name] for e in examples)) for name, level in settings.fields.items()}
    vocabularies = Vocabularies(
        source=learned(settings.source, (text for e in examples for text in read_by_source(e) if text)),
        target=None if settings.is_joint else learned(settings.target or settings.source, (e.target for e in examples)),
        fields={name: own.get(name) for name in fields},
    )
    return Tokenizer.of(vocabularies)
