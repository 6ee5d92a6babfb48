"""JSON Lines: an object or an array a line. A list of texts is several references."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from tolmach.ml.corpora.formats import columns
from tolmach.ml.corpora.formats.reading import Reading, Request, example
from tolmach.ml.corpora.formats.tables import SAMPLED_ROWS
from tolmach.ml.corpora.lines import Text
from tolmach.ml.corpora.stored import Example, Languages
from tolmach.ml.errors import InputError

_LANGUAGE_KEYS = {"source": ("source_language", "src_lang"), "target": ("target_language", "tgt_lang")}


def read(request: Request) -> Reading:
    text = request.text()
    sample = list(islice((record for _, record in _records(text) if record), SAMPLED_ROWS))
    stated = _stated(sample[0] if sample else {})
    found = dict.fromkeys(key for record in sample for key in record)
    keys = [key for key in found if not any(key in own for own in _LANGUAGE_KEYS.values())]
    # Few records may have further references, and none of those need be among the first.
    further = ["other_targets"] * ({"source", "target"} == set(keys) and not request.options.columns)
    cells = [["" if record.get(key) is None else str(record[key]) for key in keys] for record in sample]
    chosen = columns.choose(
        request if request.given.source else replace(request, given=stated), keys, cells, max(len(keys), 1)
    )
    source_key, *reference_keys = [keys[n] if keys else "" for n in chosen.positions] + further

    def examples() -> Iterator[Example]:
        for line, record in _records(text):
            if record and not _stated(record).same_as(stated):
                raise InputError(
                    f"Line {line:,} of {text.name} has other languages than the first. Give a file for each pair."
                )
            # If the file is read the other way round, its first reference is the source.
            source, *_ = _texts(record, source_key, line, text.name) or [""]
            references = [own for key in reference_keys for own in _texts(record, key, line, text.name)]
            yield example(line, source, references)

    if not (stated.source or stated.target) or request.options.columns or chosen.declared.target:
        return Reading(examples(), bool(reference_keys), chosen.declared)
    request.report.declared_languages = list(filter(None, [stated.source, stated.target]))
    return Reading(examples(), bool(reference_keys), stated).facing(request.given)


def _stated(record: dict[str, Any]) -> Languages:
    sides = {side: next((str(record[k]) for k in keys if record.get(k)), "") for side, keys in _LANGUAGE_KEYS.items()}
    return Languages(**sides)


def _records(text: Text) -> Iterator[tuple[int, dict[str, Any]]]:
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
        # As Hugging Face's data sets have it.
        yield number, record["translation"] if isinstance(record.get("translation"), dict) else record


def _texts(record: dict[str, Any], key: str, line: int, name: str) -> list[str]:
    value = record.get(key)
    texts = [own for own in (value if isinstance(value, list) else [value]) if own is not None]
    if not all(isinstance(own, str) for own in texts):
        raise InputError(f"In line {line:,} of {name}, {key!r} is not text. Mend it, or give other `columns`.")
    return texts
