"""Whether a document is in a model's languages, by what it declares and by what its text shows."""

import re
from collections.abc import Iterable

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import closeness, english_name, is_natural, primary
from tolmach.ml.data.formats.language_names import canonical_tag, named_language
from tolmach.ml.data.languages.detection import clear_language
from tolmach.ml.translation.documents.document import TranslatableDocument

_TOOLS_DEFAULT = "en"  # which many write into a file without asking
_NO_LANGUAGE = frozenset(["", "c", "posix", "language", "ll", "mul", "zxx", "x", "none", "auto", "default"])
_SCRIPTS = {"latin": "-Latn", "cyrillic": "-Cyrl"}  # by gettext's modifiers, as in `sr@latin`
_POSIX_LOCALE = re.compile(r"(?P<language>[^._@-]*)(?P<region>[^.@]*)[^@]*@?(?P<modifier>.*)", re.DOTALL)


def language_tag(declaration: str) -> str:
    """Return the tag for `pt_BR`, `de_DE.UTF-8`, `sr@latin` or `German`. It is empty for a template's placeholder."""
    locale = _POSIX_LOCALE.fullmatch(declaration.strip())
    if locale is None or locale["language"].lower() in _NO_LANGUAGE:
        return ""
    tag = locale["language"] + _SCRIPTS.get(locale["modifier"].lower(), "") + locale["region"]
    return canonical_tag(tag) if is_natural(tag) else named_language(declaration) or canonical_tag(tag)


def declares_language(declaration: str, language: str) -> bool:
    """Return whether a file's declaration means this language, so that it can stay as the file spells it."""
    tag = language_tag(declaration)
    return bool(tag and closeness(tag, language))


def declared_source_language(document: TranslatableDocument, texts: list[str]) -> str | None:
    """Return the source language that the document declares, or None if it declares none.

    If its source texts are clearly in another language than the declared one, return that language instead.
    """
    declared = next(iter(_tags(document.declared_sources)), None)
    if declared is None:
        return None
    return clear_language(texts, [declared]) or declared


def require_languages(document: TranslatableDocument, texts: list[str], languages: LanguagePair) -> None:
    """Raise `InputError` if the document has other languages than the model. `texts` are its `source_texts`."""
    _require_source(document, texts, languages.source)
    _require_target(document, languages.target)


def _require_source(document: TranslatableDocument, texts: list[str], source: str) -> None:
    """Raise `InputError` if the texts show, or the file declares, another source language than the model's."""
    reads = f"but the model reads {_named(source)}"
    if shown := clear_language(texts, [source]):
        raise InputError(f"{document.name} is in {_named(shown)}, {reads}. Choose another model.")
    for declared in _tags(document.declared_sources):
        if closeness(declared, source):
            continue
        is_default = primary(declared) == _TOOLS_DEFAULT and clear_language(texts, [declared]) is not None
        if not is_default:
            raise InputError(
                f"{document.name} says that its source is in {_named(declared)}, {reads}. "
                "Choose another model, or correct the file."
            )


def _require_target(document: TranslatableDocument, target: str) -> None:
    """Raise `InputError` if the file declares another target language than the model's, or has translations in one."""
    writes = f"but the model writes {_named(target)}"
    translations = document.target_texts()
    for declared in _tags(document.declared_targets):
        if not closeness(declared, target) and (translations or not _is_default_target(document, declared)):
            raise InputError(
                f"{document.name} says that its translations are in {_named(declared)}, {writes}. "
                "Choose another model, or correct the file."
            )
    if shown := clear_language(translations, [target]):
        raise InputError(f"The translations in {document.name} are in {_named(shown)}, {writes}. Choose another model.")


def _is_default_target(document: TranslatableDocument, declared: str) -> bool:
    """Return whether a declared target language is only what a tool wrote by default.

    Tools write English into templates, and export a source with its own language as the target.
    """
    is_template = document.name.lower().endswith(".pot") and primary(declared) == _TOOLS_DEFAULT
    return is_template or declared in _tags(document.declared_sources)


def _tags(declarations: Iterable[str]) -> list[str]:
    """Return the language tags that these declarations mean, without repeats and placeholders."""
    return list(filter(None, map(language_tag, dict.fromkeys(declarations))))


def _named(tag: str) -> str:
    """Return a language tag with its English name, for a message."""
    name = english_name(tag).partition(" (")[0]
    return tag if name == tag else f"{tag} ({name})"
