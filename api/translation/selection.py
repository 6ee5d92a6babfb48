"""Which model, which of its language pairs, which glossary and which memory a request means."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple, Self

from pydantic import model_validator
from sqlalchemy.orm import Session

from tolmach.api.auth.model_access import may_use, require_models
from tolmach.api.glossaries.selection import ChosenGlossary, candidates_for, choose_glossary, pairs_of
from tolmach.api.http.schemas import Label
from tolmach.api.memories.selection import NO_MEMORY, choose_memory, wanted_languages
from tolmach.api.translation.detection import LanguageDetector
from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import closeness, english_name
from tolmach.ml.core.settings import Language, Settings
from tolmach.ml.core.signature import ModelSignature
from tolmach.store.errors import Invalid
from tolmach.store.memories import memories
from tolmach.store.models import checkpoints, loans, models
from tolmach.store.tables import Key, TranslationMemory, Version

_MAX_LISTED_PAIRS = 30
_NEVER = datetime.min.replace(tzinfo=UTC)


class ModelChoice(Settings):
    """The fields with which a request chooses its model, its languages, its glossary and its memory."""

    model: Label | None = None
    """The model: `news` for its served version, `news:3` for that version, or `news@ID` for one checkpoint."""
    source: Language | None = None
    """The source language. It is detected for each text if this is `auto`, or if neither it nor a model is given."""
    target: Language | None = None
    """The target language. If no model is given, the default model of the two languages translates."""
    glossary: Label | None = None
    """A glossary's id, or its name, which stands for one glossary in each language pair."""
    memory: Label | None = None
    """A translation memory's name, or `none`. If it is left out, that is the key's default, or else the pair's."""

    @model_validator(mode="after")
    def _require_model_or_target(self) -> Self:
        if not (self.model or self.target):
            raise field_error("Give a 'model', or a 'target' language.")
        return self

    @property
    def known_source(self) -> str | None:
        """The source language, or None if it is left out or `auto`."""
        return None if (self.source or "auto").lower() == "auto" else self.source

    @property
    def memory_name(self) -> str | None:
        """The memory that is asked for by name, if any is."""
        return None if self.memory == NO_MEMORY else self.memory

    @property
    def needs_detection(self) -> bool:
        """Whether the source language must be detected from the texts."""
        return self.known_source is None and bool(self.source or not self.model)

    def with_source(self, source: str) -> Self:
        """Return a copy with this source language."""
        return self.model_copy(update={"source": source})


class ServedPair(NamedTuple):
    """One language pair of a model."""

    model_name: str
    source_language: str
    target_language: str

    def __str__(self) -> str:
        return f"{self.source_language} to {self.target_language}".lower()  # language tags ignore case

    def closeness_to(self, source: str | None, target: str | None) -> int:
        """Return how well the pair matches these languages: 0 for not at all, more for better. None matches any."""
        source_closeness = closeness(source, self.source_language) if source else 1
        target_closeness = closeness(target, self.target_language) if target else 1
        return source_closeness * target_closeness


@dataclass(frozen=True)
class Selection:
    """What a `ModelChoice` has turned out to mean."""

    reference: str  # the model as the request named it, or the name of the default model
    model: models.ResolvedModel
    languages: LanguagePair  # as the model spells them
    glossary: ChosenGlossary | None
    memory: TranslationMemory | None = None
    is_memory_named: bool = False  # a default gives way where no memory can be used, and a named one is refused


def signature_of(version: Version) -> ModelSignature:
    """Return what a model version reads and writes, from its row."""
    return ModelSignature.from_pairs(version.modality, version.directions, version.fields)


def default_pairs(db: Session, key: Key | None) -> list[ServedPair]:
    """Return each language pair that the key can ask for without naming a model, with the model that it then gets.

    Without a key, all models count. A model that reads further fields answers only to its name. An unfinished run gives
    way to any other model, even to one for another region of its languages.

    Any project can lend a model to any other, so a borrowed one counts only if the borrower has chosen it as a default,
    or has made this key for it.
    """
    unfinished_names = models.unfinished_names(db)
    served = {version.model_name: version for version in models.served_versions(db)}
    unfinished = {name: version for name, version in served.items() if name in unfinished_names}
    preferred: dict[str, Version | None] = {name: served[name] for name in served if name not in unfinished_names}
    chosen_at = models.chosen_defaults(db)
    for name, loan in loans.borrowed(db).items():
        if loan.chosen_at:
            chosen_at[name] = loan.chosen_at
        if loan.chosen_at or (key and name in key.models):
            preferred[name] = loans.served_version(db, loan)
    latest_choice_first = sorted(preferred, key=lambda name: chosen_at.get(name, _NEVER), reverse=True)

    defaults: list[ServedPair] = []
    for versions in ({name: preferred[name] for name in latest_choice_first}, unfinished):
        defaults += [
            pair
            for pair in _first_for_each_pair(versions, key)
            if not any(earlier.closeness_to(pair.source_language, pair.target_language) for earlier in defaults)
        ]
    return defaults


def _first_for_each_pair(versions: Mapping[str, Version | None], key: Key | None) -> list[ServedPair]:
    """Return each language pair of these served versions, with the first model that the key can get for it."""
    pairs: dict[str, ServedPair] = {}
    for name, version in versions.items():
        if version and version.source_language and not version.fields and (key is None or may_use(key, name)):
            for direction in version.directions:
                pair = ServedPair(name, *direction)
                pairs.setdefault(str(pair), pair)
    return list(pairs.values())


def select_model(db: Session, key: Key | None, choice: ModelChoice) -> Selection:
    """Return the model, the languages, the glossary and the memory that a choice means, after any detection."""
    source, target = choice.known_source, choice.target
    if choice.model:
        reference = choice.model
        model = _resolve(db, key, reference)
        pair = _best_pair_of_model(reference, model.version, choice)
    else:
        pair = max(_matching_default_pairs(db, key, choice), key=lambda pair: pair.closeness_to(source, target))
        reference = pair.model_name
        model = checkpoints.resolve_for_serving(db, reference)
    languages = LanguagePair(source=pair.source_language, target=pair.target_language)
    requested = LanguagePair(source=source or languages.source, target=target or languages.target)
    glossary = choose_glossary(db, key, choice.glossary, languages, requested) if choice.glossary else None
    memory = choose_memory(db, key, choice.memory, wanted_languages(requested, languages))
    if memory and model.version.fields:
        if choice.memory_name:
            raise Invalid(f"{reference} reads further source fields, which a memory does not hold. Leave 'memory' out.")
        memory = None
    return Selection(reference, model, languages, glossary, memory, bool(choice.memory_name))


def detector_for(db: Session, key: Key | None, choice: ModelChoice) -> LanguageDetector:
    """Return a detector of the source languages that the choice's model, target, glossary and memory leave open."""
    if choice.model:
        pairs = _matching_pairs_of_model(choice.model, _resolve(db, key, choice.model).version, choice)
        restriction = f"{choice.model} translates only from"
    else:
        pairs = _matching_default_pairs(db, key, choice)
        restriction = f"the models translate to {english_name(pairs[0].target_language)} only from"
    if choice.glossary:
        glossaries = candidates_for(db, key, choice.glossary)
        covered = {(pair.source, pair.target) for glossary in glossaries for pair in pairs_of(glossary)}
        covered_pairs = [pair for pair in pairs if any(pair.closeness_to(*languages) for languages in covered)]
        if covered_pairs:
            pairs = covered_pairs
            restriction = f"the glossary {glossaries[0].name!r} is for"
    if choice.memory_name:
        memory = memories.get_ready(db, choice.memory_name)
        if covered_pairs := [
            pair for pair in pairs if pair.closeness_to(memory.source_language, memory.target_language)
        ]:
            pairs = covered_pairs
            restriction = f"the memory {memory.name!r} is for"
    target = pairs[0].target_language
    has_one_target = all(pair.closeness_to(None, target) for pair in pairs)
    sources = list(dict.fromkeys(pair.source_language for pair in pairs))
    return LanguageDetector(sources, target if has_one_target else None, restriction)


def _resolve(db: Session, key: Key | None, reference: str) -> models.ResolvedModel:
    """Return the version and the checkpoint that a reference stands for, if the key may use that model."""
    if key:
        require_models(key, reference)
    return checkpoints.resolve_for_serving(db, reference)


def _pairs_of(version: Version) -> list[ServedPair]:
    return [ServedPair(version.model_name, *direction) for direction in version.directions]


def _matching_pairs_of_model(reference: str, version: Version, choice: ModelChoice) -> list[ServedPair]:
    """Return those of a model's pairs that match the chosen languages, or raise if none does."""
    signature_of(version).require_translator(reference)
    pairs = [pair for pair in _pairs_of(version) if pair.closeness_to(choice.known_source, choice.target)]
    if not pairs:
        raise _no_single_pair(reference, version)
    return pairs


def _best_pair_of_model(reference: str, version: Version, choice: ModelChoice) -> ServedPair:
    """Return the pair of a model that is closest to the chosen languages, or raise if two are equally close."""
    pairs = _matching_pairs_of_model(reference, version, choice)
    closeness_of = {pair: pair.closeness_to(choice.known_source, choice.target) for pair in pairs}
    highest = max(closeness_of.values())
    best, *equals = [pair for pair in closeness_of if closeness_of[pair] == highest]
    if equals:
        raise _no_single_pair(reference, version)
    return best


def _no_single_pair(reference: str, version: Version) -> Invalid:
    """Return the refusal of languages that match none of a model's pairs, or more than one."""
    pairs = _pairs_of(version)
    listed = ", ".join(map(str, pairs[:_MAX_LISTED_PAIRS]))
    if len(pairs) == 1:
        return Invalid(f"{reference} translates {listed}. Leave 'source' and 'target' out, or name another model.")
    return Invalid(f"{reference} translates {listed}. Choose one of those with 'source' and 'target'.")


def _matching_default_pairs(db: Session, key: Key | None, choice: ModelChoice) -> list[ServedPair]:
    """Return those of the key's default pairs that match the chosen languages, or raise if none does."""
    pairs = default_pairs(db, key)
    matching = [pair for pair in pairs if pair.closeness_to(choice.known_source, choice.target)]
    if not matching:
        direction = f"{choice.known_source} to {choice.target}" if choice.known_source else f"to {choice.target}"
        listed = ", ".join(map(str, pairs[:_MAX_LISTED_PAIRS])) or "none yet"
        raise Invalid(f"No model translates {direction}. There are: {listed}.")
    return matching
