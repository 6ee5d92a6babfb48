"""Translating in this process, with no service. `ml` is imported only when this is used."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tolmach.errors import TolmachError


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

    def translate(
        self,
        text: str | Sequence[str],
        *,
        glossary: Mapping[str, str] | None = None,
        fields: Mapping[str, str] | Sequence[Mapping[str, str]] = (),
        source: str | None = None,
        target: str | None = None,
        **options: Any,
    ) -> list[dict[str, Any]]:
        """Translate one text or several, and return what `POST /translate` has under `translations`.

        `options` are those of that endpoint. `glossary` maps terms to their translations, and `source` and `target`
        choose among a multilingual model's pairs.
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
            translations = pipeline.translate(texts, text_options, terms, fields_by_text)
        return [translation.model_dump(mode="json") for translation in translations]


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
