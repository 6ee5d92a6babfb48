"""The requests and answers of translating, scoring and mapping attention."""

from typing import Annotated, Any, Self

from pydantic import Field

from tolmach.api.http.schemas import Label, LongText, View
from tolmach.api.memories.access import visible_matches
from tolmach.api.memories.selection import NO_MEMORY
from tolmach.api.translation.results import TranslatedRequest
from tolmach.api.translation.selection import ModelChoice, Selection, ServedPair
from tolmach.ml.core.settings import FieldName, Language, Number, Settings
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.inference.translator import TextScore
from tolmach.ml.serving import attention_maps
from tolmach.ml.translation.options import TextOptions
from tolmach.ml.translation.results import Translation
from tolmach.store.models.models import ResolvedModel
from tolmach.store.tables import Key

MAX_TEXTS = 2000  # in one request

SourceFields = Annotated[dict[FieldName, LongText], Field(max_length=7)]


class Rerank(Settings):
    """A language model that helps to choose among the translations which a search has found."""

    model: Label
    """A language model of the target language."""
    weight: Number = Field(ge=0, le=100)
    """The weight of its log-probability per token, beside the translation's score. An `evaluate` job can tune it."""


class TranslateRequest(ModelChoice, TextOptions):
    """Texts to translate, the model to translate them with, and how."""

    text: list[LongText] = Field(max_length=MAX_TEXTS)
    """The texts: words, sentences, paragraphs or pages."""
    fields: list[SourceFields] = Field([], max_length=MAX_TEXTS)
    """For a model that reads several source fields: each text's further fields, by name."""
    rerank: Rerank | None = None
    """A language model that helps to choose among the beam's translations."""


class TextPair(Settings):
    """A source text and a translation of it."""

    source: LongText
    """The source text."""
    target: LongText
    """Any translation of the source, whether or not it is the model's."""
    fields: SourceFields = Field({})
    """The further source fields, if the model reads any."""

    @property
    def example(self) -> Example:
        """The pair as an example of a corpus, which is what a model scores."""
        return Example(0, self.source, self.target, fields=self.fields)

    @property
    def num_characters(self) -> int:
        """The characters that the pair is charged for."""
        return sum(map(len, [self.source, self.target, *self.fields.values()]))


class ScoreRequest(ModelChoice):
    """Translations to score, and the model to score them with."""

    pairs: list[TextPair] = Field(max_length=MAX_TEXTS)
    """The sources, each with its translation."""


class AttentionRequest(TextOptions):
    """A text whose translation is to be mapped to its source, and the model to do that."""

    model: Label
    """The model: `news` for its served version, `news:3` for that version, or `news@ID` for one checkpoint."""
    source: LongText
    """The source text."""
    target: LongText | None = None
    """A translation to force on the model. If it is left out, the translation that would be served is mapped."""
    fields: SourceFields = Field({})
    """The further source fields, if the model reads any."""
    source_language: Language | None = None
    """The source language, to choose among a multilingual model's pairs."""
    target_language: Language | None = None
    """The target language, to choose among a multilingual model's pairs."""
    glossary: Label | None = None
    """A glossary's id or name."""
    rerank: Rerank | None = None
    """A language model that helps to choose among the beam's translations."""
    sentence: int | None = Field(None, ge=1, le=attention_maps.MAX_CHARACTERS)
    """The number of the only sentence to map, counted from 1. If it is left out, all are mapped."""

    @property
    def choice(self) -> ModelChoice:
        """The model, the languages and the glossary, under the names that other requests give them.

        There is no memory, whose exact matches no model has written.
        """
        return ModelChoice(
            model=self.model,
            source=self.source_language,
            target=self.target_language,
            glossary=self.glossary,
            memory=NO_MEMORY,
        )

    @property
    def num_characters(self) -> int:
        """The characters that the request is charged for."""
        return sum(map(len, [self.source, self.target or "", *self.fields.values()]))


class CheckpointUsed(View):
    """The model that has answered a request, down to its checkpoint."""

    model: str
    version: int
    checkpoint: str


def checkpoint_fields(model: ResolvedModel) -> dict[str, Any]:
    """Return the fields of `CheckpointUsed` for this model."""
    return {"model": model.name, "version": model.version.number, "checkpoint": model.checkpoint.id}


class ModelUsed(CheckpointUsed):
    """The translation model that has answered a request, and the languages that it has read and written."""

    source: str
    target: str


def model_fields_of(selection: Selection) -> dict[str, Any]:
    """Return the fields of `ModelUsed` for this selection."""
    languages = selection.languages
    return checkpoint_fields(selection.model) | {"source": languages.source, "target": languages.target}


class DetectionView(View):
    """The language that a text was found to be in."""

    language: str
    confidence: float
    """The probability of that language among all that can be told apart, by this text alone."""
    translated_by: ModelUsed | None
    """The model that has translated the text. Null if it was in the target language already, and has been copied."""


class ServedTranslation(Translation):
    """The translation of one text."""

    detected: DetectionView | None = Field(None, exclude_if=lambda detected: detected is None)
    """The text's language. It is present only if the source language was to be detected."""


class TranslateAnswer(ModelUsed):
    """A translation for each text. If they went to several models, this names the one with the most characters."""

    engine: str
    """What has run the model: `ctranslate2` or `pytorch`."""
    memory: str | None
    """The translation memory that was used, whether it was named or is a default."""
    translations: list[ServedTranslation]

    @classmethod
    def of(cls, result: TranslatedRequest, key: Key) -> Self:
        """Put the service's result into the form of our own protocol, with the matches that the key may see."""
        selection, engine = result.mostly_translated_by
        translations = [
            ServedTranslation(**vars(translation), detected=detection)
            for translation, detection in zip(result.translations, _detections(result), strict=True)
        ]
        for text, translation in zip(result.texts, translations, strict=True):
            if translation.matches:
                translation.matches = visible_matches(key, text, translation.matches)
        memory = selection.memory.name if selection.memory else None
        model_used = model_fields_of(selection) | {"source": result.main_source_language}
        return cls(**model_used, engine=engine, memory=memory, translations=translations)


def _detections(result: TranslatedRequest) -> list[DetectionView | None]:
    """Return what was detected of each text, or a None for each if the request gave the language."""
    if result.detected is None:
        return [None] * len(result.texts)
    models = {source: ModelUsed(**model_fields_of(used.selection)) for source, used in result.translated_by.items()}
    return [
        DetectionView(language=language.tag, confidence=language.probability, translated_by=models.get(language.tag))
        for language in result.detected
    ]


class ScoreAnswer(ModelUsed):
    """The score of each pair, in order."""

    scores: list[TextScore]


class PairView(View):
    """A language pair, and the model that answers for it."""

    source: str
    target: str
    model: str

    @classmethod
    def of(cls, pair: ServedPair) -> Self:
        """Describe a served pair."""
        return cls(source=pair.source_language, target=pair.target_language, model=pair.model_name)
