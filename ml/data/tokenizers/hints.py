"""How a source carries hints: a match's target, terms, and the previous sentence.

Hints follow the source's EOS, so the source's own tokens keep their positions. Each is a marker, its text and an EOS.
No text encodes to EOS, so none can pose as a hint. The markers are reserved ids or ordinary words, so a model needs no
new tokens to learn hints. Checkpoints depend on this layout.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Literal, get_args

from pydantic import AfterValidator, Field

from tolmach.ml.data.tokenizers.special_ids import EOS, HINT_MARKERS

if TYPE_CHECKING:
    from tolmach.ml.data.tokenizers.tokenizer import Tokenizer

Hint = Literal["matches", "terms", "context"]
HINTS: tuple[Hint, ...] = get_args(Hint)  # in the order in which a source has them

MIN_SIMILARITY = 0.5  # of a match that is worth showing (Bulté and Tezcan, 2019)
MAX_TERMS = 8  # of one sentence
MAX_CONTEXT_TOKENS = 64
_MAX_CONTEXT_CHARACTERS = 2000  # which are enough for those tokens, and bound the cost of encoding

RESERVED_MARKERS: dict[Hint, int] = dict(zip(HINTS, HINT_MARKERS, strict=True))
_MARKER_WORDS: dict[Hint, str] = {"matches": "match:", "terms": "term:", "context": "context:"}


def _in_order(hints: list[Hint]) -> list[Hint]:
    return [hint for hint in HINTS if hint in hints]


Hints = Annotated[list[Hint], Field(max_length=len(HINTS)), AfterValidator(_in_order)]


class HintEncoder:
    """Turns the hints of a sentence into the ids that follow its source, in training and in service alike."""

    def __init__(self, tokenizer: "Tokenizer", hints: Collection[Hint]) -> None:
        """`hints` are those that the model reads. Any other is left out."""
        self._tokenizer = tokenizer
        self._markers = {
            hint: [RESERVED_MARKERS[hint]] if tokenizer.has_tags else self._source_ids(_MARKER_WORDS[hint])
            for hint in hints
        }

    def encode(
        self, room: int, match_target_ids: Sequence[int], terms: Sequence[str], context: str
    ) -> dict[Hint, list[int]]:
        """Return the ids of each of `HINTS`, in that order, with at most `room` ids in all.

        The terms get their room first, and then the match. Those are given whole or not at all, while a context loses
        its start.
        """
        encoded: dict[Hint, list[int]] = {hint: [] for hint in HINTS}

        def add(hint: Hint, text_ids: list[int]) -> None:
            nonlocal room
            ids = [*self._markers[hint], *text_ids, EOS]
            if text_ids and len(ids) <= room:
                encoded[hint] += ids
                room -= len(ids)

        if "terms" in self._markers:
            for term in list(dict.fromkeys(filter(None, map(str.strip, terms))))[:MAX_TERMS]:
                add("terms", self._copyable(self._tokenizer.encode_target(term)))
        if "matches" in self._markers:
            add("matches", self._copyable(match_target_ids))
        if "context" in self._markers and context.strip():
            length = min(MAX_CONTEXT_TOKENS, room - len(self._markers["context"]) - 1)
            text = " ".join(context.rstrip()[-_MAX_CONTEXT_CHARACTERS:].split())
            add("context", self._source_ids(text)[-length:] if length > 0 else [])
        return encoded

    def _source_ids(self, text: str) -> list[int]:
        return self._tokenizer.encode(text)[self._tokenizer.prefix_length : -1]

    def _copyable(self, target_ids: Sequence[int]) -> list[int]:
        """Return a text of the target language as the encoder reads it, without an EOS."""
        ids = [token for token in target_ids if token != EOS]
        return ids if self._tokenizer.joint else self._source_ids(self._tokenizer.decode(ids))


def split_hints(source: list[int]) -> tuple[list[int], list[int]]:
    """Return a source up to its first EOS, and the ids after that, which are its hints if it has no fields."""
    end = source.index(EOS) + 1
    return source[:end], source[end:]


def each_hint(hint_ids: list[int]) -> Iterator[list[int]]:
    """Yield each hint among the ids that follow a source, with its marker and its EOS."""
    while hint_ids:
        hint, hint_ids = split_hints(hint_ids)
        yield hint
