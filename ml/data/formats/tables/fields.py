"""Which columns are asked for as further source fields: by the user, or else by the file."""

from collections.abc import Mapping, Sequence

from pydantic import ValidationError

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import explain
from tolmach.ml.data.corpora.options import ImportOptions
from tolmach.ml.data.formats.base import ReadRequest
from tolmach.ml.data.formats.tables.formulas import FIELD_PREFIX

_WAY_OUT = "Or say in `fields` or `columns` what to read."


def field_columns(request: ReadRequest, header: Sequence[str]) -> Mapping[str, int | str]:
    if request.options.fields or request.options.columns:
        return request.options.fields or {}
    declared: dict[str, int | str] = {}
    for number, heading in enumerate(header, 1):
        if heading.startswith(FIELD_PREFIX):
            if (name := heading.removeprefix(FIELD_PREFIX).strip()) in declared:
                raise InputError(f"{request.name} has the field {name!r:.80} twice. Rename one. {_WAY_OUT}")
            declared[name] = number
    try:
        return ImportOptions(fields=declared or None).fields or {}
    except ValidationError as error:
        raise InputError(f"{request.name} declares fields. {explain(error.errors()[0])} {_WAY_OUT}") from None


def numbered_fields(options: ImportOptions) -> set[int]:
    """The positions that are known before there is a header."""
    return {int(column) - 1 for column in (options.fields or {}).values() if str(column).strip().isdecimal()}
