"""Which branches a plural has in the target language, and which of the source's each one is translated from.

The rules are CLDR's. A category is chosen by the number less the plural's offset, and that is what "number" means
here. Only an exact match, such as `=1`, goes by the argument's own value.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from babel import Locale, localedata
from babel.numbers import get_decimal_symbol

from tolmach.ml.core.language_tags import primary, subtags
from tolmach.ml.translation.word_lists import ORDINAL_WITH_DOT

PluralNumber = int | Decimal

_CATEGORIES = ("zero", "one", "two", "few", "many", "other")
_NAMED_NUMBERS = {"zero": 0, "one": 1, "two": 2}
# The most typical first. Among them is one of every category of every language.
_INTEGERS = (*range(5, 10), 3, 4, 2, *range(10, 125), 200, 1000, 1_000_000, 0, 1)
_FRACTIONS = (Decimal("1.5"), Decimal("2.5"), Decimal("0.5"))
_MAX_ADDED_EXACT_MATCHES = 2
# Babel gives a language that CLDR has no rules for the same empty rule as these, which truly have only `other`.
_WITHOUT_PLURAL = frozenset(
    "bm bo dz hnj id ig ii ja jbo jv kde kea km ko lkt lo ms my nqo osa sah ses sg su th to tpi vi wo yo yue zh".split()
)
# What follows the digits of an ordinal, by category. Where that has a gender, these are masculine.
_ORDINAL_SUFFIXES = {
    **{language: {"other": "."} for language in ORDINAL_WITH_DOT},
    "en": {"one": "st", "two": "nd", "few": "rd", "other": "th"},
    "es": {"other": ".º"},
    "fr": {"one": "er", "other": "e"},
    "it": {"other": "º"},
    "nl": {"other": "e"},
    "pt": {"other": "º"},
    "sv": {"one": ":a", "other": ":e"},
}


class TargetBranch(NamedTuple):
    """A branch of the translated plural, with the selector of the source's branch that it is translated from."""

    selector: str
    source_selector: str
    numbers: list[PluralNumber]  # some that it serves, the most typical first


@dataclass(frozen=True, eq=False)
class PluralRules:
    """One language's rules, either cardinal or ordinal."""

    category_of: Callable[[PluralNumber], str]
    numbers: dict[str, list[PluralNumber]]  # of each category, the most typical first
    decimal_symbol: str
    ordinal_suffixes: Mapping[str, str]

    def ordinal_suffix(self, number: PluralNumber) -> str:
        """Return what follows the digits of an ordinal. It is empty where the model must find the words for that."""
        return self.ordinal_suffixes.get(self.category_of(number)) or self.ordinal_suffixes.get("other", "")


@lru_cache(200)
def plural_rules(language: str, kind: str) -> PluralRules | None:
    """Return the rules for a `plural` or a `selectordinal`, or None if CLDR has none for the language."""
    name = primary(language)
    if name == "pt" and subtags(language).region == "PT":  # the only region with rules of its own
        name = "pt_PT"
    if not localedata.exists(name):
        return None
    locale = Locale.parse(name)
    rule = locale.plural_form if kind == "plural" else locale.ordinal_form
    if not locale.plural_form.tags and name not in _WITHOUT_PLURAL:
        return None
    numbers: dict[str, list[PluralNumber]] = {tag: [] for tag in _CATEGORIES if tag in {*rule.tags, "other"}}
    for number in (*_INTEGERS, *(_FRACTIONS if kind == "plural" else ())):
        category = rule(number)
        if (category, number) == ("one", 1):
            numbers[category].insert(0, number)
        else:
            numbers[category].append(number)
    category_of = lru_cache(200, typed=True)(rule)  # Babel is slow, and the same numbers come again
    return PluralRules(category_of, numbers, get_decimal_symbol(locale), _ORDINAL_SUFFIXES.get(locale.language, {}))


@dataclass(frozen=True)
class SourcePlural:
    """A plural of the source: its selectors, its offset, and the rules of its language."""

    selectors: Collection[str]
    offset: int
    rules: PluralRules | None

    def exact_matches(self) -> dict[PluralNumber, str]:
        """Return the selectors such as `=1`, by their numbers."""
        return {Decimal(selector[1:]) - self.offset: selector for selector in self.selectors if selector[0] == "="}

    def category_for(self, number: PluralNumber) -> str:
        """Return the selector that serves a number which has no exact match."""
        if self.rules:
            category = self.rules.category_of(number)
        else:
            category = next((name for name, named in _NAMED_NUMBERS.items() if named == number), "other")
        return category if category in self.selectors else "other"

    def selector_serving(self, selector: str) -> str:
        """Return this plural's selector that serves the numbers which another plural gives to `selector`."""
        if selector in self.selectors:
            return selector
        return self.category_for(Decimal(selector[1:]) - self.offset) if selector[0] == "=" else "other"


def target_branches(
    source: SourcePlural, with_number: Collection[str], rules: PluralRules | None
) -> list[TargetBranch]:
    """Return the exact matches, and then a branch for each category of the target language.

    `with_number` are the source's selectors whose branches print the number. Any other, such as `one {a file}`, is
    right only for its own numbers, and not for the 21 that Russian's `one` also serves.
    """
    exact = {number: TargetBranch(name, name, [number]) for number, name in source.exact_matches().items()}
    if rules is None or "other" not in source.selectors:
        return _unchanged(source, exact)

    def add_exact_match(number: PluralNumber, source_selector: str) -> None:
        exact.setdefault(number, TargetBranch(f"={number + source.offset}", source_selector, [number]))

    # Flutter and others take `zero {No files}` for an exact match, also in a language without that category.
    for category, named_number in _NAMED_NUMBERS.items():
        is_foreign = source.rules is not None and category not in source.rules.numbers
        if is_foreign and category in source.selectors and category not in with_number:
            add_exact_match(named_number, category)

    branches = []
    for category, all_numbers in rules.numbers.items():
        numbers = _reachable(all_numbers, exact)
        if not numbers:  # no number gets this far, but tools expect the category
            source_selector = category if category in source.selectors else exact[all_numbers[0]].source_selector
            branches.append(TargetBranch(category, source_selector, all_numbers))
            continue
        source_selector = source.category_for(numbers[0])
        served = [number for number in numbers if source.category_for(number) == source_selector]
        is_too_narrow = source_selector != "other" and source_selector not in with_number and served != numbers
        if is_too_narrow and len(served) <= _MAX_ADDED_EXACT_MATCHES:
            for number in served:
                add_exact_match(number, source_selector)
            numbers = _reachable(all_numbers, exact)
            source_selector = source.category_for(numbers[0])
        branches.append(TargetBranch(category, source_selector, numbers))
    return [*exact.values(), *branches]


def _unchanged(source: SourcePlural, exact: Mapping[PluralNumber, TargetBranch]) -> list[TargetBranch]:
    """Return the source's own branches as the target's, for when they cannot be adapted."""
    numbers = {selector: [number] for number, selector in source.exact_matches().items()}
    for category, all_numbers in source.rules.numbers.items() if source.rules else ():
        numbers[category] = _reachable(all_numbers, exact)
    return [TargetBranch(selector, selector, numbers.get(selector, [])) for selector in source.selectors]


def _reachable(numbers: list[PluralNumber], exact: Collection[PluralNumber]) -> list[PluralNumber]:
    """Return the numbers that no exact match takes. Most things are counted, so fractions are a last resort."""
    left = [number for number in numbers if number not in exact]
    return [number for number in left if isinstance(number, int)] or left
