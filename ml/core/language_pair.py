"""A source language and a target language, and how closely two such pairs match."""

from collections.abc import Iterable

from pydantic import BaseModel

from tolmach.ml.core.language_tags import Closeness, closeness, fits


class LanguagePair(BaseModel):
    """The tags of a source language and a target language."""

    source: str  # empty for a language model, and the text that it learns from
    target: str  # empty for monolingual text

    def __str__(self) -> str:
        if self.source and self.target:
            return f"{self.source} to {self.target}"
        if self.source or self.target:
            return f"monolingual {self.source or self.target}"
        return "no languages"

    def reversed(self) -> "LanguagePair":
        """Return the pair with its sides swapped."""
        return LanguagePair(source=self.target, target=self.source)

    def same_as(self, other: "LanguagePair") -> bool:
        """Return whether both have the very same tags, however they spell them."""
        return closeness(self.source, other.source) == closeness(self.target, other.target) == Closeness.EXACT

    def closeness_to(self, other: "LanguagePair") -> int:
        """Return how well the tags match side by side, or 0 if the one's text cannot stand for the other's.

        Two varieties of one language are kept apart: `en` to `en-GB` is not `en-GB` to `en`, nor `en` to `en`.
        """
        forwards = self._closeness_of_sides(other)
        backwards = self.reversed()._closeness_of_sides(other)
        has_no_direction = self.same_as(self.reversed()) and other.same_as(other.reversed())
        return forwards if forwards > backwards or has_no_direction else 0

    def _closeness_of_sides(self, other: "LanguagePair") -> int:
        source, target = closeness(self.source, other.source), closeness(self.target, other.target)
        return source * target if min(source, target) >= Closeness.BROADER else 0

    def fits(self, other: "LanguagePair") -> bool:
        """Return whether the one's text can stand for the other's, unreversed: `de-DE` to `en` fits `de` to `en-US`."""
        return self.closeness_to(other) > 0

    def closest(self, candidates: Iterable["LanguagePair"]) -> "LanguagePair | None":
        """Return the candidate that fits best, or None if none fits or two different ones fit equally well."""
        fitting = [candidate for candidate in candidates if self.fits(candidate)]
        best = max(fitting, key=self.closeness_to, default=None)
        if best is None:
            return None
        equals = [candidate for candidate in fitting if self.closeness_to(candidate) == self.closeness_to(best)]
        return best if all(map(best.same_as, equals)) else None

    def has_side(self, language: str) -> bool:
        """Return whether the source or the target fits this language."""
        return fits(language, self.source) or fits(language, self.target)


NO_LANGUAGES = LanguagePair(source="", target="")  # neither is known, or has been given
