"""Translating in this process, with no service. `ml` is imported only when this is used."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tolmach.errors import TolmachError

if TYPE_CHECKING:
    from tolmach.ml.core.language_pair import LanguagePair
    from tolmach.ml.core.memory import Entry, Memory

MemorySource = Mapping[str, str] | Iterable[Sequence[str]] | str | os.PathLike[str]


class LocalTranslator:
    """A translation model that is loaded in this process. `load_translator` makes one."""

    def __init__(self, path: Path) -> None:
        from tolmach.ml.inference.options import SearchOptions
        from tolmach.ml.serving.served_checkpoint import ServedCheckpoint
        from tolmach.ml.training.checkpoints import archive

        with _public_errors():
            if path.is_file():
                self._unpacked = tempfile.TemporaryDirectory(prefix="tolmach-")  # for as long as this object lives
                path = archive.unpack(path, path.name, Path(self._unpacked.name))
            self._served = ServedCheckpoint(archive.checkpoint_folder(path).resolve())
            self._served.signature.require_translator("This")
            self._served.translator_for(SearchOptions())
        self._rescoring_models: dict[str, LocalTranslator] = {}  # by path
        self._last_memory: tuple[object, Memory] | None = None  # what it was made of, and its index

    def translate(
        self,
        text: str | Sequence[str],
        *,
        glossary: Mapping[str, str] | None = None,
        memory: MemorySource | None = None,
        fields: Mapping[str, str] | Sequence[Mapping[str, str]] = (),
        source: str | None = None,
        target: str | None = None,
        **options: Any,
    ) -> list[dict[str, Any]]:
        """Translate one text or several, and return what `POST /translate` has under `translations`.

        `options` are those of that endpoint, such as `context`. `glossary` maps terms to their translations. `memory`
        maps sources to their translations, or lists `(source, target)` or `(source, target, context)` with the newest
        last, or is the path of a file. `source` and `target` choose among a multilingual model's pairs.
        """
        from tolmach.ml.translation.glossary import Glossary
        from tolmach.ml.translation.options import TextOptions

        with _public_errors():
            text_options = TextOptions(**options)
            terms = Glossary(glossary.items()) if glossary else None
            texts = [text] if isinstance(text, str) else text
            direction = self._served.signature.direction_between(source, target)
            rescorer = None
            if path := text_options.judge:
                if path not in self._rescoring_models:
                    self._rescoring_models[path] = load_translator(path)
                rescorer = self._rescoring_models[path]._served.as_rescorer(path, direction)
            pipeline = self._served.pipeline(text_options, direction=direction, rescorer=rescorer)
            fields_by_text = [fields] * len(texts) if isinstance(fields, Mapping) else fields
            if not all(isinstance(text_fields, Mapping) for text_fields in fields_by_text):
                raise TolmachError("Give fields by their names, such as {'tags': 'N;PL'}, for all texts or for each.")
            indexed = None if memory is None else self._index_memory(memory, direction)
            translations = pipeline.translate(texts, text_options, terms, fields_by_text, memory=indexed)
        return [translation.model_dump(mode="json") for translation in translations]

    def _index_memory(self, memory: MemorySource, direction: "LanguagePair") -> "Memory":
        """Return the index of a memory's entries, which is made again only if they differ from the last call's."""
        from tolmach.ml.data.files.input_file import FileLimits
        from tolmach.ml.data.files.lines import TextFile
        from tolmach.ml.tasks.memories import read_memory_files
        from tolmach.ml.translation.memory.index import IndexedMemory

        origin: object
        if isinstance(memory, str | os.PathLike):
            path = Path(memory).resolve()
            if not path.is_file():
                raise TolmachError(f"There is no file {path}. Give 'memory' the path of a file, or its entries.")
            origin = path, path.stat().st_mtime_ns, path.stat().st_size, direction
            entries = None
        else:
            origin = entries = _checked_entries(memory)
        last = self._last_memory
        if last is None or last[0] != origin:
            if entries is None:
                entries = read_memory_files([TextFile(path, path.name)], direction, FileLimits())
            last = self._last_memory = origin, IndexedMemory(entries)
        return last[1]


def _checked_entries(memory: Mapping[str, str] | Iterable[Sequence[str]]) -> "list[Entry]":
    """Return a caller's pairs as entries, and refuse any that a service's memory would not take."""
    from tolmach.ml.core.memory import MAX_ENTRY_CHARACTERS, Entry

    if not isinstance(memory, Iterable):
        raise TolmachError(f"Give 'memory' a mapping, a list of entries or the path of a file, and not {memory!r:.80}.")
    entries = []
    for texts in memory.items() if isinstance(memory, Mapping) else memory:
        is_entry = isinstance(texts, tuple | list) and len(texts) in {2, 3}
        if not (is_entry and all(isinstance(text, str) for text in texts) and texts[0].strip() and texts[1].strip()):
            raise TolmachError(
                f"Give each entry of 'memory' a source, a target and any context as texts, and not {texts!r:.80}."
            )
        if max(map(len, texts)) > MAX_ENTRY_CHARACTERS:
            raise TolmachError(
                f"An entry's texts may have {MAX_ENTRY_CHARACTERS:,} characters each, but one of {texts[0]!r:.80} has "
                "more. Cut it into sentences."
            )
        entries.append(Entry(*texts))
    return entries


def load_translator(path: str | os.PathLike[str]) -> LocalTranslator:
    """Load a model from an export (packed or unpacked), a checkpoint folder, or the output of `tolmach run`."""
    return LocalTranslator(Path(path).resolve())


@contextmanager
def _public_errors() -> Iterator[None]:
    """Turn the errors of bad input into `TolmachError`."""
    from pydantic import ValidationError

    from tolmach.ml.core.errors import InputError
    from tolmach.ml.core.field_errors import FieldErrors

    try:
        yield
    except ValidationError as error:
        raise TolmachError(str(FieldErrors(error.errors()))) from None
    except InputError as error:
        raise TolmachError(str(error)) from None
