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
# The upper limit is only shown in the schema here. It is checked below, in plainer words.
_ONE_FOR_EACH_TEXT = Field(min_length=1, json_schema_extra={"maxItems": 1 + MAX_REFERENCES})
_WIDTH_AND_HEIGHT = re.compile(r"\s*([0-9]+)\s*(?:[xX\xd7]\s*([0-9]+)\s*)?")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";"}


class ReadingOptions(Settings):
    """How to read the file of a corpus or a glossary. An option that is left out is detected."""

    format: CorpusFormat | None = None
    """The format of the files. `text` is one sentence a line, with a file for each language."""
    encoding: Annotated[Text, Field(max_length=40)] | None = None
    """The encoding of all the files, such as `utf-8` or `windows-1252`."""
    separator: Annotated[Text, Field(min_length=1, max_length=10)] | None = None
    """What stands between the cells of TSV or CSV: the characters themselves, or `tab`, `comma` or `semicolon`."""
    header: bool | None = None
    """Whether a row of a table names its columns."""
    columns: Annotated[list[_Column], _ONE_FOR_EACH_TEXT] | None = None
    """The columns of the source, the target and any further references, as names in the header, keys of JSON, or
    numbers from 1."""
    sheet: _Label | None = None
    """The name of the sheet to read in a workbook."""

    @field_validator("encoding")
    @classmethod
    def _normalize_encoding(cls, encoding: str | None) -> str | None:
        try:
            return codec_name(encoding) if encoding else encoding
        except InputError as error:
            raise field_error(str(error)) from None

    @field_validator("separator")
    @classmethod
    def _normalize_separator(cls, separator: str | None) -> str | None:
        if separator is None:
            return None
        if set(separator) & set('"\r\n'):
            raise field_error("A separator cannot contain a quote mark or a line break.")
        return _SEPARATOR_NAMES.get(separator.lower(), separator)

    @model_validator(mode="after")
    def _check_csv_separator(self) -> Self:
        if self.format == "csv" and len(self.separator or ",") > 1:
            raise field_error("The separator of CSV is one character. For a longer one, give the format tsv.")
        return self


class ImportOptions(ReadingOptions):
    """How to read the files of a corpus. An option that is left out is detected."""

    fields: (
        Annotated[dict[FieldName, _Column], Field(min_length=1, json_schema_extra={"maxProperties": MAX_FIELDS})] | None
    ) = None
    """Further parts of the source, such as a lemma's tags: the column of each, by the name that it is to have."""
    members: Annotated[list[_Label], _ONE_FOR_EACH_TEXT] | None = None
    """The files to read in a zip archive, the source first. For an .npz, the arrays of images and of labels."""
    resize: Annotated[str, Field(max_length=20)] | None = Field(None, coerce_numbers_to_str=True)
    """The width and height that images are scaled and cut to, such as `32x32`. `32` is the same."""
    channels: Channels | None = None
    """Whether images are stored in grey (1) or in colour (3)."""

    @property
    def sides(self) -> tuple[int, int] | None:
        """The width and height that `resize` gives, or None if it gives none."""
        match = _WIDTH_AND_HEIGHT.fullmatch(self.resize or "")
        return (int(match[1]), int(match[2] or match[1])) if match else None

    @field_validator("fields")
    @classmethod
    def _check_num_fields(cls, fields: dict[str, int | str] | None) -> dict[str, int | str] | None:
        if fields and len(fields) > MAX_FIELDS:
            raise field_error(
                f"A corpus has at most {MAX_FIELDS} fields; got {len(fields)}. Join some, or leave some out."
            )
        return fields

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if self.resize is not None and not (self.sides and 0 < min(self.sides) <= max(self.sides) <= MAX_SIDE):
            raise field_error(
                f"Give 'resize' as a width and a height from 1 to {MAX_SIDE}, such as 32x32; got {self.resize!r}."
            )
        if max(len(self.columns or ()), len(self.members or ())) > 1 + MAX_REFERENCES:
            raise field_error(f"A corpus has a source and at most {MAX_REFERENCES} references.")
        return self
