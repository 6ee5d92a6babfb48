"""Anchors that keep a document's links to its own headings working.

A renderer makes a heading's anchor of its words, so a translation changes it, while links keep the old one. Each tool
spells that anchor in its own way, so the heading gets one that is spelt as the link has it.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from urllib.parse import unquote

_LINKED_FRAGMENT = re.compile(r"""(?: \]\( <? | \]: [ \t]*+ <? | href= ["'] ) \# ([^\s"'<>()]++)""", re.VERBOSE)
_EXPLICIT_ANCHOR = re.compile(r"""(?: \b (?:id|name) = ["']? | \{ :? [ ]? \# ) ([^\s"'<>{}]++)""", re.VERBOSE)
_NOT_SHOWN = re.compile(r"(?<=\])\([^()]*+\)|(?<=\])\[[^\[\]]*+\]|<[^<>]*+>|&#?\w++;")  # destinations, tags, entities
_SYNTAX = re.compile(r"""[\s"'<>&{}\\]""")


class HeadingAnchors:
    """The anchors that one document's links need. Call `before` with each of its headings, in order."""

    def __init__(self, text: str) -> None:
        explicit = set(_EXPLICIT_ANCHOR.findall(text))
        self._fragments = defaultdict[str, list[str]](list)  # by their letters and digits
        for fragment in dict.fromkeys(map(unquote, _LINKED_FRAGMENT.findall(text))):
            if fragment not in explicit and not _SYNTAX.search(fragment):
                self._fragments[_letters_and_digits(fragment)].append(fragment)
        self._seen = Counter[str]()

    def before(self, heading: str) -> str:
        """Return the anchors to put before a heading's text, which are none unless the document links to it."""
        name = _letters_and_digits(_NOT_SHOWN.sub("", heading))
        repeats = self._seen[name]  # tools number the headings that repeat an earlier one
        self._seen[name] += 1
        fragments = self._fragments.pop(f"{name}{repeats or ''}", []) if name else []
        return "".join(f'<a id="{fragment}"></a>' for fragment in fragments)


def _letters_and_digits(text: str) -> str:
    """Return what all tools keep of a heading. Some drop its accents too."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text.lower())))
