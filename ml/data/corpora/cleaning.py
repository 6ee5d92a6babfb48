"""Finding the pairs of a corpus that would teach a model the wrong thing."""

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
_FIRST_UNSPACED_CHARACTER = "\u0e00"  # Thai is the first such script in Unicode
_COMPARED_PAIRS = 1000
_COMPARED_CHARACTERS = 1000  # of each side
_NEAR_COPY = 0.8  # the share of characters in common


class DropReason(IntEnum):
    """The rule that drops a pair from training, or `KEPT`. A pair counts for the first rule that matches it."""

    KEPT = 0
    DUPLICATES = 1
    TOO_LONG = 2  # which takes a tokenizer to tell
    LENGTH_RATIO = 3
    UNTRANSLATED = 4
    OVERLAP = 5

    @property
    def rule(self) -> str:
        """The rule's name in recipes and reports."""
        return self.name.lower()


@dataclass
class CleaningResult:
    """The `DropReason` of each pair of a corpus, and a warning for each rule that was set aside."""

    reasons: NDArray[np.uint8]  # [pairs]
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _PairFeatures:
    """What the rules need to know of a corpus, in 22 bytes for each pair."""

    digests: NDArray[np.void]  # [pairs]
    log_length_ratios: NDArray[np.float32]  # [pairs], of the target to the source
    is_copy: NDArray[np.bool_]  # [pairs]
    is_in_validation: NDArray[np.bool_]  # [pairs]
    similarities: list[float]  # of the two sides, for the first pairs whose sides differ


def find_pairs_to_drop(
    name: str,
    examples: Iterable[Example],
    languages: LanguagePair,
    valid: Iterable[Example],
    settings: CleaningSettings,
) -> CleaningResult:
    """Apply the cleaning rules to the examples of the corpus `name`, which are read once.

    `valid` are the validation examples, whose sources training must not see. A rule that does not suit the corpus is
    set aside with a warning.
    """
    valid_keys = {source_key(example) for example in valid} if settings.overlap else set()
    features = _measure_pairs(examples, valid_keys)
    result = CleaningResult(np.zeros(len(features.digests), np.uint8))
    reasons = result.reasons
    if not len(reasons):
        return result
    if settings.duplicates:  # One of each stays, so this rule suits any corpus.
        _, first_occurrences = np.unique(features.digests, return_index=True)
        reasons[:] = DropReason.DUPLICATES
        reasons[first_occurrences] = DropReason.KEPT

    def apply_rule(reason: DropReason, matches: NDArray[np.bool_], objection: str = "") -> None:
        is_kept = reasons == DropReason.KEPT
        num_matches, num_kept = int((matches & is_kept).sum()), int(is_kept.sum())
        if num_matches > settings.max_share * num_kept:
            objection = objection or f"that is more than data.cleaning.max_share, {settings.max_share:g}"
        if num_matches and objection and settings.max_share < 1:
            result.warnings.append(
                f"The rule `{reason.rule}` would drop {num_matches:,} of {num_kept:,} pairs of {name!r}, and was set "
                f"aside: {objection}."
            )
        else:
            reasons[matches & is_kept] = reason

    if settings.length_ratio and languages.source:
        # Against the corpus's own ratio, since that of Chinese or of phonemes is far from 1.
        usual = np.median(features.log_length_ratios[reasons == DropReason.KEPT])
        deviations = np.abs(features.log_length_ratios - usual)
        apply_rule(DropReason.LENGTH_RATIO, deviations > math.log(settings.max_length_ratio))
    if settings.untranslated:
        apply_rule(DropReason.UNTRANSLATED, features.is_copy, _why_copies_are_right(languages, features.similarities))
    apply_rule(DropReason.OVERLAP, features.is_in_validation)
    return result


def _measure_pairs(examples: Iterable[Example], valid_keys: set[str]) -> _PairFeatures:
    digests = bytearray()
    log_length_ratios = array("f")
    is_copy = bytearray()
    is_in_validation = bytearray()
    similarities: list[float] = []
    for example in examples:
        source, target = example.source, example.target
        all_text = "\0".join(text.strip() for text in (source, target, *example.fields.values()))
        digests += hashlib.blake2b(all_text.encode(), digest_size=16).digest()
        log_length_ratios.append(math.log((len(target) + _LENGTH_SLACK) / (len(source) + _LENGTH_SLACK)))
        sides_are_equal = source.strip() == target.strip()
        is_copy.append(sides_are_equal and _has_several_words(source))
        is_in_validation.append(bool(valid_keys) and source_key(example) in valid_keys)
        if not sides_are_equal and len(similarities) < _COMPARED_PAIRS:
            similarity = Indel.normalized_similarity(source[:_COMPARED_CHARACTERS], target[:_COMPARED_CHARACTERS])
            similarities.append(similarity)
    return _PairFeatures(
        np.frombuffer(digests, "V16"),
        np.frombuffer(log_length_ratios, np.float32),
        np.frombuffer(is_copy, np.bool_),
        np.frombuffer(is_in_validation, np.bool_),
        similarities,
    )


def _has_several_words(text: str) -> bool:
    """Return whether a text is more than a name, a number or `OK`, any of which is often its own translation."""
    words = [word for word in text.split() if any(map(str.isalpha, word))]
    if len(words) > 1:
        return True
    return len([character for character in text if character >= _FIRST_UNSPACED_CHARACTER]) > _UNSPACED_WORD


def _why_copies_are_right(languages: LanguagePair, similarities: list[float]) -> str:
    """Return why a target that copies its source is no fault in this corpus, or an empty string if it is one."""
    is_one_language = primary(languages.source) == primary(languages.target)
    if is_one_language or not (is_natural(languages.source) and is_natural(languages.target)):
        return f"{languages} is not a translation between two languages, so a copy can be right"
    if similarities and np.median(similarities) >= _NEAR_COPY:
        return "its other targets are nearly copies too, as in spelling correction"
    return ""
