"""Test sentences that a model has seen."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import regex

from tolmach.ml.corpora.lines import composed
from tolmach.ml.corpora.stored import Corpus, Example

_NO_PART = regex.compile(r"[\s\p{P}]+")


def seen_lines(test: Sequence[Example], corpus: Corpus, pulse: Callable[[], None]) -> list[int]:
    """The lines of the test examples whose source is on either side of the corpus, case and punctuation aside."""
    keys = [sentence_key(example.given) for example in test]
    wanted, found = set(keys), set()
    for example in corpus:
        pulse()
        found |= wanted & {sentence_key(example.given), sentence_key(example.target)}
    return [example.line for example, key in zip(test, keys, strict=True) if key in found]


def overlap_warnings(corpora: Mapping[str, Path], test: Sequence[Example], pulse: Callable[[], None]) -> list[str]:
    """Of the corpora that a model has trained on."""
    return [
        f"{len(lines):,} of the {len(test):,} test sentences occur in {name!r}, which it has trained on (lines: "
        f"{', '.join(map(str, lines[:10]))}{' and more' if lines[10:] else ''}). Its scores may be too good."
        for name, folder in corpora.items()
        if (lines := seen_lines(test, Corpus(folder), pulse))
    ]


def sentence_key(text: str) -> str:
    return _NO_PART.sub("", composed(text, "NFKC").casefold()) or text
