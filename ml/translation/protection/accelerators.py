"""Keyboard accelerators: the mark in `&Open` or `Save _As`, which the model must not see and a label must keep."""

from dataclasses import dataclass

import regex

from tolmach.ml.translation.options import MessageSyntax
from tolmach.ml.translation.passages import Fragment, Passage

_MAX_LABEL_WORDS = 8  # of a text in which a mark may stand inside a word
_IDENTIFIER_ENDINGS = frozenset("at fd id ip no t".split())
_MARKED_WORDS = {
    mark: regex.compile(
        # A whole word, and no part of an address, a path, an entity, an argument or a longer identifier.
        r"(?<![\w&~$%{.\\?=-]|(?:^|[\s/.]\w{0,40})/(?=\p{Ll})|://\S{0,200})"
        rf"(?P<before>[\p{{L}}'’-]{{0,40}}){mark}(?P<after>[\p{{L}}\d][\p{{L}}\d'’-]{{0,40}}+)"
        r"(?![\w&~;=]|\.\w|\(\))"
    )
    for mark in "&_~"
}


@dataclass(frozen=True)
class Accelerator:
    """The keyboard accelerator of a label: its mark, such as `&`, and the letter after that."""

    mark: str
    letter: str
    source_position: int  # of the mark


def take_accelerator(passage: Passage, syntax: MessageSyntax) -> tuple[Passage, Accelerator | None]:
    """Return the passage without its accelerator's mark, and the accelerator.

    An ampersand is a mark in any plain text. The other marks also belong to identifiers, so a file must declare them.
    """
    mark = syntax.accelerator or ("&" if passage.keeps_lines else None)
    if mark is None or mark not in passage.text:
        return passage, None
    matches = [
        match for match in _MARKED_WORDS[mark].finditer(passage.text) if _is_accelerator(match, passage.text, syntax)
    ]
    if len(matches) != 1:
        return passage, None
    position = matches[0].end("before")
    source_position, _ = passage.source_range(position, position + 1)
    return passage.with_characters({position: ""}), Accelerator(mark, passage.text[position + 1], source_position)


def put_accelerator(fragments: list[Fragment], accelerator: Accelerator) -> list[Fragment]:
    """Return the translation with the accelerator's mark in it.

    The mark goes before the same letter as in the source, at the start of a word if possible, or else before the first
    letter.
    """
    copied = (fragment.source for fragment in fragments if fragment.kind == "copy" and fragment.source)
    if any(start <= accelerator.source_position < end for start, end in copied):
        return fragments  # its word was copied, mark and all
    letters = []  # the best place for the mark sorts first
    for index, fragment in enumerate(fragments):
        for offset, character in enumerate(fragment.text if fragment.kind == "translation" else ""):
            if character.isascii() and character.isalnum():
                is_other_letter = character.lower() != accelerator.letter.lower()
                is_within_word = fragment.text[offset - 1 : offset].isalnum()
                letters.append((is_other_letter, is_within_word, index, offset))
    if not letters:  # no key has such a letter, so the source's is added, as Chinese and Japanese labels do it
        last = max(index for index, fragment in enumerate(fragments) if fragment.text.strip())
        added = Fragment("translation", f"({accelerator.mark}{accelerator.letter.upper()})")
        return [*fragments[: last + 1], added, *fragments[last + 1 :]]
    *_, index, offset = min(letters)
    word = fragments[index]
    marked = word._replace(text=word.text[:offset] + accelerator.mark + word.text[offset:])
    return [*fragments[:index], marked, *fragments[index + 1 :]]


def _is_accelerator(match: regex.Match[str], text: str, syntax: MessageSyntax) -> bool:
    """Return whether a mark in a word is an accelerator, unlike in `AT&T`, `Drag&drop`, `GIT_DIR` and `user_id`."""
    before, after = match["before"], match["after"]
    if not before:
        return True
    if len(text.split(maxsplit=_MAX_LABEL_WORDS)) > _MAX_LABEL_WORDS:
        return False
    if before[-1].isalpha() and after[0].isupper():  # as in `P&DF`
        return bool(syntax.accelerator) and len(before) == 1 < len(after) <= 3
    shorter = min(len(before), len(after))
    if before[0].isupper():
        return bool(syntax.accelerator) or shorter < 4
    is_identifier = syntax.accelerator == "_" and (shorter > 2 or after in _IDENTIFIER_ENDINGS)
    return text[0].isupper() and shorter < 4 and not is_identifier
