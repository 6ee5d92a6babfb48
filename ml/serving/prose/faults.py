"""What can be seen to be wrong with a translation, without knowing a right one."""

import re
import unicodedata
from collections import Counter

from tolmach.ml.search.options import Candidate
from tolmach.ml.text.symbols import EOS

CUT_SHORT = "The translation reached its length bound and may be incomplete."
LOOPS = "The translation repeats itself."
UNWRITABLE = "The translation lacks a character that the model cannot write."
SHORT = "The translation is much shorter than its source, and may have left something out."

_NUMBER = re.compile(r"(?:(?<![^\s(])[-−])?\d+(?:[.,'’\u066b\u066c]\d+|[ \xa0\u202f]\d{3}(?!\d))*")
_MAX_PERIOD, _MIN_REPEATS, _MIN_LOOP = 12, 3, 5  # in tokens
_MIN_JUDGED, _MIN_RATIO = 16, 1 / 3


def faults(source: str, source_ids: list[int], output: str, candidate: Candidate, unknown_id: int) -> list[str]:
    """As warnings. The two texts are without their placeholders."""
    found = [f"The number {number} of the source is not in the translation." for number in lost_numbers(source, output)]
    if candidate.ids[-1] != EOS:
        found.append(CUT_SHORT)
    if unknown_id in candidate.ids:
        found.append(UNWRITABLE)
    if _loops(candidate.ids) and not _loops(source_ids):
        found.append(LOOPS)
    if len(source_ids) >= _MIN_JUDGED and len(candidate.ids) < _MIN_RATIO * len(source_ids):
        found.append(SHORT)
    return found


def lost_numbers(source: str, output: str) -> list[str]:
    """Separators and the script of the digits may change, and so may the order within a date."""
    if not (numbers := _NUMBER.findall(source)):
        return []
    theirs = [_groups(number) for number in _NUMBER.findall(output)]
    wholes, parts = Counter(map(_value, _NUMBER.findall(output))), {part.lstrip("0") for own in theirs for part in own}
    lost = []
    for number in numbers:
        groups = _groups(number)
        is_list = len(groups) > 2 or " " in number  # a date, or numbers that only stand side by side
        if wholes[whole := _value(number)] > 0:
            wholes[whole] -= 1
        elif not (is_list and {part.lstrip("0") for part in groups} <= parts):
            lost.append(number)
    return lost


def _value(number: str) -> str:
    """A separator before three digits may part thousands, and then means nothing. Any other must stay."""
    first, *rest = _groups(number)
    return "-" * (number[0] in "-−") + first + "".join(own if len(own) == 3 else f".{own}" for own in rest)


def _groups(number: str) -> list[str]:
    return ["".join(str(unicodedata.decimal(digit)) for digit in group) for group in re.findall(r"\d+", number)]


def _loops(ids: list[int]) -> bool:
    if len(ids) - len(set(ids)) < _MIN_LOOP - 1:
        return False
    for period in range(1, _MAX_PERIOD + 1):
        run, needed = 0, max(_MIN_REPEATS * period, _MIN_LOOP) - period
        for token, earlier in zip(ids[period:], ids, strict=False):
            if (run := run + 1 if token == earlier else 0) >= needed:
                return True
    return False
