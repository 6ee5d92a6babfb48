"""Restoring the case and the final punctuation of a served translation, so that it can be scored.

The serving pipeline gives a translation the case of its source, and no full stop if the source has none. That is
right, but the references have the form of the clean source, so a metric would count it as harm done by the noise.
"""

from collections.abc import Sequence

import regex
from rapidfuzz.distance import LCSseq

from tolmach.ml.core.language_tags import primary
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.languages.letters import lower, upper

_CASED_WORD = regex.compile(r"\p{Cased}[\p{Cased}\p{M}]*")
_FINAL_PUNCTUATION = regex.compile(r"(?r)[\p{P}\s]*")  # `(?r)` matches from the end of the text


def restore_surface_form(output: str, clean_output: str, example: Example, perturbed: str, language: str) -> str:
    """Return the translation of a `perturbed` source without the case and the ending that it took from the noise.

    Its words stay as they are. `language` is that of the translation.
    """
    if _case_pattern(perturbed) != _case_pattern(example.source):
        output = _with_case_of(output, [*example.references, clean_output], primary(language))
    if _final_punctuation(example.source).strip() and not _final_punctuation(perturbed).strip():
        output = output.removesuffix(_final_punctuation(output)) + _final_punctuation(clean_output)
    return output


def _case_pattern(text: str) -> tuple[bool, bool, bool]:
    """Return whether a text is in capitals, whether it is in small letters, and whether it starts with a capital."""
    return text.isupper(), text.islower(), text[:1].isupper()


def _with_case_of(text: str, cased_texts: Sequence[str], language: str) -> str:
    """Return the text with each word in the case of the same word in `cased_texts`, or else in small letters.

    The words are aligned in order. Where the cased texts disagree, the last one counts.
    """
    words = _CASED_WORD.findall(text)
    in_capitals = [upper(word, language) for word in words]
    recased = [lower(word, language) for word in words]
    for cased_text in cased_texts:
        cased_words = _CASED_WORD.findall(cased_text)
        alignment = LCSseq.editops(in_capitals, [upper(word, language) for word in cased_words])
        for start, cased_start, size in alignment.as_matching_blocks():
            recased[start : start + size] = cased_words[cased_start : cased_start + size]
    replacements = iter(recased)
    return _CASED_WORD.sub(lambda _: next(replacements), text)


def _final_punctuation(text: str) -> str:
    match = _FINAL_PUNCTUATION.match(text)
    return match[0] if match else ""
