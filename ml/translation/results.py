"""What the pipeline answers for each text."""

from typing import Self

from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.inference.translator import TextHypothesis
from tolmach.ml.translation.warnings import TranslationWarning


class Alternative(BaseModel):
    text: str
    score: float


class Alignment(BaseModel):
    """Two words, each by its start and end in its text, counted in code points."""

    source: tuple[int, int]
    target: tuple[int, int]


class Translation(Alternative):
    confidence: float
    alternatives: list[Alternative]  # the rest of the n best
    warnings: list[str]
    """The messages of `warning_details`, each once."""
    warning_details: list[TranslationWarning]
    alignments: list[Alignment] | None = None
    token_ids: SkipJsonSchema[list[tuple[list[int], list[int]]]] = Field([], exclude=True)
    """For each sentence, the tokens that the model read and those that it wrote."""
    num_terms: SkipJsonSchema[int] = Field(0, exclude=True)
    """How often the source has a term of the glossary."""

    @classmethod
    def of_raw(cls, text: str, ids: list[int], hypotheses: list[TextHypothesis], options: SearchOptions) -> Self:
        """Return the model's own output for a text that went to it whole."""
        best, scores = hypotheses[0], dict[str, float]()
        for hypothesis in hypotheses:  # other tokens may spell the same text
            scores.setdefault(hypothesis.text, hypothesis.score)
        warnings = [] if best.complete else [TranslationWarning.of("incomplete", 0, len(text), text)]
        return cls(
            text=best.text,
            score=best.score,
            confidence=options.confidence([best.candidate] if best.candidate else []),
            alternatives=[Alternative(text=other, score=score) for other, score in list(scores.items())[1:]],
            warnings=[warning.message for warning in warnings],
            warning_details=warnings,
            token_ids=[(ids, best.candidate.ids)] if best.candidate else [],
        )
