"""Screening a test corpus for a gate or a hardening's report: only sentences that no model has seen may count."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from tolmach.ml.core.errors import InputError
from tolmach.ml.data.corpora.corpus import Corpus, Example
from tolmach.ml.data.corpora.overlap import OverlapIndex, sentence_key

MIN_GATE_SENTENCES = 50  # sentences of each corpus
TOO_FEW_UNSEEN = "Too few unseen sentences are left."  # how that refusal begins

# Why a sentence is left out. It counts for the first that holds.
_CAUSES = {
    "trained_on": "in the training data",
    "near_duplicate": "near duplicates of the training data",
    "validated_on": "used to choose the checkpoint",
    "repeated": "repeated",
}


class Exposure(BaseModel, frozen=True):
    """The corpora that have had a part in the models that are compared."""

    trained_on: tuple[Path, ...] = ()  # by any of them, or by their bases
    validated_on: tuple[Path, ...] = ()  # that chose the new checkpoint
    validated_on_half: tuple[Path, ...] = ()  # of which only the validation half did


class Screening(BaseModel, frozen=True):
    """What a test corpus is cleared of, and how many sentences must remain."""

    exposure: Exposure
    min_sentences: int


@dataclass(frozen=True)
class UnseenExamples:
    """The examples of a test corpus that no model has seen, and how many others were left out."""

    examples: list[Example]
    left_out: dict[str, int]  # by cause


def validation_half(corpus: Corpus) -> Iterator[Example]:
    """Yield the half of a corpus that may choose checkpoints, if the other half is to test them.

    A pair's text decides its half, whatever its position, case or direction.
    """
    for example in corpus:
        sides = sorted([sentence_key(example.source_with_fields), sentence_key(example.target)])
        if hashlib.sha256("\0".join(sides).encode()).digest()[0] % 2:
            yield example


def write_validation_half(name: str, corpus: Corpus, folder: Path) -> Path:
    """Store the `validation_half` of the corpus `name` in `folder`, and return that. Refuse an empty half."""
    half = Corpus.write(folder, validation_half(corpus), corpus.languages, corpus.manifest.tag)
    if not len(half):
        raise InputError(f"{name!r} is too small to be split for validating and for judging. Name a corpus for each.")
    return half.folder


def select_unseen(
    name: str, test: Sequence[Example], screening: Screening, heartbeat: Callable[[], None]
) -> UnseenExamples:
    """Return the examples of the test corpus `name` that no model has seen. Raise `InputError` if they are too few."""
    index = OverlapIndex(test, heartbeat)
    exposure = screening.exposure
    trained = index.search_corpora(exposure.trained_on)
    validated = index.search_corpora(exposure.validated_on)
    for folder in exposure.validated_on_half:
        validated |= index.search(validation_half(Corpus(folder)))

    causes = dict.fromkeys(validated.exact | validated.near, "validated_on")
    causes |= dict.fromkeys(trained.near, "near_duplicate") | dict.fromkeys(trained.exact, "trained_on")
    unseen: dict[tuple[str, str], Example] = {}
    for position, example in enumerate(test):
        if position in causes:
            continue
        pair = sentence_key(example.source_with_fields), sentence_key(example.target)
        if pair in unseen:  # the bootstrap would take each copy for further evidence
            causes[position] = "repeated"
        else:
            unseen[pair] = example

    counts = Counter(causes.values())
    left_out = {cause: counts[cause] for cause in _CAUSES if counts[cause]}
    if len(unseen) < screening.min_sentences:
        raise InputError(
            f"{TOO_FEW_UNSEEN} {name!r} has {len(unseen):,} of them among its {len(test):,}, and needs "
            f"{screening.min_sentences}.{describe_left_out(left_out)} Name a corpus with more sentences that the "
            "models have not seen."
        )
    return UnseenExamples(list(unseen.values()), left_out)


def describe_left_out(left_out: dict[str, int]) -> str:
    """Return a sentence, with a space before it, that counts what screening has left out. It is empty for nothing."""
    counts = ", ".join(f"{count:,} {_CAUSES[cause]}" for cause, count in left_out.items())
    return f" Left out: {counts}." if counts else ""
