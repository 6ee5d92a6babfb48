"""The `data` section of a recipe that trains."""

from typing import Annotated, Any, Self

from pydantic import Field, WrapValidator, model_validator

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.settings import (
    CorpusReference,
    FieldName,
    Integer,
    Language,
    Name,
    Number,
    Reference,
    Settings,
    text_or,
)
from tolmach.ml.data.corpora.cleaning_settings import CleaningSettings
from tolmach.ml.data.tokenizers.special_ids import TAGS

_FEWEST_TO_HOLD_OUT_OF = 400


class CorpusUse(Settings):
    corpus: CorpusReference
    """A parallel corpus, in either direction."""
    weight: Number | None = Field(None, ge=0.001, le=1000)
    """Its share of the pairs, against the other weights. Without weights, the corpora are simply pooled."""
    tag: Name | None = None
    """Marks its sources for the model with a reserved token. Automatic: the corpus's own, if it has one."""
    reverse: bool = False
    """For a multilingual model: learn the opposite direction from it."""

    @model_validator(mode="wrap")
    @classmethod
    def _name_alone(cls, data: Any, validate: Any) -> Any:
        return validate({"corpus": data} if isinstance(data, str) else data)


_Several = Annotated[list[CorpusUse], Field(min_length=1, max_length=100)]
Corpora = Annotated[CorpusReference | _Several, WrapValidator(text_or(Reference, _Several))]
_Names = Annotated[list[CorpusReference], Field(min_length=1, max_length=100)]
ValidCorpora = Annotated[CorpusReference | _Names, WrapValidator(text_or(Reference, _Names))]


class DataSettings(Settings):
    """What to learn from, and what to validate on."""

    train: Corpora
    """The corpus to learn from, or a list of corpora."""
    valid: ValidCorpora | None = None
    """The corpus that chooses the best checkpoint, or one for each language pair. Without it, some of the first in
    `train` is held out."""
    temperature: Number | None = Field(None, ge=1, le=1000)
    """Weighs each corpus by its size to the power 1 / temperature, so that the small ones come more often."""
    fields: list[FieldName] | None = Field(None, max_length=7)
    """The further source fields that the model reads, in order. Automatic: the base's, or the first corpus's."""
    source_language: Language | None = None
    """The language translated from. Automatic: the base model's, or the first corpus's."""
    target_language: Language | None = None
    """The language translated into, likewise."""
    held_out_pairs: Integer | None = Field(None, ge=0, le=100_000)
    """Pairs to hold out when there is no `valid`. With 0, the run validates on pairs that it trains on. Automatic: a
    twentieth, at most 1,000. A tuning on fewer than 400 pairs holds none out."""
    tags: list[Name] = Field([], max_length=len(TAGS))
    """The tags in the order of their reserved tokens. Automatic: the base model's, then the new ones."""
    cleaning: CleaningSettings = CleaningSettings()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.valid and self.held_out_pairs:
            raise field_error("Pairs are held out only when there is no 'valid'. Give one of the two.")
        if len({use.weight is None for use in self.uses()}) > 1:
            raise field_error("Give a weight to every corpus of 'train', or to none.")
        if self.temperature and (self.uses()[0].weight or len(self.uses()) == 1):
            raise field_error(
                "A temperature sets the weights of several corpora. List those in 'train', without weights."
            )
        if self.fields and len(set(self.fields)) < len(self.fields):
            raise field_error("'fields' names a field twice.")
        return self

    def uses(self) -> list[CorpusUse]:
        return [CorpusUse(corpus=self.train)] if isinstance(self.train, str) else self.train

    def corpora(self) -> dict[str, str]:
        """The corpora named here, by path."""
        several = {f"train.{n}.corpus": use.corpus for n, use in enumerate(self.uses())}
        train = {"train": self.train} if isinstance(self.train, str) else several
        return train | self.valid_corpora()

    def valid_corpora(self) -> dict[str, str]:
        """By path."""
        if isinstance(self.valid, str):
            return {"valid": self.valid}
        return {f"valid.{n}": name for n, name in enumerate(self.valid or [])}

    def weights(self, sizes: list[int]) -> list[float]:
        """Of corpora with so many pairs. Empty if they are simply pooled."""
        if self.temperature:
            return [size ** (1 / self.temperature) for size in sizes]
        return [use.weight for use in self.uses() if use.weight]

    def languages(self, first: LanguagePair, base: LanguagePair | None) -> LanguagePair:
        """Return the job's direction, given the languages of the first corpus and of the model that it starts from.

        Its tags are those of the recipe, or else those of a base that the corpus fits, or else the corpus's.
        """
        backwards = base is not None and not base.fits(first) and base.fits(first.reversed())
        for way in (first.reversed(), first) if backwards else (first, first.reversed()):
            for usual in (base, way) if base and base.fits(way) else (way,):
                source, target = self.source_language or usual.source, self.target_language or usual.target
                if (direction := LanguagePair(source=source, target=target)).fits(way):
                    return usual if direction.same_as(usual) else direction
        given = self.model_dump(include={"source_language", "target_language"}, exclude_none=True)
        raise InputError(
            f"{self.uses()[0].corpus!r} is {first}, but {' and '.join(f'data.{k} is {v}' for k, v in given.items())}. "
            "Leave that out, or name a corpus of those languages."
        )

    def pairs_to_hold_out(self, sizes: list[int], is_tuning: bool) -> int:
        """Return how many to take from each corpus of these sizes. Refuses one that would have nothing left."""
        train_size = min(sizes)
        if self.valid:
            count = 0
        elif self.held_out_pairs is not None:
            count = self.held_out_pairs
        elif is_tuning and max(sizes) < _FEWEST_TO_HOLD_OUT_OF:
            count = 0  # each pair is a correction that must be learned, and so few would measure nothing
        else:
            count = max(1, min(1000, train_size // 20))
        if count >= train_size:
            raise InputError(
                f"Cannot hold {count:,} of the corpus's {train_size:,} pairs out for validation and still train. "
                "Add pairs, or give data.valid."
            )
        return count
