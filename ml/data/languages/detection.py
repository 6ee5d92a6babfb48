"""Whether texts are in the languages that are expected of them."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from tolmach.ml.core.language_tags import primary, subtags
from tolmach.ml.data.languages.identification import LanguageEvidence, known_languages

# A text is clearly in another language if it passes all of these. `benchmarks/detection.py` measures the outcome.
_MIN_WORDS = 3
_MIN_PROSE_BYTES = 10
_MIN_PROBABILITY = 0.7  # of that language and its close ones
_MIN_ODDS = 100  # against any expected language
_MAX_EXPECTED_SHARE = 0.2  # of the text, in sentences that are in an expected language
# Related languages may share the probability, as Spanish and Galician do. It is enough if each expected one is below:
_RULED_OUT = 3e-4

_SMOOTHING = 0.03  # added to each language's share of a request, so that one text can differ from all the others

# The identifier takes these for each other, so its word does not count against one that is expected.
_CLOSE_LANGUAGES = [
    {"nb", "nn", "da"},
    {"bs", "hr", "sr"},
    {"id", "ms"},
    {"zh", "yue", "wuu"},
    {"ar", "arz", "ary"},
    {"he", "hbo"},
    {"el", "grc"},
]
_IN_SEVERAL_SCRIPTS = {"sr", "uz", "zh"}  # which the identifier knows; of the others it knows the usual script


def clear_language(texts: Sequence[str], expected: Sequence[str]) -> str | None:
    """Return the language that the texts are clearly in, if that is none of `expected`.

    Mixed and unclear texts give None, as do short ones unless their script tells. So do those that may be in an
    expected language that the identifier does not know.
    """
    return unexpected_language(LanguageEvidence.of(texts), expected)


def unexpected_language(evidence: LanguageEvidence, expected: Sequence[str]) -> str | None:
    """Return the language that examined texts are clearly in, if that is none of `expected`. See `clear_language`."""
    probability = _probability_with_close(evidence, evidence.language)
    expected_probability = _probability_of_any(evidence, expected)
    if not probability or probability < _MIN_ODDS * expected_probability:
        return None
    latin_share = evidence.latin_share
    is_ruled_out = expected_probability < _RULED_OUT and latin_share in {0, 1}  # a mixture may be code with a few words
    if probability < _MIN_PROBABILITY and not is_ruled_out:
        return None
    is_told_by_script = is_ruled_out and latin_share == 0 and len("".join(evidence.words)) > 1  # π is no Greek
    if is_short(evidence) and not is_told_by_script:
        return None
    if any(_may_be_unknown(evidence, tag) for tag in expected):
        return None
    sentences = evidence.sentences
    as_expected = [
        sentence for sentence in sentences if _probability_of_any(LanguageEvidence.of([sentence]), expected) >= 0.5
    ]
    if sum(map(len, as_expected)) > _MAX_EXPECTED_SHARE * sum(map(len, sentences)):
        return None
    return primary(evidence.language)


def is_short(evidence: LanguageEvidence) -> bool:
    """Return whether a text is only a few words or names, which a text in any language may have."""
    return len(evidence.words) < _MIN_WORDS or evidence.prose_bytes < _MIN_PROSE_BYTES


def likeliest_languages(evidence: Sequence[LanguageEvidence], candidates: Sequence[str]) -> list[str]:
    """Return the likeliest candidate for each text of a request, by Bayes' rule with the whole request as the prior.

    Where nothing tells two candidates apart, it is the first.
    """
    likelihoods = np.array([_likelihoods(text, candidates) for text in evidence]).reshape(-1, len(candidates))
    totals = likelihoods.sum(axis=0)  # [candidates]; an unclear text adds little
    prior = totals / (totals.sum() or 1) + _SMOOTHING
    posteriors = (likelihoods + 1e-30) * prior  # [texts, candidates]; the prior alone decides for one without letters
    return [candidates[index] for index in posteriors.argmax(axis=1)]


def probability_of(evidence: LanguageEvidence, tag: str) -> float:
    """Return the probability that the text is in this language. It is 0 for one that the identifier does not know."""
    return evidence.probabilities.get(_identifier_label(tag) or "", 0.0)


def _likelihoods(evidence: LanguageEvidence, candidates: Sequence[str]) -> list[float]:
    """Return the probability that the text is in each candidate language.

    One that the identifier does not know gets that of its neighbour, which is the likeliest that is no candidate.
    """
    labels = set(map(_identifier_label, candidates))
    neighbour = next((share for label, share in evidence.probabilities.items() if label not in labels), 0.0)
    return [neighbour if _may_be_unknown(evidence, tag) else probability_of(evidence, tag) for tag in candidates]


def _may_be_unknown(evidence: LanguageEvidence, tag: str) -> bool:
    """Return whether the identifier does not know this language, and the script does not rule it out either."""
    if _identifier_label(tag):
        return False
    script = subtags(tag).script
    if not script or evidence.latin_share >= 0.5:  # a label that is no language has no script, and any may be romanised
        return True
    return script.replace("Hant", "Hans") == subtags(evidence.language).script


@lru_cache(1000)
def _identifier_label(tag: str) -> str | None:
    """Return the identifier's name for the language, if it knows the language in that script."""
    language, script = primary(tag), subtags(tag).script
    if language not in _IN_SEVERAL_SCRIPTS and script != subtags(language).script:
        return None
    return next((label for label in known_languages() if primary(label) == language), None)


def _probability_with_close(evidence: LanguageEvidence, tag: str) -> float:
    """Return the probability that the text is in this language, or in one that the identifier confuses with it."""
    close = {language for group in _CLOSE_LANGUAGES if primary(tag) in group for language in group}
    return sum(probability_of(evidence, language) for language in close or [tag])


def _probability_of_any(evidence: LanguageEvidence, tags: Sequence[str]) -> float:
    return max((_probability_with_close(evidence, tag) for tag in tags), default=0.0)
