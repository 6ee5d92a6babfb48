"""ICU messages, in any format: the syntax stays, and each branch is translated as a whole sentence.

The sentence around an argument is hoisted into its branches, so `We found {n, plural, one {# file} other {# files}}.`
is translated as `{n, plural, one {We found # file.} other {We found # files.}}`.

`syntax` parses the message into the tree of `messages`, and `sentences` finds its sentences. `plurals`
chooses the target's branches, `counters` gives each a sample number, and `apostrophes` guards the syntax.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import primary
from tolmach.ml.translation.markup.icu.apostrophes import ApostropheQuoter
from tolmach.ml.translation.markup.icu.counters import (
    SampleNumber,
    find_counters,
    printed_name,
    shows_number,
    with_samples,
    with_unused_numbers_first,
)
from tolmach.ml.translation.markup.icu.messages import (
    MAX_NESTING,
    Boundary,
    Branch,
    BranchingArgument,
    IcuDialect,
    IcuMessage,
    LiteralText,
    MessagePart,
    NumberSign,
    Variable,
    has_argument,
    markup_text,
    message_length,
)
from tolmach.ml.translation.markup.icu.plurals import SourcePlural, TargetBranch, plural_rules, target_branches
from tolmach.ml.translation.markup.icu.sentences import split_at_arguments, tag_partners, with_branches
from tolmach.ml.translation.markup.icu.syntax import read_message
from tolmach.ml.translation.options import MessageSyntax, SplitMode
from tolmach.ml.translation.passages import (
    BlockEdge,
    ClosingTag,
    Fragment,
    FragmentEscaper,
    InlineCode,
    OpeningTag,
    Passage,
    PassageItem,
    Range,
    Skeleton,
    TextRun,
    source_place,
)

MAX_GROWTH = 50  # how many times longer a sentence may become with all its branches
MAX_BRANCHES = 10_000  # of a text

_KEYWORD = re.compile(r",\s*+(?:plural|select|choice)")
_PLAIN_VARIABLE = re.compile(r"\{\w{1,60}\}")


def expand_icu(
    text: str, skeleton: Skeleton, languages: LanguagePair, split: SplitMode, syntax: MessageSyntax
) -> Skeleton:
    """Return the text's skeleton with a passage for each branch of its ICU arguments.

    Raise `InputError` if the message is broken, or past a limit.
    """
    is_other_format = any(name != "java" and not name.startswith("icu") for name in syntax.formats)
    if "{" not in text or is_other_format or not _KEYWORD.search(text):
        return skeleton
    return _MessageExpander(languages, split, "java" in syntax.formats).skeleton(skeleton)


class _CannotHoistError(Exception):
    """Hoisting would change the sentence's meaning, or make it too long."""


@dataclass(frozen=True)
class _MessageContext:
    """Where in a message a passage will stand."""

    dialect: IcuDialect
    hoists: bool = True
    follows_boundary: bool = True  # and not a brace or another sentence
    arguments: tuple[BranchingArgument, ...] = ()  # around it, the outermost first
    samples: Mapping[str, SampleNumber] = field(default_factory=dict)  # by the names of their counters

    @property
    def in_plural(self) -> bool:
        """Whether the innermost argument around it is a plural, in which a `#` is the number."""
        return bool(self.arguments) and self.arguments[-1].is_plural


class _MessageExpander:
    """Rewrites the ICU messages of one text, so that each branch of the target language is a passage."""

    def __init__(self, languages: LanguagePair, split: SplitMode, is_java: bool) -> None:
        self._languages = languages
        self._split = split
        self._is_java = is_java
        self._num_branches = 0
        self._characters_left = 0  # for the sentence that is being expanded

    def skeleton(self, skeleton: Skeleton) -> Skeleton:
        """Return the skeleton with its messages expanded. An attribute's value is a message of its own."""
        skeleton = [self._with_markup_expanded(part) if isinstance(part, Passage) else part for part in skeleton]
        parsed = read_message(skeleton, primary(self._languages.source))
        if parsed is None:
            return skeleton
        message, dialect = parsed
        return self._message(message, _MessageContext(dialect))

    def _with_markup_expanded(self, passage: Passage) -> Passage:
        """Return the passage with the messages expanded that lie within its tags."""
        return passage.with_items(
            item
            if isinstance(item, TextRun) or _is_plain(item.markup)
            else replace(item, markup=self.skeleton(item.markup))
            for item in passage.items
        )

    def _message(self, message: IcuMessage, context: _MessageContext) -> Skeleton:
        """Return the skeleton of a whole message, or of the content of one branch."""
        skeleton: Skeleton = []
        follows_boundary = not context.arguments
        for part in filter(None, split_at_arguments(message, primary(self._languages.source), self._split)):
            part_context = replace(context, follows_boundary=follows_boundary)
            follows_boundary = isinstance(part[0], Boundary)
            if follows_boundary:
                skeleton += (markup for token in part if isinstance(token, Boundary) for markup in token.markup)
            elif not has_argument(part):
                skeleton.append(self._passage(part, part_context))
            elif context.arguments:
                skeleton += self._sentence(part, part_context)
            else:
                start, end = _source_range(part[0])[0], _source_range(part[-1])[1]
                skeleton += [BlockEdge.at(start), *self._outermost_sentence(part, part_context), BlockEdge.at(end)]
        return skeleton

    def _outermost_sentence(self, sentence: IcuMessage, context: _MessageContext) -> Skeleton:
        """Return the skeleton of a sentence that lies in no branch, hoisted into its arguments if that can be done."""
        for hoists in (True, False):
            self._characters_left = MAX_GROWTH * message_length(sentence)
            try:
                return self._sentence(sentence, replace(context, hoists=hoists))
            except _CannotHoistError:
                continue
        raise InputError(
            f"With the target language's plural branches, its ICU message would be more than {MAX_GROWTH} times as "
            "long. Nest fewer plurals in each other."
        )

    def _sentence(self, sentence: IcuMessage, context: _MessageContext) -> Skeleton:
        """Return the skeleton of a sentence that has arguments.

        Without hoisting, each argument is a word of the sentence, and its branches are translated by themselves.
        """
        if not context.hoists:
            return [self._passage(sentence, context)]
        # Selects go outside, as ICU advises. A `#` with an offset has no other spelling, so its plural goes inside.
        arguments = [token for token in sentence if isinstance(token, BranchingArgument)]
        argument = min(arguments, key=lambda argument: (argument.is_plural, argument.offset))
        if argument.is_plural and context.dialect.has_number_sign and _has_unquotable_sign(sentence, context.dialect):
            raise _CannotHoistError
        return self._argument(argument, sentence, context)

    def _argument(self, argument: BranchingArgument, sentence: IcuMessage, context: _MessageContext) -> Skeleton:
        """Return the argument with the whole sentence in each branch."""
        if len(context.arguments) == MAX_NESTING:
            raise _CannotHoistError
        wordings = self._wordings(argument, sentence)
        layouts = list(argument.branches.values())
        branches = list(self._target_branches(argument, wordings, context))
        self._count_branches(len(branches))
        skeleton = list(argument.head)
        for index, (branch, samples) in enumerate(branches):
            wording = wordings[branch.source_selector]
            self._spend(message_length(wording) + 1)
            content = self._message(
                wording, replace(context, arguments=(*context.arguments, argument), samples=samples)
            )
            layout = argument.branches.get(branch.source_selector, layouts[-1])
            indent = layouts[min(index, len(layouts) - 1)].indent
            skeleton += [*indent, branch.selector, *layout.opening, *content, *layout.closing]
        return [*skeleton, *argument.tail]

    def _wordings(self, argument: BranchingArgument, sentence: IcuMessage) -> dict[str, IcuMessage]:
        """Return the sentence for each selector. Arguments that go by the same value choose their branches together."""
        alike = [token for token in sentence if isinstance(token, BranchingArgument) and _choose_alike(token, argument)]
        selectors = list(dict.fromkeys(selector for sibling in alike for selector in sibling.branches))
        if len(alike) > 1:
            selectors.sort(key=lambda selector: selector == "other")
        self._spend(len(selectors) * len(sentence))
        return {selector: with_branches(sentence, partial(self._branch, argument, selector)) for selector in selectors}

    def _branch(self, argument: BranchingArgument, selector: str, sibling: BranchingArgument) -> Branch | None:
        """Return the branch that the sibling takes whenever the argument takes the selector's, if that is known."""
        if not _choose_alike(sibling, argument):
            return None
        if sibling.is_plural:
            selector = self._source_plural(sibling, sibling.branches).selector_serving(selector)
        return sibling.branches.get(selector) or sibling.branches["other"]

    def _target_branches(
        self, argument: BranchingArgument, wordings: Mapping[str, IcuMessage], context: _MessageContext
    ) -> Iterator[tuple[TargetBranch, Mapping[str, SampleNumber]]]:
        """Yield each branch of the translation, with the samples that hold within it."""
        if not argument.is_plural:
            yield from ((TargetBranch(selector, selector, []), context.samples) for selector in wordings)
            return
        counters, rules = find_counters(argument, wordings), plural_rules(self._languages.target, argument.kind)
        with_number = {selector for selector, wording in wordings.items() if shows_number(wording, counters)}
        for branch in target_branches(self._source_plural(argument, wordings), with_number, rules):
            branch = with_unused_numbers_first(branch, wordings[branch.source_selector])
            yield branch, with_samples(context.samples, argument, counters, branch, rules)

    def _source_plural(self, argument: BranchingArgument, branches: Mapping[str, object]) -> SourcePlural:
        return SourcePlural(branches.keys(), argument.offset, plural_rules(self._languages.source, argument.kind))

    def _passage(self, tokens: IcuMessage, context: _MessageContext) -> Passage:
        """Return the passage for these parts of a message, with an escaper that also keeps ICU's syntax safe."""
        partners = tag_partners(tokens)
        items = [self._item(token, index in partners, context) for index, token in enumerate(tokens)]
        origin = next((token.origin for token in tokens if isinstance(token, LiteralText)), Passage([]))
        escape = origin.escape
        if escape and not context.follows_boundary:
            escape = partial(_after_brace, escape)
        if context.dialect.has_quoting:
            quoter = ApostropheQuoter(escape, context.in_plural, context.dialect.doubles_apostrophes, self._is_java)
            items = list(quoter.quote_items(items, [isinstance(token, LiteralText) for token in tokens]))
            escape = quoter.escape
        if any(isinstance(token, NumberSign) and token.ordinal_suffix for token in tokens):
            escape = partial(_with_single_dot, escape)
        passage = origin.with_items(items)
        passage.escape = escape
        passage.is_partial, passage.in_icu_message = has_argument(tokens), True
        return passage

    def _item(self, token: MessagePart, has_partner: bool, context: _MessageContext) -> PassageItem:
        """Return a part of a message as an item of a passage. `has_partner` says that a tag's partner is there too."""
        sample = context.samples.get(printed_name(token), SampleNumber()).text
        match token:
            case LiteralText():
                return token.item
            case BranchingArgument():
                return InlineCode(self._argument(token, [token], context), token.start, token.end, is_word=True)
            case NumberSign():
                return _number_code(token, context)
            case Variable():
                raw = markup_text(token.code.markup)
                if not sample and _PLAIN_VARIABLE.fullmatch(raw):  # as text it may be part of an address or a path
                    return TextRun(raw, raw, token.code.start)
                return replace(token.code, sample=sample)
            case InlineCode():
                return replace(token, is_word=True, sample=sample) if sample else token
            case OpeningTag() | ClosingTag():  # an element may hold several sentences, and so several passages
                return token if has_partner else InlineCode(token.markup, token.start, token.start, is_word=False)
        raise AssertionError("A boundary is in no passage.")

    def _count_branches(self, count: int) -> None:
        """Count further branches, and raise `InputError` if the text would have too many."""
        self._num_branches += count
        if self._num_branches > MAX_BRANCHES:
            raise InputError(f"Its ICU messages would have more than {MAX_BRANCHES:,} branches. Send fewer at once.")

    def _spend(self, characters: int) -> None:
        """Give up as soon as the sentence is too long, so that the work stays in proportion to the source."""
        self._characters_left -= characters
        if self._characters_left < 0:
            raise _CannotHoistError


def _source_range(token: MessagePart) -> Range:
    """Return the place of a part of a sentence in the source."""
    assert not isinstance(token, Boundary)
    if isinstance(token, BranchingArgument):
        return token.start, token.end
    if isinstance(token, LiteralText):
        return source_place([token.item])
    return source_place([token.code if isinstance(token, NumberSign | Variable) else token])


def _choose_alike(argument: BranchingArgument, sibling: BranchingArgument) -> bool:
    """Return whether two arguments choose their branches by the same value in the same way."""
    if (argument.name, argument.kind, argument.offset) != (sibling.name, sibling.kind, sibling.offset):
        return False
    return argument is sibling or ("other" in argument.branches and "other" in sibling.branches)


def _number_code(sign: NumberSign, context: _MessageContext) -> InlineCode:
    """Return `#` where it still means the same number, and otherwise the argument by its name."""
    plural = next(argument for argument in reversed(context.arguments) if argument.is_plural)
    if (plural.name, plural.offset) == (sign.name, sign.offset) and (context.in_plural or sign.is_in_select):
        markup = sign.code.markup
    elif sign.offset:
        raise _CannotHoistError
    else:
        markup = [f"{{{sign.name}, number}}"]

    sample = context.samples[printed_name(sign)]
    suffix = sign.ordinal_suffix if sample.ordinal_suffix is None else sample.ordinal_suffix
    if not sign.ordinal_suffix:
        suffix = ""
    return replace(sign.code, markup=[*markup, suffix], sample=sample.text + suffix if sample.text else "")


def _after_brace(escape: FragmentEscaper, fragments: list[Fragment]) -> list[Fragment]:
    """Escape a passage that begins no block, so that Markdown keeps its first space and sees no heading in its `#`."""
    brace = Fragment("code", "{")
    escaped = escape([brace, *fragments])
    return escaped[1:] if escaped[0] == brace else escape(fragments)  # an attribute without quotes comes as one piece


def _with_single_dot(escape: FragmentEscaper | None, fragments: list[Fragment]) -> list[Fragment]:
    """Escape a translation, and drop its full stop after the dot of an ordinal that ends the sentence."""
    kept = fragments[:1] + [
        fragment
        for previous, fragment in pairwise(fragments)
        if not (previous.kind == "code" and previous.text.endswith(".") and fragment.text == ".")
    ]
    return escape(kept) if escape else kept


def _has_unquotable_sign(sentence: IcuMessage, dialect: IcuDialect) -> bool:
    """Return whether a plural would take a `#` of the sentence for its number, as in `<a href="#top">`."""
    if not dialect.has_quoting and any(isinstance(token, LiteralText) and "#" in token.item.text for token in sentence):
        return True
    return any("#" in markup_text(token.markup) for token in sentence if isinstance(token, InlineCode | OpeningTag))


def _is_plain(markup: Skeleton) -> bool:
    """Return whether markup has no passage in it."""
    return all(isinstance(part, str) for part in markup)
