"""What a caller may ask about a text, beyond how to search."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import Text
from tolmach.ml.inference.options import SearchOptions

TextFormat = Literal["text", "html", "xml", "markdown"]
SplitMode = Literal["auto", "lines_and_sentences", "sentences", "none"]
TagNames = Annotated[list[Annotated[Text, Field(max_length=255)]], Field(max_length=200)]


class TextOptions(SearchOptions):
    format: TextFormat = "text"
    split: SplitMode = "auto"
    """Where a text is cut for the model. `auto` cuts at sentences, and at each line break that does not merely wrap
    one. In markup, a line break is only a space."""
    ignore_tags: TagNames = Field([])
    """Elements that are left as they are."""
    splitting_tags: TagNames = Field([])
    """Elements that are translated apart from the text around them."""
    non_splitting_tags: TagNames = Field([])
    """Elements that are part of a sentence, even where there is no text around them."""
    alignments: bool = False
    """Whether to give the words of the source that each word of the translation stands for."""
    raw: bool = False
    """Each text goes to the model whole and as it is, and its output comes back likewise."""

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.raw and (self.format != "text" or self.alignments):
            raise field_error("A raw text has no format and no alignments. Leave 'raw' out, or the other.")
        if self.alignments and self.format != "text":
            raise field_error("Alignments are for the format 'text'. Leave one of the two out.")
        return self

    def search(self) -> SearchOptions:
        return SearchOptions.model_construct(**{name: getattr(self, name) for name in SearchOptions.model_fields})


@dataclass(frozen=True)
class MessageSyntax:
    """What a resource file says about one of its messages. A text that comes alone has the defaults."""

    formats: frozenset[str] = frozenset()
    """The format languages of the message, by gettext's names: `c` for the flag `c-format`, `qt` for `qt-format`."""
    accelerator: Literal["&", "_", "~"] | None = None
    """The mark that the file puts before the letter of a keyboard accelerator."""
    from_program: bool = False
    """It is a program's own message, in which a quoted word such as 'auto' is something that users must type."""
    count: int | None = None
    """For a plural form, a number that takes this form. The model reads it in place of the argument that counts."""
