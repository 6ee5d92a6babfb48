"""The requests and answers of DeepL's protocol, and its language codes."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from tolmach.api.documents.service import warning_fields
from tolmach.api.http.schemas import Label
from tolmach.api.protocols.deepl.glossary_entries import read_terms
from tolmach.api.protocols.parameters import FormFile, ProtocolRequest, validate
from tolmach.api.translation.results import TranslatedRequest
from tolmach.api.translation.schemas import MAX_TEXTS
from tolmach.api.translation.selection import ModelChoice, ServedPair
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import closeness, english_name, primary
from tolmach.ml.core.settings import Language, Text
from tolmach.ml.data.corpora.term_tables import TermTable
from tolmach.ml.translation.options import MAX_CONTEXT_CHARACTERS, TagNames, TextOptions
from tolmach.store.tables import DocumentTask, Glossary

# DeepL's client refuses to send these bare, so a model that is for all regions is listed under each.
_REGIONS = {"EN": ["EN-GB", "EN-US"], "PT": ["PT-BR", "PT-PT"]}
_SPLITS = {None: "auto", "0": "none", "1": "lines_and_sentences", "nonewlines": "sentences"}


def _split_at_commas(tags: object) -> object:
    return [tag.strip() for tag in tags.split(",")] if isinstance(tags, str) else tags


_Tags = Annotated[TagNames, BeforeValidator(_split_at_commas)]


class LanguageParameters(ProtocolRequest):
    """The parameters that choose the model, the glossary and the memory, for texts and documents alike."""

    target_lang: Language
    source_lang: Language | None = None
    glossary_id: Label | None = None
    glossary_ids: Annotated[list[Label], BeforeValidator(_split_at_commas)] = Field([])
    translation_memory_id: Label | None = None
    formality: Literal["default", "more", "less", "prefer_more", "prefer_less"] = "default"

    def choice(self) -> ModelChoice:
        """Return these parameters in our own terms, or raise `InputError` if they ask for what no model can do."""
        if self.formality in {"more", "less"}:
            raise InputError(f"No model here has a formality. Send 'prefer_{self.formality}', or none.")
        glossary = self.glossary_id or next(iter(self.glossary_ids), None)
        if set(self.glossary_ids) - {glossary}:
            raise InputError("A request can use only one glossary. Join their entries in one.")
        if glossary and not self.source_lang:
            raise InputError("A glossary needs source_lang.")
        languages = {"source": self.source_lang, "target": self.target_lang}
        return validate(ModelChoice, languages | {"glossary": glossary, "memory": self.translation_memory_id})


class TextRequest(LanguageParameters):
    """Texts to translate."""

    text: list[Text] = Field(max_length=MAX_TEXTS)
    split_sentences: Literal["0", "1", "nonewlines"] | None = None
    tag_handling: Literal["xml", "html"] | None = None
    ignore_tags: _Tags = Field([])
    splitting_tags: _Tags = Field([])
    non_splitting_tags: _Tags = Field([])
    model_type: Text | None = None
    context: Text = ""

    def options(self) -> TextOptions:
        """Return the parameters about markup, sentences and context in our own terms.

        DeepL takes a context of any length, so a long one loses its start, which is furthest from the texts.
        """
        tags = self.model_dump(include={"ignore_tags", "splitting_tags", "non_splitting_tags"})
        options = {"format": self.tag_handling or "text", "split": _SPLITS[self.split_sentences]}
        return validate(TextOptions, options | tags | {"context": self.context[-MAX_CONTEXT_CHARACTERS:]})


class DocumentRequest(LanguageParameters):
    """A file to translate."""

    file: FormFile
    output_format: Text | None = None


class DocumentKey(ProtocolRequest):
    """The secret that was given out for a document."""

    document_key: Text


class DictionaryLanguages(ProtocolRequest):
    """One direction of a glossary."""

    source_lang: Language
    target_lang: Language

    @property
    def pair(self) -> LanguagePair:
        """The two languages in our own spelling."""
        return LanguagePair(source=self.source_lang.lower(), target=self.target_lang.lower())


class Dictionary(DictionaryLanguages):
    """The entries of one direction, as the text of a table."""

    entries: Text
    entries_format: Literal["tsv", "csv"] = "tsv"

    def read(self) -> TermTable:
        """Return the entries as a checked table, or raise `InputError` with all their faults."""
        return read_terms(self.entries, (self.pair.source, self.pair.target), self.entries_format)


class NewGlossary(Dictionary):
    """A glossary of one direction to add."""

    name: Label


class LanguagesRequest(ProtocolRequest):
    """Which side's languages to list."""

    type: Literal["source", "target"] = "source"


def describe_translations(result: TranslatedRequest, model_type: str | None) -> list[dict[str, Any]]:
    """Return each translation in DeepL's form. Any `warnings` are our addition to that."""
    views = []
    for text, source, translation in zip(result.texts, result.source_languages, result.translations, strict=True):
        view: dict[str, Any] = {
            "text": translation.text,
            "billed_characters": len(text),
            "detected_source_language": primary(source).upper(),
        }
        if model_type:
            view["model_type_used"] = model_type.removeprefix("prefer_")
        if translation.warning_details:
            view["warnings"] = [warning.model_dump() for warning in translation.warning_details]
        views.append(view)
    return views


def describe_source_languages(pairs: Iterable[ServedPair]) -> list[dict[str, Any]]:
    """Return the source languages of these pairs in DeepL's form."""
    codes = {_without_region(pair.source_language).upper() for pair in pairs}
    return [{"language": code, "name": english_name(code)} for code in sorted(codes)]


def describe_target_languages(pairs: Iterable[ServedPair]) -> list[dict[str, Any]]:
    """Return the target languages of these pairs in DeepL's form, with the regions that its client insists on."""
    codes = set[str]()
    for pair in pairs:
        tag = pair.target_language
        code = (tag if "-" in tag else _without_region(tag)).upper()
        codes.update([code, *_REGIONS.get(code, [])])
    return [{"language": code, "name": english_name(code), "supports_formality": False} for code in sorted(codes)]


def describe_glossary_pairs(pairs: Iterable[ServedPair]) -> list[dict[str, str]]:
    """Return these pairs as DeepL lists those that a glossary can have."""
    codes = {(glossary_code(pair.source_language), glossary_code(pair.target_language)) for pair in pairs}
    return [{"source_lang": source, "target_lang": target} for source, target in sorted(codes)]


def describe_glossary(glossary: Glossary) -> dict[str, Any]:
    """Return a glossary in the form of DeepL's v2, which shows only its first direction."""
    return {
        "glossary_id": glossary.id,
        "name": glossary.name,
        "ready": True,
        "source_lang": glossary_code(glossary.source_language),
        "target_lang": glossary_code(glossary.target_language),
        "creation_time": creation_time(glossary),
        "entry_count": glossary.directions[0]["size"] if glossary.directions else 0,
    }


def describe_document(task: DocumentTask) -> dict[str, Any]:
    """Return the status of a document in DeepL's form."""
    if task.state == "failed":
        return {"document_id": task.id, "status": "error", "error_message": task.error}
    if task.state == "done":
        return {"document_id": task.id, "status": "done", "billed_characters": task.characters, **warning_fields(task)}
    return {"document_id": task.id, "status": task.state}


def creation_time(glossary: Glossary) -> str:
    """Return when a glossary was added, with the fraction of a second that DeepL's client needs."""
    return glossary.created_at.strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def glossary_code(tag: str) -> str:
    """Return a language as DeepL's glossaries name it: in small letters, and without a region."""
    return _without_region(tag).lower()


def _without_region(tag: str) -> str:
    """Return a language tag's primary subtag, unless that alone would mean another language or script."""
    return primary(tag) if closeness(primary(tag), tag) else tag
