"""What a user may say about the files of a corpus, in place of what would be detected."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import FieldName, Settings, Text
from tolmach.ml.data.files.encodings import codec_name
from tolmach.ml.data.images.shape import MAX_SIDE, Channels

MAX_REFERENCES = 16
MAX_FIELDS = 7
MAX_FILES = 1000  # of a corpus, if each holds both languages

CorpusFormat = Literal["text", "tsv", "csv", "xlsx", "jsonl", "tmx", "xliff", "po", "sgm", "wmt_xml", "images"]
_Label = Annotated[Text, Field(min_length=1, max_length=1000)]
_Column = Annotated[int, Field(ge=1, le=1_000_000, strict=True)] | _Label
_FILES = Field(min_length=1, json_schema_extra={"maxItems": 1 + MAX_REFERENCES})  # checked below, in plainer words
_SIDES = re.compile(r"\s*([0-9]+)\s*(?:[xX\xd7]\s*([0-9]+)\s*)?")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";"}


class ReadingOptions(Settings):
    """How to read the file of a corpus or a glossary. Each is detected if it is left out."""

    format: CorpusFormat | None = None
    """`text` is one sentence a line, with a file for each language."""
    encoding: Annotated[Text, Field(max_length=40)] | None = None
    """Of all the files, such as `utf-8` or `windows-1252`."""
    separator: Annotated[Text, Field(min_length=1, max_length=10)] | None = None
    """Between the cells of TSV or CSV: the characters themselves, or `tab`, `comma` or `semicolon`."""
    header: bool | None = None
    """Whether a row of a table names its columns."""
    columns: Annotated[list[_Column], _FILES] | None = None
    """The source, the target and any further references: names in the header, keys of JSON, or numbers from 1."""
    sheet: _Label | None = None
    """Of a workbook, by name."""

    @field_validator("encoding")
    @classmethod
    def _known(cls, encoding: str | None) -> str | None:
        try:
            return encoding and codec_name(encoding)
        except InputError as error:
            raise field_error(str(error)) from None

    @field_validator("separator")
    @classmethod
    def _by_name(cls, separator: str | None) -> str | None:
        if separator and set(separator) & set('"\r\n'):
            raise field_error("A separator cannot contain a quote mark or a line break.")
        return separator and _SEPARATOR_NAMES.get(separator.lower(), separator)

    @model_validator(mode="after")
    def _separator_fits(self) -> Self:
        if self.format == "csv" and len(self.separator or ",") > 1:
            raise field_error("The separator of CSV is one character. For a longer one, give the format tsv.")
        return self


class ImportOptions(ReadingOptions):
    """Each is detected if it is left out."""

    fields: (
        Annotated[dict[FieldName, _Column], Field(min_length=1, json_schema_extra={"maxProperties": MAX_FIELDS})] | None
    ) = None
    """Further parts of the source, such as a lemma's tags: the column of each, by the name that it is to have."""
    members: Annotated[list[_Label], _FILES] | None = None
    """The files to read in a zip archive, the source first. Of an .npz, the arrays of images and labels."""
    resize: Annotated[str, Field(max_length=20)] | None = Field(None, coerce_numbers_to_str=True)
    """Scales and cuts images to this width and height, such as `32x32`. `32` is the same."""
    channels: Channels | None = None
    """Makes images grey (1) or coloured (3)."""

    @property
    def sides(self) -> tuple[int, int] | None:
        """The width and height of `resize`."""
        found = _SIDES.fullmatch(self.resize or "")
        return (int(found[1]), int(found[2] or found[1])) if found else None

    @field_validator("fields")
    @classmethod
    def _few(cls, fields: dict[str, int | str] | None) -> dict[str, int | str] | None:
        if fields and len(fields) > MAX_FIELDS:
            raise field_error(
                f"A corpus has at most {MAX_FIELDS} fields; got {len(fields)}. Join some, or leave some out."
            )
        return fields

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.resize is not None and not (self.sides and 0 < min(self.sides) <= max(self.sides) <= MAX_SIDE):
            raise field_error(f"Give 'resize' as a width and a height from 1 to {MAX_SIDE}, such as 32x32.")
        if max(len(self.columns or ()), len(self.members or ())) > 1 + MAX_REFERENCES:
            raise field_error(f"A corpus has a source and at most {MAX_REFERENCES} references.")
        return self
