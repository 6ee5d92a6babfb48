"""Finding the protected spans of a passage: what must come through unchanged, and can be told by its form.

What a model may rightly rewrite, such as a number or an acronym, is protected only once it has been lost.
See `search.checks` for that.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import cast

import regex

from tolmach.ml.translation.options import MessageSyntax
from tolmach.ml.translation.passages import OBJECT_CHAR, Passage
from tolmach.ml.translation.protection import patterns
from tolmach.ml.translation.protection.format_strings import argument_patterns, is_count
from tolmach.ml.translation.words import ProtectedSpan, SpanKind

# Every span has one of these. Looking for them is many times quicker than looking for the spans.
_SIGN = re.compile(
    r"[@{}%$#&\\/_=`~^<\[+*\x00-\x08\x0e-\x1b\x7f¹²³\u203c-\U0010ffff]"
    r"|\w[.:(][\w:)]|(?<!\w)[-.:][\w-]|[a-z][A-Z]|->|\d[a-fx]|[a-f]\d|[dDyY]-M|M-[dDyY]|Content-|User-A|X-"
    r"""|['"`‘“„«][^\sA-Z]|\|"""
    rf"|\b(?:{'|'.join(patterns.KNOWN_PROGRAMS)})[ -]"
)
# Words with nothing but a comma or a full stop after them, which the search for a sign can skip.
_PLAIN_PROSE = re.compile(r"(?:[A-ZÀ-Þ]?+[a-zß-ÿ]++[,.!?]?+(?: |$))++")
_WORD_GOES_ON = re.compile(r"(?<=[A-Za-z0-9])(?<!\\[nrt])[/-]")
# What the model must not make up, because a program would take it for its own.
_PROGRAM_SYNTAX = regex.compile(
    "|".join(
        [
            r"</?[A-Za-z0-9][^<>]{0,100}>",
            *argument_patterns(frozenset()),
            f"(?x:{patterns.ESCAPE}|{patterns.EMOJI})",
            r"[<>\\\x00-\x08\x0e-\x1f\x7f\ufdd0-\ufdef\ufffe\uffff]",
        ]
    )
)


def find_protected_spans(passage: Passage, syntax: MessageSyntax) -> list[ProtectedSpan]:
    """Return the passage's protected spans in order.

    No span has a tag within it, and each code that is a word is in a span.
    """
    if not _has_sign(passage.text):
        return []
    pattern = _span_pattern(syntax.formats, syntax.from_program)
    spans: list[ProtectedSpan] = []
    for start, end in pairwise([0, *passage.boundaries, len(passage.text)]):
        for match in pattern.finditer(passage.text[start:end], concurrent=False):
            position = start + match.start()
            code = passage.codes.get(position) if match[0] == OBJECT_CHAR else None
            if code:
                spans.append(ProtectedSpan(position, position + 1, "argument" if code.is_word else "tag", code.sample))
            elif match[0] and not _continues_word(passage.text, position):
                spans.append(ProtectedSpan(position, start + match.end(), cast(SpanKind, match.lastgroup)))
    return list(_with_count(passage.text, spans, syntax.count))


def mask_spans(text: str, spans: Sequence[ProtectedSpan]) -> str:
    """Return the text with its spans masked, so that none can be taken for words or for the end of a sentence.

    The length stays the same.
    """
    parts, position = [], 0
    for span in spans:
        mask = "\x1e" if span.kind == "break" else OBJECT_CHAR  # a record separator always ends a line
        parts += [text[position : span.start], mask * (span.end - span.start)]
        position = span.end
    return "".join(parts) + text[position:]


def may_have_markup(text: str) -> bool:
    """Return quickly whether a text may have tags or protected spans. Only False is certain."""
    return _has_sign(text) or ">" in text


def without_invented_syntax(output: str, source: str) -> str:
    """Remove the arguments, tags and escapes that a model has made up. It saw none of the source's.

    `source` is the sentence as the model read it. What only looks like syntax, and is in there too, stays.
    """
    if not may_have_markup(output):
        return output

    def unless_in_source(match: regex.Match[str]) -> str:
        is_percentage = (
            match[0][0] == "%" and match[0][1:].isdecimal() and f"{match[0][1:]}%" in source.replace(" ", "")
        )
        if is_percentage or match[0] in source:  # Turkish writes 50% as %50
            return match[0]
        return " ".join(OBJECT_CHAR * match[0].count(OBJECT_CHAR))  # as in `{X1}`

    output = re.sub("&amp(?:;|\\b)", "&", output)  # which a model learns from a corpus that was not unescaped
    while (cleaned := _PROGRAM_SYNTAX.sub(unless_in_source, output)) != output:
        output = cleaned
    return output


def _has_sign(text: str) -> bool:
    """Return whether a text has one of the signs without which it can have no protected span."""
    prose = _PLAIN_PROSE.match(text)
    return bool(_SIGN.search(text, prose.end() if prose else 0)) or not patterns.KNOWN_PROGRAMS.isdisjoint(text.split())


def _continues_word(text: str, position: int) -> bool:
    """Return whether the match at a position only continues the word before a tag.

    A pattern sees nothing beyond a tag, and would take the end of `<b>$5</b>/month` for a path.
    """
    return bool(_WORD_GOES_ON.match(text, position))


@lru_cache(100)
def _span_pattern(formats: frozenset[str], from_program: bool) -> regex.Pattern[str]:
    """Return the pattern for all kinds of spans, in which each group is named for its kind.

    At each position the first alternative wins, so a path goes before an escape, and an escape before a word.
    """
    groups: list[tuple[SpanKind, str]] = [
        ("literal", f"(?x:{patterns.ADDRESS}|{patterns.PATH}|{patterns.COMMAND})"),
        ("argument", "|".join(argument_patterns(formats))),
        ("break", f"(?x:{patterns.BREAK})"),
        ("symbol", f"(?x:{patterns.SYMBOL})"),
        ("literal", f"(?x:{patterns.ESCAPE}|{patterns.IDENTIFIER})|{OBJECT_CHAR}"),
    ]
    if from_program:
        groups.append(("literal", f"(?x:{patterns.KEYWORD})"))
    return regex.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in groups))


def _with_count(text: str, spans: list[ProtectedSpan], count: int | None) -> Iterator[ProtectedSpan]:
    """Yield the spans, with a plural form's number as the sample of the argument that counts, if only one can."""
    counting = [span for span in spans if is_count(text[span.start : span.end])] if count is not None else []
    for span in spans:
        yield replace(span, sample=str(count)) if counting == [span] else span
