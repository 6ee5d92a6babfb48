"""The requests and answers of LibreTranslate's protocol, and its language codes."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import Field, WrapValidator

from tolmach.api.http.schemas import Label
from tolmach.api.memories.schemas import EntryText
from tolmach.api.protocols.parameters import FormFile, ProtocolRequest
from tolmach.api.translation.results import TranslatedRequest
from tolmach.api.translation.schemas import MAX_TEXTS
from tolmach.api.translation.selection import ModelChoice, ServedPair
from tolmach.ml.core.language_tags import closeness, english_name, primary
from tolmach.ml.core.settings import Language, Text, text_or
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.translation.options import TextOptions

_MAX_ALTERNATIVES = 15
_SPECIAL_CODES = {"zh": "zh-Hans"}

_Texts = Annotated[Text | list[Text], WrapValidator(text_or(Text, Annotated[list[Text], Field(max_length=MAX_TEXTS)]))]


class TextParameters(ProtocolRequest):
    """One text or a list of them, in the parameter `q`."""

    q: _Texts

    @property
    def texts(self) -> list[str]:
        """The texts as a list, even if there is only one."""
        return [self.q] if isinstance(self.q, str) else self.q


class LanguageParameters(ProtocolRequest):
    """The parameters that choose the model, for texts and files alike."""

    source: Language
    target: Language
    memory: Label | None = None  # ours; LibreTranslate's own clients get a default

    def choice(self) -> ModelChoice:
        """Return these parameters in our own terms."""
        return ModelChoice(source=self.source, target=self.target, memory=self.memory)


class TextRequest(TextParameters, LanguageParameters):
    """Texts to translate."""

    format: Literal["text", "html"] = "text"
    alternatives: int = Field(0, ge=0)

    def options(self) -> TextOptions:
        """Return the format, and a search that is wide enough for the alternatives. Only plain text has any."""
        num_alternatives = min(self.alternatives, _MAX_ALTERNATIVES) if self.format == "text" else 0
        n_best = 1 + num_alternatives
        return TextOptions(format=self.format, n_best=n_best, beam_size=max(n_best, SearchOptions().beam_size))


class FileRequest(LanguageParameters):
    """A file to translate."""

    file: FormFile


class Suggestion(LanguageParameters):
    """A text in `q`, and a better translation of it in `s`."""

    q: EntryText
    s: EntryText


def describe_translations(result: TranslatedRequest, body: TextRequest) -> dict[str, Any]:
    """Return translations in LibreTranslate's form, where each field is a list if `q` was. `warnings` is ours."""
    translations = result.translations
    columns: dict[str, list[Any]] = {"translatedText": [translation.text for translation in translations]}
    if any(translation.warning_details for translation in translations):
        columns["warnings"] = [
            [warning.model_dump() for warning in translation.warning_details] for translation in translations
        ]
    if result.detected is not None:
        columns["detectedLanguage"] = [
            describe_detection(language.tag, language.probability) for language in result.detected
        ]
    if body.alternatives:
        columns["alternatives"] = [
            [alternative.text for alternative in translation.alternatives] for translation in translations
        ]
    if isinstance(body.q, str):
        return {name: column[0] for name, column in columns.items()}
    return columns


def describe_detection(tag: str, probability: float) -> dict[str, Any]:
    """Return a detected language in LibreTranslate's form, with its confidence in percent."""
    return {"language": _code(tag), "confidence": round(100 * probability)}


def describe_language(tag: str) -> dict[str, str]:
    """Return a language in LibreTranslate's form."""
    return {"code": _code(tag), "name": english_name(tag)}


def describe_languages(pairs: Sequence[ServedPair]) -> list[dict[str, Any]]:
    """Return every language of these pairs in LibreTranslate's form, each with those that it translates to."""
    languages = {}
    for pair in pairs:
        for tag in (pair.source_language, pair.target_language):
            languages[_code(tag)] = describe_language(tag)
    views = []
    for code, language in sorted(languages.items()):
        targets = {_code(pair.target_language) for pair in pairs if _code(pair.source_language) == code}
        views.append(language | {"targets": sorted(targets)})
    return views


def _code(tag: str) -> str:
    """Return the code that LibreTranslate's clients know for a tag: the shortest, with a region only if it has one."""
    can_be_shortened = "-" not in tag and closeness(primary(tag), tag)
    code = primary(tag) if can_be_shortened else tag
    return _SPECIAL_CODES.get(code.lower(), code)
