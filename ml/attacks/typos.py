"""An unknown token as text that someone could type: a stem misspelt until it is no longer a single piece."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from random import Random

import regex

from tolmach.ml.attacks.pieces import Pieces

_CHINESE = regex.compile(r"\p{Han}+")


def letters(text: str) -> list[str]:
    """Each with the marks that belong to it."""
    found: list[str] = regex.findall(r"\X", text)
    return found


def typos_of(token: int, pieces: Pieces) -> list[str]:
    """Never empty, unless the stem is."""
    stem = pieces.stems[token]
    if not stem:
        return []

    def unknown(text: str) -> bool:
        return not pieces.has(text, like=token)

    slips = _homophones(stem) if _CHINESE.fullmatch(stem) else _swaps(stem)
    return list(filter(unknown, dict.fromkeys(slips))) or [_stuttered(stem, unknown)]


def misspell(token: int, pieces: Pieces, random: Random) -> str:
    return random.choice(typos_of(token, pieces) or [""])


def _swaps(stem: str) -> list[str]:
    """Of two letters side by side. Readers need the last to stay."""
    parts = letters(stem)
    if len(parts) < 4 or not all(part[0].isalpha() for part in parts):
        return []
    return ["".join([*parts[:n], parts[n + 1], parts[n], *parts[n + 2 :]]) for n in range(len(parts) - 2)]


def _stuttered(stem: str, unknown: Callable[[str], bool]) -> str:
    last = letters(stem)[-1]
    while not unknown(stem):
        stem += last
    return stem


def _homophones(stem: str) -> list[str]:
    return [stem[:n] + other + stem[n + 1 :] for n, own in enumerate(stem) for other in _by_sound()[_sound(own)]]


def _sound(character: str) -> str:
    from pypinyin import lazy_pinyin  # its tables take a while to load

    return lazy_pinyin(character)[0]


@cache
def _by_sound() -> dict[str, list[str]]:
    """The 3,755 common characters of GB 2312, which an input method offers first."""
    codes = b"".join(bytes([row, cell]) for row in range(0xB0, 0xD8) for cell in range(0xA1, 0xFF))
    table = defaultdict(list)
    for character in codes[: 2 * 3755].decode("gb2312"):
        table[_sound(character)].append(character)
    return table
