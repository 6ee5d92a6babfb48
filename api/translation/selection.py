"""Which model, which of its language pairs and which glossary a request means."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from pydantic import model_validator
from sqlalchemy.orm import Session

from tolmach.api.auth.model_access import may_use, require_models
from tolmach.api.glossaries.selection import candidates_for, choose_glossary
from tolmach.api.http.schemas import Label
from tolmach.api.translation.detection import LanguageDetector
from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import closeness, english_name
from tolmach.ml.core.settings import Language, Settings
from tolmach.ml.core.signature import ModelSignature
from tolmach.store.errors import Invalid
from tolmach.store.model import checkpoints, models
from tolmach.store.tables import Glossary, Key, Version

_LISTED_PAIRS = 30


class ModelChoice(Settings):
    model: Label | None = None
    """`news` for the served version, `news:3` for that version, `news@ID` for one checkpoint."""
    source: Language | None = None
    """As `auto`, it is detected for each text. So it is if neither this nor a model is given."""
    target: Language | None = None
    """Without a model, the default one of the two languages translates."""
    glossary: Label | None = None
    """Its id, or its name, which stands for one glossary in each language pair."""

    @model_validator(mode="after")
    def _leads_somewhere(self) -> Self:
        if not (self.model or self.target):
            raise field_error("Give a 'model', or a 'target' language.")
        return self

    @property
    def known_source(self) -> str | None:
        return None if (self.source or "auto").lower() == "auto" else self.source

    @property
    def detects(self) -> bool:
        return self.known_source is None and bool(self.source or not self.model)

    def with_source(self, source: str) -> Self:
        return self.model_copy(update={"source": source})


class ServedPair(NamedTuple):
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
class Selection:
    reference: str  # that leads to the model again
    found: models.ResolvedModel
    languages: LanguagePair
    glossary: Glossary | None


def signature_of(version: Version) -> ModelSignature:
    modality = "text" if version.target_language else "image"
    return ModelSignature.from_pairs(modality, version.directions, version.fields)


def default_pairs(db: Session, key: Key | None) -> list[ServedPair]:
    """List the served model that the key gets for each language pair. One with fields answers only to its name."""
    usable = [version for version in models.served(db) if key is None or may_use(key, version.model_name)]
    pairs: dict[str, ServedPair] = {}
    for version in usable:
        for offer in _offers(version) if version.source_language and not version.fields else ():
            pairs.setdefault(str(offer), offer)
    # An unfinished run also gives way to a finished model of another region of its languages.
    unfinished = models.unfinished_names(db)
    finished = [offer for offer in pairs.values() if offer.model_name not in unfinished]
    return [
        offer
        for offer in pairs.values()
        if offer.model_name not in unfinished
        or not any(other.fit(offer.source_language, offer.target_language) for other in finished)
    ]


def select_model(db: Session, key: Key | None, choice: ModelChoice) -> Selection:
    """Return what a choice means. If it asks for detection, that must have given it a source."""
    if choice.model:
        found = _serve(db, key, reference := choice.model)
        offer = _best_of_model(reference, found.version, choice)
    else:
        offer = max(_fitting_defaults(db, key, choice), key=lambda offer: offer.fit(choice.known_source, choice.target))
        found = checkpoints.serve(db, reference := offer.model_name)
    languages = LanguagePair(source=offer.source_language, target=offer.target_language)
    requested = LanguagePair(source=choice.known_source or languages.source, target=choice.target or languages.target)
    glossary = choose_glossary(db, key, choice.glossary, languages, requested) if choice.glossary else None
    return Selection(reference, found, languages, glossary)


def detector_for(db: Session, key: Key | None, choice: ModelChoice) -> LanguageDetector:
    """Return a detector of the source languages that the choice's model, target and glossary leave open."""
    if choice.model:
        offers = _fitting_of_model(choice.model, _serve(db, key, choice.model).version, choice)
        limit = f"{choice.model} translates only from"
    else:
        offers = _fitting_defaults(db, key, choice)
        limit = f"the models translate to {english_name(offers[0].target_language)} only from"
    if choice.glossary:
        glossaries = candidates_for(db, key, choice.glossary)
        pairs = {(glossary.source_language, glossary.target_language) for glossary in glossaries}
        if with_glossary := [offer for offer in offers if any(offer.fit(*pair) for pair in pairs)]:
            offers, limit = with_glossary, f"the glossary {glossaries[0].name!r} is for"
    target = offers[0].target_language
    has_one_target = all(offer.fit(None, target) for offer in offers)
    sources = list(dict.fromkeys(offer.source_language for offer in offers))
    return LanguageDetector(sources, target if has_one_target else None, limit)


def _serve(db: Session, key: Key | None, reference: str) -> models.ResolvedModel:
    if key:
        require_models(key, reference)
    return checkpoints.serve(db, reference)


def _offers(version: Version) -> list[ServedPair]:
    return [ServedPair(version.model_name, *direction) for direction in version.directions]


def _fitting_of_model(reference: str, version: Version, choice: ModelChoice) -> list[ServedPair]:
    signature_of(version).require_translator(reference)
    fitting = [offer for offer in _offers(version) if offer.fit(choice.known_source, choice.target)]
    if not fitting:
        raise _no_single_pair(reference, version)
    return fitting


def _best_of_model(reference: str, version: Version, choice: ModelChoice) -> ServedPair:
    fitting = _fitting_of_model(reference, version, choice)
    fits = {offer: offer.fit(choice.known_source, choice.target) for offer in fitting}
    best, *equals = [offer for offer in fits if fits[offer] == max(fits.values())]
    if equals:
        raise _no_single_pair(reference, version)
    return best


def _no_single_pair(reference: str, version: Version) -> Invalid:
    offers = _offers(version)
    pairs = ", ".join(map(str, offers[:_LISTED_PAIRS]))
    if len(offers) == 1:
        return Invalid(f"{reference} translates {pairs}. Leave 'source' and 'target' out, or name another model.")
    return Invalid(f"{reference} translates {pairs}. Choose one of those with 'source' and 'target'.")


def _fitting_defaults(db: Session, key: Key | None, choice: ModelChoice) -> list[ServedPair]:
    offers, source = default_pairs(db, key), choice.known_source
    fitting = [offer for offer in offers if offer.fit(source, choice.target)]
    if not fitting:
        pairs = ", ".join(map(str, offers[:_LISTED_PAIRS])) or "none yet"
        raise Invalid(f"No model translates {f'{source} ' if source else ''}to {choice.target}. There are: {pairs}.")
    return fitting
