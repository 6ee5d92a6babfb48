"""A plural's counters, which print its number in its branches, and the sample that the model reads for them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

from tolmach.ml.translation.markup.icu.messages import (
    BranchingArgument,
    IcuMessage,
    LiteralText,
    MessagePart,
    NumberSign,
    Variable,
    markup_text,
)
from tolmach.ml.translation.markup.icu.plurals import PluralNumber, PluralRules, TargetBranch
from tolmach.ml.translation.passages import ClosingTag, InlineCode, OpeningTag

_INTERPOLATION = re.compile(r"\bINTERPOLATION(?:_\d+)?\b")  # Angular's name for a variable
_NAME_OF_COUNT = re.compile(r"(?i:(?<!ac)(?<!dis)count(?!ry)|total|quantity|length|\bnum)|Num|INTERPOLATION")


@dataclass(frozen=True)
class SampleNumber:
    """The number that the model reads in place of a counter, within one branch of a plural."""

    text: str = ""
    is_exact: bool = False  # the branch serves no other number
    ordinal_suffix: str | None = None  # the target's; None keeps the source's


def printed_name(token: MessagePart) -> str:
    """Return the name of the value that a part of a message prints, or "". The name for a `#` begins with that sign."""
    if isinstance(token, NumberSign):
        return _name_of_sign(token)
    if isinstance(token, Variable):
        return token.name
    interpolation = _INTERPOLATION.search(markup_text(token.markup)) if isinstance(token, InlineCode) else None
    return interpolation[0] if interpolation else ""


def find_counters(plural: BranchingArgument, wordings: Mapping[str, IcuMessage]) -> set[str]:
    """Return the names of what prints a plural's number.

    Where neither `#` nor the argument's own name does, one variable before a word may: if its name says so, as in
    `{formattedCount} files`, or if some branch does without it.
    """
    counters = {_name_of_sign(plural), plural.name}
    general_wording = wordings.get("other", [])
    if shows_number(general_wording, counters):
        return counters
    before_words = {
        printed_name(token)
        for token, following in pairwise(
            token for token in general_wording if not isinstance(token, OpeningTag | ClosingTag)
        )
        if not isinstance(token, NumberSign)
        if isinstance(following, LiteralText) and following.item.text.lstrip()[:1].isalpha()
    }
    in_every_branch = set.intersection(*(set(map(printed_name, wording)) for wording in wordings.values()))
    candidates = {name for name in before_words - {""} if _NAME_OF_COUNT.search(name) or name not in in_every_branch}
    return counters | candidates if len(candidates) == 1 else counters


def shows_number(message: IcuMessage, counters: set[str]) -> bool:
    """Return whether the message prints one of the counters, whichever of its branches are chosen."""
    return any(
        all(shows_number(branch.content, counters) for branch in token.branches.values())
        if isinstance(token, BranchingArgument)
        else printed_name(token) in counters
        for token in message
    )


def with_unused_numbers_first(branch: TargetBranch, wording: IcuMessage) -> TargetBranch:
    """Return the branch with those numbers last that its wording has already, which would be mistaken for the
    sample."""
    text = "".join(token.item.text for token in wording if isinstance(token, LiteralText))
    if not any(map(str.isdigit, text)):
        return branch
    return branch._replace(numbers=sorted(branch.numbers, key=lambda number: str(number) in text))


def with_samples(
    outer: Mapping[str, SampleNumber],
    plural: BranchingArgument,
    counters: set[str],
    branch: TargetBranch,
    rules: PluralRules | None,
) -> dict[str, SampleNumber]:
    """Return the samples of the plurals around a branch, and those of its own counters.

    Two counters have the same sample only if they have the same value, or the translation could swap them unseen.
    """
    is_exact = len(branch.numbers) == 1
    taken = {
        sample.text for name, sample in outer.items() if name not in counters and not (is_exact and sample.is_exact)
    }

    def spell(name: str, number: PluralNumber) -> str:
        """Return the sample as the model must write it back, so a fraction has the target's decimal symbol."""
        value = number + plural.offset if name == plural.name else number
        return str(value).replace(".", rules.decimal_symbol if rules else ".")

    texts = dict.fromkeys(counters, "")
    for number in branch.numbers:
        if number >= 0 and taken.isdisjoint(spell(name, number) for name in counters):
            texts = {name: spell(name, number) for name in counters}
            break
    suffix = rules.ordinal_suffix(branch.numbers[0]) if rules and branch.numbers else None
    return {**outer, **{name: SampleNumber(text, is_exact, suffix) for name, text in texts.items()}}


def _name_of_sign(owner: BranchingArgument | NumberSign) -> str:
    """Return the name that a plural shares with each `#` that prints its number."""
    return f"#{owner.offset} {owner.name}"
