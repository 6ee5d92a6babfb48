"""The two kinds of vocabulary: learned subwords, or a list of words, characters or symbols."""

import io
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Literal, Self

import regex
import sentencepiece
from pydantic import BaseModel, ConfigDict

from tolmach.ml.core.errors import InputError
from tolmach.ml.data.tokenizers.special_ids import BOS, EOS, NUM_FIXED, NUM_RESERVED, PAD, RESERVED, SPACE, UNKNOWN

_LEARNED_CHARACTERS = 1000  # of each text; at four bytes each, this is within SentencePiece's own limit
_RESERVED_PIECES = [f"<{use}:{n}>" for use, ids in RESERVED.items() for n in range(len(ids))]
_WORD = regex.compile(rf"{SPACE}?(?:\w+|[^{SPACE}])")  # or a punctuation mark
_NO_TEXT = "The training corpus has no text to learn a vocabulary from."


class SubwordVocabulary(BaseModel):
    """A SentencePiece model. Decoding gives back the very text, but for U+2581, which it uses for a space."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    proto: bytes  # the model as SentencePiece serializes it

    @classmethod
    def learn(cls, texts: Iterable[str], max_size: int, kind: Literal["bpe", "unigram"] = "bpe") -> Self:
        """Learn subwords from the texts, until there are `max_size` ids or the texts have no more to give."""
        # Half of the free ids may go to single characters; rarer ones are spelt as bytes.
        sample = _with_common_characters(texts, (max_size - NUM_FIXED) // 2)
        if not any(text.strip() for text in sample):
            raise InputError(_NO_TEXT)
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sample),
            model_writer=model,
            model_type=kind,
            vocab_size=max_size,
            hard_vocab_limit=False,
            character_coverage=1.0,
            byte_fallback=True,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            pad_id=PAD,
            unk_id=UNKNOWN,
            bos_id=BOS,
            eos_id=EOS,
            control_symbols=_RESERVED_PIECES,
            minloglevel=2,
        )
        return cls(proto=model.getvalue())

    @cached_property
    def _processor(self) -> sentencepiece.SentencePieceProcessor:
        return sentencepiece.SentencePieceProcessor(model_proto=self.proto)

    @cached_property
    def pieces(self) -> list[str]:
        """The spelling of each id."""
        return [self._processor.id_to_piece(token) for token in range(self._processor.get_piece_size())]

    @cached_property
    def is_bpe(self) -> bool:
        """Whether it is BPE, whose scores are minus the ranks of its merges. A unigram's are log-probabilities."""
        return all(self._processor.get_score(token).is_integer() for token in range(NUM_FIXED, len(self.pieces)))

    def encode(self, text: str) -> list[int]:
        """Return the ids of a text, without an EOS."""
        return list(self._processor.encode(text))

    def decode(self, ids: Sequence[int]) -> str:
        """Return the text that the ids spell. Reserved ids spell nothing."""
        text: str = self._processor.decode(list(ids))
        return text


class ListVocabulary(BaseModel):
    """A list of words, characters or symbols. Whatever is not in it is unknown."""

    kind: Literal["word", "character", "symbol"]
    separator: str = " "  # of symbols
    units: list[str] = []

    def learned(self, texts: Iterable[str], max_size: int, min_count: int) -> Self:
        """Return a vocabulary of this kind with the texts' commonest units that come at least `min_count` times."""
        counts = Counter(unit for text in texts for unit in self._split(text))
        units = [unit for unit, count in counts.most_common(max_size - NUM_RESERVED) if count >= min_count]
        if not counts:
            raise InputError(_NO_TEXT)
        if not units:
            raise InputError(f"No {self.kind} comes {min_count} times in the training data. Lower min_count.")
        return type(self)(kind=self.kind, separator=self.separator, units=units)

    @cached_property
    def pieces(self) -> list[str]:
        """The spelling of each id."""
        return ["<pad>", "<unk>", "<s>", "</s>", *_RESERVED_PIECES, *self.units]

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {unit: token for token, unit in enumerate(self.units, NUM_RESERVED)}

    def encode(self, text: str) -> list[int]:
        """Return the ids of a text, without an EOS."""
        return [self._ids.get(unit, UNKNOWN) for unit in self._split(text)]

    def decode(self, ids: Sequence[int]) -> str:
        """Return the text that the ids spell. Reserved ids, the unknown one among them, spell nothing."""
        units = [self.pieces[token] for token in ids if token >= NUM_RESERVED]
        if self.kind == "symbol":
            return self.separator.join(unit.removeprefix(SPACE) for unit in units)
        text = "".join(units).replace(SPACE, " ")
        return text.removeprefix(" ") if self.kind == "word" else text

    def _split(self, text: str) -> list[str]:
        """Return the units of a text. As among subwords, one that follows a space starts with the mark for that."""
        text = unicodedata.normalize("NFC", text)
        match self.kind:
            case "character":
                return list(text.replace(" ", SPACE))
            case "word":
                return _WORD.findall("".join(SPACE + word for word in text.split()))
            case "symbol":
                symbols = text.split() if self.separator == " " else map(str.strip, text.split(self.separator))
                return [SPACE + symbol for symbol in symbols if symbol]


Vocabulary = SubwordVocabulary | ListVocabulary


def _with_common_characters(texts: Iterable[str], count: int) -> list[str]:
    """Return the texts with a space for every character that is not among the `count` commonest."""
    sample = [text[:_LEARNED_CHARACTERS] for text in texts]
    characters: Counter[str] = Counter()
    for text in sample:
        characters.update(text)
    rare = {ord(character): " " for character, _ in characters.most_common()[count:]}
    return [text.translate(rare) for text in sample] if rare else sample
