"""The requests and answers of language models."""

from pydantic import Field

from tolmach.api.http.schemas import Label, LongText, View
from tolmach.api.translation.schemas import MAX_TEXTS, CheckpointUsed
from tolmach.ml.core.settings import Integer, Number, Settings
from tolmach.ml.inference.translator import TextScore


class TextScoreRequest(Settings):
    """Texts to score, and the language model to score them with."""

    model: Label
    """The language model, as `NAME`, `NAME:VERSION` or `NAME@CHECKPOINT`."""
    text: list[LongText] = Field(min_length=1, max_length=MAX_TEXTS)
    """The texts. Each is scored whole, like one line of the model's corpus."""


class SampleRequest(Settings):
    """How many texts to draw from a language model, and how."""

    model: Label
    """The language model, as `NAME`, `NAME:VERSION` or `NAME@CHECKPOINT`."""
    count: Integer = Field(1, ge=1, le=32)
    """The number of texts to draw."""
    temperature: Number = Field(1, ge=0.01, le=100)
    """The sampling temperature. Below 1, the texts keep closer to the likeliest tokens."""
    top_k: Integer | None = Field(None, ge=1, le=1_000_000)
    """Draw each token only from so many of the likeliest."""
    top_p: Number | None = Field(None, gt=0, le=1)
    """Draw each token only from the likeliest ones that have this much probability together."""
    seed: Integer | None = Field(None, ge=0, lt=2**32)
    """A seed that makes the texts the same each time."""


class LanguageModelUsed(CheckpointUsed):
    """The language model that has answered a request, and its language."""

    language: str


class TextScoreAnswer(LanguageModelUsed):
    """The score of each text, in order."""

    perplexity: float | None
    """The perplexity of all the texts together. Null if the model rules one of them out."""
    scores: list[TextScore]


class SampledText(View):
    """One text that a language model has written."""

    text: str
    score: float
    complete: bool
    """False if the text was cut off at the length of the model's longest texts."""


class SampleAnswer(LanguageModelUsed):
    """The texts that a language model has written."""

    samples: list[SampledText]
