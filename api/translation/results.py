"""What the service answers to a request for translations, whose texts may have gone to different models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tolmach.api.translation.detection import DetectedLanguage
from tolmach.api.translation.selection import Selection
from tolmach.ml.translation.results import Translation, TranslationWarning


class Route(NamedTuple):
    """Where the texts of one source language went."""

    chosen: Selection
    engine: str


@dataclass(frozen=True)
class Answer:
    texts: Sequence[str]
    translations: list[Translation]
    routes: Mapping[str, Route]
    """By source language. There is at least one, even if no text needed it."""
    detected: list[DetectedLanguage] | None = None
    """Of each text, unless the request gave the language."""

    @property
    def sources(self) -> list[str]:
        """The language of each text."""
        if self.detected is None:
            return [self.main_route.chosen.languages.source] * len(self.texts)
        return [language.tag for language in self.detected]

    @property
    def main_route(self) -> Route:
        """The one that took the most characters."""
        characters = dict.fromkeys(self.routes, 0)
        for text, language in zip(self.texts, self.detected or [], strict=False):
            if language.is_served:
                characters[language.tag] += len(text) + 1  # a blank text counts too
        return self.routes[max(characters, key=characters.__getitem__)]

    @property
    def main_language(self) -> str:
        """The source language of the main route, or the target language if all texts were in that already."""
        if self.detected and not any(language.is_served for language in self.detected):
            return self.detected[0].tag
        return self.main_route.chosen.languages.source


def copy_of(text: str) -> Translation:
    """Return the translation of a text that is in the target language already, or a name in another script."""
    has_letters = any(map(str.isalpha, text))
    warnings = [TranslationWarning.of("untranslated", 0, len(text), text)] if has_letters else []
    messages = [warning.message for warning in warnings]
    return Translation(text=text, score=0, confidence=1, alternatives=[], warnings=messages, warning_details=warnings)
