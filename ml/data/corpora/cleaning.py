"""Which pairs of a corpus would teach a model the wrong thing."""

import hashlib
import math
from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Indel

from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import is_natural, primary
from tolmach.ml.data.corpora.cleaning_settings import CleaningSettings
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.corpora.overlap import source_key

_LENGTH_SLACK = 10  # characters, added to both sides: the ratio of a word to its translation says nothing
_UNSPACED_WORD = 12  # characters, beyond which a text in a script without spaces is more than a word
_COMPARED_PAIRS = 1000
_NEAR_COPY = 0.8  # the share of characters in common


class DropReason(IntEnum):
    """A pair counts for the first rule that drops it."""

    KEPT = 0
    DUPLICATES = 1
    TOO_LONG = 2  # which takes a tokenizer to tell
    LENGTH_RATIO = 3
    UNTRANSLATED = 4
    OVERLAP = 5

    @property
    def rule(self) -> str:
        return self.name.lower()


@dataclass
class CleaningResult:
    reasons: NDArray[np.uint8]  # [pairs]
    warnings: list[str] = field(default_factory=list)


def find_pairs_to_drop(
    name: str,
    examples: Iterable[Example],
    languages: LanguagePair,
    valid: Iterable[Example],
    settings: CleaningSettings,
) -> CleaningResult:
    """In one pass, which keeps 22 bytes of each pair."""
    valid_keys = {source_key(example) for example in valid} if settings.overlap else set()
    digests, log_ratios, copies, overlaps = bytearray(), array("f"), bytearray(), bytearray()
    similarities: list[float] = []
    for example in examples:
        source, target = example.source, example.target
        whole = "\0".join(text.strip() for text in (source, target, *example.fields.values()))
        digests += hashlib.blake2b(whole.encode(), digest_size=16).digest()
        log_ratios.append(math.log((len(target) + _LENGTH_SLACK) / (len(source) + _LENGTH_SLACK)))
        same = source.strip() == target.strip()
        copies.append(same and _has_several_words(source))
        overlaps.append(bool(valid_keys) and source_key(example) in valid_keys)
        if not same and len(similarities) < _COMPARED_PAIRS:
            similarities.append(Indel.normalized_similarity(source[:1000], target[:1000]))

    judgement = CleaningResult(np.zeros(len(log_ratios), np.uint8))
    reasons = judgement.reasons
    if not len(reasons):
        return judgement
    if settings.duplicates:  # One of each stays, so this rule fits any corpus.
        reasons[:] = DropReason.DUPLICATES
        reasons[np.unique(np.frombuffer(digests, "V16"), return_index=True)[1]] = DropReason.KEPT

    def apply(verdict: DropReason, matches: NDArray[np.bool_], misfit: str = "") -> None:
        left = reasons == DropReason.KEPT
        count, total = int((matches & left).sum()), int(left.sum())
        if count > settings.max_share * total:
            misfit = misfit or f"that is more than data.cleaning.max_share, {settings.max_share:g}"
        if count and misfit and settings.max_share < 1:
            judgement.warnings.append(
                f"The rule `{verdict.rule}` would drop {count:,} of {total:,} pairs of {name!r}, and was set aside: "
                f"{misfit}."
            )
        else:
            reasons[matches & left] = verdict

    if settings.length_ratio and languages.source:
        # Against the corpus's own, since Chinese or phonemes are far from 1.
        ratios = np.frombuffer(log_ratios, np.float32)
        usual = np.median(ratios[reasons == DropReason.KEPT])
        apply(DropReason.LENGTH_RATIO, np.abs(ratios - usual) > math.log(settings.max_length_ratio))
    if settings.untranslated:
        apply(DropReason.UNTRANSLATED, np.frombuffer(copies, np.bool_), _why_copies_are_right(languages, similarities))
    apply(DropReason.OVERLAP, np.frombuffer(overlaps, np.bool_))
    return judgement


def _has_several_words(text: str) -> bool:
    """A name, a number or `OK` is often its own translation."""
    words = [word for word in text.split() if any(map(str.isalpha, word))]
    return len(words) > 1 or sum(character >= "\u0e00" for character in text) > _UNSPACED_WORD


def _why_copies_are_right(languages: LanguagePair, similarities: list[float]) -> str:
    is_one_language = primary(languages.source) == primary(languages.target)
    if is_one_language or not (is_natural(languages.source) and is_natural(languages.target)):
        return f"{languages} is not a translation between two languages, so a copy can be right"
    if similarities and np.median(similarities) >= _NEAR_COPY:
        return "its other targets are nearly copies too, as in spelling correction"
    return ""
