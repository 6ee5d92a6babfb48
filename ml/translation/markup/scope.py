"""Which elements are translated, by `translate`, `lang` and the caller's options, and what they then declare."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from babel import Locale, UnknownLocaleError

from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import closeness, english_name, primary
from tolmach.ml.data.languages.detection import probability_of
from tolmach.ml.data.languages.identification import LanguageEvidence
from tolmach.ml.translation.markup.tree import MarkupElement, TextNode
from tolmach.ml.translation.options import TextOptions
from tolmach.ml.translation.words import has_letters

_LANGUAGE_ATTRIBUTES = ("xml:lang", "lang")  # the first wins
_LANGUAGE_TAG = re.compile(r"[a-z]{2,3}(?:[-_][a-z0-9]{1,8}){0,6}")
_NO_ONE_LANGUAGE = frozenset(["und", "mul"])
_SAMPLED_TEXTS = 200
_ARGUMENT = re.compile(r"[{}<>\\]|[%$][\w(@]")  # of a format or a template, which must not be there twice


class ElementNames:
    """Names of elements that the caller gave. Their case counts only in XML."""

    def __init__(self, names: list[str]) -> None:
        self._exact, self._lowered = set(names), {name.lower() for name in names}

    def __contains__(self, element: MarkupElement) -> bool:
        return element.name in (self._exact if element.dialect.is_xml else self._lowered)


class _Scope(NamedTuple):
    """What an element inherits from those around it."""

    may_translate: bool = True
    is_in_source_language: bool = True
    is_ignored: bool = False  # by the caller, whom no attribute overrules
    keeps_lines: bool = False
    is_in_datalist: bool = False  # whose options are suggestions for people


def mark_scope(root: MarkupElement, options: TextOptions, languages: LanguagePair) -> None:
    """Mark each element as translated or not, and give it the target's `lang` and `dir` where they are due."""
    marker = _ScopeMarker(root, options, languages)
    marker.mark(root, _Scope(keeps_lines=root.keeps_lines))
    for buttons in marker.submit_buttons.values():
        is_choice = len({button.value_of("value") for button in buttons}) > 1
        for button in buttons:
            button.shares_name = is_choice


class _ScopeMarker:
    """Walks a tree from its root, and sets the fields of each element that `mark_scope` promises."""

    def __init__(self, root: MarkupElement, options: TextOptions, languages: LanguagePair) -> None:
        self._languages = languages
        self._ignored = ElementNames(options.ignore_tags)
        self._mislabelled = _mislabelled_roots(root, languages.source)
        self.submit_buttons = defaultdict[str, list[MarkupElement]](list)  # by name

    def mark(self, element: MarkupElement, inherited: _Scope) -> None:
        """Mark an element and all that it holds."""
        scope = self._scope_of(element, inherited)
        element.is_translated = scope.may_translate and scope.is_in_source_language and not scope.is_ignored
        element.keeps_lines = scope.keeps_lines
        if element.is_translated and (element.attributes or element.name == "html"):
            element.new_attributes = self._new_attributes(element)
        value = _implied_value(element) if element.is_translated and not scope.is_in_datalist else ""
        if value:
            element.new_attributes = {**element.new_attributes, "value": value}
        if element.name in {"input", "button"} and element.value_of("type") == "submit" and element.value_of("name"):
            self.submit_buttons[element.value_of("name")].append(element)
        for child in element.children:
            if isinstance(child, MarkupElement):
                self.mark(child, scope)
                element.holds_translated |= child.is_translated or child.holds_translated

    def _scope_of(self, element: MarkupElement, scope: _Scope) -> _Scope:
        """Return the inherited scope as the element's name and attributes change it."""
        if element in self._ignored:
            return scope._replace(is_ignored=True)
        if element.name in element.dialect.untranslated:
            scope = scope._replace(may_translate=False, keeps_lines=scope.keeps_lines or element.name == "pre")
        if element.name == "datalist":
            scope = scope._replace(is_in_datalist=True)
        if not element.attributes:
            return scope
        may_translate = says_to_translate(element)
        if may_translate is not None:
            scope = scope._replace(may_translate=may_translate)
        if language := _declared_language(element):
            is_source = primary(language) == primary(self._languages.source) or element in self._mislabelled
            scope = scope._replace(is_in_source_language=is_source)
        if space := element.value_of("xml:space"):
            scope = scope._replace(keeps_lines=space == "preserve")
        return scope

    def _new_attributes(self, element: MarkupElement) -> dict[str, str]:
        """Return the values of `lang` and `dir` that a translated element must get."""
        attributes = {}
        if _declared_language(element):
            target = _as_web_tag(self._languages.target)
            attributes = {name: target for name in _LANGUAGE_ATTRIBUTES if name in element.attributes}
        old_direction, new_direction = _direction(self._languages.source), _direction(self._languages.target)
        if old_direction != new_direction:
            # A schema of XML may not allow the attribute, so it is added only in HTML.
            is_due = not element.dialect.is_xml and (bool(attributes) or element.name == "html")
            if element.value_of("dir") == old_direction or (is_due and "dir" not in element.attributes):
                attributes["dir"] = new_direction
        return attributes


def says_to_translate(element: MarkupElement) -> bool | None:
    """Return whether the element's attributes say to translate it, or None if they say nothing.

    They may say so in the ways of HTML, ITS, Android and Google.
    """
    answers = {element.value_of(name) for name in element.attributes if name.rpartition(":")[2] == "translate"}
    if "no" in answers or element.value_of("translatable") == "false":
        return False
    if "notranslate" in element.value_of("class").split():
        return False
    return True if answers & {"yes", ""} else None


def _implied_value(element: MarkupElement) -> str:
    """Return, escaped, the text that a form submits for an `option` without a `value`. For all else it is empty."""
    if element.name != "option" or element.dialect.is_xml or "value" in element.attributes:
        return ""
    text = re.sub(r"[ \t\n\f\r]+", " ", element.text).strip(" ")
    is_plain = all(isinstance(child, TextNode) for child in element.children) and not _ARGUMENT.search(text)
    return html.escape(text).replace("|", "&#124;") if is_plain and has_letters(text) else ""  # a bar ends a cell


def _declared_language(element: MarkupElement) -> str:
    """Return the element's language tag, or "" if it names no language, as `lang="python"` does not."""
    tag = next(filter(None, map(element.value_of, _LANGUAGE_ATTRIBUTES)), "")
    return tag if _LANGUAGE_TAG.fullmatch(tag) and _is_language(tag) else ""


@lru_cache(1000)
def _is_language(tag: str) -> bool:
    return english_name(tag) != tag and tag not in _NO_ONE_LANGUAGE


def _mislabelled_roots(root: MarkupElement, source: str) -> set[MarkupElement]:
    """Return the elements that hold the whole text and declare another language than it shows.

    Page templates say `lang="en"` whatever is put into them, and obeying that would leave everything untranslated.
    """
    roots = list(_roots(root))
    foreign = [
        element
        for element in roots
        if _declared_language(element) and primary(_declared_language(element)) != primary(source)
    ]
    if not foreign:
        return set()
    evidence = LanguageEvidence.of(list(islice(_texts_in_own_language(foreign[-1]), _SAMPLED_TEXTS)))
    source_probability = probability_of(evidence, source)
    return {
        element for element in foreign if probability_of(evidence, _declared_language(element)) <= source_probability
    }


def _roots(element: MarkupElement) -> Iterator[MarkupElement]:
    """Yield each element that holds all the text but for a page's head, the outermost first."""
    while True:
        children = [
            child
            for child in element.children
            if has_letters(child.text) and not (isinstance(child, MarkupElement) and child.name in {"head", "title"})
        ]
        if len(children) != 1 or isinstance(children[0], TextNode):
            yield from (
                child for child in element.children if isinstance(child, MarkupElement) and child.name == "html"
            )
            return
        element = children[0]
        yield element


def _texts_in_own_language(element: MarkupElement) -> Iterator[str]:
    """Yield the texts within an element, but for those that declare a language or are never translated."""
    waiting = element.children[::-1]
    while waiting:
        node = waiting.pop()
        if isinstance(node, TextNode):
            if has_letters(node.text):
                yield node.text.strip()
        elif not _declared_language(node) and node.name not in node.dialect.untranslated:
            waiting += node.children[::-1]


def _as_web_tag(tag: str) -> str:
    """Return a language tag as web pages write it: `de` for `deu_Latn`, and `pt-BR` for `pt_BR`."""
    _, *subtags = re.findall(r"[A-Za-z0-9]+", tag) or [""]
    if closeness(primary(tag), tag):  # its script is the usual one
        subtags = [subtag for subtag in subtags if len(subtag) != 4]
    return "-".join([re.sub(r"\W", "", primary(tag)), *subtags])


@lru_cache(100)
def _direction(tag: str) -> str:
    """Return the direction in which a language is written, `ltr` or `rtl`."""
    for candidate in (_as_web_tag(tag), primary(tag)):
        try:
            return Locale.parse(candidate, sep="-").text_direction
        except (UnknownLocaleError, ValueError):
            continue
    return "ltr"
