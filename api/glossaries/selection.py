"""Which glossary a name stands for in a language pair, and which of its directions."""

from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy.orm import Session

from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora.term_tables import closeness_of, is_same_variety
from tolmach.store import glossaries
from tolmach.store.errors import Invalid
from tolmach.store.tables import Glossary, Key

MAX_LISTED_PAIRS = 30  # in one message


class ChosenGlossary(NamedTuple):
    """One direction of a glossary, as it is since its latest edit."""

    id: str
    revision: int
    source_language: str
    target_language: str

    @property
    def languages(self) -> list[str]:
        """The tags of the source and the target, as the glossary spells them."""
        return [self.source_language, self.target_language]


def candidates_for(db: Session, key: Key | None, reference: str) -> list[Glossary]:
    """Return the glossaries that an id or a name can mean for a key. Without a key, it must be an id."""
    return glossaries.find(db, key, reference) if key else [glossaries.get(db, reference)]


def pairs_of(glossary: Glossary) -> list[LanguagePair]:
    """Return the directions in which a glossary can be used."""
    return [
        LanguagePair(source=item["source_language"], target=item["target_language"]) for item in glossary.directions
    ]


def choose_glossary(
    db: Session, key: Key | None, reference: str, languages: LanguagePair, requested: LanguagePair | None = None
) -> ChosenGlossary:
    """Return the glossary that an id or a name stands for in a model's `languages`, or raise `Invalid`.

    The `requested` languages may be more precise, as `en-GB` is than `en`. Of the glossaries for those varieties, the
    key's own goes first, then the closest, and then the newest.
    """
    requested = requested or languages
    candidates = candidates_for(db, key, reference)
    directions = [(glossary, pair) for glossary in candidates for pair in pairs_of(glossary)]
    matching = [(glossary, pair) for glossary, pair in directions if closeness_of(pair, languages)]
    if not matching:
        pairs = list(dict.fromkeys(str(pair) for _, pair in directions))
        listed = ", ".join(pairs[:MAX_LISTED_PAIRS]) or "no languages"
        raise Invalid(
            f"The glossary {candidates[0].name!r} is for {listed}, but the translation is {languages}. Name another."
        )

    def rank(direction: tuple[Glossary, LanguagePair]) -> tuple[bool, bool, int]:
        glossary, pair = direction
        belongs_to_key = key is not None and glossary.key_id == key.id
        return is_same_variety(pair, requested), belongs_to_key, closeness_of(pair, requested)

    glossary, pair = max(matching, key=rank)  # the first of equals, which is the newest
    return ChosenGlossary(glossary.id, glossary.revision, pair.source, pair.target)


@dataclass
class GlossaryPins:
    """The ids of the glossaries that a recipe names, by the paths of its fields."""

    db: Session
    key: Key
    ids: dict[str, str] = field(default_factory=dict)

    def pin(self, path: str, reference: str, languages: LanguagePair) -> None:
        """Choose a field's glossary. If it has one already, that must be for these languages too."""
        self.ids[path] = choose_glossary(self.db, self.key, self.ids.get(path, reference), languages).id
