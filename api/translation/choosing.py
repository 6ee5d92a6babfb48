"""Which model and which glossary a request means."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from pydantic import model_validator
from sqlalchemy.orm import Session

from tolmach.api.documents import Label
from tolmach.ml.recipes.base import Language, Settings
from tolmach.ml.recipes.mistakes import mistake
from tolmach.ml.text.languages import closeness, likeliest
from tolmach.store import checkpoints, glossaries, models
from tolmach.store.errors import Invalid
from tolmach.store.tables import Glossary, Key, Version


class Choice(Settings):
    model: Label | None = None
    """`news` for the served version, `news:3` for that version, `news@ID` for one checkpoint."""
    source: Language | None = None
    """Without a model and without this, or as `auto`, it is detected."""
    target: Language | None = None
    """Without a model, the default one of the two languages translates."""
    glossary: Label | None = None
    """Its id, or its name."""

    @model_validator(mode="after")
    def _leads_somewhere(self) -> Self:
        if not (self.model or self.target):
            raise mistake("Give a 'model', or a 'target' language.")
        return self

    @property
    def known_source(self) -> str | None:
        return None if (self.source or "auto").lower() == "auto" else self.source


@dataclass(frozen=True)
class Chosen:
    reference: str  # that leads to the model again
    found: models.Resolved
    glossary: Glossary | None
    detection: float | None  # the probability of the source language, if that has been detected


def offered(db: Session, key: Key | None) -> list[Version]:
    """The served version that answers for each language pair."""
    own = key.models if key else []
    pairs: dict[str, Version] = {}
    for version in sorted(models.served(db), key=lambda version: version.model_name not in own):
        pairs.setdefault(models.language_pair(version), version)
    return list(pairs.values())


def choose(db: Session, key: Key | None, choice: Choice, texts: Sequence[str]) -> Chosen:
    reference, detection = (choice.model, None) if choice.model else _by_languages(db, key, choice, texts)
    found = checkpoints.serve(db, reference)
    pair = models.language_pair(found.version)
    if not _fit(found.version, choice.known_source, choice.target):
        raise Invalid(f"{reference} translates {pair}. Leave 'source' and 'target' out, or name another model.")
    glossary = glossaries.get(db, choice.glossary, key) if choice.glossary else None
    if glossary and not _fit(found.version, glossary.source_language, glossary.target_language):
        theirs = f"{glossary.source_language} to {glossary.target_language}"
        raise Invalid(f"The glossary {glossary.name!r} is for {theirs}, but the translation is {pair}. Name another.")
    return Chosen(reference, found, glossary, detection)


def _fit(version: Version, source: str | None, target: str | None) -> int:
    """0 if it does not."""
    sides = ((source, version.source_language), (target, version.target_language))
    first, second = (closeness(wanted, own) if wanted else 1 for wanted, own in sides)
    return first * second


def _by_languages(db: Session, key: Key | None, choice: Choice, texts: Sequence[str]) -> tuple[str, float | None]:
    versions, source, detection = offered(db, key), choice.known_source, None
    if not (able := [version for version in versions if _fit(version, source, choice.target)]):
        pairs = ", ".join(map(models.language_pair, versions[:30])) or "none yet"
        raise Invalid(f"No model translates {f'{source} ' if source else ''}to {choice.target}. There are: {pairs}.")
    if source is None:
        source, detection = likeliest(texts, [version.source_language for version in able])
    able = [version for version in able if _fit(version, source, choice.target)]
    own = key.models if key else []
    return max(
        able, key=lambda version: (version.model_name in own, _fit(version, source, choice.target))
    ).model_name, detection
