"""The model, the glossary and the memory with which a stored document is translated."""

from dataclasses import replace

from tolmach.api.documents.segments import languages_of
from tolmach.api.translation.caller import Caller
from tolmach.api.translation.selection import ModelChoice
from tolmach.api.translation.service import TranslationService
from tolmach.ml.core.memory import Memory
from tolmach.ml.translation.documents.formats import document_type
from tolmach.ml.translation.options import MessageSyntax, TextOptions
from tolmach.ml.translation.results import Translation
from tolmach.store.installation import Store
from tolmach.store.memories import memories
from tolmach.store.memories.index import StoredMemory
from tolmach.store.tables import DocumentTask


class DocumentTranslator:
    """Translates a document's units, all with the checkpoint that its model serves when this is made."""

    def __init__(self, service: TranslationService, task: DocumentTask, memory: Memory | None, caller: Caller) -> None:
        self._service = service
        self._memory = memory
        self._glossary_languages = task.glossary_languages
        self._caller = caller
        self._options = options_of(task)
        languages = languages_of(task)
        choice = ModelChoice(
            model=task.model, source=languages.source, target=languages.target, glossary=task.glossary_id
        )
        self._choice = choice.model_copy(update={"model": service.select(None, choice).model.pinned})

    def __call__(self, texts: list[str], syntaxes: list[MessageSyntax]) -> list[Translation]:
        """Return a translation for each text."""
        return self._translate(texts, syntaxes, self._memory)

    def without_memory(self, texts: list[str], syntaxes: list[MessageSyntax]) -> list[Translation]:
        """Return the model's own translation for each text."""
        return self._translate(texts, syntaxes, None)

    def _translate(self, texts: list[str], syntaxes: list[MessageSyntax], memory: Memory | None) -> list[Translation]:
        # It is selected again, so that its checkpoint counts as in service for as long as the document takes.
        selection = self._service.select(None, self._choice)
        pipeline = self._service.pipeline(selection, self._options, self._caller)
        if selection.glossary and self._glossary_languages:  # which may be a variety that the model does not tell apart
            source, target = self._glossary_languages
            direction = selection.glossary._replace(source_language=source, target_language=target)
            selection = replace(selection, glossary=direction)
        glossary = self._service.glossary(selection)
        return pipeline.translate(texts, self._options, glossary, syntaxes=syntaxes, memory=memory)


def options_of(task: DocumentTask) -> TextOptions:
    """Return how a document's units are read."""
    return document_type(task.name).options.model_copy(update={"split": task.split})


def stored_memory(store: Store, task: DocumentTask) -> Memory | None:
    """Return the memory that a document was sent with, unless it had none or that has been deleted."""
    if task.memory_id is None:
        return None
    with store.snapshot() as db:
        return StoredMemory(store, task.memory_id) if memories.find(db, task.memory_id) else None
