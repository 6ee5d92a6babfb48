"""Which model, which of its language pairs and which glossary a request means."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from pydantic import model_validator
from sqlalchemy.orm import Session

from tolmach.api.shapes import Label
from tolmach.ml.corpora.stored import Languages
from tolmach.ml.recipes.base import Language, Settings
from tolmach.ml.recipes.mistakes import mistake
from tolmach.ml.text.languages import closeness, likeliest
from tolmach.ml.text.scope import Scope
from tolmach.store import checkpoints, glossaries, models
from tolmach.store.errors import Invalid
from tolmach.store.tables import Glossary, Key, Version


class Choice(Settings):
    model: Label | None = None
    """`news` for the served version, `news:3` for that version, `news@ID` for one checkpoint."""
    source: Language | None = None
    """As `auto`, it is detected. So it is if neither this nor a model is given."""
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

    @property
    def detects(self) -> bool:
        return self.known_source is None and bool(self.source or not self.model)


class Offer(NamedTuple):
    """One language pair of a model."""

    model_name: str
    source_language: str
    target_language: str

    def __str__(self) -> str:
        return f"{self.source_language} to {self.target_language}".lower()  # language tags ignore case

    def fit(self, source: str | None, target: str | None) -> int:
        """0 if it does not."""
        sides = ((source, self.source_language), (target, self.target_language))
        first, second = (closeness(wanted, own) if wanted else 1 for wanted, own in sides)
        return first * second


@dataclass(frozen=True)
class Chosen:
    reference: str  # that leads to the model again
    found: models.Resolved
    languages: Languages
    glossary: Glossary | None
    detection: float | None  # the probability of the source language, if that has been detected


def scope_of(version: Version) -> Scope:
    directions = [Languages(source=source, target=target) for source, target in version.directions]
    return Scope(directions=directions, fields=version.fields)


def offered(db: Session, key: Key | None) -> list[Offer]:
    """The served model that answers for each language pair. One that needs fields answers only to its name."""
    own = key.models if key else []
    pairs: dict[str, Offer] = {}
    for version in sorted(models.served(db), key=lambda version: version.model_name not in own):
        for offer in _offers(version) if version.source_language and not version.fields else ():
            pairs.setdefault(str(offer), offer)
    return list(pairs.values())


def choose(db: Session, key: Key | None, choice: Choice, texts: Sequence[str]) -> Chosen:
    if choice.model:
        found = checkpoints.serve(db, reference := choice.model)
        offer, detection = _of_model(reference, found.version, choice, texts)
    else:
        offer, detection = _by_languages(db, key, choice, texts)
        found = checkpoints.serve(db, reference := offer.model_name)
    glossary = glossaries.get(db, choice.glossary, key) if choice.glossary else None
    if glossary and not offer.fit(glossary.source_language, glossary.target_language):
        theirs = f"{glossary.source_language} to {glossary.target_language}"
        raise Invalid(f"The glossary {glossary.name!r} is for {theirs}, but the translation is {offer}. Name another.")
    languages = Languages(source=offer.source_language, target=offer.target_language)
    return Chosen(reference, found, languages, glossary, detection)


def _offers(version: Version) -> list[Offer]:
    return [Offer(version.model_name, *direction) for direction in version.directions]


def _of_model(reference: str, version: Version, choice: Choice, texts: Sequence[str]) -> tuple[Offer, float | None]:
    scope_of(version).require_translator(reference)
    source, detection = choice.known_source, None
    sources = list(dict.fromkeys(own.source_language for own in _offers(version) if own.fit(None, choice.target)))
    if choice.detects and len(sources) > 1:
        source, detection = likeliest(texts, sources)
    fits = {offer: offer.fit(source, choice.target) for offer in _offers(version)}
    best, *equals = [offer for offer in fits if fits[offer] == max(fits.values())]
    pairs = ", ".join(map(str, list(fits)[:30]))
    if len(fits) == 1 and not fits[best]:
        raise Invalid(f"{reference} translates {pairs}. Leave 'source' and 'target' out, or name another model.")
    if equals or not fits[best]:
        raise Invalid(f"{reference} translates {pairs}. Choose one of those with 'source' and 'target'.")
    return best, detection


def _by_languages(db: Session, key: Key | None, choice: Choice, texts: Sequence[str]) -> tuple[Offer, float | None]:
    offers, source, detection = offered(db, key), choice.known_source, None
    if not (able := [offer for offer in offers if offer.fit(source, choice.target)]):
        pairs = ", ".join(map(str, offers[:30])) or "none yet"
        raise Invalid(f"No model translates {f'{source} ' if source else ''}to {choice.target}. There are: {pairs}.")
    if source is None:
        source, detection = likeliest(texts, [offer.source_language for offer in able])
    able = [offer for offer in able if offer.fit(source, choice.target)]
    own = key.models if key else []
    return max(able, key=lambda offer: (offer.model_name in own, offer.fit(source, choice.target))), detection
