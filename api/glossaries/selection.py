"""Which glossary a name stands for in a language pair."""

from dataclasses import dataclass, field

from sqlalchemy.orm import Session

from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import Closeness, closeness, fits
from tolmach.store import glossaries
from tolmach.store.errors import Invalid
from tolmach.store.tables import Glossary, Key

_LISTED_PAIRS = 30


def candidates_for(db: Session, key: Key | None, reference: str) -> list[Glossary]:
    """Return all that an id or a name can mean. Without a key, it is the id that a stored document has pinned."""
    return glossaries.find(db, key, reference) if key else [glossaries.get(db, reference)]


def choose_glossary(
    db: Session, key: Key | None, reference: str, languages: LanguagePair, requested: LanguagePair | None = None
) -> Glossary:
    """Return the glossary for a model's `languages`. A request may have been more precise, as `en-GB` is than `en`.

    Of those that are for the requested varieties, the key's own goes first, then the closest, and then the newest.
    """
    candidates, requested = candidates_for(db, key, reference), requested or languages
    if not (matching := [glossary for glossary in candidates if _closeness(glossary, languages)]):
        pairs = list(dict.fromkeys(f"{own.source_language} to {own.target_language}" for own in candidates))
        raise Invalid(
            f"The glossary {candidates[0].name!r} is for {', '.join(pairs[:_LISTED_PAIRS])}, "
            f"but the translation is {languages}. Name another."
        )

    def rank(glossary: Glossary) -> tuple[bool, bool, int]:
        is_same_variety = all(fits(*side) for side in _sides(glossary, requested))
        return is_same_variety, key is not None and glossary.key_id == key.id, _closeness(glossary, requested)

    return max(matching, key=rank)  # the first of equals, which is the newest


@dataclass
class GlossaryPins:
    """The ids of the glossaries that a recipe names, by the paths of its fields."""

    db: Session
    key: Key
    ids: dict[str, str] = field(default_factory=dict)

    def pin(self, path: str, reference: str, languages: LanguagePair) -> None:
        """Choose a field's glossary. If it has one already, that must be for these languages too."""
        self.ids[path] = choose_glossary(self.db, self.key, self.ids.get(path, reference), languages).id


def _sides(glossary: Glossary, languages: LanguagePair) -> list[tuple[str, str]]:
    return [(glossary.source_language, languages.source), (glossary.target_language, languages.target)]


def _closeness(glossary: Glossary, languages: LanguagePair) -> int:
    """Return 0 for other languages. Spelling does not count, so a newer one for `deu` replaces one for `de`."""
    source, target = (min(closeness(*side), Closeness.SYNONYM) for side in _sides(glossary, languages))
    return source * target
