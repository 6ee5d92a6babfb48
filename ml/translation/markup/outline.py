"""Which tags are a text's structure, and which lie within its sentences."""

import html
import re
from collections.abc import Iterator, Sequence

from tolmach.ml.translation.markup.tokens import Token, tokenize
from tolmach.ml.translation.options import TextOptions
from tolmach.ml.translation.passages import Closing, Code, Fragment, Item, Opening, Passage, Skeleton, Text

# These end a sentence in any format. The other names may mean anything in XML.
BREAKS = frozenset("br dd div dl dt h1 h2 h3 h4 h5 h6 hr li ol p pre table td th tr ul".split())
_HTML_BLOCKS = BREAKS | frozenset(
    """address article aside blockquote body button caption details dialog fieldset figcaption figure footer form head
    header html legend link main meta nav noscript optgroup option script section select style summary tbody textarea
    tfoot thead title""".split()
)
_IGNORED = frozenset("code kbd math pre samp script style sub sup svg textarea var".split())


_ENTITY = re.compile(r"(&#?\w{1,32};)")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def outline(text: str, options: TextOptions) -> Skeleton:
    """Return passages, between markup that stays as it is."""
    tokens = tokenize(text, options.format)
    if options.format == "text" and len(tokens) == 1 and tokens[0].kind == "text":  # as most are
        return [Passage([Text(text, text, 0)], keeps_lines=True)]
    skeleton: Skeleton = []
    items: list[Item] = []
    position = 0
    for token, is_block in (*_classified(tokens, options), (Token("void"), True)):
        if not is_block:
            items += _items(token, position, options)
        elif items:
            is_plain = options.format == "text"
            skeleton += [Passage(items, None if is_plain else _escape, keeps_lines=is_plain), token.raw]
            items = []
        else:
            skeleton.append(token.raw)
        position += len(token.raw)
    return skeleton


def _items(token: Token, start: int, options: TextOptions) -> Iterator[Item]:
    if token.kind == "start":
        yield Opening([token.raw], start)
    elif token.kind == "end":
        yield Closing([token.raw], start)
    elif token.kind == "void":
        is_word = True if token.name in _IGNORED | _lowered(options.ignore_tags) or token.raw[:1] == "&" else None
        yield Code([token.raw], start, start + len(token.raw), False if token.raw[:2] == "<!" else is_word)
    elif options.format == "text":
        yield Text(token.text, token.raw, start)
    elif html.unescape(token.raw) != token.text or "<" in token.raw:
        yield from (Text(character, html.escape(character, quote=False), start) for character in token.text)
    else:
        for part in filter(None, _ENTITY.split(token.raw)):
            yield Text(html.unescape(part), part, start)
            start += len(part)


def _escape(fragments: list[Fragment]) -> list[Fragment]:
    return [
        fragment._replace(text=html.escape(_NOT_IN_XML.sub("", fragment.text), quote=False))
        if fragment.kind == "translation"
        else fragment
        for fragment in fragments
    ]


def _classified(tokens: Sequence[Token], options: TextOptions) -> Iterator[tuple[Token, bool]]:
    """Each with whether it ends a passage. Ignored and empty elements become one void token."""
    ignored = _IGNORED | _lowered(options.ignore_tags)
    ends, parents = pairs(tokens)
    blocks, closes = _blocks(tokens, ends, parents, options), {end: start for start, end in ends.items()}
    n = 0
    while n < len(tokens):
        token, last = tokens[n], ends.get(n, n)
        left_alone = token.kind == "start" and (token.name in ignored or not token.translatable)
        if left_alone and last == n and options.format == "html":  # it ends with its parent, or at the next of its kind
            while last + 1 < len(tokens) and tokens[last + 1].name != token.name and closes.get(last + 1, n) >= n:
                last = ends.get(last + 1, last + 1)
        if last > n and (left_alone or last == n + 1):
            yield Token("void", "".join(own.raw for own in tokens[n : last + 1]), token.name), n in blocks
            n = last + 1
        else:
            lone = token.kind in {"start", "end"} and n not in ends and n not in closes
            yield Token("void", token.raw, token.name) if lone else token, n in blocks
            n += 1


def _blocks(tokens: Sequence[Token], ends: dict[int, int], parents: dict[int, int], options: TextOptions) -> set[int]:
    inline, closes = _lowered(options.non_splitting_tags), set(ends.values())
    splitting = (_lowered(options.splitting_tags) | (BREAKS if options.format == "xml" else _HTML_BLOCKS)) - inline
    in_text = {parents[n] for n, token in enumerate(tokens) if token.text.strip()}  # elements, and -1 for the top
    for n in sorted(ends):  # parents before their children
        if parents[n] in in_text and tokens[n].name not in splitting:
            in_text.add(n)

    blocks: set[int] = set()
    for n, token in reversed(list(enumerate(tokens))):  # children before their parents
        if token.kind == "text" or n in closes:
            continue
        # Among no text, an element of XML is structure. So are those of HTML that touch, like the links of a menu.
        touches = n in ends and (n - 1 in closes or ends[n] + 1 in ends)
        structure = parents[n] not in in_text and (options.format == "xml" or touches) and token.name not in inline
        unpaired = token.kind != "void" and n not in ends and options.format != "text"
        if token.name in splitting or structure or unpaired or n in blocks:
            blocks |= {n, ends.get(n, n), parents[n]}
    return blocks


def _lowered(names: Sequence[str]) -> set[str]:
    return {name.lower() for name in names}


def pairs(tokens: Sequence[Token]) -> tuple[dict[int, int], dict[int, int]]:
    """The end of each start that has one, and each token's parent, which at the top is -1."""
    ends, parents, stack = {}, {}, [-1]
    open_by_name: dict[str, list[int]] = {}
    for n, token in enumerate(tokens):
        if token.kind == "end" and (same := open_by_name.get(token.name)):
            ends[start := same[-1]] = n
            while stack[-1] >= start:  # HTML may leave others open in between
                open_by_name[tokens[stack.pop()].name].pop()
        parents[n] = stack[-1]
        if token.kind == "start":
            stack.append(n)
            open_by_name.setdefault(token.name, []).append(n)
    # What was never closed is no parent.
    for n, parent in parents.items():
        if parent >= 0 and parent not in ends:
            parents[n] = parents[parent]
    return ends, parents
