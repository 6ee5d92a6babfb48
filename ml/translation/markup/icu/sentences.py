"""The sentences around a message's arguments, and the wording of a sentence for each of an argument's branches."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, groupby

from tolmach.ml.translation.markup.icu.messages import (
    Boundary,
    Branch,
    BranchingArgument,
    IcuMessage,
    LiteralText,
    MessagePart,
    has_argument,
    slice_literal,
)
from tolmach.ml.translation.options import MessageSyntax, SplitMode
from tolmach.ml.translation.passages import OBJECT_CHAR, ClosingTag, InlineCode, OpeningTag, Passage, Range, TextRun
from tolmach.ml.translation.protection.spans import find_protected_spans, mask_spans
from tolmach.ml.translation.sentences.segmentation import split_sentences


def split_at_arguments(message: IcuMessage, language: str, split: SplitMode) -> Iterator[IcuMessage]:
    """Yield the message in runs, so that each sentence with arguments is one. Such a run has whole elements only.

    A run has either boundaries alone, or none.
    """
    for _, tokens in groupby(message, key=lambda token: isinstance(token, Boundary)):
        run = list(tokens)
        if len(run) == 1 or not has_argument(run):
            yield run
            continue
        run, sentences = _sentences(run, language, split)
        position = 0
        for start, end in _united(_around_arguments(run, sentences)):
            yield run[position:start]
            yield run[start:end]
            position = end
        yield run[position:]


def with_branches(sentence: IcuMessage, branch_of: Callable[[BranchingArgument], Branch | None]) -> IcuMessage:
    """Return the sentence with the content of `branch_of(argument)` in place of each argument that is given one.

    A branch's edges get single spaces.
    """
    wording: IcuMessage = []
    at_branch_edge, is_parted = False, False
    for token in sentence:
        branch = branch_of(token) if isinstance(token, BranchingArgument) else None
        if branch:
            at_branch_edge, is_parted = True, is_parted or branch.is_on_own_lines
        for part in branch.content if branch else [token]:
            previous = wording[-1] if wording else None
            if at_branch_edge and isinstance(previous, LiteralText) and previous.item.text.endswith(" "):
                wording += _without_leading_spaces(part)
            elif at_branch_edge and is_parted and (space := _space_between(previous, part)):
                wording += [space, part]
            else:
                wording.append(part)
            at_branch_edge, is_parted = False, False
        if branch:
            at_branch_edge, is_parted = True, branch.is_on_own_lines
    return wording


def tag_partners(tokens: Sequence[object]) -> dict[int, int]:
    """Return the index of each tag's partner, for those that have theirs among the tokens."""
    partners: dict[int, int] = {}
    openings: list[int] = []
    for index, token in enumerate(tokens):
        if isinstance(token, OpeningTag):
            openings.append(index)
        elif isinstance(token, ClosingTag) and openings:
            partners[index] = openings.pop()
            partners[partners[index]] = index
    return partners


def _sentences(run: IcuMessage, language: str, split: SplitMode) -> tuple[IcuMessage, list[Range]]:
    """Return the run with its literals cut between the sentences, and the range of each sentence in those tokens."""
    texts = [_reading(token) for token in run]
    text = "".join(texts)
    keeps_lines = any(token.origin.keeps_lines for token in run if isinstance(token, LiteralText))
    spans = find_protected_spans(Passage([TextRun(text, text, 0)]), MessageSyntax())
    sentences = list(split_sentences(mask_spans(text, spans), language, split, keeps_lines))

    cuts = [position for sentence in sentences for position in sentence]
    tokens, ranges = list[MessagePart](), list[Range]()
    for token, reading, start in zip(run, texts, accumulate(map(len, texts), initial=0), strict=False):
        end = start + len(reading)
        if isinstance(token, LiteralText) and len(token.item.raw) == len(reading):
            within = cuts[bisect_right(cuts, start) : bisect_left(cuts, end)]
            for first, last in zip([start, *within], [*within, end], strict=True):
                for part in slice_literal(token, first - start, last - start):
                    tokens.append(part)
                    ranges.append((first, last))
        else:
            tokens.append(token)
            ranges.append((start, end))

    in_tokens = [
        (bisect_right(ranges, start, key=lambda place: place[1]), bisect_left(ranges, end, key=lambda place: place[0]))
        for start, end in sentences
    ]
    arguments = [(index, index + 1) for index, token in enumerate(tokens) if isinstance(token, BranchingArgument)]
    return tokens, _united([*in_tokens, *arguments])


def _reading(token: MessagePart) -> str:
    """Return the text by which sentences are found. An argument reads as a branch, because that may end one."""
    if isinstance(token, LiteralText):
        return token.item.text
    if isinstance(token, BranchingArgument):
        contents = [branch.content for branch in token.branches.values() if branch.content]
        return ("".join(map(_reading, contents[-1])) if contents else "").rstrip() or OBJECT_CHAR
    if isinstance(token, Boundary):
        return " "
    is_word = not isinstance(token, OpeningTag | ClosingTag) and not (
        isinstance(token, InlineCode) and token.is_word is False
    )
    return OBJECT_CHAR if is_word else ""


def _around_arguments(tokens: IcuMessage, sentences: list[Range]) -> Iterator[Range]:
    """Yield the sentences that have arguments, each widened until it has only whole elements and whole sentences."""
    partners = tag_partners(tokens)
    sentence_of = {index: sentence for sentence in sentences for index in range(*sentence)}
    end = 0
    for first, last in sentences:
        if first < end or not has_argument(tokens[first:last]):
            continue
        start, end, unchecked = first, last, list(range(first, last))
        while unchecked:
            index = unchecked.pop()
            partner = partners.get(index, index)
            low, high = sentence_of.get(partner, (partner, partner + 1))
            unchecked += [*range(low, start), *range(end, high)]
            start, end = min(start, low), max(end, high)
        yield start, end


def _united(ranges: Iterable[Range]) -> list[Range]:
    """Return the ranges in order, with those that overlap as one."""
    united: list[Range] = []
    for start, end in sorted(ranges):
        if united and start < united[-1][1]:
            united[-1] = united[-1][0], max(end, united[-1][1])
        else:
            united.append((start, end))
    return united


def _without_leading_spaces(token: MessagePart) -> Iterator[MessagePart]:
    if isinstance(token, LiteralText):
        text = token.item.text
        yield from slice_literal(token, len(text) - len(text.lstrip(" ")), len(text) + 1)
    else:
        yield token


def _space_between(left: MessagePart | None, right: MessagePart) -> LiteralText | None:
    """Return a space in place of a branch's line break, if a word would otherwise touch its neighbour."""
    literals = [token for token in (left, right) if isinstance(token, LiteralText)]
    if left is None or not literals:
        return None
    first = _reading(right)[:1]
    if _reading(left)[-1:].isspace() or not (first.isalnum() or first == OBJECT_CHAR):
        return None
    return LiteralText(TextRun(" ", " ", literals[0].item.start), literals[0].origin)
