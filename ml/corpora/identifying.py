"""Whether a corpus is in the languages that it is said to be in."""

from collections import Counter
from collections.abc import Sequence

from tolmach.ml.corpora.stored import Example, Languages
from tolmach.ml.corpora.tags import iso_code
from tolmach.ml.text.identification import probabilities

_MIN_BYTES = 100  # less text tells too little
_PASSAGE_BYTES = 500
_MAX_PASSAGES = 10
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


def language_warnings(sample: Sequence[Example], languages: Languages) -> list[str]:
    said = {"source": languages.source, "target": languages.target}
    texts = {"source": [example.source for example in sample], "target": [example.target for example in sample]}
    known = probabilities("text")  # labels such as `ipa` cannot be checked
    found = {side: language_of(texts[side]) for side, tag in said.items() if tag and iso_code(tag) in known}
    wrong = {side: language for side, language in found.items() if language and not _alike(language, said[side])}
    if len(wrong) == 2 and _alike(wrong["source"], said["target"]) and _alike(wrong["target"], said["source"]):
        return [
            f"The languages seem to be swapped: the source looks like {wrong['source']} and the target like "
            f"{wrong['target']}, but the corpus is {languages}. Add it again the other way round."
        ]
    return [
        f"The {side} is said to be {said[side]}, but it looks like {language}. Check the files and the languages."
        for side, language in wrong.items()
    ]


def _alike(found: str, said: str) -> bool:
    both = {found, iso_code(said)}
    return len(both) == 1 or any(both <= kin for kin in _KIN)
