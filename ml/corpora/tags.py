"""Language tags as files spell them."""

import re
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import PurePosixPath

from babel import Locale, localedata
from babel.core import get_global

from tolmach.ml.corpora.stored import Languages, primary_language
from tolmach.ml.errors import InputError

_TAG = re.compile(r"([a-z]{2,3})(-[a-z]{4})?(-[a-z]{2}|-\d{3})?")
_LABEL = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,34}")
_NAMING_LOCALES = ("zh", "ja", "ko", "tr", "uk", "ru", "pl", "nl", "pt", "it", "es", "fr", "de", "en")


def _folded(tag: str) -> str:
    return tag.strip().lower().replace("_", "-")


def tidy(tag: str) -> str:
    """`en-US` of `EN_us`. Empty for what cannot be the language of a corpus."""
    if _folded(tag) in {"any", "und"} or not _LABEL.fullmatch(tag := tag.strip()):
        return ""
    if not (match := _TAG.fullmatch(_folded(tag))):
        return tag
    return match[1] + (match[2] or "").title() + (match[3] or "").upper()


def iso_code(tag: str) -> str:
    """`de` of `de-AT`, and of `deu_Latn`."""
    primary = primary_language(tag)
    alias = primary_language(get_global("language_aliases").get(primary, primary))
    return alias if len(primary) == 3 and len(alias) == 2 else primary


def known_tag(text: str) -> str:
    """The tag, if it is one of a language that has a code of two letters. Most other codes are words too."""
    if not _TAG.fullmatch(_folded(text)):
        return ""
    code = iso_code(text.strip())
    return tidy(text) if len(code) == 2 and is_natural(code) else ""


def is_natural(tag: str) -> bool:
    """Unlike a label such as `lemma` or `ipa`."""
    return iso_code(tag) in Locale("en").languages


def named_language(text: str, hints: Iterable[str] = ()) -> str:
    """`de` of `German` and of `Deutsch`. The languages in `hints` may name it too."""
    own = tuple(code for code in map(iso_code, filter(None, hints)) if localedata.exists(code))
    return _names(own).get(text.strip().casefold(), "")


def named_subtag(text: str) -> str:
    """`US` of `United States`, and `Hans` of `Simplified`."""
    english = Locale("en")
    return next((code for code, name in (*english.territories.items(), *english.scripts.items()) if name == text), "")


@cache
def _names(own_locales: tuple[str, ...]) -> dict[str, str]:
    locales = (Locale(code) for code in (*own_locales, *_NAMING_LOCALES))
    return {name.casefold(): code for each in locales for code, name in each.languages.items() if len(code) == 2}


def ending(name: PurePosixPath) -> str:
    """What stands for the language in `train.de`, `train.de.txt` or `train-src.de.sgm`."""
    return re.sub(r"(?i)\.(txt|sgml?)$", "", name.name).rpartition(".")[2]


def fits(one: str, other: str) -> bool:
    """`en` fits `EN-us`, but `en-GB` does not."""
    if not (one and other) or iso_code(one) != iso_code(other):
        return False
    own, others = (set(_folded(tag).split("-")[1:]) for tag in (one, other))
    return own <= others or others <= own


def matching(wanted: str, found: Collection[str], name: str) -> str | None:
    """The very tag, ignoring case; or if the file does not have that, the only one that fits."""
    near = [tag for tag in found if _folded(tag) == _folded(wanted)] or [tag for tag in found if fits(wanted, tag)]
    if len(near) > 1:
        raise InputError(f"{name} has no {wanted}, but {listed(near)}. Give one of those as the language.")
    return near[0] if near else None


def choose_pair(given: Languages, found: Collection[str], name: str, usual_source: str = "") -> Languages:
    """Two of the languages that a file has. Of two, the first is the source unless something says otherwise."""
    sides = []
    for wanted in (given.source, given.target):
        if (tag := wanted and matching(wanted, found, name)) is None:
            raise InputError(f"{name} has no text in {wanted}. Its languages are {listed(found)}: choose from those.")
        sides.append(tag)
    source, target = sides
    if source and source == target:
        raise InputError(f"Both languages mean {source} in {name}. Choose two of {listed(found)}.")
    others = [tag for tag in found if tag not in sides]
    if not source and usual_source in others:
        others.remove(source := usual_source)
    if len(others) > [source, target].count("") > 0:
        raise InputError(f"{name} has {listed(found)}. Choose two of them as the source and the target language.")
    rest = iter(others)
    return Languages(source=source or next(rest, ""), target=target or next(rest, ""))


def lies_backwards(given: Languages, declared: Languages) -> bool:
    """Whether the user wants a file's target as the source."""

    def agreement(own: Languages) -> int:
        sides = (given.source, own.source), (given.target, own.target)
        return sum(fits(a, b) + bool(a and _folded(a) == _folded(b)) for a, b in sides)

    return agreement(declared.reversed()) > agreement(declared)


def listed(choices: Iterable[str]) -> str:
    *most, last = list(choices) or ["none"]
    if len(most) >= 30:
        most, last = most[:30], f"{len(most) - 29:,} more"
    return f"{', '.join(most)} and {last}" if most else last
