"""One SentencePiece vocabulary for both languages."""

import io
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

import sentencepiece

from tolmach.ml.errors import InputError
from tolmach.ml.text.symbols import (
    BOS,
    CARRIERS,
    EOS,
    MAX_OUTPUT_TOKENS,
    MAX_SOURCE_TOKENS,
    NUM_FIXED,
    PAD,
    RESERVED,
    UNKNOWN,
)

_LEARNED_CHARACTERS = 1000  # of each text; at four bytes each, this is within SentencePiece's own limit


class Tokenizer:
    """Lossless: decoding gives back the text, but for U+2581, which SentencePiece uses for a space."""

    # What a tokenizer of an imported model has otherwise.
    has_tags = True
    unknown_id = UNKNOWN
    carrier_ids: Sequence[int] = CARRIERS  # banned, unless the source has one
    forced_ids: Sequence[int] = ()  # that the model writes before every translation
    prefix_length = 0  # tokens before every source, which are not of its text
    max_source_tokens, max_output_tokens = MAX_SOURCE_TOKENS, MAX_OUTPUT_TOKENS

    def __init__(self, model: bytes) -> None:
        self.model = model
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)

    def __reduce__(self) -> tuple[type["Tokenizer"], tuple[bytes]]:
        return type(self), (self.model,)

    @classmethod
    def learn(cls, texts: Iterable[str], max_size: int) -> "Tokenizer":
        """Learn byte-pair merges until there are `max_size` ids, or nothing is left to merge."""
        # Half of the free ids may go to single characters; rarer ones are spelt as bytes.
        sample = _with_common_characters(texts, (max_size - NUM_FIXED) // 2)
        if not any(text.strip() for text in sample):
            raise InputError("The training corpus has no text to learn a vocabulary from.")
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sample),
            model_writer=model,
            model_type="bpe",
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
            control_symbols=[f"<{use}:{n}>" for use, ids in RESERVED.items() for n in range(len(ids))],
            minloglevel=2,
        )
        return cls(model.getvalue())

    def __len__(self) -> int:
        return len(self.pieces)

    @cached_property
    def pieces(self) -> list[str]:
        return [self._processor.id_to_piece(n) for n in range(self._processor.get_piece_size())]

    @cached_property
    def banned_ids(self) -> list[int]:
        """What a search must not produce: ids without text, and pieces that would break a line of output."""
        texts = self._processor.decode([[n] for n in range(len(self))])
        breaking = [n for n, text in enumerate(texts) if not set(text).isdisjoint("\0\n\r")]
        return [PAD, UNKNOWN, BOS, *(n for ids in RESERVED.values() for n in ids), *breaking]

    @cached_property
    def special_ids(self) -> frozenset[int]:
        """Those whose piece does not spell a part of the text."""
        return frozenset(range(NUM_FIXED))

    def encode(self, text: str) -> list[int]:
        """The ids of the text, then EOS."""
        return [*self._processor.encode(text), EOS]

    def encode_target(self, text: str) -> list[int]:
        return self.encode(text)

    def decode(self, ids: Sequence[int]) -> str:
        text: str = self._processor.decode(list(ids))
        return text


def _with_common_characters(texts: Iterable[str], count: int) -> list[str]:
    """The texts, with a space for every character that is not among the `count` commonest."""
    sample = [text[:_LEARNED_CHARACTERS] for text in texts]
    characters: Counter[str] = Counter()
    for text in sample:
        characters.update(text)
    rare = {ord(character): " " for character, _ in characters.most_common()[count:]}
    return [text.translate(rare) for text in sample] if rare else sample
