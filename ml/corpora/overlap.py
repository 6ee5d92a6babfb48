"""Test sentences that a model has seen."""

import re
import unicodedata
from collections.abc import Callable, Sequence

from tolmach.ml.corpora.stored import Corpus, Example


def seen_lines(test: Sequence[Example], corpus: Corpus, pulse: Callable[[], None]) -> list[int]:
    """The lines of the test examples whose source is on either side of the corpus, case and punctuation aside."""
    keys = [_key(example.source) for example in test]
    wanted, found = set(keys), set()
    for example in corpus:
        pulse()
        found |= wanted & {_key(example.source), _key(example.target)}
    return [example.line for example, key in zip(test, keys, strict=True) if key in found]


def _key(text: str) -> str:
    return re.sub(r"[\s.,;:!?¡¿'\"“”„‘’«»。、！？]+", "", unicodedata.normalize("NFKC", text).casefold()) or text
