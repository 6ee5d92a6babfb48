"""Which columns of a table, or keys of a record, hold the source, its further fields and its references."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from pydantic import ValidationError

from tolmach.ml.core.errors import InputError, join_choices
from tolmach.ml.core.field_errors import explain
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora.options import ImportOptions
from tolmach.ml.data.files.lines import composed
from tolmach.ml.data.formats.base import ReadRequest, require_reversible
from tolmach.ml.data.formats.language_names import choose_pair, is_reversed
from tolmach.ml.data.formats.tables.headings import FIELD_PREFIX, Heading, parse_headings

_FIELDS_ADVICE = "Or say in `fields` or `columns` what to read."


@dataclass(frozen=True)
class Columns:
    """Where a table has its texts, counted from 0, and the languages that its header gives them."""

    positions: list[int]  # the source, then the references
    declared: LanguagePair
    fields: dict[str, int]  # the position of each further source field


def choose_columns(
    request: ReadRequest, header: Sequence[str] | None, sample: Sequence[Sequence[str]], width: int
) -> Columns:
    """Choose the columns to read: as the user says, else by their headings, else by which of them have text.

    `sample` has the first rows under the header. The choice goes into the request's report.
    """
    header, report = header or (), request.report
    width = max(width, len(header))
    fields = {
        name: _find_column(column, header, width, request.name)
        for name, column in _field_columns(request, header).items()
    }
    field_positions = fields.values()
    without_fields = ["" if position in field_positions else cell for position, cell in enumerate(header)]
    headings = parse_headings(without_fields, request.languages)
    headings += [Heading()] * (width - len(headings))
    labels = [*header, *[""] * (width - len(header))]
    report.declared_languages = list(dict.fromkeys(heading.language for heading in headings if heading.language))

    if request.options.columns:
        positions = [_find_column(column, header, width, request.name) for column in request.options.columns]
    else:
        positions = _choose_by_headings(request, headings, fields)
        positions = positions or _choose_by_content(request, headings, labels, sample, field_positions)
    _check_fields(fields, positions, request.name)

    report.fields = list(fields)
    report.columns = [labels[position].strip() or str(position + 1) for position in positions]
    source, target, *_ = [*(headings[position].language for position in positions), ""]
    return Columns(positions, LanguagePair(source=source, target=target), fields)


def numbered_field_positions(options: ImportOptions) -> set[int]:
    """Return the columns, from 0, of the source fields that the user has given by number, which need no header."""
    return {int(column) - 1 for column in (options.fields or {}).values() if str(column).strip().isdecimal()}


def _field_columns(request: ReadRequest, header: Sequence[str]) -> Mapping[str, int | str]:
    """Return the column of each further source field, as the user has named them or else as the header does."""
    if request.options.fields or request.options.columns:
        return request.options.fields or {}
    declared: dict[str, int | str] = {}
    for number, heading in enumerate(header, 1):
        if heading.startswith(FIELD_PREFIX):
            name = heading.removeprefix(FIELD_PREFIX).strip()
            if name in declared:
                raise InputError(f"{request.name} has the field {name!r:.80} twice. Rename one. {_FIELDS_ADVICE}")
            declared[name] = number
    try:  # under the same rules as a user's
        return ImportOptions(fields=declared or None).fields or {}
    except ValidationError as error:
        raise InputError(f"{request.name} declares fields. {explain(error.errors()[0])} {_FIELDS_ADVICE}") from None


def _check_fields(fields: Mapping[str, int], positions: Sequence[int], file_name: str) -> None:
    """Raise `InputError` for fields of monolingual text, or for a field whose column has another use."""
    if fields and len(positions) < 2:
        raise InputError(
            f"Beside its fields, {file_name} is read as one column, and monolingual text cannot have fields. "
            "Give a source and a target in `columns`, or leave `fields` out."
        )
    uses = dict(zip(positions, ["the source", "the target", *["a reference"] * len(positions)], strict=False))
    for name, position in fields.items():
        if position in uses:
            raise InputError(
                f"Column {position + 1} of {file_name} is both {uses[position]} and the field {name!r}. "
                "Give each a column of its own."
            )
        uses[position] = f"the field {name!r}"


def _find_column(column: int | str, header: Sequence[str], width: int, file_name: str) -> int:
    """Return the position of a column that the user has given by its heading, or by its number from 1."""
    key = composed(str(column)).strip().casefold()
    if isinstance(column, str):
        for position, cell in enumerate(header):
            if composed(cell).strip().casefold() == key:
                return position
    if key.isdecimal() and 1 <= int(key) <= width:
        return int(key) - 1
    choices = f"one of {join_choices(repr(cell) for cell in header if cell)}, or " if header else ""
    raise InputError(f"{file_name} has no column {column!r}. Give {choices}a number from 1 to {width}.")


def _choose_by_headings(request: ReadRequest, headings: list[Heading], fields: Collection[str]) -> list[int]:
    """Return the positions of the source and its references by the roles or the languages, or nothing if unclear."""

    def with_role(role: str) -> list[int]:
        return [position for position, heading in enumerate(headings) if heading.role == role]

    def in_language(language: str) -> list[int]:
        return [position for position, heading in enumerate(headings) if heading.language == language]

    languages = request.report.declared_languages
    sources = with_role("source")
    targets = with_role("target") + with_role("reference")
    target_languages = {headings[position].language for position in targets} - {""}
    # Beside two columns that name languages, a bare `Source` is where the sentence was found.
    roles_are_citations = len(languages) >= 2 and not any(headings[position].language for position in sources + targets)
    if not roles_are_citations and len(sources) == 1 and targets and len(target_languages) <= 1:
        declared = LanguagePair(source=headings[sources[0]].language, target=headings[targets[0]].language)
        if not is_reversed(request.languages, declared):
            return sources + targets
        require_reversible(fields)
        return [targets[0], *sources]

    if len(languages) < 2:
        return []
    usual_source = headings[sources[0]].language if sources else ""
    try:
        pair = choose_pair(request.languages, languages, request.name, usual_source)
    except InputError as error:
        raise InputError(f"{error} Or give `columns`, or `header: false` if that row is text.") from None
    further_references = [position for position in with_role("reference") if not headings[position].language]
    if roles_are_citations and sources:
        further_references = []
    if further_references:
        request.report.warnings.append(
            f"Column {further_references[0] + 1} was taken for further translations. If it is something else, "
            "give `columns`."
        )
    return [in_language(pair.source)[0], *in_language(pair.target), *further_references]


def _choose_by_content(
    request: ReadRequest,
    headings: list[Heading],
    labels: Sequence[str],
    sample: Sequence[Sequence[str]],
    field_positions: Collection[int],
) -> list[int]:
    """Return the columns that have text. Row numbers and scores are not text. Raise `InputError` for more than two."""
    cells: dict[int, list[str]] = {}
    for position in range(len(headings)):
        if position not in field_positions:
            cells[position] = [row[position] for row in sample if position < len(row) and row[position].strip()]
    # Under a heading that means something, text may come further down.
    filled = [position for position in cells if headings[position] or cells[position]]
    worded = [position for position in filled if headings[position] or any(map(str.isalpha, "".join(cells[position])))]
    for positions in (filled, worded):
        if len(positions) == 2:
            declared = LanguagePair(source=headings[positions[0]].language, target=headings[positions[1]].language)
            return positions[::-1] if is_reversed(request.languages, declared) else positions
    if len(filled) < 2:
        return filled or [0]
    choices = join_choices(f"{position + 1} ({labels[position] or cells[position][0]!r:.40})" for position in filled)
    raise InputError(f"{request.name} has the columns {choices}. Say in `columns` which are the source and the target.")
