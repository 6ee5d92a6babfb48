"""The usual form of each word of a sentence that is in an odd case, by the lexicon and by the word's neighbours."""

import re
from collections.abc import Iterator, Sequence

from tolmach.ml.data.languages.letters import capitalize, is_capitalized, is_upper, lower
from tolmach.ml.translation.casing.lexicon import Lexicon
from tolmach.ml.translation.casing.recaser import first_word_index
from tolmach.ml.translation.casing.word_lists import (
    ACRONYMS,
    ADJECTIVE_ENDINGS,
    APOSTROPHES,
    CLITICS,
    DETERMINERS,
    HOMOGRAPHS,
    METAVARIABLES,
    MINOR_WORDS,
    NAME_PREFIXES,
)
from tolmach.ml.translation.word_lists import is_abbreviation

_UNPRONOUNCEABLE = re.compile(r"[B-DF-HJ-NP-TV-XZ]{2,6}|[IVX]{2,6}")  # without a vowel, or a Roman numeral
_NUMBER_WITH_ENDING = re.compile(r"\d+(?:st|nd|rd|th|er|ern|s)", re.IGNORECASE)
_MAX_ACRONYM_LENGTH = 4  # of one that is neither listed nor counted
_MIN_SHARE = 0.1  # of a word's sightings, for a spelling to be no mere emphasis or slip
_MIN_LONG_WORD, _MIN_LETTERS_PER_PIECE = 9, 3.5  # of a word that is not known, but is spelt like ordinary ones
_MIN_NAME_LEAD = 4  # by which a name's piece outranks the small one, to overrule a writer's small letter


class UsualForms:
    """Finds the usual spelling of each word of one sentence, from whichever odd case the sentence is in."""

    def __init__(self, lexicon: Lexicon, words: Sequence[str]) -> None:
        self._lexicon = lexicon
        self._language = lexicon.language
        self._words = words
        self._first = first_word_index(words)

    def from_capitals(self) -> list[str]:
        """Return the usual spellings of a sentence that is written in capitals."""
        forms = [self._from_capitals(index) if is_upper(word) else word for index, word in enumerate(self._words)]
        return self.with_capital_starts(self._in_context(forms))

    def from_small_letters(self) -> list[str]:
        """Return the usual spellings of a sentence in small letters. Nouns and names get capitals, but not its
        start."""
        forms = [self._from_small(index) if word.islower() else word for index, word in enumerate(self._words)]
        return self._in_context(forms)

    def from_title(self) -> list[str]:
        """Return the usual spellings of a sentence that is written in title case."""
        forms = self.without_emphasis()
        for index, word in enumerate(self._words):
            if is_capitalized(word) or (len(word) == 1 and word.isupper()) or _NUMBER_WITH_ENDING.fullmatch(word):
                forms[index] = self._likeliest(index)
        return self.with_capital_starts(self._in_context(forms))

    def without_emphasis(self) -> list[str]:
        """Return the words with the usual spelling for ordinary ones that are in capitals, as in `Do NOT open`."""
        words, forms = self._words, list(self._words)
        emphasized = {index for index in range(len(words)) if self._is_emphasized(index)}
        # A short word goes with its neighbours: `THIS IS A BUG`, `DON'T`, `DO IT NOW`.
        for index, word in enumerate(words) if emphasized else ():
            has_both_neighbours = {index - 1, index + 1} <= emphasized
            if word.isupper() and (has_both_neighbours or (self._is_clitic(index) and index - 2 in emphasized)):
                emphasized.add(index)
        for index in emphasized:
            form = self._from_capitals(index)
            forms[index] = capitalize(form, self._language) if self._starts_sentence(index) else form
        return forms

    def with_capital_starts(self, forms: Sequence[str]) -> list[str]:
        """Return these spellings of the words with a capital wherever a sentence starts."""
        return [
            capitalize(form, self._language) if form.islower() and self._starts_sentence(index) else form
            for index, form in enumerate(forms)
        ]

    def has_ordinary_word(self) -> bool:
        """Return whether words in capitals are more than acronyms, as `OK` and `USB LED` are not."""
        words = [(index, word) for index, word in enumerate(self._words) if len(word) > 1 and word.isalpha()]
        return any(
            len(word) > _MAX_ACRONYM_LENGTH or self._is_short_word(word)
            for index, word in words
            if is_upper(word) and word not in HOMOGRAPHS and not self._from_capitals(index).isupper()
        )

    def has_small_noun(self) -> bool:
        """Return whether a word after an article lacks a capital that it is never seen without."""
        lexicon = self._lexicon
        return any(
            word.islower() and not lexicon.knows(word) and is_capitalized(lexicon.usual_form(word) or word)
            for index, word in enumerate(self._words)
            if self._before(index).lower() in DETERMINERS - {"das"}  # which is as often a pronoun
        )

    def needless_capitals(self) -> Iterator[str]:
        """Yield the words within the sentence that have a capital, though they seem to be no nouns and no names."""
        indices = [index for index, word in enumerate(self._words) if is_capitalized(word) and index > self._first]
        forms = list(self._words)
        for index in indices:
            forms[index] = self._lexicon.usual_form(forms[index]) or forms[index]
        forms = self._in_context(forms)
        for index in indices:
            follows_word = self._before(index)[-1].isalnum() or self._before(index) == ","
            if forms[index].islower() and follows_word and not self._may_be_noun(index):
                yield self._words[index]

    def _from_capitals(self, index: int) -> str:
        """Return the usual spelling of one word in capitals. An acronym stays as it is."""
        word, before = self._words[index], self._before(index)
        if self._language == "en" and (
            (word in HOMOGRAPHS and word.lower() in self._lexicon.common_words and before.lower() == "the")
            or (word in {"AM", "PM"} and before.isdigit())
        ):
            return word
        if _UNPRONOUNCEABLE.fullmatch(word) and not (self._is_clitic(index) or self._is_abbreviation(word)):
            if self._lexicon.is_counted(word) or before.isdigit():
                return self._lexicon.usual_form(word) or word
            return word
        return self._likeliest(index)

    def _from_small(self, index: int) -> str:
        """Return the usual spelling of one word in small letters.

        Where nouns have no capitals, a small letter is mostly right, and gives way only to clear evidence.
        """
        lexicon, word = self._lexicon, self._words[index]
        if len(word) == 1:
            is_capital = self._is_capital_letter(index)
            return capitalize(word, self._language) if is_capital else word
        if not word.isalpha() or self._is_clitic(index) or (len(word) == 2 and not lexicon.is_counted(word)):
            return word
        if lexicon.capitalizes_nouns:
            return self._likeliest(index)
        form, ranks = lexicon.usual_form(word) or word, lexicon.ranks(word)
        if lexicon.is_counted(word) or word not in ranks:
            return form
        return form if form in ranks and _MIN_NAME_LEAD * ranks[form] < ranks[word] else word

    def _likeliest(self, index: int) -> str:
        """Return the likeliest spelling of one word, whatever its case is."""
        lexicon, word = self._lexicon, self._words[index]
        if self._is_clitic(index) or _NUMBER_WITH_ENDING.fullmatch(word):
            return word.lower()
        if self._is_capital_letter(index):
            return capitalize(word, self._language)
        if any(map(str.isdigit, word)):
            return word
        if len(word) == 1 and not lexicon.is_counted(word):  # where the common words are listed, any other is a label
            small = lower(word, self._language)
            return word if lexicon.common_words and small not in lexicon.common_words else small
        if word.upper() in ACRONYMS and not lexicon.is_counted(word) and not self._is_common_piece(word):
            return word.upper()
        return lexicon.usual_form(word) or lexicon.guess(word)

    def _is_common_piece(self, word: str) -> bool:
        """Return whether the model knows a short word in small letters.

        An acronym may be a plain word in a language that has no list of those, as `ai` is in French.
        """
        return not self._lexicon.common_words and len(word) <= 3 and self._lexicon.knows(word.lower())

    def _in_context(self, forms: list[str]) -> list[str]:
        """Settle by its neighbours each word that may have a capital or not, from the last to the first."""
        for index in reversed(range(len(forms))):
            small, following = lower(forms[index], self._language), "".join(forms[index + 1 : index + 2])
            if small in NAME_PREFIXES and self._is_name(following):
                forms[index] = capitalize(small, self._language)
            elif self._lexicon.capitalizes_nouns and self._is_in_doubt(forms[index]):
                if is_capitalized(following or " ") and self._may_be_adjective(small):
                    forms[index] = small
                elif self._continues_noun(index, forms) or (self._is_in_phrase(index) and self._ends_phrase(following)):
                    forms[index] = capitalize(small, self._language)
        return forms

    def _is_in_doubt(self, form: str) -> bool:
        """Return whether the model knows the word both ways, as it does `junge` and `Junge`, or in neither."""
        lexicon, small = self._lexicon, form.lower()
        if len(form) < 3 or not (form.islower() or is_capitalized(form)) or small in lexicon.common_words:
            return False
        if lexicon.is_counted(form):
            return {small, small.capitalize()} <= lexicon.counts(form).keys()
        return lexicon.knows(small) or not lexicon.knows(small.capitalize())

    def _may_be_adjective(self, small: str) -> bool:
        """Return whether a German word in small letters may be an adjective."""
        if not self._lexicon.is_counted(small):
            return small.endswith(ADJECTIVE_ENDINGS)
        counts = self._lexicon.counts(small)
        return counts.get(small, 0) >= _MIN_SHARE * sum(counts.values())

    def _continues_noun(self, index: int, forms: Sequence[str]) -> bool:
        """Return whether a word is like the end of `T-Shirt`."""
        return index > 1 and forms[index - 1] == "-" and len(forms[index - 2]) == 1

    def _is_in_phrase(self, index: int) -> bool:
        """Return whether a word follows an article, with at most an adjective between."""
        before = self._before(index).lower()
        if before not in DETERMINERS and before.endswith(ADJECTIVE_ENDINGS):
            if not (self._lexicon.usual_form(before) or "").islower():
                return False
            index, before = index - 1, self._before(index - 1).lower()
        return before in DETERMINERS and self._before(index - 1) != ","  # after a comma it is a relative pronoun

    def _ends_phrase(self, following: str) -> bool:
        """Return whether no noun can be still to come, as one is after `ein kleiner` and `ein kleiner, weißer`."""
        if following in {",", "-", "und", "oder"} or following[:1].isupper():
            return False
        return following in self._lexicon.common_words or not following.endswith(ADJECTIVE_ENDINGS)

    def _is_name(self, form: str) -> bool:
        if not form or not is_capitalized(form):
            return False
        return not self._lexicon.knows(form.lower()) or not self._lexicon.capitalizes_nouns

    def _may_be_noun(self, index: int) -> bool:
        """Return whether its place makes a word a noun.

        German makes a noun of any word that ends a phrase after an article or a preposition: `beim Laufen`.
        """
        if not self._lexicon.capitalizes_nouns or self._words[index].lower() in self._lexicon.common_words:
            return False
        before, following = self._before(index).lower(), self._after(index)
        return before in MINOR_WORDS.get(self._language, ()) and not following[:1].isupper()

    def _is_emphasized(self, index: int) -> bool:
        """Return whether a word is an ordinary one in capitals, and no acronym or name of a command's argument."""
        lexicon, word = self._lexicon, self._words[index]
        if len(word) < 2 or not (is_upper(word) and word.isalpha()) or word in HOMOGRAPHS or word in METAVARIABLES:
            return False
        if self._before(index) in {"=", "<", "|"} or self._from_capitals(index).isupper():
            return False
        if lower(word, self._language) in lexicon.common_words:
            return True
        if self._may_be_metavariable(index):
            return False
        counts = lexicon.counts(word)
        if counts.get(word, 0) >= max(2, _MIN_SHARE * sum(counts.values())):
            return False
        if len(word) <= _MAX_ACRONYM_LENGTH:
            return self._is_short_word(word) and (lexicon.is_counted(word) or word not in lexicon.ranks(word))
        if lexicon.usual_form(word):
            return True
        return len(word) >= max(_MIN_LONG_WORD, _MIN_LETTERS_PER_PIECE * lexicon.num_pieces(lexicon.guess(word)))

    def _may_be_metavariable(self, index: int) -> bool:
        """Return whether a word in capitals stands alone in what reads like English help, which starts small."""
        words = self._words
        is_help = self._language == "en" and words[self._first].islower() and words[-1] not in {".", "!", "?"}
        return is_help and not (self._before(index).isupper() or self._after(index).isupper())

    def _is_short_word(self, word: str) -> bool:
        """Return whether the model knows a short word. Two letters need more evidence than being a piece."""
        lexicon = self._lexicon
        if len(word) == 2:
            return lower(word, self._language) in lexicon.common_words or lexicon.is_counted(word)
        return lexicon.usual_form(word) is not None

    def _is_capital_letter(self, index: int) -> bool:
        """Return whether a word is the English `I`, or the letter in a German noun such as `T-Shirt`."""
        word, following = self._words[index], self._after(index)
        if self._language == "en":
            return word in {"i", "I"} and not (following == "." and self._after(index + 1).lower() == "e")
        return self._lexicon.capitalizes_nouns and len(word) == 1 and following == "-"

    def _is_clitic(self, index: int) -> bool:
        """Return whether a word is like the end of `don't`."""
        is_attached = self._before(index) in APOSTROPHES and self._before(index - 1).isalpha()
        return is_attached and self._words[index].lower() in CLITICS

    def _is_abbreviation(self, word: str) -> bool:
        return word.lower() in {"dr", "mr", "mrs", "nr", "st"} or is_abbreviation(word, self._language)

    def _starts_sentence(self, index: int) -> bool:
        if index == self._first or self._before(index) in {"!", "?"}:
            return True
        last = self._before(index - 1)
        return self._before(index) == "." and len(last) > 3 and last.isalpha() and not self._is_abbreviation(last)

    def _after(self, index: int) -> str:
        """Return the word after the one at this index, or nothing beyond the sentence."""
        return self._before(index + 2)

    def _before(self, index: int) -> str:
        """Return the word before the one at this index, or nothing beyond the sentence."""
        return self._words[index - 1] if 0 < index <= len(self._words) else ""
