"""What steers a further search for a sentence's terms: their forms, spelt in the model's tokens."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice, product
from weakref import WeakKeyDictionary

import numpy as np

from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.inference.guides import Guide, TokenIds
from tolmach.ml.translation.morphology import morphology_of
from tolmach.ml.translation.search.hypotheses import CheckedHypothesis
from tolmach.ml.translation.sentences.source_sentence import SourceSentence
from tolmach.ml.translation.term_forms import MIN_IN_COMPOUND, find_translation
from tolmach.ml.translation.words import Word, needs_space

MIN_BEAM_SIZE = 8
"""The narrowest beam that has room for hypotheses with and without a few terms."""

_MIN_ALIGNMENT = 0.3  # of a word that a search was steered to, with the source's term
_MAX_GROWTH, _SPARE_WORDS = 1.2, 2  # by which a steered hypothesis may be longer, beside its terms
_SPACE = "▁"  # in a piece
_MAX_TERMS = 12  # that one search is steered towards
_MAX_CHARACTERS = 200  # of a term that a search is steered by
_MAX_FORMS = 24  # of a term
_MAX_SPELLINGS = 4  # of a form, beside the tokenizer's own
_MAX_LONGER_PIECES = 30  # that begin with a term, and are tried as forms or compounds of it
_MIN_INNER_PIECE = 3  # letters with which a term may start within a word. A shorter piece is more likely an ending.


def term_guide(source: SourceSentence, best: CheckedHypothesis, target_language: str) -> Guide | None:
    """Return what steers a search towards the terms that a hypothesis lacks, and away from forbidden ones.

    Return None if nothing is wrong with its terms, or if the model cannot spell those.
    """
    if not (best.missing_terms or best.forbidden_terms):
        return None
    speller = _Speller(source.placeholders.tokenizer, target_language)
    missing = {term.target for term in best.missing_terms}
    placed = {span.start for span in source.spans if span.kind == "term"}
    targets = [term.target for term in source.terms if term.target in missing and term.start not in placed]
    terms = tuple(filter(None, map(speller.spellings, targets[:_MAX_TERMS])))

    forbidden_here = [match.target for match in source.forbidden.matches] if source.forbidden else []
    forbidden_targets = list(dict.fromkeys([*best.forbidden_terms, *forbidden_here]))[:_MAX_TERMS]
    forbidden = [spelling for target in forbidden_targets for spelling in speller.spellings(target)]
    if forbidden:  # A required term may have a forbidden one as a part.
        required = [spelling for term in source.terms[:_MAX_TERMS] for spelling in speller.as_written(term.target)]
        forbidden = [spelling for spelling in forbidden if not any(_has_run(other, spelling) for other in required)]
    return Guide(terms=terms, forbidden=tuple(forbidden)) or None


def has_gone_astray(steered: CheckedHypothesis, unsteered: CheckedHypothesis, target_language: str) -> bool:
    """Return whether a steered hypothesis, which is aligned, has only found room for the terms that another lacks.

    A model that finds a term unlikely everywhere writes it in place of some other word, or makes up a clause for it.
    """
    num_term_words = sum(len(term.target.split()) for term in unsteered.missing_terms)
    if len(steered.words) > _MAX_GROWTH * (len(unsteered.words) + num_term_words) + _SPARE_WORDS:
        return True
    targets = {term.target for term in unsteered.missing_terms}
    return not all(_is_in_place(steered, target, target_language) for target in targets)


def _is_in_place(hypothesis: CheckedHypothesis, target: str, language: str) -> bool:
    """Return whether a term's translation, as far as a hypothesis has it, is aligned with the term."""
    source = hypothesis.source
    terms = [term for term in source.terms if term.target == target]
    is_in_term = np.array([any(_overlaps(word, term.start, term.end) for term in terms) for word in source.words])
    aligned_words = [
        word
        for word in hypothesis.words
        if word.alignment is not None and word.alignment[is_in_term].sum() >= _MIN_ALIGNMENT
    ]
    places = find_translation(target, "".join(word.space + word.text for word in hypothesis.words), language)
    num_aligned = sum(any(_overlaps(word, *place) for word in aligned_words) for place in places)
    return num_aligned >= min(len(places), len(terms))


def _overlaps(word: Word, start: int, end: int) -> bool:
    return word.start < end and start < word.end


class _Pieces:
    """The pieces of a model's output, by their text."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        unwritable = {*tokenizer.banned_ids, tokenizer.unknown_id}
        self.ids = {piece: token for token, piece in enumerate(tokenizer.target_pieces) if token not in unwritable}
        self._sorted = sorted(self.ids)
        self._longest = max(map(len, self.ids), default=0)

    def starting_with(self, text: str) -> Iterator[str]:
        """Yield the first few pieces that begin with a text."""
        position = bisect_left(self._sorted, text)
        return (piece for piece in self._sorted[position : position + _MAX_LONGER_PIECES] if piece.startswith(text))

    def spell(self, text: str) -> list[TokenIds]:
        """Return the few shortest ways to spell a text, none of which has over one token more than another."""
        ways: dict[int, list[TokenIds]] = {len(text): [()]}  # to spell the rest, from each position
        for start in reversed(range(len(text))):
            longer = [
                (self.ids[text[start:end]], *rest)
                for end in range(min(start + self._longest, len(text)), start, -1)
                if text[start:end] in self.ids
                for rest in ways[end]
            ]
            ways[start] = sorted(longer, key=len)[:_MAX_SPELLINGS]
        return [spelling for spelling in ways[0] if len(spelling) <= len(ways[0][0]) + 1]


_pieces_by_tokenizer = WeakKeyDictionary[Tokenizer, _Pieces]()


class _Speller:
    """Spells the forms of terms in one model's tokens."""

    def __init__(self, tokenizer: Tokenizer, language: str) -> None:
        if tokenizer not in _pieces_by_tokenizer:
            _pieces_by_tokenizer[tokenizer] = _Pieces(tokenizer)
        self._pieces = _pieces_by_tokenizer[tokenizer]
        self._tokenizer = tokenizer
        self._morphology = morphology_of(language)
        self.spellings = lru_cache(self._spellings)

    def as_written(self, target: str) -> list[TokenIds]:
        """Return the spellings of just this form: as a word, at the start of a sentence, and within a word."""
        if len(target) > _MAX_CHARACTERS:
            return []
        texts = dict.fromkeys([target, target[0].upper() + target[1:]])
        spellings = [spelling for text in texts for spelling in (*self._usual(text), *self._spell(f" {text}"))]
        if self._tokenizer.writes_subwords:
            spellings += self._within_word(target)
        return spellings

    def _spellings(self, target: str) -> tuple[TokenIds, ...]:
        """Return the spellings of a term's forms, and the single tokens that are compounds of it."""
        if len(target) > _MAX_CHARACTERS:
            return ()
        spellings = [spelling for form in self._forms(target) for spelling in self.as_written(form)]
        for piece in self._pieces.starting_with(_SPACE + target):
            if find_translation(target, piece.removeprefix(_SPACE), self._morphology.language):
                spellings.append((self._pieces.ids[piece],))
        return tuple(dict.fromkeys(spellings))

    def _forms(self, target: str) -> list[str]:
        """Return the term and its likeliest other forms. Stems such as `teil` would also begin other words."""
        forms_by_word = [
            [form for form in self._morphology.forms(word) if len(form) >= len(word) - 1] for word in target.split()
        ]
        # The nearer each word is to its first form, the earlier a combination comes.
        ranks = islice(product(*(range(len(forms)) for forms in forms_by_word)), _MAX_FORMS**2)
        return [
            " ".join(forms[rank] for forms, rank in zip(forms_by_word, combination, strict=True))
            for combination in sorted(ranks, key=sum)[:_MAX_FORMS]
        ]

    def _usual(self, text: str) -> list[TokenIds]:
        """Return the tokenizer's own spelling of a text, unless the model cannot write that."""
        ids = tuple(self._tokenizer.encode_target(text)[:-1])
        return [ids] if ids and self._tokenizer.unknown_id not in ids else []

    def _within_word(self, form: str) -> Iterable[TokenIds]:
        """Return the spellings of a form without a space before it: after a hyphen or a quote, or in a compound."""
        if not needs_space(form, form):
            return self._spell(form)
        if len(form) < MIN_IN_COMPOUND:
            return []
        texts = [form] if form[0].isupper() else []
        if self._morphology.has_compounds and form[0].isupper() and form[1].islower():
            texts.append(form[0].lower() + form[1:])
        pieces = self._tokenizer.target_pieces
        spellings = (spelling for text in texts for spelling in self._spell(text))
        return [spelling for spelling in spellings if len(pieces[spelling[0]]) >= _MIN_INNER_PIECE]

    def _spell(self, text: str) -> list[TokenIds]:
        return self._pieces.spell(text.replace(" ", _SPACE)) if self._tokenizer.writes_subwords else []


def _has_run(tokens: Sequence[int], run: TokenIds) -> bool:
    """Return whether the tokens have these ones in a row."""
    return any(tuple(tokens[start : start + len(run)]) == run for start in range(len(tokens)))
