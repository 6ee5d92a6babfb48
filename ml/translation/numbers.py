"""Whether a translation has the numbers of its source, with their currencies and units.

A number may change its separators and the script of its digits. It may also be converted, as in `7 pm` and `19 Uhr`,
`1.5 million` and `150万`, or `03.10.2020` and `October 3, 2020`. The words for that come from the Unicode CLDR.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import NamedTuple

import regex
from babel import Locale, UnknownLocaleError
from babel.numbers import get_currency_name
from babel.units import get_unit_name
from rapidfuzz.distance import DamerauLevenshtein

from tolmach.ml.translation.passages import Range
from tolmach.ml.translation.words import needs_space

_NUMBER = re.compile(r"(?:(?<![^\s(])[-−])?\d+(?:[.,'’\u066b\u066c]\d+|[ \xa0\u202f]\d{3}(?!\d))*")
_MAX_DIGITS = 30  # of a number that is compared by its value
_TIME = re.compile(r"(?<![\d.,:])(\d{1,2})(?:[:.h](\d\d))?(?![\d,:])(?:\s?([ap])\.?\s?m\b)?", re.IGNORECASE)
_NEXT_WORD = regex.compile(r"[\s-]?([\p{L}°%‰µ][\p{L}/²³]{0,30})")

# By ISO code, with the signs that may stand for each.
_CURRENCIES = {
    **{"USD": "$", "CAD": "$", "AUD": "$", "MXN": "$", "BRL": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "CNY": "¥"},
    **{"INR": "₹", "RUB": "₽", "KRW": "₩", "UAH": "₴", "TRY": "₺", "ILS": "₪", "NGN": "₦"},
    **dict.fromkeys(["CHF", "SEK", "NOK", "DKK", "PLN", "CZK", "HUF", "ZAR"], ""),
}
_CURRENCY = rf"\b(?:{'|'.join(_CURRENCIES)})\b|\p{{Sc}}"
_CURRENCY_BEFORE = regex.compile(rf"(?<=((?:\b[A-Z]{{1,2}})?\p{{Sc}}|{_CURRENCY}) ?)")
_CURRENCY_AFTER = regex.compile(rf" ?({_CURRENCY})(?! ?\d)")
# By symbol, with CLDR's name.
_UNITS = {
    **{"mm": "millimeter", "cm": "centimeter", "m": "meter", "km": "kilometer", "ft": "foot", "mi": "mile"},
    **{"mg": "milligram", "g": "gram", "kg": "kilogram", "lb": "pound", "lbs": "pound", "oz": "ounce"},
    **{"ml": "milliliter", "l": "liter", "km/h": "kilometer-per-hour", "mph": "mile-per-hour"},
    **{"ms": "millisecond", "°C": "celsius", "°F": "fahrenheit", "%": "percent", "px": "pixel"},
    **{"kB": "kilobyte", "KB": "kilobyte", "MB": "megabyte", "GB": "gigabyte", "TB": "terabyte"},
    **{"Hz": "hertz", "kHz": "kilohertz", "MHz": "megahertz", "GHz": "gigahertz", "V": "volt", "mA": "milliampere"},
    **{"W": "watt", "kW": "kilowatt", "kWh": "kilowatt-hour"},
    **dict.fromkeys(["KiB", "MiB", "GiB", "TiB", "dB", "dpi", "mAh", "Nm", "rpm", "psi", "kcal", "µm", "nm"], ""),
}


@dataclass(frozen=True)
class Number:
    """A number in a text. `start` and `end` include its currency or unit, and `digits` is the range without."""

    text: str
    digits: Range
    start: int
    end: int
    currency: str = ""
    unit: str = ""
    next_word: str = ""

    @cached_property
    def groups(self) -> list[str]:
        """Its runs of digits, in ASCII."""
        runs = re.findall(r"\d+", self.text)
        return ["".join(str(unicodedata.decimal(digit)) for digit in run) for run in runs]

    @cached_property
    def value(self) -> str:
        """A separator before three digits may part thousands, and then means nothing. Any other must stay."""
        first, *rest = self.groups
        return "-" * (self.text[0] in "-−") + first + "".join(run if len(run) == 3 else f".{run}" for run in rest)


@dataclass
class NumberCheck:
    lost: list[Number] = field(default_factory=list)  # of the source: missing, doubled, or in another currency or unit
    added: list[Number] = field(default_factory=list)  # of the translation


def check_numbers(source: str, output: str, source_language: str, target_language: str) -> NumberCheck:
    """Pair the numbers of equal value, then those that are right conversions, and report the rest."""
    ours, theirs = _Side(source, _words_for(source_language)), _Side(output, _words_for(target_language))
    numbers, unpaired = list(find_numbers(source)), list(find_numbers(output))
    check, missing = NumberCheck(), list[Number]()
    for number in numbers:
        equal = [other for other in unpaired if other.value == number.value]
        sound = [other for other in equal if _has_same_measure(number, other, ours, theirs)]
        if not equal:
            missing.append(number)
            continue
        unpaired.remove((sound or equal)[0])
        if not sound:
            check.lost.append(number)

    conversions = set[Number]()
    source_times, output_times = _converted_times(source, output)
    for number in missing:
        if _lies_in(number, source_times):
            continue
        converted = (
            _same_amount(number, [other for other in unpaired if other not in conversions], ours, theirs)
            or _parts_of_date(number, unpaired, theirs)
            or [other for other in unpaired if _is_part_of_date(number, other, numbers)]
        )
        conversions.update(converted)
        if not converted:
            check.lost.append(number)

    by_value = {number.value: number for number in numbers}
    for other in unpaired:
        if other.value in by_value:
            check.lost.append(by_value[other.value])
        elif other not in conversions and not _lies_in(other, output_times):
            check.added.append(other)
    return check


def correct_digits(output: str, check: NumberCheck) -> str:
    """Where the model has misspelt numbers, as in `34` for `347`, put the source's digits in their places."""
    if len(check.lost) != len(check.added):
        return output
    for number, written in reversed(list(zip(check.lost, check.added, strict=True))):
        meant, spelt = "".join(number.groups), "".join(written.groups)
        if DamerauLevenshtein.distance(meant, spelt) <= max(len(meant), len(spelt)) // 2:
            output = output[: written.digits[0]] + number.text + output[written.digits[1] :]
    return output


def find_numbers(text: str) -> Iterator[Number]:
    for match in _NUMBER.finditer(text):
        start, end = match.span()
        before, after = _CURRENCY_BEFORE.match(text, start), _CURRENCY_AFTER.match(text, end)
        following = _NEXT_WORD.match(text, end)
        word = following[1] if following else ""
        if before:
            yield Number(match[0], (start, end), before.start(1), end, currency=before[1], next_word=word)
        elif after:
            yield Number(match[0], (start, end), start, after.end(), currency=after[1])
        elif following and word in _UNITS:
            yield Number(match[0], (start, end), start, following.end(), unit=word, next_word=word)
        else:
            yield Number(match[0], (start, end), start, end, next_word=word)


class _NumberWords:
    """What one language calls months, powers of ten, currencies and units. Of an unknown language, nothing."""

    def __init__(self, locale: Locale) -> None:
        self._locale = locale
        self._powers: dict[str, int] = {}
        for width in locale.compact_decimal_formats.values():
            for patterns in width.values():
                for magnitude, pattern in patterns.items():
                    if word := pattern.suffix[0].strip(" \xa0'.").lower():
                        self._powers[word] = len(magnitude) - pattern.pattern.count("0")

    def amount(self, number: Number) -> Decimal | None:
        """Return the number's value, times the power of ten that a word after it names."""
        if number.value.count(".") > 1 or len(number.value) > _MAX_DIGITS:
            return None
        word = number.next_word.lower()
        if not needs_space(word, word):  # the next word follows without a space
            word = word[:1]
        return Decimal(number.value).scaleb(self._powers.get(word, 0))

    def names_month(self, text: str, month: int) -> bool:
        names = {
            widths[width].get(month) for widths in self._locale.months.values() for width in ("wide", "abbreviated")
        }
        return any(name.rstrip(".").lower() in text.lower() for name in names if name)

    def names_currency(self, text: str, currency: str) -> bool:
        """By a word of its name, such as `Pfund` or `pounds`."""
        names = " ".join(get_currency_name(code, count, self._locale) for code in _codes(currency) for count in (1, 5))
        return any(word[:4] in text.lower() for word in regex.findall(r"\w{3,}|\p{Han}+", names.lower()))

    def is_unit(self, word: str, symbol: str) -> bool:
        names = [get_unit_name(_UNITS[symbol], width, self._locale) for width in ("short", "long") if _UNITS[symbol]]
        stems = [name.lower() for name in names if name]
        return any(word.lower() == stem or (len(stem) > 3 and word.lower()[:5] == stem[:5]) for stem in stems)


@lru_cache(100)
def _words_for(language: str) -> _NumberWords:
    try:
        return _NumberWords(Locale.parse(language))
    except (UnknownLocaleError, ValueError):
        return _NumberWords(Locale("root"))


class _Side(NamedTuple):
    """The source or the translation."""

    text: str
    words: _NumberWords


def _has_same_measure(number: Number, other: Number, source: _Side, output: _Side) -> bool:
    if number.currency and other.currency:
        usual_code = _codes(number.currency)[:1] or [number.currency]
        return usual_code == (_codes(other.currency)[:1] or [other.currency])
    if number.currency:
        return number.currency in output.text or output.words.names_currency(output.text, number.currency)
    if other.currency:
        return other.currency in source.text or source.words.names_currency(source.text, other.currency)
    if number.unit and number.unit != other.unit:
        is_before = output.text[: other.start].endswith(number.unit)  # as Turkish writes %50
        return is_before or output.words.is_unit(other.next_word, number.unit)
    return True


def _same_amount(number: Number, others: list[Number], source: _Side, output: _Side) -> list[Number]:
    amount = source.words.amount(number)
    equal = (other for other in others if amount is not None and output.words.amount(other) == amount)
    return [other for other in equal if _has_same_measure(number, other, source, output)][:1]


def _codes(currency: str) -> list[str]:
    """Return the ISO codes that a sign or a code may mean, the usual one first."""
    return [code for code, sign in _CURRENCIES.items() if currency == code or currency.removeprefix("US") == sign]


def _converted_times(source: str, output: str) -> tuple[list[Range], list[Range]]:
    """Return where each text has a time of day that the other has in another form."""
    pairs = [
        (ours.span(), theirs.span())
        for ours in _TIME.finditer(source)
        for theirs in _TIME.finditer(output)
        if _minutes(ours) is not None
        and _minutes(ours) == _minutes(theirs)
        and any((*ours.groups()[1:], *theirs.groups()[1:]))
    ]
    return [ours for ours, _ in pairs], [theirs for _, theirs in pairs]


def _minutes(time: re.Match[str]) -> int | None:
    """Return the minutes since midnight, if it can be a time of day."""
    hour, minute = int(time[1]), int(time[2] or 0)
    if time[3]:
        hour = hour % 12 + 12 * (time[3].lower() == "p") if hour <= 12 else 99
    return hour % 24 * 60 + minute if hour <= 24 and minute < 60 else None


def _lies_in(number: Number, ranges: list[Range]) -> bool:
    return any(start <= number.digits[0] and number.digits[1] <= end for start, end in ranges)


def _parts_of_date(number: Number, others: list[Number], output: _Side) -> list[Number]:
    """Return the numbers of the output that spell a date, or numbers that only stood side by side, in any order."""
    if len(number.groups) < 3 and " " not in number.text:
        return []
    parts = {group.lstrip("0") for group in number.groups}
    spelling = [other for other in others if {group.lstrip("0") for group in other.groups} <= parts]
    absent = parts - {group.lstrip("0") for other in spelling for group in other.groups}
    is_whole = all(0 < len(part) <= 2 and output.words.names_month(output.text, int(part)) for part in absent)
    return spelling if is_whole and len(absent) <= 1 else []


def _is_part_of_date(number: Number, date: Number, source_numbers: list[Number]) -> bool:
    """Return whether numbers that the source had apart, as in `10/3/2020`, have become one date, as `03.10.2020`."""
    if len(date.groups) < 3:
        return False
    parts = Counter(group.lstrip("0") for group in date.groups)
    known = Counter(other.value.lstrip("0") for other in source_numbers)
    return number.value.lstrip("0") in parts and (parts - known).total() <= 1
