"""One sentence on its way: what the model reads, and each of its outputs as words."""

import re
import unicodedata
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import regex

from tolmach.ml.search.options import Candidate
from tolmach.ml.serving.prose.faults import faults
from tolmach.ml.serving.prose.glossary import Glossary, Term, places_of
from tolmach.ml.serving.prose.placeholders import KEPT, PLACEHOLDER, may_have_markup
from tolmach.ml.serving.prose.stand_ins import StandIns
from tolmach.ml.serving.prose.tokens import TAG
from tolmach.ml.serving.prose.words import Word, words_of

STRAY = -1  # in place of `Word.kept`


@dataclass
class Source:
    words: list[Word]  # of the passage
    plain: str
    spelt: list[str]  # each as the model reads it
    ids: list[int]
    terms: list[Term]
    pattern: re.Pattern[str]  # of its stand-ins

    @classmethod
    def of(cls, text: str, start: int, end: int, stand_ins: StandIns, glossary: Glossary | None) -> Self:
        words = words_of(text, start, end)
        kept = [word for word in words if word.text == KEPT]
        for word in kept:
            word.kept = word.start
        names = stand_ins.names(len(kept), text[start:end])
        name_at = {word.start: name for word, name in zip(kept, names, strict=True)}
        spelt = [name_at.get(word.start) or unicodedata.normalize("NFC", word.text) for word in words]
        read = ""
        for n, (word, own) in enumerate(zip(words, spelt, strict=True)):
            touches = n and KEPT in (pair := words[n - 1].text[-1] + word.text[0]) and pair.replace(KEPT, "a").isalnum()
            read += (word.gap if word.gap in {"\xa0", "\u202f"} else " " if word.gap or touches else "") + own
        terms = glossary.find(words) if glossary else []
        return cls(words, _plain(words), spelt, stand_ins.encode(read), terms, stand_ins.pattern(names))


@dataclass
class Draft:
    candidate: Candidate
    words: list[Word]
    plain: str  # as the model wrote it, before any mending
    warnings: list[str] = field(default_factory=list)
    strays: int = 0  # placeholders that are missing, repeated or made up, and terms that are missing

    @classmethod
    def of(cls, candidate: Candidate, source: Source, stand_ins: StandIns) -> Self:
        """Each kept thing is in it at most once. A stray one stays as a word without text, until `mending`."""
        waiting = defaultdict[str, deque[int]](deque)
        for word, name in zip(source.words, source.spelt, strict=True):
            if word.kept is not None:
                waiting[name].append(word.kept)
        words: list[Word] = []
        gap = ""
        for n, part in enumerate(source.pattern.split(stand_ins.decode(candidate.ids))):
            if n % 2:
                words.append(Word(gap, part, kept=waiting[part].popleft() if waiting[part] else STRAY))
                gap = ""
            else:
                part = gap + _without_placeholders(part, source.plain)
                words += (own := words_of(part))
                gap = part[own[-1].end if own else 0 :]
        strays = sum(map(len, waiting.values())) + sum(word.kept == STRAY for word in words)
        wanted = Counter(term.target for term in source.terms)
        strays += sum(max(count - len(places_of(target, words)), 0) for target, count in wanted.items())
        plain = _plain(words)
        warnings = faults(source.plain, source.ids, plain, candidate, stand_ins.tokenizer.unknown_id)
        return cls(candidate, words, plain, warnings, strays)

    @classmethod
    def copy_of(cls, source: Source, candidate: Candidate) -> Self:
        identity = np.eye(len(source.words), dtype=np.float32)
        return cls(
            candidate,
            [replace(word, links=own) for word, own in zip(source.words, identity, strict=True)],
            source.plain,
            strays=len(source.terms),
        )


def _plain(words: list[Word]) -> str:
    return "".join(word.gap + (word.text if word.kept is None else KEPT) for word in words)


def _without_placeholders(output: str, source: str) -> str:
    """The source's were all hidden, and so were its tags, so any here would be one too many."""
    if not may_have_markup(output):
        return output

    def unless_text(found: "re.Match[str] | regex.Match[str]") -> str:
        own = found[0]
        is_share = own[0] == "%" and own[1:].isdecimal() and own[1:] in source  # as Turkish writes one
        return own if is_share or (own in source and own != KEPT) else ""

    while (rest := TAG.sub(unless_text, PLACEHOLDER.sub(unless_text, output))) != output:
        output = rest
    return output
