"""The result of a request for translations, whose texts may have gone to different models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tolmach.api.translation.detection import DetectedLanguage
from tolmach.api.translation.selection import Selection
from tolmach.ml.translation.results import Translation, TranslationWarning


class TranslatedBy(NamedTuple):
    """The model and the engine that have translated the texts of one source language."""

    selection: Selection
    engine: str


@dataclass(frozen=True)
class TranslatedRequest:
    """The translations of one request's texts, which each protocol then puts into its own form."""

    texts: Sequence[str]
    translations: list[Translation]
    translated_by: Mapping[str, TranslatedBy]
    """The model of each source language. There is at least one, even if no text needed it."""
    detected: list[DetectedLanguage] | None = None
    """The detected language of each text, or None if the request gave the language."""

    @property
    def source_languages(self) -> list[str]:
        """The language of each text, whether given or detected."""
        if self.detected is None:
            return [self.mostly_translated_by.selection.languages.source] * len(self.texts)
        return [language.tag for language in self.detected]

    @property
    def mostly_translated_by(self) -> TranslatedBy:
        """The model that has translated the most characters."""
        characters = dict.fromkeys(self.translated_by, 0)
        for text, language in zip(self.texts, self.detected or [], strict=False):
            if language.is_served:
                characters[language.tag] += len(text) + 1  # a blank text counts too
        return self.translated_by[max(characters, key=characters.__getitem__)]

    @property
    def main_source_language(self) -> str:
        """The language of the most characters that were translated, or of the first text if all were only copied."""
        if self.detected and not any(language.is_served for language in self.detected):
            return self.detected[0].tag
        return self.mostly_translated_by.selection.languages.source


def untranslated_copy(text: str) -> Translation:
    """Return the text as its own translation, with a warning: it is in the target language, or a foreign name."""
    has_letters = any(map(str.isalpha, text))
    warnings = [TranslationWarning.of("untranslated", 0, len(text), text)] if has_letters else []
    messages = [warning.message for warning in warnings]
    return Translation(text=text, score=0, confidence=1, alternatives=[], warnings=messages, warning_details=warnings)
