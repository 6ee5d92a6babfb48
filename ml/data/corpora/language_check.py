"""Whether a corpus is in the languages that it is said to be in."""

from collections import Counter
from collections.abc import Sequence

from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import primary, subtags
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.languages.detection import clear_language
from tolmach.ml.data.languages.identification import probabilities

_MIN_BYTES = 100  # less text tells too little
_PASSAGE_BYTES = 500
_MAX_PASSAGES = 10
_MIN_PAIRS_TO_TURN = 20
# Too alike for the identifier's word to count against the user's.
_KIN = [
    {"no", "nb", "nn", "da"},
    {"bs", "hr", "sr"},
    {"id", "ms"},
    {"zh", "yue", "wuu"},
    {"ar", "arz", "ary"},
]


def language_of(sentences: Sequence[str]) -> str:
    """Empty unless it is clear. Passages vote, because the identifier is sure of nearly any single one."""
    passages = [""]
    for sentence in sentences:
        if len(passages[-1].encode()) >= _PASSAGE_BYTES:
            passages.append("")
        passages[-1] += f"{sentence[:_PASSAGE_BYTES]} "
    passages = [passage for passage in passages if len(passage.encode()) >= _MIN_BYTES]
    votes: Counter[str] = Counter()
    for passage in passages[:: len(passages) // _MAX_PASSAGES + 1]:
        language, share = next(iter(probabilities(passage).items()), ("", 0.0))
        votes[language if share >= 0.5 else ""] += 1
    return next((language for language, count in votes.items() if count >= 0.8 * votes.total()), "")


def is_surely_swapped(sample: Sequence[Example], languages: LanguagePair) -> bool:
    """Return whether each side is in the other's language, so clearly that the corpus may be turned round unasked.

    That is never so for a few pairs, for labels, for mixed text, or for languages that the identifier confuses.
    """
    if len(sample) < _MIN_PAIRS_TO_TURN or any(subtags(tag).is_label for _, tag in languages):
        return False
    return all(
        clear_language([getattr(example, side) for example in sample], [tag]) == primary(other_tag)
        for (side, tag), (_, other_tag) in zip(languages, languages.reversed(), strict=True)
    )


def language_warnings(sample: Sequence[Example], languages: LanguagePair) -> list[str]:
    wrong = _wrong_languages(sample, languages)
    if len(wrong) == 2 and _alike(wrong["source"], languages.target) and _alike(wrong["target"], languages.source):
        return [
            f"The languages seem to be swapped: the source looks like {wrong['source']} and the target like "
            f"{wrong['target']}, but the corpus is {languages}. Add it again the other way round."
        ]
    return [
        f"The {side} is said to be {getattr(languages, side)}, but it looks like {language}. "
        "Check the files and the languages."
        for side, language in wrong.items()
    ]


def _wrong_languages(sample: Sequence[Example], languages: LanguagePair) -> dict[str, str]:
    """Return the language of each side that is clearly in another than it is said to be."""
    known = probabilities("text")  # labels such as `ipa` cannot be checked
    wrong = {}
    for side, tag in languages:
        if tag and primary(tag) in map(primary, known):
            language = language_of([getattr(example, side) for example in sample])
            if language and not _alike(language, tag):
                wrong[side] = language
    return wrong


def _alike(found: str, said: str) -> bool:
    both = {primary(found), primary(said)}
    return len(both) == 1 or any(both <= kin for kin in _KIN)
