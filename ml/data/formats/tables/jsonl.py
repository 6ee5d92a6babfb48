"""JSON Lines: an object or an array a line. A list of texts is several references."""

import json
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.files.lines import DecodedFile
from tolmach.ml.data.formats.base import ParsedCorpus, ReadRequest, example
from tolmach.ml.data.formats.tables import columns
from tolmach.ml.data.formats.tables.formulas import FIELD_PREFIX
from tolmach.ml.data.formats.tables.rows import SAMPLED_ROWS

_LANGUAGE_KEYS = {"source": ("source_language", "src_lang"), "target": ("target_language", "tgt_lang")}


def read(request: ReadRequest) -> ParsedCorpus:
    text, options = request.text(), request.options
    asked_for = {str(column).strip().casefold() for column in (options.fields or {}).values()}
    sample = list(islice((record for _, record in _records(text, asked_for) if record), SAMPLED_ROWS))
    stated = _stated(sample[0] if sample else {})
    found = dict.fromkeys(key for record in sample for key in record)
    keys = [key for key in found if not any(key in own for own in _LANGUAGE_KEYS.values())]
    cells = [["" if record.get(key) is None else str(record[key]) for key in keys] for record in sample]
    chosen = columns.choose(
        request if request.given.source else replace(request, given=stated), keys, cells, max(len(keys), 1)
    )
    field_keys = {name: keys[n] if keys else "" for name, n in chosen.fields.items()}
    sides = {key for key in keys if key not in field_keys.values() and not key.startswith(FIELD_PREFIX)}
    # Few records may have further references, and none of those need be among the first.
    further = ["other_targets"] * (sides == {"source", "target"} and not options.columns)
    source_key, *reference_keys = [keys[n] if keys else "" for n in chosen.positions] + further

    def examples() -> Iterator[Example]:
        for line, record in _records(text, asked_for):
            if record and not ((own := _stated(record)).same_as(stated) or own.fits(stated)):
                raise InputError(
                    f"Line {line:,} of {text.name} has other languages than the first. Give a file for each pair."
                )
            if not (options.columns or options.fields):
                _refuse_late_fields(record, found, line, text.name)
            # If the file is read the other way round, its first reference is the source.
            source, *_ = _texts(record, source_key, line, text.name) or [""]
            references = [own for key in reference_keys for own in _texts(record, key, line, text.name)]
            fields = {name: _field(record, key, line, text.name) for name, key in field_keys.items()}
            if record and source_key not in record:
                request.report.skip("without_source", line)
            elif record and reference_keys and record.keys().isdisjoint(reference_keys):
                request.report.skip("without_target", line)
            else:
                yield example(line, source, references)._replace(fields=fields)

    reading = ParsedCorpus(examples(), bool(reference_keys), chosen.declared, fields=list(field_keys))
    if not (stated.source or stated.target) or options.columns or chosen.declared.target:
        return reading
    request.report.declared_languages = list(filter(None, [stated.source, stated.target]))
    return replace(reading, declared=stated).with_direction(request.given)


def _stated(record: dict[str, Any]) -> LanguagePair:
    sides = {side: next((str(record[k]) for k in keys if record.get(k)), "") for side, keys in _LANGUAGE_KEYS.items()}
    return LanguagePair(**sides)


def _records(text: DecodedFile, field_keys: Collection[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(text.lines(), 1):
        try:  # A number stays as it is spelled.
            record = json.loads(line.strip() or "{}", parse_int=str, parse_float=str, strict=False)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "it is nested too deeply")
            raise InputError(
                f"Line {number:,} of {text.name} is not JSON ({cause}). Put one whole object on each line."
            ) from None
        if isinstance(record, list):
            record = {str(n): value for n, value in enumerate(record, 1)}
        if not isinstance(record, dict):
            raise InputError(f"Line {number:,} of {text.name} is not a JSON object. Put one object on each line.")
        yield number, _flat(record, field_keys)


def _flat(record: dict[str, Any], field_keys: Collection[str]) -> dict[str, Any]:
    if isinstance(pair := record.get("translation"), dict):  # as Hugging Face's data sets have it
        return pair | {key: value for key, value in record.items() if key.casefold() in field_keys}
    if "source" in record and isinstance(record.get("fields"), dict):  # as an export has it
        fields = {FIELD_PREFIX * (name not in field_keys) + name: value for name, value in record["fields"].items()}
        return {key: value for key, value in record.items() if key != "fields"} | fields
    return record


def _refuse_late_fields(record: dict[str, Any], known: Collection[str], line: int, name: str) -> None:
    for key in record:
        if key not in known and key.startswith(FIELD_PREFIX):
            raise InputError(
                f"Line {line:,} of {name} has the field {key.removeprefix(FIELD_PREFIX)!r:.80}, which the first lines "
                "lack. Put it into the first line too, if only as an empty text."
            )


def _field(record: dict[str, Any], key: str, line: int, name: str) -> str:
    value = record.get(key)
    if not isinstance(value, str | None):
        raise InputError(f"In line {line:,} of {name}, {key!r} is not one text. Mend it, or give other `fields`.")
    return value or ""


def _texts(record: dict[str, Any], key: str, line: int, name: str) -> list[str]:
    value = record.get(key)
    texts = [own for own in (value if isinstance(value, list) else [value]) if own is not None]
    if not all(isinstance(own, str) for own in texts):
        raise InputError(f"In line {line:,} of {name}, {key!r} is not text. Mend it, or give other `columns`.")
    return texts
