"""Finding a term in a translation: as it is spelt, inflected, within a compound, or as a verb without its particle."""

from collections.abc import Iterator, Sequence

import regex

from tolmach.ml.translation.morphology import Morphology, morphology_of
from tolmach.ml.translation.passages import Range
from tolmach.ml.translation.words import Word, needs_space, split_words

MIN_IN_COMPOUND = 4  # letters of a term that counts within a compound whose other part is a word too
_MIN_IN_UNKNOWN = 5  # and of one that is not likely to be within an unknown word by chance
_MIN_INFLECTED, _MAX_ENDING = 4, 2  # letters of a term that may have an unknown ending, and of that ending
_CONJUNCTIONS = {"de": ("und", "oder"), "nl": ("en", "of")}
_LETTERS, _LETTERS_BEFORE = regex.compile(r"[^\W_]*"), regex.compile(r"(?r)[^\W_]*")


def find_translation(target: str, output: str, language: str) -> list[Range]:
    """Return where an output has a term's translation, in any case and form, also within a compound."""
    morphology = morphology_of(language)
    words = [word for word in split_words(output) if word.text != "-"]
    term = [word.text for word in split_words(target) if word.text != "-"]
    places = list(_find_spelling(target, output, morphology))
    for start, end in (*_find_forms(term, words, morphology), *_find_separated(target, words, morphology)):
        if not any(start < other_end and other_start < end for other_start, other_end in places):
            places.append((start, end))
    return sorted(places)


def with_glossary_case(target: str, output: str) -> str:
    """Return the output with the capitals of `target`, wherever it has that as a whole word without them."""
    if target.islower():  # a capital in the output is then the sentence's
        return output
    return regex.sub(
        rf"(?<!\w){regex.escape(target)}(?!\w)", lambda _: target, output, flags=regex.IGNORECASE | regex.V0
    )


def is_acronym(word: str) -> bool:
    """Return whether a word has several letters, and only capitals. Its only other form is a plural in `s`."""
    return len(word) > 1 and word.isupper()


def _find_spelling(target: str, output: str, morphology: Morphology) -> Iterator[Range]:
    """Yield where the output has the target's letters as whole words, or within a word that no dictionary has."""
    for match in regex.finditer(regex.escape(target), output, regex.IGNORECASE | regex.V0):
        start, end = match.span()
        before = _letters(_LETTERS_BEFORE.match(output, 0, start)) if target[0].isalnum() else ""
        after = _letters(_LETTERS.match(output, end)) if target[-1].isalnum() else ""
        if not (before or after) or not needs_space(target, target):
            yield start, end
        elif not morphology.knows(before + match[0] + after):
            is_inflected = not before and len(target) >= _MIN_INFLECTED and len(after) <= _MAX_ENDING
            is_in_compound = len(target) >= _MIN_IN_UNKNOWN and (not before or len(after) <= _MAX_ENDING)
            if is_inflected or is_in_compound:
                yield start, end


def _letters(match: regex.Match[str] | None) -> str:
    return match[0] if match else ""


def _find_forms(term: Sequence[str], words: Sequence[Word], morphology: Morphology) -> Iterator[Range]:
    """Yield each run of words that are forms of the term's. Its first may end a compound, and its last begin one."""
    for start in range(len(words) - len(term) + 1) if term else ():
        run = words[start : start + len(term)]
        if all(
            _is_form(word.text, term_word, morphology)
            or (n == 0 and _ends_with(word.text, term_word, morphology))
            or (n == len(term) - 1 and _begins_with(word.text, term_word, morphology))
            or (len(term) == 1 and _has_within(word.text, term_word, morphology))
            for n, (word, term_word) in enumerate(zip(run, term, strict=True))
        ):
            yield run[0].start, run[-1].end


def _is_form(word: str, term: str, morphology: Morphology) -> bool:
    """Return whether a word is a form of a term's word. A compound that no dictionary has goes by its last part."""
    if is_acronym(term):
        return word in {term, f"{term}s"}
    if morphology.is_form(word, term):
        return True
    if morphology.knows(term) or word[:1].lower() != term[:1].lower():
        return False
    return any(word.lower() == form.lower() for form in morphology.forms(term))


def _ends_with(word: str, term: str, morphology: Morphology) -> bool:
    """Return whether a word is a compound whose last part is a form of the term."""
    if len(term) < MIN_IN_COMPOUND:
        return False
    return any(
        _is_form(last.capitalize() if word[0].isupper() else last, term, morphology) and morphology.is_first_part(first)
        for first, last in morphology.splits(word)
        if last[0] == term[0].lower()
    )


def _begins_with(word: str, term: str, morphology: Morphology) -> bool:
    """Return whether a word is a compound whose first part is a form of the term."""
    if len(term) < MIN_IN_COMPOUND or word[0].lower() != term[0].lower():
        return False
    return any(
        any(_is_form(part, term, morphology) for part in morphology.without_link(first)) and morphology.is_part(last)
        for first, last in morphology.splits(word)
    )


def _has_within(word: str, term: str, morphology: Morphology) -> bool:
    """Return whether a word is a compound that has the term between two other parts."""
    position = word.find(term.lower(), 1) if morphology.has_compounds else -1
    if position < 0 or not morphology.is_first_part(word[:position]):
        return False
    return _begins_with(word[position:], term, morphology)


def _find_separated(target: str, words: Sequence[Word], morphology: Morphology) -> Iterator[Range]:
    """Yield each form of a verb whose particle ends a clause after it, as `zeigt` in `zeigt die Datei an`."""
    for particle, verb in morphology.separated(target):
        waiting = None
        for word, following in zip(words, [*words[1:], None], strict=False):
            if morphology.is_form(word.text, verb):
                waiting = word
            elif waiting and word.text == particle and _ends_clause(following, morphology.language):
                yield waiting.start, waiting.end
                waiting = None


def _ends_clause(following: Word | None, language: str) -> bool:
    """Return whether a clause is over before this word: at the end, at a punctuation mark or at a conjunction."""
    return following is None or following.is_punctuation or following.text in _CONJUNCTIONS.get(language, ())
