"""Truecasing: the model reads each sentence in its usual case, and the translation follows the source's.

A sentence's letters show whether it may be in an odd case. Only then are its words looked up, in a `Lexicon`.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import primary
from tolmach.ml.data.languages.case_tables import MAX_MINOR_LENGTH, Case, CaseTable
from tolmach.ml.data.languages.letters import has_caseless_letters, is_capitalized, is_upper, lower, upper
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.translation.casing.lexicon import Lexicon
from tolmach.ml.translation.casing.recaser import Recaser, first_word_index
from tolmach.ml.translation.casing.usual_forms import UsualForms
from tolmach.ml.translation.casing.word_lists import DETERMINERS, MINOR_WORDS, POLITE_PRONOUNS

# Shares of the training sources. A model reads a familiar case well enough, and no other than its only one.
_FAMILIAR_SHARE, _ONLY_SHARE = 0.25, 0.98
_CONVERSIONS = {"lower": lower, "upper": upper}
_SAMPLED_PIECES, _STRAY_SHARE = 5000, 0.002  # so few may have capitals in the vocabulary of a lower-cased text
_RARE_SHARE = 0.05  # of a word's sightings
_MIN_TITLE_SIGNS = 3  # ordinary words with a capital, where fewer may make a name: `the White House`
_SENTENCE_ENDS = frozenset(".!?")
_BYTE_OR_RESERVED = re.compile(r"<.+>")


@dataclass(frozen=True)
class Truecaser:
    """Puts sources into the case that one direction of a model knows best, and their translations back."""

    source: Lexicon
    recaser: Recaser
    only_case: Case | None = None  # `lower` or `upper`, if the model was trained on nothing else

    @classmethod
    def of(cls, tokenizer: Tokenizer, languages: LanguagePair, tables: Mapping[str, CaseTable]) -> Self:
        """Return the truecaser for one direction of a model, which need not have tables."""
        source, target = primary(languages.source), primary(languages.target)
        source_table, target_table = tables.get(source, CaseTable()), tables.get(target, CaseTable())
        start = tokenizer.prefix_length
        return cls(
            Lexicon(source, source_table, tokenizer.pieces, lambda word: tokenizer.encode(word)[start:-1]),
            Recaser(
                Lexicon(target, target_table, tokenizer.target_pieces, lambda word: tokenizer.encode_target(word)[:-1])
            ),
            _only_case(source_table, tokenizer.pieces),
        )

    @property
    def bytes(self) -> int:
        """The memory that its lexicons take."""
        return self.source.bytes + self.recaser.target.bytes

    def truecase(self, words: Sequence[str]) -> tuple[list[str], Case]:
        """Return each word of a source sentence as the model should read it, and the case that the sentence had."""
        if self._is_monolingual:
            return list(words), "usual"
        if self.only_case:
            return self._in_only_case(words, self.only_case)
        text = " ".join(words)
        may_be_title = self._may_be_title(words)
        lacks_nouns = self._may_lack_capitals_of_nouns(words)
        has_capitals = any(len(word) > 1 for word in filter(str.isupper, words)) or ("ß" in text and is_upper(text))
        if not (has_capitals or may_be_title or lacks_nouns or text.islower()) or has_caseless_letters(text):
            return list(words), "usual"

        forms = UsualForms(self.source, words)
        if has_capitals and _is_in_capitals(words):
            return (forms.from_capitals(), "upper") if forms.has_ordinary_word() else (list(words), "usual")
        if text.islower():
            return self._from_small_letters(words, forms)
        if may_be_title and self._is_title(words, forms):
            return list(words) if self._is_familiar("title") else forms.from_title(), "title"
        if lacks_nouns and forms.has_small_noun():
            forms = UsualForms(self.source, forms.from_small_letters())
        return forms.without_emphasis(), "usual"

    def recase(self, words: Sequence[str], case: Case, source: Sequence[str]) -> list[str]:
        """Return each word of a translation in the case of its source, whose words as written are `source`."""
        if self._is_monolingual:
            return list(words)
        if case != "usual":
            return self.recaser.recase(words, case, source)
        # Where all sources are in small letters, one that starts small says nothing about its translation.
        recased = words if self.only_case == "lower" else self.recaser.recase(words, case, source)
        return self.recaser.with_capital_start(recased, source)

    @property
    def _is_monolingual(self) -> bool:
        """Whether the model rewrites text within one language, where the case may be what it is there to change."""
        return self.source.language == self.recaser.target.language

    def _is_familiar(self, case: Case) -> bool:
        """Return whether the model has trained on enough sources in this case to read it as it is."""
        return self.source.table.share(case) >= _FAMILIAR_SHARE

    def _in_only_case(self, words: Sequence[str], case: Case) -> tuple[list[str], Case]:
        """Truecase for a model that knows one case alone. Only capitals for a lower-case model are then odd."""
        spellings = [_CONVERSIONS[case](word, self.source.language) for word in words]
        text = "".join(words)
        is_in_capitals = case == "lower" and is_upper(text) and not has_caseless_letters(text)
        return spellings, "upper" if is_in_capitals else "usual"

    def _from_small_letters(self, words: Sequence[str], forms: UsualForms) -> tuple[list[str], Case]:
        """Truecase a sentence that has no capitals.

        A phrase such as `cannot open file` lacks no capital, so its translation keeps those that it needs.
        """
        if self._is_familiar("lower"):
            return list(words), "usual"
        spellings = forms.from_small_letters()
        is_sentence = words[-1] in _SENTENCE_ENDS and words[first_word_index(words)].islower()
        case: Case = "lower" if is_sentence or spellings != list(words) else "usual"
        return forms.with_capital_starts(spellings), case

    def _may_be_title(self, words: Sequence[str]) -> bool:
        """Return whether a later word has a capital, and only short or minor words lack one."""
        minor_words = MINOR_WORDS.get(self.source.language, ())
        for index, word in enumerate(words):
            is_small = len(word) > MAX_MINOR_LENGTH and word.islower() and word[0].isalpha()
            if is_small and word not in minor_words and (not index or words[index - 1] != "-"):
                return False
        return any(map(is_capitalized, words[1:]))

    def _may_lack_capitals_of_nouns(self, words: Sequence[str]) -> bool:
        """Return whether a sentence is like `Ein hund läuft`, for which a keyboard has supplied the first capital."""
        if not self.source.capitalizes_nouns or any(map(is_capitalized, words[1:])):
            return False
        return not DETERMINERS.isdisjoint(map(str.lower, words))

    def _is_title(self, words: Sequence[str], forms: UsualForms) -> bool:
        """Return whether a sentence has more capitals than its nouns and names would explain."""
        lexicon, language = self.source, self.source.language
        signs = [word for word in forms.needless_capitals() if word not in POLITE_PRONOUNS]
        if len(signs) >= _MIN_TITLE_SIGNS:
            return True
        small_words = {word for word in words if word.islower() and len(word) > 1}
        if not small_words <= MINOR_WORDS.get(language, frozenset()):
            return False
        if any(lower(word, language) in lexicon.common_words or self._is_unusual(word) for word in signs):
            return True
        return bool(signs) and not small_words and words[-1] in _SENTENCE_ENDS

    def _is_unusual(self, form: str) -> bool:
        """Return whether the model has seldom or never read this spelling of the word."""
        counts = self.source.counts(form)
        if self.source.capitalizes_nouns and self.source.is_counted(form):
            return counts.get(form, 0) < _RARE_SHARE * sum(counts.values())
        return not self.source.knows(form)


def _is_in_capitals(words: Sequence[str]) -> bool:
    """Return whether a sentence's only small letters are in units and in names such as `iPhone`."""
    return not any(
        (word.islower() or is_capitalized(word)) and not (is_upper(word) or word[0].isdigit() or before.isdigit())
        for before, word in zip(["", *words], words, strict=False)
    )


def _only_case(table: CaseTable, pieces: Sequence[str]) -> Case | None:
    """Return the case of all the training sources, if they had only one, by the table or by the vocabulary."""
    if table.sources and not table.is_partial:
        return next((case for case in table.sources if case in _CONVERSIONS and table.share(case) >= _ONLY_SHARE), None)
    words = [
        piece
        for piece in pieces[:_SAMPLED_PIECES]
        if len(piece) > 1 and piece.lower() != piece.upper() and not _BYTE_OR_RESERVED.fullmatch(piece)
    ]
    num_with_capitals = sum(not word.islower() for word in words)
    return "lower" if num_with_capitals < _STRAY_SHARE * len(words) else None
