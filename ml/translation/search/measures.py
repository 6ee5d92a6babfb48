"""What stands beside a number, in any language: a power of ten, a currency, a unit, a month or a time of day.

The words come from the Unicode CLDR. A language that it lacks has only the symbols.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

import regex
from babel import Locale, UnknownLocaleError
from babel.numbers import get_currency_name
from babel.units import format_unit, get_unit_name

from tolmach.ml.translation.words import needs_space

# By ISO code, with the sign that usually stands for each.
_CURRENCY_SIGNS = {
    **{"USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "CNY": "¥", "INR": "₹", "RUB": "₽", "KRW": "₩", "UAH": "₴"},
    **{"TRY": "₺", "ILS": "₪", "NGN": "₦", "BRL": "R$"},
    **dict.fromkeys(["AUD", "CAD", "CHF", "CZK", "DKK", "HUF", "MXN", "NOK", "PLN", "SEK", "ZAR"], ""),
}
CURRENCY = rf"\b(?:{'|'.join(_CURRENCY_SIGNS)})\b|(?:\b[A-Z]{{1,2}})?\p{{Sc}}"

# By CLDR's name, with the symbols that stand for each.
_UNIT_SYMBOLS = {
    **{"millimeter": "mm", "centimeter": "cm", "meter": "m", "kilometer": "km"},
    **{"inch": "", "foot": "ft", "yard": "yd", "mile": "mi"},
    **{"square-meter": "m²|qm|sq m", "square-kilometer": "km²", "square-foot": "ft²|sq ft", "square-mile": "sq mi"},
    **{"acre": "", "hectare": "ha"},
    **{"milligram": "mg", "gram": "g", "kilogram": "kg", "pound": "lb|lbs", "ounce": "oz"},
    **{"milliliter": "ml", "liter": "l", "gallon": "gal", "pint": ""},
    **{"millisecond": "ms", "second": "sec|Sek", "minute": "min|Min", "hour": "hrs|Std"},
    **{"day": "", "week": "", "month": "", "year": ""},
    **{"kilometer-per-hour": "km/h", "mile-per-hour": "mph", "celsius": "°C", "fahrenheit": "°F", "percent": "%"},
    **{"kilobyte": "kB|KB", "megabyte": "MB", "gigabyte": "GB", "terabyte": "TB", "pixel": "px"},
    **{"hertz": "Hz", "kilohertz": "kHz", "megahertz": "MHz", "gigahertz": "GHz"},
    **{"volt": "V", "milliampere": "mA", "watt": "W", "kilowatt": "kW", "kilowatt-hour": "kWh"},
}
_UNITS = {symbol: unit for unit, symbols in _UNIT_SYMBOLS.items() for symbol in symbols.split("|") if symbol}
_UNITS |= {symbol: symbol for symbol in "KiB MiB GiB TiB dB dpi mAh Nm rpm psi kcal µm nm".split()}
UNIT = rf"(?:{'|'.join(sorted(_UNITS, key=len, reverse=True))})(?![\p{{Latin}}\d²³])"

_MAX_ENDING = 3  # letters by which an inflected name may differ at its end
_ENDING = regex.compile(rf"\p{{L}}{{0,{_MAX_ENDING}}}(?!\p{{L}})")


def measures_of_symbol(symbol: str) -> frozenset[str]:
    """Return the ISO codes or the unit that a symbol may mean."""
    codes = [code for code, sign in _CURRENCY_SIGNS.items() if symbol in {code, sign} or symbol == code[:2] + sign]
    return frozenset(codes or [_UNITS.get(symbol, symbol)])


class MeasureWords:
    """One language's words for powers of ten, currencies, units, months and times of day."""

    def __init__(self, locale: Locale | None) -> None:
        self.is_known = locale is not None
        self._locale = locale or Locale("root")
        self._powers = _powers_of_ten(locale) if locale else {}
        self._names = _names_of_measures(locale) if locale else {}

    def power_at(self, text: str, position: int) -> tuple[int, int]:
        """Return the power of ten that a word at this position names, and where it ends. Without one, 0 and 0."""
        stem, end = _longest_stem(text, position, self._powers)
        return self._powers.get(stem, 0), end

    def measures_at(self, text: str, position: int) -> tuple[frozenset[str], int]:
        """Return what a name at this position may mean, as `pounds` may mean two things, and where it ends."""
        stem, end = _longest_stem(text, position, self._names)
        return self._names.get(stem, frozenset()), end

    def names_any(self, text: str, measures: frozenset[str]) -> bool:
        """Return whether the text has the name of one of these currencies or units."""
        lowered = text.lower()
        return any(len(stem) > 1 and stem in lowered for stem, meant in self._names.items() if meant & measures)

    def names_month(self, text: str, month: int) -> bool:
        """Return whether the text has the name of a month, whole or abbreviated. January is 1."""
        widths = self._locale.months.values()
        names = {width[length].get(month) for width in widths for length in ("wide", "abbreviated")}
        return any(name.rstrip(".").lower() in text.lower() for name in names if name)

    def names_late_day(self, text: str) -> bool:
        """Return whether the text has a word for the afternoon, the evening or the night."""
        periods = (names for widths in self._locale.day_periods.values() for names in widths["wide"].items())
        late = (name for period, name in periods if period.startswith(("afternoon", "evening", "night", "midnight")))
        return any(_stem(name.split()[-1]) in text.lower() for name in late)


@lru_cache(100)
def measure_words(language: str) -> MeasureWords:
    """Return the language's words for measures, of which an unknown language has none."""
    try:
        return MeasureWords(Locale.parse(language))
    except (UnknownLocaleError, ValueError):
        return MeasureWords(None)


def _powers_of_ten(locale: Locale) -> dict[str, int]:
    """Return the exponent for each word such as `million`.

    A single letter, such as the `M` of `5M`, is left out, because it may as well be a unit.
    """
    powers = {}
    for width in locale.compact_decimal_formats.values():
        for patterns in width.values():
            for magnitude, pattern in patterns.items():
                word = pattern.suffix[0].replace("'", "").strip(" \xa0.").lower()
                if len(word) > 1 or (word and not needs_space(word, word)):
                    powers[word] = len(magnitude) - pattern.pattern.count("0")
    return powers


def _names_of_measures(locale: Locale) -> dict[str, frozenset[str]]:
    """Return the units and ISO codes that each name may mean, by the name's stem."""
    meanings = defaultdict[str, set[str]](set)
    for unit in _UNIT_SYMBOLS:
        for count in (1, 2, 5):
            name = regex.sub(r"\d", "", format_unit(count, unit, "long", locale=locale)).strip()
            meanings[_stem(name)].add(unit)
        short = get_unit_name(unit, "short", locale) or ""
        if not short.isascii():  # as Russian's `км`; one in Latin letters may be a word, as `in` is
            meanings[short.lower()].add(unit)
    for code in _CURRENCY_SIGNS:
        for word in regex.findall(r"\w{3,}|\p{Han}+", " ".join(get_currency_name(code, n, locale) for n in (1, 5))):
            meanings[_stem(word)].add(code)
    return {stem: frozenset(meant) for stem, meant in meanings.items() if stem}


def _stem(name: str) -> str:
    """Return a name in small letters, and a long one without its last letter, which inflection may change."""
    name = name.lower().replace("\xa0", " ")
    return name[:-1] if len(name) > 5 else name


def _longest_stem(text: str, position: int, stems: Iterable[str]) -> tuple[str, int]:
    """Return the longest stem of a word at the position, and the end of that word. A short stem takes no ending."""
    rest = text[position : position + 40].lower()
    for stem in sorted((stem for stem in stems if rest.startswith(stem)), key=len, reverse=True):
        ending = _ENDING.match(rest, len(stem))
        if not needs_space(stem, stem):
            return stem, position + len(stem)
        if ending and (len(stem) > 3 or not ending[0]):
            return stem, position + ending.end()
    return "", 0
