"""Whether a reviewer's translation of a segment can go into its file.

What the file itself says must hold always: a format's arguments, XLIFF's codes, and the markup of a page. What only
looks like a placeholder or a tag is a guess, which a reviewer can overrule.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import regex

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.memory import MAX_ENTRY_CHARACTERS
from tolmach.ml.translation.documents.document import TranslatableDocument, TranslationUnit, UnitTranslation
from tolmach.ml.translation.documents.po_plurals import may_stand_for
from tolmach.ml.translation.documents.segments import Segment, blank_message
from tolmach.ml.translation.documents.xliff_inline import has_shown_tags, inline_codes, is_well_nested, without_tags
from tolmach.ml.translation.markup.attributes import ATTRIBUTE, names_with_text, read_attributes
from tolmach.ml.translation.markup.formats import parse_markup
from tolmach.ml.translation.markup.markdown.filter import parse_markdown
from tolmach.ml.translation.markup.text import find_tags
from tolmach.ml.translation.options import MessageSyntax, TextOptions
from tolmach.ml.translation.passages import Passage, Skeleton, TextRun
from tolmach.ml.translation.protection.format_strings import (
    allows_numbered_arguments,
    argument_patterns,
    count_unnumbered,
    format_escapes,
)

_MAX_GROWTH = 3  # of a long source's translation
_MAX_SHOWN_CHARACTERS = 60  # of a tag in a message
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ICU_HEAD = re.compile(r"\{\s*+([\w.]{1,100}+)\s*+,\s*+(?:plural|selectordinal|select|choice)\s*+,")
_ICU_BRANCH = re.compile(r"(?<=[,}])(\s*+(?:offset:\s*+\d++\s*+)?=?[\w-]{1,100}+\s*+)\{")
_ICU_VARIABLE = re.compile(r"\{\s*+([\w.]{1,100}+)\s*+[,}]")
_PRINTF = re.compile(r"%(?:(?P<number>\d+)\$)?(?P<name>\([^()]*\))?[-+#0' ,I]*(?P<rest>[\d.*$]*[A-Za-z@<&].*)")
_NUMBER = re.compile(r"(?<=%)\d+\$")  # of an argument
_REFERENCE_END = re.compile(r"\]\[[^\[\]]*\]")
_PROSE_IN_BRACES = re.compile(r"\{(?![{%#])[^,:]*[ |<].*")  # as in the usage `{on | off}`
_HTML_MARKUP = re.compile(
    rf"""< (?P<slash>/?) (?P<name>[A-Za-z][^\s/>]*+) (?> (?: \s++ | /(?!>) | {ATTRIBUTE} )* ) /? >
    | <!-- .*? --> | <[A-Za-z/!?] [^\s<>]{{0,20}}""",
    re.VERBOSE | re.DOTALL,
)
_BLOCK = "a block of text"


class DoubtfulEditError(InputError):
    """An edit changes something that looks like a placeholder or a tag, but may be none."""


def checked_target(
    segment: Segment, target: str, options: TextOptions, languages: LanguagePair, force: bool = False
) -> str:
    """Return a translation of the segment as it goes into the file, or raise `InputError` if it would break that.

    It gets the line breaks that its source begins and ends with. With `force`, no `DoubtfulEditError` is raised.
    """
    if not target.strip() and segment.source.strip():
        raise InputError("A translation cannot be empty. To leave the text as it is, copy its source.")
    limit = max(MAX_ENTRY_CHARACTERS, _MAX_GROWTH * len(segment.source))
    if len(target) > limit:
        raise InputError(f"This translation may have {limit:,} characters, but has {len(target):,}. Shorten it.")
    target = _laid_out_like(segment, target)
    if target == segment.target:
        return target
    if controls := set(_CONTROL.findall(target)) - set(segment.source):
        raise InputError(f"The translation has the control character U+{ord(min(controls)):04X}. Remove it.")

    _check_codes(segment, target)
    _check_markup(segment, target, options, languages)
    _check_readable(segment, target, options, languages)
    if segment.syntax.formats:
        _check_arguments(segment, target)
    try:
        if not segment.syntax.formats:
            _check_arguments(segment, target)
        if options.format == "text":
            _require_same(_plain_tags(target), [_plain_tags(segment.source)], _is_icu(segment))
    except InputError as error:
        if not force:
            raise DoubtfulEditError(f"{error} If it is right as it is, accept it with 'force'.") from None
    return target


def breaking_matches(
    document: TranslatableDocument,
    units: Sequence[TranslationUnit],
    translations: Sequence[UnitTranslation],
    languages: LanguagePair,
) -> Iterator[int]:
    """Yield the index of each message whose exact match would break the file, as one that lacks an argument would.

    A memory takes any entry, and knows nothing of the formats of the messages that it is asked for.
    """
    for index, (unit, translation) in enumerate(zip(units, translations, strict=True)):
        if document.has_messages and translation.provenance.origin == "memory":
            message = blank_message(type(document), unit, 1, 1)
            try:
                checked_target(
                    message, message.spelling.shown(translation.text), document.options, languages, force=True
                )
            except InputError:
                yield index


def _laid_out_like(segment: Segment, target: str) -> str:
    """Return the translation with the kind of line breaks that the segment has, and with its source's at its ends."""
    if target == segment.target:
        return target
    source = segment.source
    if "\r\n" in source and "\n" not in source.replace("\r\n", ""):
        target = target.replace("\r\n", "\n").replace("\n", "\r\n")
    edge = None if segment.is_block else "\r\n"
    start, end = len(source) - len(source.lstrip(edge)), len(source.rstrip(edge))
    return source[:start] + target.strip(edge) + source[max(start, end) :]


def _is_icu(segment: Segment) -> bool:
    """Return whether the source has ICU's branches, in which a tag or a variable may come any number of times."""
    is_other_format = any(name != "java" and not name.startswith("icu") for name in segment.syntax.formats)
    return not is_other_format and bool(_ICU_HEAD.search(segment.source))


def _require_same(found: Iterable[str], originals: Sequence[Iterable[str]], may_repeat: bool = False) -> None:
    """Raise `InputError` unless the tags or placeholders are those of an original. The first is the source."""
    counts, *expected = (Counter(set(items) if may_repeat else items) for items in (found, *originals))
    if counts in expected:
        return
    lost, invented = expected[0] - counts, counts - expected[0]
    faults = [f"lacks {_listed(lost)}"] if lost else []
    if invented:
        faults.append(f"has {_listed(invented)} more than its source")
    raise InputError(f"The translation {', and '.join(faults)}. Keep the source's tags and placeholders as they are.")


def _listed(items: Counter[str]) -> str:
    return ", ".join(item[:_MAX_SHOWN_CHARACTERS] for item in list(items)[:5])


def _check_codes(segment: Segment, target: str) -> None:
    """Raise `InputError` unless the translation has each of XLIFF's inline codes once, in pairs that nest."""
    spelling, source = segment.spelling, segment.placement.flat_source or segment.source
    flat_target = spelling.flat(target)
    if has_shown_tags(flat_target) and not has_shown_tags(source):
        raise InputError("The translation has a <g> or an <x/>, but its source has no tags. Remove it.")
    found, expected = (map(spelling.shown, inline_codes(text)) for text in (flat_target, source))
    _require_same(found, [expected], _is_icu(segment))
    if is_well_nested(source) and not is_well_nested(flat_target):
        raise InputError("The translation's tags do not close in order. Put each closing tag after its opening one.")


def _check_markup(segment: Segment, target: str, options: TextOptions, languages: LanguagePair) -> None:
    """Raise `InputError` unless a block of HTML or Markdown has its source's markup, and is still one block."""
    texts = [segment.framed(text) for text in (target, segment.source, segment.target)]
    quote = segment.placement.before.removeprefix("<img alt=")
    if quote in {'"', "'"} and quote in target:
        reference = "&quot;" if quote == '"' else "&#39;"
        raise InputError(f"This text is the value of an attribute, which {quote} would end. Write {reference} for it.")
    if options.format == "html":
        found, *originals = (list(_html_tags(text)) for text in texts)
        _require_same(found, originals, _is_icu(segment))
        if _is_nested(originals[0]) and not _is_nested(found):
            raise InputError("The translation's tags cross. Close each inner element before the one around it.")
    elif options.format == "markdown":
        found, *originals = (list(_markup_of(parse_markdown(text, options, languages))) for text in texts)
        if {"]", "][]"} & set(originals[0]):  # the link `[cat]` must become `[Katze][cat]`
            found, *originals = ([_REFERENCE_END.sub("]", part) for part in each] for each in (found, *originals))
        _require_same(found, originals, _is_icu(segment))


def _html_tags(text: str) -> Iterator[str]:
    """Yield the tags and comments of some HTML, without the values that are translated. A broken tag counts too."""
    for match in _HTML_MARKUP.finditer(text):
        tag = match[0]
        attributes = read_attributes(tag) if match["name"] else {}
        names = names_with_text((match["name"] or "").lower(), attributes, shares_name=False)
        for attribute in sorted((attributes[name] for name in names), key=lambda attribute: -attribute.start):
            num_quotes = len(attribute.quote)
            tag = f'{tag[: attribute.start - num_quotes]}"…"{tag[attribute.end + num_quotes :]}'
        yield tag


def _is_nested(tags: Sequence[str]) -> bool:
    """Return whether each end tag closes the element that was opened last, of those that have an end tag."""
    names = [(tag.startswith("</"), re.split(r"[\s/>]", tag.lstrip("</"))[0].lower()) for tag in tags]
    closed = {name for is_end, name in names if is_end}
    open_names: list[str] = []
    for is_end, name in names:
        if is_end and (not open_names or open_names.pop() != name):
            return False
        if not is_end and name in closed:
            open_names.append(name)
    return not open_names


def _markup_of(skeleton: Skeleton) -> Iterator[str]:
    """Yield each block of a skeleton and each piece of its markup, without the text that is translated."""
    for part in skeleton:
        if not isinstance(part, Passage):
            yield from part.split()
            continue
        yield _BLOCK
        for item in part.items:
            if not isinstance(item, TextRun):
                yield "".join(markup if isinstance(markup, str) else "…" for markup in item.markup).strip() or "a break"


def _check_readable(segment: Segment, target: str, options: TextOptions, languages: LanguagePair) -> None:
    """Raise `InputError` if the translation cannot be parsed, as a broken ICU message cannot, though its source can."""
    try:
        parse_markup(segment.as_unit().text, options, languages, segment.syntax)
    except InputError:
        return
    own_language = LanguagePair(source=languages.target, target=languages.target)
    try:
        parse_markup(segment.framed(segment.spelling.flat(target)), options, own_language, segment.syntax)
    except InputError as error:
        raise InputError(f"The translation is broken. {error}") from None


def _plain_tags(text: str) -> list[str]:
    """Return what look like the tags of a plain text. A lone name such as `<file>` is a word to translate."""
    tags = (text[tag.start : tag.end] for tag in find_tags(text) if tag.kind != "variable")
    return [next(_html_tags(tag), tag) for tag in tags if not re.match(r"</g>|<[gx] id=", tag)]


def _check_arguments(segment: Segment, target: str) -> None:
    """Raise `InputError` unless the translation takes the arguments that its source takes, in the same places."""
    syntax, plural = segment.syntax, segment.placement.plural
    if _is_icu(segment):
        _require_same(_icu_arguments(target), [_icu_arguments(segment.source)], may_repeat=True)
        return
    source, target = (without_tags(segment.spelling.flat(text)) for text in (segment.source, target))
    originals = [source, plural.msgid_plural] if plural else [source]
    found, *expected = (_arguments(text, syntax) for text in (target, *originals))
    is_numbered = any(_NUMBER.search(argument) for argument in found.values())
    if is_numbered and count_unnumbered(target, syntax) and not _NUMBER.search(source):
        raise InputError("The translation numbers only some of its arguments. Number all of them, or none.")
    may_omit = bool(plural and plural.is_for_one_number and may_stand_for(target, plural.msgid_plural, syntax))
    if not (may_omit and found.keys() <= expected[-1].keys()) and all(found.keys() != each.keys() for each in expected):
        written, needed = ([_NUMBER.sub("", argument) for argument in each.values()] for each in (found, expected[0]))
        _require_same(written, [needed])
        way_out = "Number them, as in %2$s and %1$s" if allows_numbered_arguments(syntax) else "Keep their order"
        raise InputError(f"The translation has its arguments in another order than its source. {way_out}.")

    if is_numbered and syntax.formats and not allows_numbered_arguments(syntax) and not _NUMBER.search(source):
        raise InputError("This message's format has no numbered arguments. Write them as the source does.")
    escapes = format_escapes(source, syntax) | ({"{": "{{", "}": "}}"} if _has_braces(syntax) else {})
    for character, escape in escapes.items():
        if escape and _count_stray(character, target, syntax) > _count_stray(character, source, syntax):
            raise InputError(f"The translation has a {character} that this format takes for syntax. Write {escape}.")


def _has_braces(syntax: MessageSyntax) -> bool:
    return not syntax.formats.isdisjoint(["python-brace", "csharp", "rust", "c++"])


def _count_stray(character: str, text: str, syntax: MessageSyntax) -> int:
    """Return how often a character of the format's syntax stands outside any argument, and is not doubled."""
    return _argument_pattern(syntax.formats).sub("", text).replace(2 * character, "").count(character)


def _icu_arguments(message: str) -> list[str]:
    """Return the names of an ICU message's variables, and of the arguments that choose its branches."""
    return [f"{{{name}}}" for name in _ICU_VARIABLE.findall(_ICU_BRANCH.sub(r"\1 ", message))]


def _arguments(message: str, syntax: MessageSyntax) -> dict[str, str]:
    """Return a message's arguments as they are written, by what they mean: `%d` in second place is `%2$d`."""
    arguments = {}
    position = 0
    for match in _argument_pattern(syntax.formats).finditer(message):
        argument = match[0]
        follows_digit = argument[0] == "%" and message[match.start() - 1 : match.start()].isdigit()  # as in `50%ige`
        if argument == "%%" or _PROSE_IN_BRACES.fullmatch(argument) or (follows_digit and not syntax.formats):
            continue
        printf = _PRINTF.fullmatch(argument)
        number = printf["number"] if printf else None
        if count_unnumbered(argument, syntax):
            position += 1 + argument.count("*")  # a width of `*` is an argument too
            number = str(position)
        meaning = (printf["name"] or "") + re.sub(r"^[\d.]+|(?<=\*)\d+\$", "", printf["rest"]) if printf else argument
        arguments[f"{number}:{meaning}"] = argument
    return arguments


@lru_cache(100)
def _argument_pattern(formats: frozenset[str]) -> regex.Pattern[str]:
    return regex.compile("|".join(argument_patterns(formats)))
