"""What a model takes and gives: its modality, whether it translates, its languages and its source fields."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, Self

from pydantic import BaseModel, model_validator

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import NO_LANGUAGES, LanguagePair
from tolmach.ml.core.language_tags import closeness, fits, folded

Modality = Literal["text", "image"]
"""What a corpus holds, or what a model reads."""

MULTIPLE_LANGUAGES = "mul"  # BCP 47's tag for several languages


class ModelSignature(BaseModel):
    """What a caller must know of a model to tell whether it suits a corpus or a request."""

    modality: Modality
    translates: bool
    """False for a language model, and for a model of images."""
    directions: list[LanguagePair]
    """A multilingual model has several, and a model of images none. A language model's one has only a target."""
    fields: list[str] = []
    """The names of the source fields that the model reads beside each text."""

    @classmethod
    def of_translator(cls, directions: Sequence[LanguagePair], fields: Sequence[str] = ()) -> Self:
        """Return the signature of a model that translates in these directions."""
        return cls(modality="text", translates=True, directions=list(directions), fields=list(fields))

    @classmethod
    def of_language_model(cls, language: str) -> Self:
        """Return the signature of a model that scores and writes text in one language."""
        return cls(modality="text", translates=False, directions=[LanguagePair(source="", target=language)])

    @classmethod
    def of_images(cls) -> Self:
        """Return the signature of a density model of images."""
        return cls(modality="image", translates=False, directions=[])

    @classmethod
    def from_pairs(cls, modality: str, pairs: Iterable[Sequence[str]], fields: Sequence[str] = ()) -> Self:
        """Rebuild a signature from its `modality`, `pairs` and `fields`, which is how a model version stores it."""
        if modality == "image":
            return cls.of_images()
        directions = [LanguagePair(source=source, target=target) for source, target in pairs]
        if not directions[0].source:
            return cls.of_language_model(directions[0].target)
        return cls.of_translator(directions, fields)

    @model_validator(mode="before")
    @classmethod
    def _upgrade(cls, stored: Any) -> Any:
        """Read a signature from before `modality` and `translates`, which told both by its empty language tags."""
        if not isinstance(stored, dict) or "modality" in stored or not stored.get("directions"):
            return stored
        first = LanguagePair.model_validate(stored["directions"][0])
        if not (first.source or first.target):
            return cls.of_images().model_dump()
        return {"modality": "text", "translates": bool(first.source), **stored}

    def __str__(self) -> str:
        return "images" if self.modality == "image" else ", ".join(map(str, self.directions))

    @property
    def languages(self) -> LanguagePair:
        """All the directions as one pair, with `MULTIPLE_LANGUAGES` on a side where they differ."""
        sources, targets = zip(*self.pairs, strict=True)
        return LanguagePair(source=_common_tag(sources), target=_common_tag(targets))

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """The directions as they are stored and shown in the API, where a model without any has one empty pair."""
        return [(direction.source, direction.target) for direction in self.directions or [NO_LANGUAGES]]

    def has_direction(self, direction: LanguagePair) -> bool:
        """Return whether one of the model's directions, and only one, is the closest to this."""
        return direction.closest(self.directions) is not None

    def spelled_like(self, pairs: Sequence[Sequence[str]]) -> Self:
        """Return the signature with the tags of these pairs, wherever a pair and a direction are each other's closest.

        So a new version that is trained on `de-DE` keeps the `de` under which clients know its model.
        """
        spellings = [LanguagePair(source=source, target=target) for source, target in pairs]
        directions = []
        for direction in self.directions:
            spelling = direction.closest(spellings)
            if spelling is None or spelling.closest(self.directions) != direction:
                spelling = direction
            directions.append(spelling)
        return self.model_copy(update={"directions": directions})

    def require_images(self, name: str) -> None:
        """Raise `InputError` unless the model, which the user calls `name`, is a model of images."""
        if self.modality != "image":
            raise InputError(f"{name} is a model of text. Name a model of images.")

    def require_text(self, name: str) -> None:
        """Raise `InputError` unless the model, which the user calls `name`, is a model of text."""
        if self.modality != "text":
            raise InputError(f"{name} is a model of images. Name a model of text.")

    def require_translator(self, name: str) -> None:
        """Raise `InputError` unless the model, which the user calls `name`, translates."""
        self.require_text(name)
        if not self.translates:
            raise InputError(
                f"{name} is a language model, which scores and writes text but translates none. "
                "Name a translation model."
            )

    def require_language_model(self, name: str, language: str | None = None) -> None:
        """Raise `InputError` unless the model is a language model, and one of `language` if that is given."""
        self.require_text(name)
        if self.translates:
            raise InputError(f"{name} is a translation model. Name a language model.")
        model_language = self.languages.target
        if language and not fits(model_language, language):
            raise InputError(f"{name} is a model of {model_language}, but the text is in {language}. Name another.")

    def require_fields_in(self, corpus_fields: Iterable[str], corpus_name: str) -> None:
        """Raise `InputError` unless a corpus has every source field that the model reads. It may have more."""
        if missing := [field for field in self.fields if field not in corpus_fields]:
            raise InputError(
                f"{corpus_name!r} has no field {missing[0]!r}, which the model reads. Add it with `fields`."
            )

    def direction_of_corpus(self, languages: LanguagePair, corpus_name: str) -> LanguagePair:
        """Return the model's direction that best matches a corpus's languages, as they are or reversed.

        Raises `InputError` if there is none. On a tie, the corpus is not reversed.
        """
        matches = []
        for corpus_direction in (languages, languages.reversed()):
            if direction := corpus_direction.closest(self.directions):
                matches.append((corpus_direction.closeness_to(direction), direction))
        if not matches:
            raise InputError(
                f"{corpus_name!r} is {languages}, but the model translates {self}. Name a corpus of those languages."
            )
        return max(matches, key=lambda match: match[0])[1]

    def direction_between(self, source: str | None, target: str | None, setting: str = "{}") -> LanguagePair:
        """Return the one direction that best matches these languages, either of which may be left open.

        Raises `InputError` if there is none, or several. `setting` makes, of `source` and `target`, the names under
        which the user gives the two, as `data.{}_language` does.
        """

        def score(direction: LanguagePair) -> int:
            source_score = closeness(source, direction.source) if source else 1
            target_score = closeness(target, direction.target) if target else 1
            return source_score * target_score

        best_score = max(map(score, self.directions), default=0)
        best = [direction for direction in self.directions if 0 < score(direction) == best_score]
        if len(best) != 1:
            advice = "Choose one of those with" if len(self.directions) > 1 else "Leave out"
            raise InputError(
                f"The model translates {self}. {advice} {setting.format('source')!r} and {setting.format('target')!r}."
            )
        return best[0]


def _common_tag(tags: tuple[str, ...]) -> str:
    return tags[0] if len(set(map(folded, tags))) == 1 else MULTIPLE_LANGUAGES
