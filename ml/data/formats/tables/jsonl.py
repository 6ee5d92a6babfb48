"""JSON Lines: an object or an array a line, whose keys are read as a table's headings. A list is several references."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, islice
from typing import Any

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.files.lines import TextReader
from tolmach.ml.data.formats.base import ParsedCorpus, ReadRequest, example_with_references
from tolmach.ml.data.formats.tables.columns import choose_columns
from tolmach.ml.data.formats.tables.headings import FIELD_PREFIX
from tolmach.ml.data.formats.tables.rows import SAMPLED_ROWS, ParsedTable, Row

_SOURCE_LANGUAGE_KEYS = ("source_language", "src_lang")
_TARGET_LANGUAGE_KEYS = ("target_language", "tgt_lang")

_Record = dict[str, Any]


def read_jsonl(request: ReadRequest) -> ParsedCorpus:
    """Read the records of a file as examples. The first ones show which keys hold the texts."""
    file, options, report = request.decoded(), request.options, request.report
    requested_field_keys = {str(column).strip().casefold() for column in (options.fields or {}).values()}
    sample = list(islice((record for _, record in _records(file, requested_field_keys) if record), SAMPLED_ROWS))
    stated = _stated_languages(sample[0] if sample else {})
    sampled_keys = dict.fromkeys(chain.from_iterable(sample))
    keys = [key for key in sampled_keys if key not in _SOURCE_LANGUAGE_KEYS + _TARGET_LANGUAGE_KEYS]
    with_languages = request if request.languages.source else replace(request, languages=stated)
    columns = choose_columns(with_languages, keys, [_as_cells(record, keys) for record in sample], max(len(keys), 1))

    keys = keys or [""]
    field_keys = {name: keys[position] for name, position in columns.fields.items()}
    source_key, *reference_keys = [keys[position] for position in columns.positions]
    side_keys = {key for key in keys if key not in field_keys.values() and not key.startswith(FIELD_PREFIX)}
    if side_keys == {"source", "target"} and not options.columns:
        # Few records of an export may have further references, and none of those need be among the first.
        reference_keys.append("other_targets")

    def examples() -> Iterator[Example]:
        for line, record in _records(file, requested_field_keys):
            if record:
                _require_languages(record, stated, line, file.name)
            if not (options.columns or options.fields):
                _refuse_late_fields(record, sampled_keys, line, file.name)
            # If the file is read the other way round, its first reference is the source.
            source, *_ = _texts(record, source_key, line, file.name) or [""]
            references = [text for key in reference_keys for text in _texts(record, key, line, file.name)]
            fields = {name: _field_text(record, key, line, file.name) for name, key in field_keys.items()}
            if record and source_key not in record:
                report.skip("without_source", line)
            elif record and reference_keys and record.keys().isdisjoint(reference_keys):
                report.skip("without_target", line)
            else:
                yield example_with_references(line, source, references)._replace(fields=fields)

    @cache
    def all_keys() -> list[str]:
        """Return the keys of all records, of which the first may lack some."""
        every_key = (key for _, record in _records(file, requested_field_keys) for key in record)
        return list(dict.fromkeys(chain(keys, every_key)))

    def cells(positions: Sequence[int]) -> Iterator[Row]:
        chosen = [all_keys()[position] for position in positions]
        for line, record in _records(file, requested_field_keys):
            values = record | {key: str(record[key]) for key in chosen if isinstance(record.get(key), bool)}
            yield Row(line, ["\n".join(_texts(values, key, line, file.name)) for key in chosen])

    parsed = ParsedTable(
        examples(),
        bool(reference_keys),
        columns.declared,
        fields=list(field_keys),
        positions=columns.positions,
        headings=all_keys,
        cells=cells,
    )
    if not (stated.source or stated.target) or options.columns or columns.declared.target:
        return parsed
    report.declared_languages = list(filter(None, [stated.source, stated.target]))
    return replace(parsed, declared=stated).with_direction(request.languages)


def _records(file: TextReader, field_keys: Collection[str]) -> Iterator[tuple[int, _Record]]:
    """Yield each line's number and its flat record. A blank line's is empty, and an array's keys count from 1."""
    for number, line in enumerate(file.lines(), 1):
        try:  # A number stays as it is spelled.
            record = json.loads(line.strip() or "{}", parse_int=str, parse_float=str, strict=False)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "it is nested too deeply")
            raise InputError(
                f"Line {number:,} of {file.name} is not JSON ({cause}). Put one whole object on each line."
            ) from None
        if isinstance(record, list):
            record = {str(position): value for position, value in enumerate(record, 1)}
        if not isinstance(record, dict):
            raise InputError(f"Line {number:,} of {file.name} is not a JSON object. Put one object on each line.")
        yield number, _flatten(record, field_keys)


def _flatten(record: _Record, field_keys: Collection[str]) -> _Record:
    """Bring up the texts that are nested in a record. `field_keys` are those that the user has asked for as fields."""
    translation = record.get("translation")
    if isinstance(translation, dict):  # as Hugging Face's data sets have it
        return translation | {key: value for key, value in record.items() if key.casefold() in field_keys}
    if "source" in record and isinstance(record.get("fields"), dict):  # as an export has it
        flat = {key: value for key, value in record.items() if key != "fields"}
        for name, value in record["fields"].items():
            flat[name if name in field_keys else FIELD_PREFIX + name] = value
        return flat
    return record


def _as_cells(record: _Record, keys: list[str]) -> list[str]:
    return ["" if record.get(key) is None else str(record[key]) for key in keys]


def _stated_languages(record: _Record) -> LanguagePair:
    """Return the languages that a record gives under keys such as `source_language`."""

    def first_value(keys: tuple[str, ...]) -> str:
        return next((str(record[key]) for key in keys if record.get(key)), "")

    return LanguagePair(source=first_value(_SOURCE_LANGUAGE_KEYS), target=first_value(_TARGET_LANGUAGE_KEYS))


def _require_languages(record: _Record, first_languages: LanguagePair, line: int, file_name: str) -> None:
    languages = _stated_languages(record)
    if not (languages.same_as(first_languages) or languages.fits(first_languages)):
        raise InputError(f"Line {line:,} of {file_name} has other languages than the first. Give a file for each pair.")


def _refuse_late_fields(record: _Record, sampled_keys: Collection[str], line: int, file_name: str) -> None:
    """Raise `InputError` for a field that the first records lack, and that would otherwise be lost in silence."""
    for key in record:
        if key not in sampled_keys and key.startswith(FIELD_PREFIX):
            raise InputError(
                f"Line {line:,} of {file_name} has the field {key.removeprefix(FIELD_PREFIX)!r:.80}, which the first "
                "lines lack. Put it into the first line too, if only as an empty text."
            )


def _field_text(record: _Record, key: str, line: int, file_name: str) -> str:
    value = record.get(key)
    if not isinstance(value, str | None):
        raise InputError(f"In line {line:,} of {file_name}, {key!r} is not one text. Mend it, or give other `fields`.")
    return value or ""


def _texts(record: _Record, key: str, line: int, file_name: str) -> list[str]:
    """Return the text under a key, or all those of its list. Nulls are left out."""
    value = record.get(key)
    values = value if isinstance(value, list) else [value]
    texts = [text for text in values if text is not None]
    if not all(isinstance(text, str) for text in texts):
        raise InputError(f"In line {line:,} of {file_name}, {key!r} is not text. Mend it, or give other `columns`.")
    return texts
