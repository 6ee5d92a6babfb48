"""Truecasing tables: how a model's training text spelt its words, and which cases its sentences had."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal, Self

import regex
from pydantic import BaseModel, PositiveInt, TypeAdapter, ValidationError

from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import primary
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.languages.letters import has_caseless_letters, is_upper

Case = Literal["usual", "upper", "lower", "title"]

MAX_FORMS = 100_000  # of one language
MAX_FORMS_IN_ALL = 1_000_000
MAX_WORD_LENGTH = 40
MAX_MINOR_LENGTH = 3  # of a word that any style of headline may leave in small letters
_LEARNED_CHARACTERS = 2000  # of each text
_MIN_TITLE_WORDS = 2
_MAX_FILE_BYTES = 4 * MAX_WORD_LENGTH * MAX_FORMS_IN_ALL

_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")
# A word that has another before it, with no mark between them after which a sentence may begin.
_INNER_WORD = regex.compile(r"(?<=[\p{L}\p{M}\p{N}](?:[,;)]?[ ]\(?|[-/'’]))\p{L}[\p{L}\p{M}\p{N}]*")


class CaseTable(BaseModel):
    """What training has seen of one language."""

    forms: dict[PositiveInt, str] = {}
    """The spellings of words by how often they came, joined by spaces. In this form a table loads at once, and is
    taken apart only when a sentence needs it."""
    sources: dict[Case, PositiveInt] = {}
    """The number of source sentences in each case."""
    is_partial: bool = False
    """Whether the model has also learned from text that was not counted, because its base has no table."""

    @classmethod
    def of(cls, counts: Counter[str], sources: Counter[Case], max_forms: int, is_partial: bool = False) -> Self:
        """Return the table of the commonest spellings."""
        by_count = defaultdict(list)
        for form, count in counts.most_common(max_forms):
            by_count[count].append(form)
        forms = {count: " ".join(spellings) for count, spellings in by_count.items()}
        return cls(forms=forms, sources=dict(sources), is_partial=is_partial)

    def counts(self) -> Counter[str]:
        """Return how often each spelling came."""
        return Counter({form: count for count, spellings in self.forms.items() for form in spellings.split()})

    def share(self, case: Case) -> float:
        """Return the share of the source sentences that had this case."""
        return self.sources.get(case, 0) / max(sum(self.sources.values()), 1)


CaseTables = dict[str, CaseTable]  # by primary language tag
_STORED = TypeAdapter(CaseTables)


def learn_case_tables(examples: Iterable[tuple[LanguagePair, Example]]) -> CaseTables:
    """Count the spellings in both languages: the source's are for truecasing, and the target's for recasing.

    A capital says nothing of a word that begins a sentence, nor of any in a sentence of an odd case.
    """
    counts = defaultdict[str, Counter[str]](Counter)
    sources = defaultdict[str, Counter[Case]](Counter)

    def count_words(text: str, language: str) -> Case | None:
        """Count the words of a text, and return its case. Rare spellings are dropped when the table grows large."""
        text = text[:_LEARNED_CHARACTERS]
        case = _case_of(text)
        if case == "usual":
            counts[language].update(filter(_is_worth_counting, _INNER_WORD.findall(text)))
        if len(counts[language]) > 4 * _max_forms(len(counts)):
            counts[language] = Counter(dict(counts[language].most_common(2 * _max_forms(len(counts)))))
        return case

    for languages, example in examples:
        source, target = primary(languages.source), primary(languages.target)
        if case := count_words(example.source, source):
            sources[source][case] += 1
        count_words(example.target, target)
    return {language: CaseTable.of(counts[language], sources[language], _max_forms(len(counts))) for language in counts}


def add_to_base(tables: Mapping[str, CaseTable], base: Mapping[str, CaseTable]) -> CaseTables:
    """Return the tables of a tuned model, from those of its new text and those of its base, which may have none."""
    languages = sorted({*base, *tables})
    empty = CaseTable(is_partial=not base)
    sums = {}
    for language in languages:
        old, new = base.get(language, empty), tables.get(language, empty)
        sources = Counter(old.sources) + Counter(new.sources)
        sums[language] = CaseTable.of(old.counts() + new.counts(), sources, _max_forms(len(languages)), old.is_partial)
    return sums


def save_case_tables(tables: CaseTables, path: Path) -> None:
    """Write the tables as JSON."""
    path.write_bytes(_STORED.dump_json(tables))


def load_case_tables(path: Path) -> CaseTables:
    """Read what `save_case_tables` has written. Raise `ValueError` if the file holds something else."""
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise ValueError(f"its {path.name} is larger than any that training writes.")
    try:
        tables = _STORED.validate_json(path.read_bytes())
    except ValidationError:
        raise ValueError(f"its {path.name} does not hold truecasing tables.") from None
    return {primary(language): table for language, table in tables.items()}  # codes change, as `no` did to `nb`


def _case_of(text: str) -> Case | None:
    """Return the case that a text seems to have, or None if it has no letters."""
    if has_caseless_letters(text):
        return "usual"
    if text.islower():
        return "lower"
    if is_upper(text):
        return "upper"
    words = [word for word in _WORD.findall(text) if word[0].isalpha()]
    if not words:
        return None
    if any(word.islower() and len(word) > MAX_MINOR_LENGTH for word in words):
        return "usual"
    capitalized = [word for word in words if word[0].isupper()]
    return "title" if len(capitalized) >= max(_MIN_TITLE_WORDS, 2 * len(words) / 3) else "usual"


def _is_worth_counting(word: str) -> bool:
    return len(word) <= MAX_WORD_LENGTH and not has_caseless_letters(word)


def _max_forms(num_languages: int) -> int:
    return min(MAX_FORMS, MAX_FORMS_IN_ALL // num_languages)
