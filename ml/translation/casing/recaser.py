"""Recasing: a translation takes the case of its source, as far as the target language's spelling allows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tolmach.ml.data.languages.case_tables import Case
from tolmach.ml.data.languages.letters import capitalize, has_caseless_letters, is_capitalized, is_upper, lower, upper
from tolmach.ml.translation.casing.lexicon import Lexicon
from tolmach.ml.translation.casing.word_lists import (
    ADJECTIVE_ENDINGS,
    APOSTROPHES,
    CLITICS,
    MINOR_WORDS,
    POLITE_PRONOUNS,
)
from tolmach.ml.translation.passages import OBJECT_CHAR

_USES_TITLE_CASE = frozenset(["en"])
# After these, a German infinitive is a noun: `Lesen der Datei`.
_AFTER_VERBAL_NOUN = frozenset("aus der des einer eines fehlgeschlagen ist nicht vom von wird".split())
_INFLECTED_ADJECTIVE = re.compile(r"(?:t|en|end|ig|lich|isch|bar|los|iv|al|ell)e[mnrs]?$")


def first_word_index(words: Sequence[str]) -> int:
    """Return the index of the first word that is no punctuation mark, or 0 if there is none."""
    for index, word in enumerate(words):
        if word[0].isalnum() or word == OBJECT_CHAR:
            return index
    return 0


@dataclass(frozen=True)
class Recaser:
    """Gives a translation the case of its source.

    Each method takes the words of the translation, and those of the `source` as they were written.
    """

    target: Lexicon

    def recase(self, words: Sequence[str], case: Case, source: Sequence[str]) -> list[str]:
        """Return the words in the case that the source had: capitals, small letters, a title, or a small start."""
        language = self.target.language
        if case == "upper":  # but for what the source itself has in small letters, such as `kg` and `iPhone`
            unchanged = {word for word in source if not is_upper(word)}
            return [
                word if word in unchanged or has_caseless_letters(word) else upper(word, language) for word in words
            ]
        if case == "lower" and not self.target.capitalizes_nouns:
            return [lower(word, language) for word in words]
        if case == "title" and language in _USES_TITLE_CASE:
            return self._as_title(words, source)
        if words and _starts_small(source):
            return self._with_small_start(words, source)
        return list(words)

    def with_capital_start(self, words: Sequence[str], source: Sequence[str]) -> list[str]:
        """Return the words with a capital start if the source has one, unless it has that first word in small
        letters."""
        recased = list(words)
        first = first_word_index(words)
        if (
            words
            and source[first_word_index(source)][0].isupper()
            and words[first].islower()
            and words[first] not in source
        ):
            recased[first] = capitalize(words[first], self.target.language)
        return recased

    def _as_title(self, words: Sequence[str], source: Sequence[str]) -> list[str]:
        """Return the words in title case. Minor words stay small if the source has any small, as a headline does."""
        language = self.target.language
        recased = list(words)
        is_headline = any(word.islower() and word.isalpha() and word not in CLITICS for word in source)
        minor_words = MINOR_WORDS[language] if is_headline else frozenset()
        indices = [index for index, word in enumerate(words) if word[0].isalnum() or word == OBJECT_CHAR]
        for index in indices:
            word, before = words[index], words[index - 1] if index else ""
            is_minor = word in minor_words and indices[0] < index < indices[-1] and before != ":"
            is_unit = before.isdigit() and word in source
            if word.islower() and not (is_minor or is_unit or (before in APOSTROPHES and word in CLITICS)):
                recased[index] = capitalize(word, language)
        return recased

    def _with_small_start(self, words: Sequence[str], source: Sequence[str]) -> list[str]:
        """Return the words with a small first letter, unless the first word needs its capital."""
        recased = list(words)
        first = first_word_index(words)
        word, following = words[first], words[first + 1] if first + 1 < len(words) else ""
        if word[0].isupper() and not self._needs_capital(word, following, source):
            recased[first] = lower(word, self.target.language)
        return recased

    def _needs_capital(self, word: str, following: str, source: Sequence[str]) -> bool:
        """Return whether a first word would have a capital within a sentence too."""
        lexicon, small = self.target, lower(word, self.target.language)
        if len(word) == 1:
            return following == "-" or (word == "I" and lexicon.language == "en") or word in source
        if not is_capitalized(word):
            return True
        if small in lexicon.common_words:
            return False
        if word in source:
            return True
        if lexicon.capitalizes_nouns:
            return self._may_be_noun(word, following, source)
        return small not in source and not (lexicon.usual_form(word) or small).islower()

    def _may_be_noun(self, word: str, following: str, source: Sequence[str]) -> bool:
        """Return whether the first word of a German translation may be a noun.

        A noun with a small letter is misspelt, and any other word with a capital is not, so doubt keeps it.
        """
        lexicon, small = self.target, word.lower()
        if word in POLITE_PRONOUNS or following == "-":
            return True
        if word.endswith(("en", "ern", "eln")) and following in _AFTER_VERBAL_NOUN:
            return True
        if word.endswith("n") and following == "Sie":  # an imperative
            return False
        if lexicon.is_counted(word):
            return not (lexicon.usual_form(word) or word).islower()
        if small in source:  # the vocabulary has it as a word of the source language, as it has `name` and `system`
            return True
        form, precedes_noun = lexicon.usual_form(word), following[:1].isupper()
        if form is None:
            return not (precedes_noun and _INFLECTED_ADJECTIVE.search(word))
        is_attribute = precedes_noun and word.endswith(ADJECTIVE_ENDINGS)
        return not form.islower() or (lexicon.knows(word) and not is_attribute)


def _starts_small(source: Sequence[str]) -> bool:
    """Return whether a source begins with a word in small letters."""
    word = source[first_word_index(source)]
    return word[0].islower() and word.islower() and not has_caseless_letters("".join(source))
