"""Which memory a translation gets: the one that it names, or else its key's default, or else its language pair's."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import Closeness, closeness, fits, subtags
from tolmach.store.errors import Invalid
from tolmach.store.memories import memories
from tolmach.store.tables import Key, TranslationMemory

NO_MEMORY = "none"  # asks for no memory at all, so none may have this name


def languages_of(memory: TranslationMemory) -> LanguagePair:
    """Return the direction in which a memory translates."""
    return LanguagePair(source=memory.source_language, target=memory.target_language)


def are_rivals(memory: TranslationMemory, other: TranslationMemory) -> bool:
    """Return whether two memories have the same languages under any spelling, so that only one can be a default."""
    sides = (memory.source_language, other.source_language), (memory.target_language, other.target_language)
    return all(closeness(*side) >= Closeness.SYNONYM for side in sides)


def wanted_languages(requested: LanguagePair, of_model: LanguagePair) -> LanguagePair:
    """Return the varieties that a translation is meant to have: those requested, or the model's if they are narrower.

    So it is `pt-PT` if either says so and the other says `pt`.
    """

    def narrower(requested_tag: str, model_tag: str) -> str:
        parts = subtags(requested_tag)
        return requested_tag if parts.region or parts.variants else model_tag

    return LanguagePair(
        source=narrower(requested.source, of_model.source), target=narrower(requested.target, of_model.target)
    )


def choose_memory(db: Session, key: Key | None, name: str | None, languages: LanguagePair) -> TranslationMemory | None:
    """Return the memory that a request means, if any. Without a key, there are no defaults."""
    if name == NO_MEMORY:
        return None
    if name:
        return named_memory(db, name, languages)
    if key is None:
        return None
    return _closest(memories.key_defaults(db, key), languages) or _closest(memories.pair_defaults(db), languages)


def named_memory(db: Session, name: str, languages: LanguagePair) -> TranslationMemory:
    """Return the memory of this name, or raise if it is not ready or is not for these languages."""
    memory = memories.get_ready(db, name)
    if not any(_closeness(memory, languages)):
        raise Invalid(
            f"The memory {name!r} is for {languages_of(memory)}, but the translation is {languages}. Name another."
        )
    return memory


def _closest(candidates: Sequence[TranslationMemory], languages: LanguagePair) -> TranslationMemory | None:
    """Return the memory that fits best, or None if none fits or the best write different varieties.

    A request for `pt` does not say whether it wants the memory for `pt-BR` or that for `pt-PT`, and gets neither.
    """
    fitting = [memory for memory in candidates if any(_closeness(memory, languages))]
    if not fitting:
        return None
    best = max(fitting, key=lambda memory: _closeness(memory, languages))  # the first of equals
    equals = [memory for memory in fitting if _closeness(memory, languages) == _closeness(best, languages)]
    return best if all(fits(memory.target_language, best.target_language) for memory in equals) else None


def _closeness(memory: TranslationMemory, languages: LanguagePair) -> tuple[int, int]:
    """Return how well a memory's target and source match the languages, or two zeros if it cannot serve them.

    It must not write another variety. It may have read one, because its entries are found by their text.
    """
    if closeness(memory.source_language, memory.target_language):  # only the varieties tell its direction
        return languages_of(memory).closeness_to(languages), 0
    source = min(closeness(memory.source_language, languages.source), Closeness.SYNONYM)
    target = min(closeness(memory.target_language, languages.target), Closeness.SYNONYM)
    return (target, source) if source and target >= Closeness.BROADER else (0, 0)
