"""Whether a translation has the numbers of its source, with their currencies and units.

A number may change its separators and the script of its digits. It may also be converted, as in `7 pm` and `19 Uhr`,
`1.5 million` and `150万`, or `03.10.2020` and `October 3, 2020`.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

import regex
from rapidfuzz.distance import DamerauLevenshtein

from tolmach.ml.translation.passages import Range
from tolmach.ml.translation.search.measures import CURRENCY, UNIT, MeasureWords, measure_words, measures_of_symbol

_DATE = r"\d{4}-\d\d-\d\d(?!\d)|\d\d?/\d\d?/\d{2,4}(?!\d)"
_NUMBER = re.compile(
    rf"{_DATE}|(?:(?<![^\s(])(?:[-−–]\.?|\.))?\d+(?:[.,'’\u066b\u066c]\d+|[ \xa0\u202f]\d{{3}}(?!\d))*"
)
_MAX_DIGITS = 30  # of a number that is compared by its value
_CURRENCY_BEFORE = regex.compile(rf"(?<=({CURRENCY}) ?)")
_SYMBOL_AFTER = regex.compile(rf"[ -]?(?:({CURRENCY})(?! ?\d)|({UNIT}))")

_HALF_OF_DAY = r"\s?(?P<{}>[ap])\.?\s?m\b"
_TIME = re.compile(
    r"(?<![\d.,:∶])(?P<hour>\d{1,2})(?:[:∶.h](?P<minute>\d\d))?(?![\d:∶]|,\d)"
    # The first time of a range may leave its half of the day to the second.
    rf"(?:{_HALF_OF_DAY.format('half')}"
    rf"|(?=\s?(?:[-–]|to|and|till|until)\s?[\d:.]{{1,5}}{_HALF_OF_DAY.format('later')}))?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class NumberMention:
    """A number in a text. `digits` is its own range, and `start` and `end` include its currency or unit."""

    text: str
    digits: Range
    start: int
    end: int
    power: int = 0  # of ten, as in `5 million`
    measures: frozenset[str] = frozenset()  # the currencies or units that may be meant
    symbol: str = ""  # if they are given by one, and not by a name

    @cached_property
    def groups(self) -> list[str]:
        """The number's runs of digits, in ASCII."""
        runs = re.findall(r"\d+", self.text)
        if self.text.lstrip("-−–").startswith("."):
            runs.insert(0, "0")
        return ["".join(str(unicodedata.decimal(digit)) for digit in run) for run in runs]

    @cached_property
    def value(self) -> str:
        """The number's digits in a form to compare, with a sign and a decimal point.

        A separator before three digits may part thousands, and is left out. Any other becomes a point.
        """
        first, *rest = self.groups
        sign = "-" if self.text[0] in "-−–" else ""
        return sign + first + "".join(run if len(run) == 3 else f".{run}" for run in rest)

    @property
    def amount(self) -> Decimal | None:
        """The number's value times its power of ten, or None if it is a date or the like."""
        is_plain = self.value.count(".") <= 1 and len(self.value) <= _MAX_DIGITS
        return Decimal(self.value).scaleb(self.power) if is_plain else None


@dataclass
class NumberCheck:
    """The numbers in which a translation and its source disagree."""

    # The source's numbers that are missing, doubled, or in another currency or unit.
    lost: list[NumberMention] = field(default_factory=list)
    added: list[NumberMention] = field(default_factory=list)  # of the translation


class _LocalizedText(NamedTuple):
    """The source or the translation, with its language's words for measures."""

    text: str
    words: MeasureWords


def check_numbers(source: str, output: str, source_language: str, target_language: str) -> NumberCheck:
    """Return the numbers that the output has lost or added.

    Numbers of equal value are paired first, and then those that are right conversions of each other.
    """
    source_side = _LocalizedText(source, measure_words(source_language))
    output_side = _LocalizedText(output, measure_words(target_language))
    numbers = list(find_numbers(source, source_language))
    unpaired = list(find_numbers(output, target_language))
    check = NumberCheck()
    missing: list[NumberMention] = []
    for number in numbers:
        equal = [written for written in unpaired if written.value == number.value]
        if not equal:
            missing.append(number)
            continue
        same_quantity = [written for written in equal if _is_same_quantity(number, written, source_side, output_side)]
        unpaired.remove((same_quantity or equal)[0])
        if not same_quantity:
            check.lost.append(number)

    conversions = set[NumberMention]()
    source_times, output_times = _converted_times(source, output)
    for number in missing:
        if _lies_in(number, source_times):
            continue
        converted = (
            _same_amount(
                number, [written for written in unpaired if written not in conversions], source_side, output_side
            )
            or _parts_of_date(number, unpaired, output_side)
            or [written for written in unpaired if _is_part_of_date(number, written, numbers)]
        )
        conversions.update(converted)
        if not converted:
            check.lost.append(number)

    by_value = {number.value: number for number in numbers}
    for written in unpaired:
        if written.value in by_value:
            check.lost.append(by_value[written.value])
        elif written not in conversions and not _lies_in(written, output_times):
            check.added.append(written)
    if not output_side.words.names_late_day(output):
        check.lost += (time for time in _late_times(source) if not _lies_in(time, source_times))
    return check


def correct_digits(output: str, check: NumberCheck) -> str:
    """Return the output with the source's digits in place of numbers that it has misspelt, such as `34` for `347`."""
    if len(check.lost) != len(check.added):
        return output
    for number, written in reversed(list(zip(check.lost, check.added, strict=True))):
        meant, spelt = "".join(number.groups), "".join(written.groups)
        if DamerauLevenshtein.distance(meant, spelt) <= max(len(meant), len(spelt)) // 2:
            output = output[: written.digits[0]] + number.text + output[written.digits[1] :]
    return output


def find_numbers(text: str, language: str) -> Iterator[NumberMention]:
    """Yield each number of a text, with its power of ten and its currency or unit."""
    for match in _NUMBER.finditer(text):
        words = measure_words(language)
        start, end = match.span()
        power, power_end = words.power_at(text, _after_gap(text, end))
        end = max(end, power_end)
        symbol, measures = "", frozenset[str]()
        if before := _CURRENCY_BEFORE.match(text, start):
            symbol, start = before[1], before.start(1)
        elif after := _SYMBOL_AFTER.match(text, end):
            symbol, end = after[1] or after[2], after.end()
        else:
            measures, name_end = words.measures_at(text, _after_gap(text, end))
            end = max(end, name_end)
        yield NumberMention(
            match[0], match.span(), start, end, power, measures_of_symbol(symbol) if symbol else measures, symbol
        )


def number_ranges(text: str, language: str) -> list[Range]:
    """Return the range of everything in a source that `check_numbers` could find lost."""
    return [(number.start, number.end) for number in (*find_numbers(text, language), *_late_times(text))]


def _after_gap(text: str, position: int) -> int:
    """Return the position after the space or hyphen that stands at this one, if one does."""
    return position + 1 if text[position : position + 1] in {" ", "-"} else position


def _is_same_quantity(
    number: NumberMention, written: NumberMention, source: _LocalizedText, output: _LocalizedText
) -> bool:
    """Return whether two numbers with the same digits also have the same power of ten and measure."""
    can_compare_powers = source.words.is_known and output.words.is_known
    return (number.power == written.power or not can_compare_powers) and _has_same_measure(
        number, written, source, output
    )


def _has_same_measure(
    number: NumberMention, written: NumberMention, source: _LocalizedText, output: _LocalizedText
) -> bool:
    """Return whether the written number may have the source's currency or unit.

    A name may be one that CLDR lacks, so only a symbol must be found again, if need be elsewhere in the sentence.
    """
    if number.measures and written.measures:
        return bool(number.measures & written.measures)
    if number.symbol:
        is_elsewhere = not number.symbol.isalpha() and number.symbol in output.text  # as Turkish writes %50
        return is_elsewhere or output.words.names_any(output.text, number.measures)
    if written.symbol and all(measure.isupper() for measure in written.measures):  # a currency
        return written.symbol in source.text or source.words.names_any(source.text, written.measures)
    return True


def _same_amount(
    number: NumberMention, output_numbers: list[NumberMention], source: _LocalizedText, output: _LocalizedText
) -> list[NumberMention]:
    """Return the first of the output's numbers with the same amount and measure, or an empty list."""
    equal = (written for written in output_numbers if number.amount is not None and written.amount == number.amount)
    return [written for written in equal if _has_same_measure(number, written, source, output)][:1]


def _converted_times(source: str, output: str) -> tuple[list[Range], list[Range]]:
    """Return where each text has a time of day that the other has too. Two bare numbers are no times."""
    pairs = [
        (in_source, in_output)
        for in_source in _TIME.finditer(source)
        for in_output in _TIME.finditer(output)
        if _minutes(in_source) & _minutes(in_output) and any((*in_source.groups()[1:], *in_output.groups()[1:]))
    ]
    return [in_source.span() for in_source, _ in pairs], [in_output.span() for _, in_output in pairs]


def _late_times(text: str) -> Iterator[NumberMention]:
    """Yield the times whose digits alone would be twelve hours off."""
    for time in _TIME.finditer(text):
        as_written = int(time["hour"]) * 60 + int(time["minute"] or 0)
        if time["half"] and _minutes(time) - {as_written}:
            yield NumberMention(time[0], time.span(), *time.span())


def _minutes(time: re.Match[str]) -> set[int]:
    """Return the minutes since midnight that a time of day may mean."""
    hour, minute = int(time["hour"]), int(time["minute"] or 0)
    if hour > 24 or minute > 59:
        return set()
    if hour <= 12 and time["half"]:
        half = 12 if time["half"].lower() == "p" else 0
        return {(hour % 12 + half) * 60 + minute}
    if hour <= 12 and time["later"]:
        return {(hour % 12 + half) * 60 + minute for half in (0, 12)}
    return {hour % 24 * 60 + minute}


def _lies_in(number: NumberMention, ranges: list[Range]) -> bool:
    return any(start <= number.digits[0] and number.digits[1] <= end for start, end in ranges)


def _parts_of_date(
    number: NumberMention, output_numbers: list[NumberMention], output: _LocalizedText
) -> list[NumberMention]:
    """Return the numbers of the output that spell a date, or numbers that only stood side by side, in any order."""
    if len(number.groups) < 3 and " " not in number.text:
        return []
    parts = {group.lstrip("0") for group in number.groups}
    spelling = [written for written in output_numbers if {group.lstrip("0") for group in written.groups} <= parts]
    absent = parts - {group.lstrip("0") for written in spelling for group in written.groups}
    is_whole = all(0 < len(part) <= 2 and output.words.names_month(output.text, int(part)) for part in absent)
    return spelling if is_whole and len(absent) <= 1 else []


def _is_part_of_date(number: NumberMention, date: NumberMention, source_numbers: list[NumberMention]) -> bool:
    """Return whether numbers that the source has apart, as in `October 3, 2020`, have become one, as `03.10.2020`."""
    if len(date.groups) < 3:
        return False
    parts = Counter(group.lstrip("0") for group in date.groups)
    known = Counter(source_number.value.lstrip("0") for source_number in source_numbers)
    return number.value.lstrip("0") in parts and (parts - known).total() <= 1
