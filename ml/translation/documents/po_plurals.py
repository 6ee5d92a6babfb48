"""The plural forms of a gettext catalogue, and which source each is translated from.

English has `msgid` for 1 and `msgid_plural` for the rest. Another language's forms cut across that: Russian's first
is also for 21, French's also for 0, and Japanese has one for all.
"""

import gettext
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import regex
from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from tolmach.ml.core.language_tags import primary
from tolmach.ml.translation.options import MessageSyntax
from tolmach.ml.translation.protection.format_strings import argument_patterns, count_unnumbered

_NUM_FORMS = re.compile(r"nplurals\s*=\s*([1-9][0-9]?)\b")
_EXPRESSION = re.compile(r"\bplural\s*=\s*([^;]+)")
_NUMBERED_PRINTF = re.compile(r"%\d+\$")
_OMITS_NOTHING = frozenset(["lisp", "lua", "qt", "ruby", "scheme"])  # formats
_NUMBERS = [*range(1, 1001), 0, 1_000_000]  # the most typical first. French has a form for millions.


@dataclass(frozen=True)
class PluralRule:
    """A catalogue's rule that says which plural form each number takes."""

    header: str  # the value of Plural-Forms
    numbers: list[list[int]]  # for each form, some that take it

    @classmethod
    def parse(cls, header: str) -> Self | None:
        """Return the rule of a `Plural-Forms` header, or None unless it gives every number one of its forms."""
        num_forms, expression = _NUM_FORMS.search(header), _EXPRESSION.search(header)
        if not (num_forms and expression):
            return None
        numbers: dict[int, list[int]] = {form: [] for form in range(int(num_forms[1]))}
        try:
            form_of = gettext.c2py(expression[1].strip())  # which accepts only arithmetic on n, and not much of it
            for number in _NUMBERS:
                numbers[form_of(number)].append(number)
        except (ValueError, ZeroDivisionError, KeyError, SyntaxError):
            return None
        return cls(header, list(numbers.values()))

    @classmethod
    def of_language(cls, language: str) -> Self:
        """Return the language's usual rule, or English's for one that is unknown."""
        for tag in (language.replace("-", "_"), primary(language), "en"):
            try:
                rule = cls.parse(get_plural(tag).plural_forms)
            except (UnknownLocaleError, ValueError):
                continue
            if rule:
                return rule
        raise AssertionError("English has a rule.")

    def source(self, form: int, singular: str, plural: str, syntax: MessageSyntax) -> tuple[str, int | None]:
        """Return the message that a form is translated from, and a typical number that takes the form."""
        numbers = self.numbers[form]
        other_number = next((number for number in numbers if number != 1), None)
        if 1 not in numbers or (len(self.numbers) == 1 and other_number is not None):
            return plural, other_number
        if other_number is None:
            return (singular if may_stand_for(singular, plural, syntax) else plural), 1
        # `%d file` serves 21 as well as 1, and `One file` does not.
        has_same_arguments = sorted(_arguments(singular, syntax)) == sorted(_arguments(plural, syntax))
        if has_same_arguments and may_stand_for(singular, plural, syntax):
            return singular, 1
        return plural, other_number


def may_stand_for(singular: str, plural: str, syntax: MessageSyntax) -> bool:
    """Return whether `msgfmt`, which checks every form against `msgid_plural`, accepts the singular's arguments.

    The form for 1 may add none. Most formats let it leave one out: the last, if their places or numbers count.
    """
    arguments, available = _arguments(singular, syntax), _arguments(plural, syntax)
    is_unnumbered = any(count_unnumbered(argument, syntax) for argument in arguments + available)
    if not is_unnumbered:
        arguments, available = sorted(set(arguments)), sorted(set(available))
    if not syntax.formats or arguments == available:
        return True
    if syntax.formats & _OMITS_NOTHING or (is_unnumbered and "python" in syntax.formats):
        return False
    if is_unnumbered or any(map(_NUMBERED_PRINTF.match, available)):
        return arguments == available[:-1]
    return set(arguments) < set(available) and len(arguments) == len(available) - 1


def _arguments(message: str, syntax: MessageSyntax) -> list[str]:
    """Return the format arguments of a message, as they are written."""
    return [match[0] for match in _argument_pattern(syntax.formats).finditer(message) if match[0] != "%%"]


@lru_cache(100)
def _argument_pattern(formats: frozenset[str]) -> regex.Pattern[str]:
    return regex.compile("|".join(argument_patterns(formats)))
