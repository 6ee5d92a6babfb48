"""What a caller may ask about a text, beyond how to search."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import Text
from tolmach.ml.inference.options import SearchOptions

MAX_CONTEXT_CHARACTERS = 10_000

TextFormat = Literal["text", "html", "xml", "markdown"]
SplitMode = Literal["auto", "lines_and_sentences", "sentences", "none"]
TagNames = Annotated[list[Annotated[Text, Field(max_length=255)]], Field(max_length=200)]


class TextOptions(SearchOptions):
    """How texts are read, cut into sentences and searched."""

    format: TextFormat = "text"
    """The markup that the texts have. It is kept, and only the text within it is translated."""
    split: SplitMode = "auto"
    """Where a text is cut for the model. `auto` cuts at sentences, and at each line break that does not merely wrap
    one. In markup, a line break is only a space."""
    ignore_tags: TagNames = Field([])
    """The names of the elements that are left untranslated."""
    splitting_tags: TagNames = Field([])
    """The names of the elements that are translated apart from the text around them."""
    non_splitting_tags: TagNames = Field([])
    """The names of the elements that are part of a sentence, even where there is no text around them."""
    alignments: bool = False
    """Whether to give the words of the source that each word of the translation stands for."""
    context: Annotated[Text, Field(max_length=MAX_CONTEXT_CHARACTERS)] = ""
    """What comes before the texts, or their `msgctxt` or resource key. It is not translated. A memory prefers an
    entry with this context, and a model that has learned the hint `context` reads its last sentence."""
    raw: bool = False
    """Whether each text goes to the model whole and unchanged, and the model's output comes back unchanged."""

    @model_validator(mode="after")
    def _validate_combination(self) -> Self:
        if self.raw and (self.format != "text" or self.alignments):
            raise field_error(
                "A raw text has no format and no alignments. Leave out 'raw', or 'format' and 'alignments'."
            )
        if self.alignments and self.format != "text":
            raise field_error(f"Alignments need the format 'text', not {self.format!r}. Leave out 'alignments'.")
        return self

    def search(self) -> SearchOptions:
        """Return only the options that concern the search."""
        return SearchOptions.model_construct(**{name: getattr(self, name) for name in SearchOptions.model_fields})


@dataclass(frozen=True)
class MessageSyntax:
    """What a resource file says about one of its messages. A text that comes alone has the defaults."""

    formats: frozenset[str] = frozenset()
    """The message's format languages, by gettext's names: `c` for the flag `c-format`, `qt` for `qt-format`."""
    accelerator: Literal["&", "_", "~"] | None = None
    """The mark that the file puts before the letter of a keyboard accelerator."""
    from_program: bool = False
    """Whether it is a program's own message, in which a quoted word such as 'auto' is something to be typed."""
    count: int | None = None
    """For a plural form, a number that takes this form. The model reads it in place of the argument that counts."""
    context: str = ""
    """Its `msgctxt` or resource key. Among a memory's entries for its source, the one with this context wins."""
