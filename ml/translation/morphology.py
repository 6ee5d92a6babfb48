"""The forms of a language's words, and the parts of its compounds, from the dictionaries of `simplemma`.

A dictionary is loaded when it is first asked for, which only a glossary does. Only its entries are used, and none of
the library's guesses for unknown words, because a wrong lemma would force a wrong term into a translation.
"""

import re
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from itertools import groupby

from tolmach.ml.translation.word_lists import is_function_word

_DICTIONARY_NAMES = {"no": "nb", "bs": "hbs", "hr": "hbs", "sr": "hbs", "fil": "tl"}
# The languages that write a compound as one word, each with what may stand between its parts.
_LINKS = {
    "de": ("", "s", "es", "n", "en", "e", "er"),
    "lb": ("", "s", "en", "e"),
    **dict.fromkeys(["nl", "af"], ("", "s", "e", "en")),
    **dict.fromkeys(["da", "sv", "no", "nb", "nn"], ("", "s", "e")),
    **dict.fromkeys(["et", "fi", "hu", "is"], ("",)),
}
# The particles that a verb leaves at the end of its clause, as in `zeigt die Datei an`.
_PARTICLES = {
    "de": """ab an auf aus bei bereit dar durch ein fest fort frei her heran heraus herunter hin hinzu hoch los mit nach
        um vor weg weiter wieder wiederher zu zurück zusammen""".split(),
    "nl": "aan af bij door in mee na om op over samen terug toe uit vast voor weer weg".split(),
}
# Affixes that a dictionary also has as words.
_AFFIXES = frozenset("anti bar haft inter schaft sub super trans ultra".split())
_UMLAUTS = str.maketrans("aouAOU", "äöüÄÖÜ")
_LAST_BACK_VOWEL = re.compile(r"(?:[aA](?=u)|(?<![aeAE])[aouAOU])(?=u?[^aou]*$)")

MAX_WORD = 64  # letters of the longest word that is looked up or taken apart
MIN_STEM = 3  # letters that all regular forms of a word share
_MAX_LOST, _MAX_ADDED = 3, 5  # letters that a regular form may lose at the end of its lemma, and have beyond it
_MIN_PART = 3  # letters of a part of a compound
_MIN_LAST_PART = 4  # and of the part by which a compound that the dictionary lacks is inflected
_CACHED_WORDS, _CACHED_TERMS, _CACHED_LANGUAGES = 20_000, 2_000, 16

_loading = threading.Lock()


class Morphology:
    """What is known of the words of one language. With an empty dictionary, each word is its only form."""

    def __init__(self, language: str, dictionary: Mapping[str, str]) -> None:
        self.language = language
        self.has_compounds = language in _LINKS and bool(dictionary)
        self._dictionary = dictionary  # the lemma of each form
        self._look_up = lru_cache(_CACHED_WORDS)(dictionary.get)
        self.forms = lru_cache(_CACHED_TERMS)(self._forms)

    def knows(self, word: str) -> bool:
        """Return whether the dictionary has the word, with or without a capital."""
        return self._entry(word) is not None

    def lemma(self, word: str) -> str:
        """Return the lemma of a word whose case is right, in small letters. An unknown word is its own."""
        return (self._entry(word) or word).lower()

    def lemmas(self, word: str) -> set[str]:
        """Return, in small letters, the word and each lemma that it may have if its capital is the sentence's."""
        return {word.lower(), self.lemma(word), self.lemma(word.lower())}

    def is_form(self, word: str, term: str) -> bool:
        """Return whether a word of a text is a form of a term's word."""
        return not self.lemmas(word).isdisjoint({term.lower(), self.lemma(term)})

    def is_part(self, part: str) -> bool:
        """Return whether a part of a compound is a word with a meaning of its own, and not an affix."""
        if len(part) < _MIN_PART or part.lower() in _AFFIXES or part.lower() in _PARTICLES.get(self.language, ()):
            return False
        return self.knows(part) and not is_function_word(part, self.language, opening=True)

    def is_first_part(self, part: str) -> bool:
        """Return whether the beginning of a compound is such a word, with any linking letters."""
        return part.lower() not in _AFFIXES and any(map(self.is_part, self.without_link(part)))

    def without_link(self, part: str) -> list[str]:
        """Return what the first part of a compound may be without its linking letters: `Arbeit` for `Arbeits`."""
        return [part.removesuffix(link) for link in _LINKS.get(self.language, ()) if part.endswith(link)]

    def splits(self, word: str) -> Iterator[tuple[str, str]]:
        """Yield each way to cut a word into two that are long enough for a compound, the longest last part first."""
        if self.has_compounds and len(word) <= MAX_WORD and word.isalpha():
            for position in range(_MIN_PART, len(word) - _MIN_PART + 1):
                yield word[:position], word[position:]

    def separated(self, verb: str) -> Iterator[tuple[str, str]]:
        """Yield each way to read a verb as a particle and a simple verb: `an` and `zeigen` for `anzeigen`."""
        for particle in _PARTICLES.get(self.language, ()):
            rest = verb.removeprefix(particle)
            if rest != verb and len(rest) > MIN_STEM and rest.endswith("n") and self._look_up(rest) == rest:
                yield particle, rest

    def _entry(self, word: str) -> str | None:
        """Return the dictionary's lemma for the word, or else for the word in another case."""
        if len(word) > MAX_WORD or not word.isalpha():
            return None
        return self._look_up(word) or self._look_up(word.lower()) or self._look_up(word.capitalize())

    def _forms(self, word: str) -> tuple[str, ...]:
        """Return the word and then its regular forms, those nearest in length first, with the word's own capitals.

        A word that is itself inflected gets only the forms that differ in its last letter or go on from it.
        """
        if len(word) < MIN_STEM or word[1:] != word[1:].lower():
            return (word,)
        lemma = self._entry(word)
        if lemma is None:
            return self._forms_of_compound(word)
        if lemma.lower() == word.lower():
            stems = self._stems(lemma)
        else:
            stems = [lemma[0] + word[1 : max(len(word) - 1, MIN_STEM)]]
        candidates = {form for beginning in stems for form in self._starting_with(beginning, len(word) + _MAX_ADDED)}
        forms = {form for form in candidates if self._dictionary.get(form) == lemma}
        cased = {form[0].upper() + form[1:] if word[0].isupper() else form.lower() for form in forms}
        return (word, *sorted(cased - {word}, key=lambda form: (abs(len(form) - len(word)), form)))

    def _forms_of_compound(self, word: str) -> tuple[str, ...]:
        """Return the forms of a word that the dictionary lacks, by its longest last part that it has."""
        for first, last in self.splits(word):
            if len(last) >= _MIN_LAST_PART and self.knows(last):
                forms = self.forms(last.capitalize() if word[0].isupper() else last)
                return tuple(first + form.lower() for form in forms)
        return (word,)

    def _stems(self, lemma: str) -> list[str]:
        """Return the beginnings of a lemma's regular forms, with those of umlauts and participles."""
        stems = [stem(lemma)]
        if self.language == "de":
            stems.append(stem(_LAST_BACK_VOWEL.sub(lambda vowel: vowel[0].translate(_UMLAUTS), lemma, count=1)))
        if self.language in _PARTICLES and lemma.islower():
            stems.append("ge" + stem(lemma))
            stems += [
                particle + infix + stem(verb) for particle, verb in self.separated(lemma) for infix in ("ge", "zu")
            ]
        return stems

    def _starting_with(self, beginning: str, max_length: int) -> list[str]:
        """Return the dictionary's forms that have this beginning, and are no longer than so many letters."""
        pattern = rf"\n({re.escape(beginning)}\w{{0,{max(max_length - len(beginning), 0)}}})(?=\n)"
        return re.findall(pattern, self._forms_by_beginning.get(beginning[:MIN_STEM], b"").decode())

    @cached_property
    def _forms_by_beginning(self) -> dict[str, bytes]:
        """All forms, one to a line, by their first letters. As separate strings they would take five times the room."""
        lines = defaultdict[str, bytearray](lambda: bytearray(b"\n"))
        for beginning, forms in groupby(self._dictionary, key=lambda form: form[:MIN_STEM]):
            lines[beginning] += "\n".join([*forms, ""]).encode()
        return {beginning: bytes(lines.pop(beginning)) for beginning in list(lines)}


def stem(lemma: str) -> str:
    """Return the beginning that the regular forms of a lemma share."""
    return lemma[: max(len(lemma) - _MAX_LOST, MIN_STEM)]


def morphology_of(language: str) -> Morphology:
    """Return the morphology of a language, by its primary tag. The first call for a language may take seconds."""
    with _loading:
        return _load(language)


@lru_cache(_CACHED_LANGUAGES)
def _load(language: str) -> Morphology:
    # This factory reads the packed dictionary in place, in a fraction of the default one's memory.
    from simplemma.strategies.dictionaries import StreamDictionaryFactory

    try:
        dictionary = StreamDictionaryFactory().get_dictionary(_DICTIONARY_NAMES.get(language, language))
    except ValueError:  # it has none for this language
        return Morphology(language, {})
    return Morphology(language, dictionary)
