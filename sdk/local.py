"""Translating in this process, with no service. `ml` is imported only when this is used."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tolmach.errors import TolmachError


class LocalTranslator:
    def __init__(self, path: Path) -> None:
        from tolmach.ml.inference.options import SearchOptions
        from tolmach.ml.serving.served_model import ServedCheckpoint
        from tolmach.ml.training.checkpoints import archive

        with _public_errors():
            if path.is_file():
                self._unpacked = tempfile.TemporaryDirectory(prefix="tolmach-")  # for as long as this object lives
                path = archive.unpack(path, path.name, Path(self._unpacked.name))
            self._served = ServedCheckpoint(archive.checkpoint_folder(path).resolve())
            self._served.scope.require_translator("This")
            self._served.translator_for(SearchOptions())
        self._judges: dict[str, LocalTranslator] = {}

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
        """Takes the endpoint's options, and returns what it has under `translations`. A glossary is a mapping here."""
        from tolmach.ml.translation.glossary import Glossary
        from tolmach.ml.translation.options import TextOptions

        with _public_errors():
            wanted, terms = TextOptions(**options), Glossary(glossary.items()) if glossary else None
            texts = [text] if isinstance(text, str) else text
            direction, rescorer = self._served.scope.direction_between(source, target), None
            if path := wanted.judge:
                if path not in self._judges:
                    self._judges[path] = load_translator(path)
                rescorer = self._judges[path]._served.as_rescorer(path, direction)
            pipeline = self._served.pipeline(wanted, direction=direction, rescorer=rescorer)
            each = [fields] * len(texts) if isinstance(fields, Mapping) else fields
            if not all(isinstance(own, Mapping) for own in each):
                raise TolmachError("Give fields by their names, such as {'tags': 'N;PL'}, for all texts or for each.")
            found = pipeline.translate(texts, wanted, terms, each)
        return [translation.model_dump(mode="json") for translation in found]


def load_translator(path: str | os.PathLike[str]) -> LocalTranslator:
    """Load an export, packed or unpacked, or a checkpoint folder, or the output of `tolmach run`."""
    return LocalTranslator(Path(path).resolve())


@contextmanager
def _public_errors() -> Iterator[None]:
    from pydantic import ValidationError

    from tolmach.ml.core.errors import InputError
    from tolmach.ml.core.field_errors import FieldErrors

    try:
        yield
    except ValidationError as error:
        raise TolmachError(str(FieldErrors(error.errors()))) from None
    except InputError as error:
        raise TolmachError(str(error)) from None
