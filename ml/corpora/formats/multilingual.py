"""Files in which each text is labelled with its language."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from tolmach.ml.corpora import tags
from tolmach.ml.corpora.formats.reading import Reading, Request, example
from tolmach.ml.corpora.stored import Example, Languages


class Unit(NamedTuple):
    line: int
    texts: list[tuple[str, str]]  # each with its language


def read_units(request: Request, units: Callable[[], Iterator[Unit]], usual_source: str) -> Reading:
    """The units are read twice: whether `en` may mean `en-GB` depends on all of them."""
    given, found, repeated = request.given, dict[str, None](), False
    wanted = {tags.tidy(given.source), tags.tidy(given.target)}
    for unit in units():
        found |= dict.fromkeys(language for language, _ in unit.texts if language)
        repeated = repeated or len(unit.texts) > 1
        if len(wanted) == 2 and wanted <= found.keys():
            break
    request.report.declared_languages = list(found)
    if len(found) == 1 and repeated and all(tags.fits(tag, *found) for tag in wanted - {""}):
        pair = Languages(source=next(iter(found)), target=next(iter(found)))  # as in spelling correction
    elif found:
        usual = [tag for tag in found if tag == usual_source] or [tag for tag in found if tags.fits(tag, usual_source)]
        pair = tags.choose_pair(given, found, request.name, usual[0] if len(usual) == 1 else "")
    else:
        return Reading(Example(unit.line, "", "") for unit in units())

    def examples() -> Iterator[Example]:
        for line, texts in units():
            source, *rest = [text for language, text in texts if language == pair.source] or [""]
            references = [text for language, text in texts if language == pair.target]
            yield example(line, source, rest if pair.source == pair.target else references)

    return Reading(examples(), bool(pair.target), pair)
