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
_MIN_PASSAGE_PROBABILITY = 0.5
_MIN_SHARE_OF_VOTES = 0.8
_MIN_PAIRS_TO_SWAP = 20
# Too alike for the identifier's word to count against the user's.
_CONFUSABLE_LANGUAGES = [
    {"no", "nb", "nn", "da"},
    {"bs", "hr", "sr"},
    {"id", "ms"},
    {"zh", "yue", "wuu"},
    {"ar", "arz", "ary"},
]


def language_of(sentences: Sequence[str]) -> str:
    """Return the language that the sentences are clearly in, or else an empty string.

    Passages of them vote, because the identifier is sure of nearly any single one.
    """
    passages = [""]
    for sentence in sentences:
        if len(passages[-1].encode()) >= _PASSAGE_BYTES:
            passages.append("")
        passages[-1] += f"{sentence[:_PASSAGE_BYTES]} "
    passages = [passage for passage in passages if len(passage.encode()) >= _MIN_BYTES]
    votes: Counter[str] = Counter()
    for passage in passages[:: len(passages) // _MAX_PASSAGES + 1]:
        likeliest, probability = next(iter(probabilities(passage).items()), ("", 0.0))
        votes[likeliest if probability >= _MIN_PASSAGE_PROBABILITY else ""] += 1
    return next((language for language, count in votes.items() if count >= _MIN_SHARE_OF_VOTES * votes.total()), "")


def is_surely_swapped(sample: Sequence[Example], languages: LanguagePair) -> bool:
    """Return whether each side is in the other's language, so clearly that the corpus may be turned round unasked.

    That is never so for a few pairs, for labels, for mixed text, or for languages that the identifier confuses.
    """
    if len(sample) < _MIN_PAIRS_TO_SWAP or any(subtags(tag).is_label for _, tag in languages):
        return False
    sources = [example.source for example in sample]
    if clear_language(sources, [languages.source]) != primary(languages.target):
        return False
    targets = [example.target for example in sample]
    return clear_language(targets, [languages.target]) == primary(languages.source)


def language_warnings(sample: Sequence[Example], languages: LanguagePair) -> list[str]:
    """Return a warning for each side that is clearly in another language than stated, or one that they are swapped."""
    wrong = _wrong_languages(sample, languages)
    if (
        len(wrong) == 2
        and _are_alike(wrong["source"], languages.target)
        and _are_alike(wrong["target"], languages.source)
    ):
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
    identifiable = probabilities("text")  # labels such as `ipa` cannot be checked
    wrong = {}
    for side, tag in languages:
        if tag and primary(tag) in map(primary, identifiable):
            language = language_of([getattr(example, side) for example in sample])
            if language and not _are_alike(language, tag):
                wrong[side] = language
    return wrong


def _are_alike(detected: str, stated: str) -> bool:
    both = {primary(detected), primary(stated)}
    return len(both) == 1 or any(both <= group for group in _CONFUSABLE_LANGUAGES)
