"""Which columns of a table, or keys of a record, hold the source and its references."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.files.lines import composed
from tolmach.ml.data.formats import language_names
from tolmach.ml.data.formats.base import ReadRequest, require_turnable
from tolmach.ml.data.formats.tables.fields import field_columns
from tolmach.ml.data.formats.tables.headings import Heading, headings


@dataclass(frozen=True)
class Columns:
    positions: list[int]  # the source, then the references
    declared: LanguagePair
    fields: dict[str, int]  # the position of each further source field


def choose(request: ReadRequest, names: Sequence[str] | None, sample: Sequence[Sequence[str]], width: int) -> Columns:
    """`names` is the header, if there is one, and `sample` has the first rows under it."""
    width = max(width, len(names or ()))
    fields = {
        name: _position(column, names or (), width, request.name)
        for name, column in field_columns(request, names or ()).items()
    }
    taken = fields.values()
    found = headings(["" if n in taken else name for n, name in enumerate(names or ())], request.given)
    found += [Heading()] * (width - len(found))
    request.report.declared_languages = list(dict.fromkeys(own.language for own in found if own.language))
    if request.options.columns:
        positions = [_position(column, names or (), len(found), request.name) for column in request.options.columns]
    else:
        positions = _by_headings(found, request, fields) or _by_content(names, sample, found, request, taken)
    _check_fields(fields, positions, request.name)
    request.report.fields = list(fields)
    labels = [*(names or ()), *[""] * len(found)]
    request.report.columns = [labels[n].strip() or str(n + 1) for n in positions]
    source, target, *_ = [*(found[n].language for n in positions), ""]
    return Columns(positions, LanguagePair(source=source, target=target), fields)


def _check_fields(fields: Mapping[str, int], positions: Sequence[int], file: str) -> None:
    if fields and len(positions) < 2:
        raise InputError(
            f"Beside its fields, {file} is read as one column, and monolingual text cannot have fields. "
            "Give a source and a target in `columns`, or leave `fields` out."
        )
    uses = dict(zip(positions, ["the source", "the target", *["a reference"] * len(positions)], strict=False))
    for name, n in fields.items():
        if n in uses:
            raise InputError(
                f"Column {n + 1} of {file} is both {uses[n]} and the field {name!r}. Give each a column of its own."
            )
        uses[n] = f"the field {name!r}"


def _position(column: int | str, names: Sequence[str], width: int, file: str) -> int:
    wanted = composed(str(column)).strip().casefold()
    named = [n for n, name in enumerate(names) if composed(name).strip().casefold() == wanted]
    if named and isinstance(column, str):
        return named[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= width:
        return int(wanted) - 1
    choices = f"one of {language_names.listed(repr(name) for name in names if name)}, or " if names else ""
    raise InputError(f"{file} has no column {column!r}. Give {choices}a number from 1 to {width}.")


def _by_headings(found: list[Heading], request: ReadRequest, fields: Collection[str]) -> list[int]:
    def having(*roles: str) -> list[int]:
        return [n for n, own in enumerate(found) if own.role in roles]

    languages, sources = request.report.declared_languages, having("source")
    targets = having("target") + having("reference")
    # Beside two columns that name languages, a bare `Source` is where the sentence was found.
    cited = len(languages) >= 2 and not any(found[n].language for n in sources + targets)
    if not cited and len(sources) == 1 and targets and len({found[n].language for n in targets} - {""}) <= 1:
        declared = LanguagePair(source=found[sources[0]].language, target=found[targets[0]].language)
        if not language_names.is_reversed(request.given, declared):
            return sources + targets
        require_turnable(fields)
        return [targets[0], *sources]
    if len(languages) < 2:
        return []
    try:
        pair = language_names.choose_pair(
            request.given, languages, request.name, found[sources[0]].language if sources else ""
        )
    except InputError as error:
        raise InputError(f"{error} Or give `columns`, or `header: false` if that row is text.") from None
    source = next(n for n, own in enumerate(found) if own.language == pair.source)
    references = [n for n, own in enumerate(found) if own.language == pair.target]
    bare = [] if cited and sources else [n for n in having("reference") if not found[n].language]
    if bare:
        request.report.warnings.append(
            f"Column {bare[0] + 1} was taken for further translations. If it is something else, give `columns`."
        )
    return [source, *references, *bare]


def _by_content(
    names: Sequence[str] | None,
    sample: Sequence[Sequence[str]],
    found: list[Heading],
    request: ReadRequest,
    taken: Collection[int],
) -> list[int]:
    """The columns with text, unless there are more than two. Row numbers and scores are not text."""
    free = [n for n in range(len(found)) if n not in taken]
    cells = {n: [row[n] for row in sample if n < len(row) and row[n].strip()] for n in free}
    filled = [n for n in cells if cells[n] or any(found[n])]  # under a telling heading, text may come further down
    worded = [n for n in filled if any(found[n]) or any(character.isalpha() for cell in cells[n] for character in cell)]
    for positions in (filled, worded):
        if len(positions) == 2:
            declared = LanguagePair(source=found[positions[0]].language, target=found[positions[1]].language)
            return positions[::-1] if language_names.is_reversed(request.given, declared) else positions
    if len(filled) < 2:
        return filled or [0]
    labels = [*(names or ()), *[""] * len(found)]
    choices = language_names.listed(f"{n + 1} ({labels[n] or cells[n][0]!r:.40})" for n in filled)
    raise InputError(f"{request.name} has the columns {choices}. Say in `columns` which are the source and the target.")
