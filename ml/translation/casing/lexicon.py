"""What a model knows of how the words of one language are spelt: from its truecasing table, or else its vocabulary."""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache

from tolmach.ml.data.languages.case_tables import MAX_WORD_LENGTH, CaseTable
from tolmach.ml.data.languages.letters import capitalize, lower, upper
from tolmach.ml.data.tokenizers.special_ids import SPACE
from tolmach.ml.translation.casing.word_lists import COMMON_WORDS
from tolmach.ml.translation.word_lists import CAPITALIZES_NOUNS

_MIN_SIGHTINGS = 3  # for the table to overrule the vocabulary
_MIN_HEAD_LENGTH = 4  # of the last part of a compound
_CACHED_WORDS = 20_000
_BYTES_PER_WORD = 330  # in an index or a cache, as measured

# A vocabulary lists its pieces from the commonest on. A piece with a capital owes some of its rank to the starts of
# sentences, so it must be well ahead of the small one. Where nouns have capitals it may be behind, because the small
# one may be a word of the model's other language, as `park` is beside `Park`.
_CAPITAL_HANDICAP, _NOUN_HANDICAP = 3.0, 0.6

# German has `ß` after every diphthong, never after a lone `e` or `i`, and after other vowels if they are long.
_CERTAIN_SHARP_S, _POSSIBLE_SHARP_S = re.compile(r"(?<=ei|ie|eu|äu)ss(?=$|[eltib])"), re.compile(r"(?<=[aouäöü])ss")
_NOUN_ENDING = re.compile(r"(?:ung|heit|keit|schaft|tion|ment|tät|ismus|nis|erin)(?:en|nen|s)?$")
_OTHER_ENDING = re.compile(r"(?:lich|isch|ig|bar|end|iert|farben|los|voll)(?:e[mnrs]?)?$|(?:ier|el|er)[nt]$(?<!ern)")

_Index = dict[str, dict[str, int]]  # a number for each spelling, under the word in capitals


class Lexicon:
    """The spellings that one model knows for the words of one language.

    `pieces` and `encode` are those of the language's side of the tokenizer. Nothing is indexed until it is asked for.
    `ranks`, `usual_form` and `guess` are the cached forms of the private methods of those names.
    """

    def __init__(
        self, language: str, table: CaseTable, pieces: Sequence[str], encode: Callable[[str], list[int]]
    ) -> None:
        self.language, self.table = language, table
        self.capitalizes_nouns = language in CAPITALIZES_NOUNS
        self.common_words = COMMON_WORDS.get(language, frozenset())
        self._pieces, self._encode = pieces, encode
        self.ranks = lru_cache(_CACHED_WORDS)(self._ranks)
        self.usual_form = lru_cache(_CACHED_WORDS)(self._usual_form)
        self.guess = lru_cache(_CACHED_WORDS)(self._guess)

    @property
    def bytes(self) -> int:
        """The memory of its table, and of what has been indexed and cached so far."""
        indexed = sum(len(vars(self).get(index, ())) for index in ("_count_index", "_rank_index"))
        cached = sum(cache.cache_info().currsize for cache in (self.ranks, self.usual_form, self.guess))
        return sum(map(sys.getsizeof, self.table.forms.values())) + _BYTES_PER_WORD * (indexed + cached)

    def counts(self, word: str) -> dict[str, int]:
        """Return how often each spelling of the word came within the training sentences."""
        return self._spellings(word, self._count_index)

    def knows(self, form: str) -> bool:
        """Return whether the model has seen this very spelling."""
        return form in self.counts(form) or form in self.ranks(form)

    def is_counted(self, word: str) -> bool:
        """Return whether the table has enough of the word to go by."""
        return sum(self.counts(word).values()) >= _MIN_SIGHTINGS

    def num_pieces(self, form: str) -> int:
        """Return how many tokens spell this form of a word."""
        return len(self._tokens(form))

    def _ranks(self, word: str) -> dict[str, int]:
        """Return the rank of each spelling of the word that is a whole piece of the vocabulary."""
        ranks = dict(self._spellings(word, self._rank_index))
        small = lower(word, self.language)
        for form in (small, capitalize(small, self.language)) if len(word) <= MAX_WORD_LENGTH else ():
            tokens = [] if form in ranks else self._tokens(form)
            if len(tokens) == 1 and self._pieces[tokens[0]] == form:
                ranks[form] = tokens[0]
        return ranks

    def _usual_form(self, word: str) -> str | None:
        """Return the word's commonest spelling within a sentence, or None if the model knows none."""
        small = lower(word, self.language)
        if small in self.common_words:
            return small
        counts, ranks = self.counts(word), self.ranks(word)
        if counts and (self.is_counted(word) or not ranks or self.capitalizes_nouns):
            return max(counts, key=lambda form: (counts[form], form.islower()))
        return min(ranks, key=lambda form: self._weighed(form, ranks[form]), default=None)

    def _guess(self, word: str) -> str:
        """Return the likeliest spelling of a word that is not known: that in the fewest and commonest pieces."""
        small = lower(word, self.language)
        if len(word) > MAX_WORD_LENGTH:
            return capitalize(small, self.language) if self.capitalizes_nouns else small
        if self.language == "de" and "SS" in word:
            small = min(_with_sharp_s(small), key=lambda form: self.num_pieces(form) + self.num_pieces(form.title()))
        capitalized = capitalize(small, self.language)
        if not self.capitalizes_nouns:
            return capitalized if self.num_pieces(capitalized) < self.num_pieces(small) else small
        if head := self._head(small):
            return small if head.islower() else capitalized
        if _NOUN_ENDING.search(small):
            return capitalized
        is_noun = not _OTHER_ENDING.search(small) and self.num_pieces(capitalized) <= self.num_pieces(small)
        return capitalized if is_noun else small

    def _head(self, compound: str) -> str | None:
        """Return the longest word of the table that a compound ends with, which decides whether it is a noun."""
        endings = (compound[start:] for start in range(3, len(compound) - _MIN_HEAD_LENGTH + 1))
        return next((self.usual_form(ending) for ending in endings if self.is_counted(ending)), None)

    def _weighed(self, form: str, rank: int) -> float:
        """Return a spelling's rank in the vocabulary, adjusted for the capitals that begin sentences."""
        if form.islower():
            return rank
        return rank * (_NOUN_HANDICAP if self.capitalizes_nouns and not form.isupper() else _CAPITAL_HANDICAP)

    def _tokens(self, form: str) -> list[int]:
        """Return the form's tokens without the lone space that some vocabularies put before a word."""
        return [token for token in self._encode(form) if self._pieces[token] != SPACE]

    def _spellings(self, word: str, index: _Index) -> dict[str, int]:
        """Return the index's entries for the spellings that a word may stand for.

        Capitals hide `ß` and Greek accents. Small letters do not, so `masse` is never `Maße`.
        """
        small = lower(word, self.language)
        spellings = index.get(upper(small, self.language), {})
        if word.isupper() and "ß" not in small:
            return spellings
        return {form: number for form, number in spellings.items() if lower(form, self.language) == small}

    @cached_property
    def _count_index(self) -> _Index:
        return self._indexed(self.table.counts().items())

    @cached_property
    def _rank_index(self) -> _Index:
        pieces = enumerate(self._pieces)
        return self._indexed((piece[1:], rank) for rank, piece in pieces if piece[:1] == SPACE and piece[1:].isalnum())

    def _indexed(self, numbers: Iterable[tuple[str, int]]) -> _Index:
        """Return each spelling's number under its word in capitals."""
        index: _Index = defaultdict(dict)
        for form, number in numbers:
            index[upper(lower(form, self.language), self.language)][form] = number
        return index


def _with_sharp_s(word: str) -> list[str]:
    """Return the spellings that a German word may have whose capitals had `SS`."""
    word = _CERTAIN_SHARP_S.sub("ß", word)
    return [word, *(f"{word[: match.start()]}ß{word[match.end() :]}" for match in _POSSIBLE_SHARP_S.finditer(word))]
