"""What a model takes and gives."""

from collections.abc import Iterable, Sequence

from pydantic import BaseModel

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import IMAGES, LanguagePair
from tolmach.ml.core.language_tags import closeness, fits, folded

MULTIPLE = "mul"  # BCP 47's tag for several languages


class ModelSignature(BaseModel):
    directions: list[LanguagePair]  # several of a multilingual model. A language model's has no source.
    fields: list[str] = []  # that it reads beside a source's text

    def __str__(self) -> str:
        return ", ".join(map(str, self.directions))

    @property
    def translates(self) -> bool:
        return bool(self.directions[0].source)

    @property
    def languages(self) -> LanguagePair:
        """All its directions in one."""
        sources, targets = zip(*self.pairs, strict=True)
        return LanguagePair(source=_one_tag(sources), target=_one_tag(targets))

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return [(own.source, own.target) for own in self.directions]

    def has_direction(self, direction: LanguagePair) -> bool:
        """Return whether one of its directions, and only one, is the closest to this."""
        return direction.closest(self.directions) is not None

    def spelled_like(self, pairs: Sequence[Sequence[str]]) -> "ModelSignature":
        """Return the scope under the tags of these pairs, wherever a pair and a direction are each other's closest."""
        others = [LanguagePair(source=source, target=target) for source, target in pairs]
        directions = []
        for direction in self.directions:
            other = direction.closest(others)
            directions.append(other if other and other.closest(self.directions) == direction else direction)
        return ModelSignature(directions=directions, fields=self.fields)

    def require_images(self, name: str) -> None:
        if self.languages != IMAGES:
            raise InputError(f"{name} is a model of text. Name one of the family wolf or pixelcnn.")

    def require_text(self, name: str) -> None:
        if self.languages == IMAGES:
            raise InputError(f"{name} is a model of images. Name one of text.")

    def require_translator(self, name: str) -> None:
        self.require_text(name)
        if not self.translates:
            raise InputError(f"{name} is a language model, which scores and writes text but translates none.")

    def require_language_model(self, name: str, language: str | None = None) -> None:
        self.require_text(name)
        if self.translates:
            raise InputError(f"{name} is a translation model. Name one of the family transformer_lm or recurrent_lm.")
        if language and not fits(own := self.languages.target, language):
            raise InputError(f"{name} is a model of {own}, but the text is in {language}. Name another.")

    def direction_for(self, corpus: LanguagePair, name: str) -> LanguagePair:
        """In which to translate a parallel corpus: as it lies, or else turned round."""
        self.require_translator("The model")
        matches = [
            (way.closeness_to(direction), direction)
            for way in (corpus, corpus.reversed())
            if (direction := way.closest(self.directions))
        ]
        if matches:
            return max(matches, key=lambda match: match[0])[1]
        if len(self.directions) == 1:
            corpus.require_either_way(self.directions[0], name)
        raise InputError(f"{name!r} is {corpus}, but the model translates {self}. Name a corpus of those languages.")

    def direction_between(self, source: str | None, target: str | None, setting: str = "{}") -> LanguagePair:
        """The only one that has these languages, either of which may be left open."""
        scores = [
            (closeness(source, own.source) if source else 1) * (closeness(target, own.target) if target else 1)
            for own in self.directions
        ]
        fitting = [own for own, score in zip(self.directions, scores, strict=True) if 0 < score == max(scores)]
        if len(fitting) != 1:
            advice = "Choose one of those with" if self.directions[1:] else "Leave out"
            raise InputError(
                f"The model translates {self}. {advice} {setting.format('source')!r} and {setting.format('target')!r}."
            )
        return fitting[0]

    def require_fields_in(self, fields: Iterable[str], name: str) -> None:
        """Of a corpus, which may have more."""
        if missing := [field for field in self.fields if field not in fields]:
            raise InputError(f"{name!r} has no field {missing[0]!r}, which the model reads. Add it with `fields`.")


def _one_tag(tags: tuple[str, ...]) -> str:
    return tags[0] if len(set(map(folded, tags))) == 1 else MULTIPLE
