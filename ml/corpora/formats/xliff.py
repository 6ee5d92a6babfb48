"""XLIFF 1.2, whose pairs are `trans-unit`s, and XLIFF 2, whose pairs are `segment`s."""

from collections.abc import Iterator

from tolmach.ml.corpora import tags
from tolmach.ml.corpora.formats.reading import Reading, Request
from tolmach.ml.corpora.markup import XML_LANG, Element, children, elements, inherited, line_of, plain_text
from tolmach.ml.corpora.stored import Example, Languages
from tolmach.ml.errors import InputError

_UNITS = {"trans-unit", "segment"}
_Pair = tuple[str, str]


def read(request: Request) -> Reading:
    text, report = request.text(), request.report
    pairs = list(dict.fromkeys(map(_languages, elements(text, _UNITS))))
    report.declared_languages = list(dict.fromkeys(tag for pair in pairs for tag in pair if tag))
    chosen = _choose([pair for pair in pairs if pair[1]] or pairs or [("", "")], request)

    def examples() -> Iterator[Example]:
        for unit in elements(text, _UNITS):
            sources, targets = children(unit, "source"), children(unit, "target")
            if len(pairs) > 1 and any(own not in {"", tag} for own, tag in zip(_languages(unit), chosen, strict=True)):
                report.skip("other_languages")
            elif inherited(unit, "translate") == "no":
                report.skip("not_to_translate")
            elif sources and targets and _is_unfinished(sources[0], targets[0]):
                report.skip("needs_translation")
            elif unit.get("restype") == "x-gettext-domain-header":
                report.skip("header")
            else:
                source, target = ("".join(map(plain_text, side[:1])) for side in (sources, targets))
                yield Example(line_of(unit), source, target)

    return Reading(examples(), declared=Languages(source=chosen[0], target=chosen[1])).facing(request.given)


def _is_unfinished(source: Element, target: Element) -> bool:
    """Also a new one that is a copy, and a paragraph of which only some segments are translated."""
    if (state := target.get("state")) == "needs-translation":
        return True
    done = {
        bool(plain_text(own).strip()) for own in target.iter("{*}mrk") if own.get("mtype") == "seg" and not len(own)
    }
    return len(done) > 1 or (state == "new" and plain_text(source) == plain_text(target))


def _languages(unit: Element) -> _Pair:
    def of(side: str, attribute: str) -> str:
        own = "".join(element.get(XML_LANG, "") for element in children(unit, side)[:1])
        return tags.tidy(inherited(unit, f"{side}-language") or inherited(unit, attribute) or own)

    return of("source", "srcLang"), of("target", "trgLang")


def _choose(pairs: list[_Pair], request: Request) -> _Pair:
    """In XLIFF 1.2, each `file` has its own languages."""
    if len(pairs) == 1:
        return pairs[0]
    given, found = request.given, request.report.declared_languages
    wanted = {tags.matching(tag, found, request.name) for tag in (given.source, given.target) if tag}
    fitting = [pair for pair in pairs if wanted <= set(pair)]
    if len(fitting) > 1:
        fitting = [pair for pair in fitting if tags.fits(pair[0], given.source)]
    if len(fitting) != 1:
        choices = tags.listed(f"{source} to {target}" for source, target in pairs)
        raise InputError(f"{request.name} has {choices}. Give the source and the target language of one.")
    return fitting[0]
