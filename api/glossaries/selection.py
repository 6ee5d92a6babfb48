"""Which glossary a name stands for in a language pair."""

from dataclasses import dataclass, field

from sqlalchemy.orm import Session

from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import Closeness, closeness, fits
from tolmach.store import glossaries
from tolmach.store.errors import Invalid
from tolmach.store.tables import Glossary, Key

MAX_LISTED_PAIRS = 30  # in one message


def candidates_for(db: Session, key: Key | None, reference: str) -> list[Glossary]:
    """Return the glossaries that an id or a name can mean for a key. Without a key, it must be an id."""
    return glossaries.find(db, key, reference) if key else [glossaries.get(db, reference)]


def choose_glossary(
    db: Session, key: Key | None, reference: str, languages: LanguagePair, requested: LanguagePair | None = None
) -> Glossary:
    """Return the glossary that an id or a name stands for in a model's `languages`, or raise `Invalid`.

    The `requested` languages may be more precise, as `en-GB` is than `en`. Of the glossaries for those varieties, the
    key's own goes first, then the closest, and then the newest.
    """
    requested = requested or languages
    candidates = candidates_for(db, key, reference)
    matching = [glossary for glossary in candidates if _closeness(glossary, languages)]
    if not matching:
        pairs = [f"{glossary.source_language} to {glossary.target_language}" for glossary in candidates]
        listed = ", ".join(list(dict.fromkeys(pairs))[:MAX_LISTED_PAIRS])
        raise Invalid(
            f"The glossary {candidates[0].name!r} is for {listed}, but the translation is {languages}. Name another."
        )

    def rank(glossary: Glossary) -> tuple[bool, bool, int]:
        is_same_variety = all(fits(*side) for side in _sides(glossary, requested))
        belongs_to_key = key is not None and glossary.key_id == key.id
        return is_same_variety, belongs_to_key, _closeness(glossary, requested)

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
    """Return the two source languages, and the two target languages."""
    return [(glossary.source_language, languages.source), (glossary.target_language, languages.target)]


def _closeness(glossary: Glossary, languages: LanguagePair) -> int:
    """Return how well a glossary matches the languages, or 0 if it does not.

    Spelling does not count, so a newer glossary for `deu` replaces one for `de`.
    """
    source, target = (min(closeness(*side), Closeness.SYNONYM) for side in _sides(glossary, languages))
    return source * target
