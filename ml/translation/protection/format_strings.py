"""The arguments of format strings and templates: how each is written, and that they keep their meaning.

An unnumbered argument, such as `%s`, means what its place among the others says. If a translation moves it, it must
be numbered (`%2$s`), which only some format languages allow.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

import regex

from tolmach.ml.translation.options import MessageSyntax
from tolmach.ml.translation.passages import Fragment

# Format languages by gettext's names.
_NUMBERABLE = frozenset("awk boost c java-printf javascript objc perl php ruby tcl".split())
_PRINTF = _NUMBERABLE | frozenset("d elisp gcc-internal go librep lua modula2 object-pascal ocaml python".split())
_PERCENT_NUMBER = frozenset("kde kde-kuit qt qt-plural smalltalk ycp".split())
_TILDE = frozenset(["lisp", "scheme"])

_WIDTH = r"(?:\d{1,4}|\*(?:\d{1,2}\$)?)"
_SIZE = rf"{_WIDTH}?(?:\.{_WIDTH}?)?"
_FLAGS = r"(?:[-+#0']|(?<!\d%),){0,4}"  # but not the comma of `5%,and`
_LENGTH = "(?:hh|ll|I64|I32|[hlLqjzZt])?"
_MACRO = r"(?:<|&lt;)PRI\w{1,12}(?:>|&gt;)"  # of inttypes.h, as xgettext writes it
_NAMED = r"(?:\d{1,2}[$:]|\([\w. -]{1,60}\)|\[\d{1,2}\]|<(?!PRI)\w{1,60}>)"

_TEMPLATES = [
    r"\{\{\{?[^{}\n]{1,200}\}\}\}?",  # Mustache, Jinja, Angular, i18next
    r"\{[%#][^{}\n]{1,200}[%#]\}",
    r"<[%?][^<>\n]{1,200}[%?]>",  # ERB, EJS, PHP
    r"[$%#@]?\{(?:[^{}\n]|\{[^{}\n]{0,40}\}){0,100}\}",  # Python, Java, .NET, Fluent, Ruby, JavaScript, shells
    r"\[\[[^\[\]\n]{1,100}\]\]",
    r"\$t\((?:[^()\n]|\([^()\n]{0,60}\)){1,200}\)",  # i18next's nesting
    r"[$\\]\((?:[^()\n]|\([^()\n]{0,60}\)){1,100}\)",  # Make, Swift
    r"\$[A-Za-z_]\w{0,60}(?:(?:\.|->)[a-z_]\w{0,60}){0,5}\$?|\$[1-9]\$",
    r"%(?:\d{1,2}\$)?#@\w{1,60}@",  # Apple's stringsdict
    r"#[A-Z][A-Z0-9_]{0,60}#",
    r"(?<![\w:]):[A-Za-z][A-Za-z_]{1,40}\b(?!::):?",  # Laravel, SQL, the name of an emoji
    r"@(?:\.[a-z]{1,12})?:[\w.]{0,100}\w",  # Vue I18n's links
    r"(?<![\w^])\^[1-9](?!\d)",  # Android
]
_QT = r"%L?(?:\d{1,2}|n(?![a-z]))"
# Without a flag that says so, a percent sign is a directive only where prose would not have one.
_UNFLAGGED = [
    r"%[A-Za-z_]\w{1,60}%(?![\w%])",  # Windows
    r"%\d{1,2}(?:![a-zA-Z]{1,4}!|%(?![\w%]))",  # FormatMessage, Boost
    r"%(?!ll[diux]\b|hh[diux]\b)[a-z][a-z_]{2,40}\b",  # Drupal
    r"%L\d{1,2}|%Ln\b|%[EO][a-zA-Z]\b",  # Qt's and strftime's forms for the locale
    rf"%%|%{_NAMED}?{_FLAGS}{_SIZE}(?:{_MACRO}|{_LENGTH}[diouxXeEfFgGaAcCsSpnmrbvqwT@])(?!(?<=\d%.)[a-z])",
    r"(?<!\d)%[-_0^#]?:{0,3}[a-zA-Z]",  # strftime
    _QT,
]
_FLAGGED_PRINTF = rf"%{_NAMED}?[-+#0' ,I]{{0,5}}{_SIZE}(?:{_MACRO}|{_LENGTH}[a-zA-Z@%])|%[<>]"
_TILDE_DIRECTIVE = r"~[\d,vV#:@]{0,8}[^\s\d]"

_PLAIN_SIZE = r"(?:\d{1,4}|\*)?(?:\.(?:\d{1,4}|\*)?)?"
_EMPTY_BRACES = r"\{(?:[:!][^{}]{0,40})?\}"
_SURELY_PRINTF = re.compile(r"(?<!\d)%(?:\d\$|\(\w+\))?(?:\.\d)?l{0,2}[sdfu@%](?![a-z])")
_COUNTS = re.compile(rf"%(?:\d{{1,2}}\$|\(\w+\))?'?{_LENGTH}[diu]|%L?n|%{_MACRO}|\{{(?:0|n|num|count)?\}}")


@lru_cache(100)
def argument_patterns(formats: frozenset[str]) -> list[str]:
    """Return a regular expression for each way to write an argument, those of the message's own formats first."""
    flagged = []
    if formats & _PERCENT_NUMBER:
        flagged.append(_QT)
    if formats & _PRINTF:
        flagged.append(_FLAGGED_PRINTF)
    if formats & _TILDE:
        flagged.append(_TILDE_DIRECTIVE)
    return [*flagged, *_TEMPLATES, *_UNFLAGGED]


def is_count(argument: str) -> bool:
    """Return whether an argument is of a kind that gives a plural message its number."""
    return bool(_COUNTS.fullmatch(argument))


def allows_numbered_arguments(syntax: MessageSyntax) -> bool:
    """Return whether the message's format surely allows numbered arguments, such as `%2$s`.

    A message without a flag may be in Python's or Lua's format, which have none.
    """
    return bool(syntax.formats) and syntax.formats <= _NUMBERABLE


def count_unnumbered(text: str, syntax: MessageSyntax) -> int:
    """Return how many unnumbered arguments, such as `%s` or `{}`, a text has."""
    if "%" not in text and "{" not in text and "~" not in text:
        return 0
    return sum(match["unnumbered"] is not None for match in _unnumbered_pattern(syntax.formats).finditer(text))


def argument_order(fragments: Sequence[Fragment], syntax: MessageSyntax) -> list[int]:
    """Return, for each unnumbered argument of a translated passage, which of the source's it is, from 0.

    Tags count too, because they may hold arguments, as `<a href="%s">` does.
    """
    origins = [
        fragment.source or (0, 0)
        for fragment in fragments
        if fragment.kind != "translation"
        for _ in range(count_unnumbered(fragment.text, syntax))
    ]
    in_source_order = sorted(range(len(origins)), key=origins.__getitem__)
    return sorted(range(len(origins)), key=in_source_order.__getitem__)


def number_arguments(fragments: Sequence[Fragment], order: Sequence[int], syntax: MessageSyntax) -> list[Fragment]:
    """Give every unnumbered argument the number that it has in the source. `order` is as `argument_order` gives it."""
    pattern = _unnumbered_pattern(syntax.formats)
    directives = [
        match[0]
        for fragment in fragments
        if fragment.kind != "translation"
        for match in pattern.finditer(fragment.text)
        if match["unnumbered"]
    ]
    numbered = [""] * len(directives)
    last_number = 0
    for index in sorted(range(len(directives)), key=order.__getitem__):
        # A width or a precision of `*` is an argument too, and comes before the value.
        body, *after_stars = directives[index][1:].split("*")
        for rest in after_stars:
            last_number += 1
            body += f"*{last_number}${rest}"
        last_number += 1
        numbered[index] = f"%{last_number}${body}"

    replacements = iter(numbered)

    def number(match: regex.Match[str]) -> str:
        return next(replacements) if match["unnumbered"] else match[0]

    return [
        fragment if fragment.kind == "translation" else fragment._replace(text=pattern.sub(number, fragment.text))
        for fragment in fragments
    ]


def format_escapes(source: str, syntax: MessageSyntax) -> dict[str, str]:
    """Return the characters that the message's format would take for syntax, each with how it must be written."""
    escapes = {}
    if syntax.formats & _PRINTF or (not syntax.formats and _SURELY_PRINTF.search(source)):
        escapes["%"] = "%%"
    if "java" in syntax.formats:
        escapes["'"] = "''"
    if syntax.formats & _TILDE:
        escapes["~"] = "~~"
    if "sh" in syntax.formats:
        escapes["$"] = ""  # there is no way to write it
    return escapes


@lru_cache(100)
def _unnumbered_pattern(formats: frozenset[str]) -> regex.Pattern[str]:
    """Return the pattern whose group `unnumbered` matches the unnumbered arguments of these formats.

    `%%` matches too, so that its second sign starts no directive. `%m` and Qt's `%n` take no argument.
    """
    if formats & _PRINTF:
        directive = rf"%[-+#0' ,I]{{0,5}}{_PLAIN_SIZE}(?:{_MACRO}|{_LENGTH}[a-lo-zA-Z@])"
    elif formats & _TILDE:
        directive = r"~[\d,:@]{0,8}[aAsSdDfF]"
    elif formats:
        directive = _EMPTY_BRACES
    else:
        directive = rf"%{_FLAGS}{_PLAIN_SIZE}(?:{_MACRO}|{_LENGTH}[diouxXeEfFgGcsprvqw@])|{_EMPTY_BRACES}"
    return regex.compile(f"%%|(?P<unnumbered>{directive})")
