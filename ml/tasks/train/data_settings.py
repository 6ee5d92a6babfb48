"""The `data` section of a recipe that trains a model of text."""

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

_MIN_TUNING_PAIRS_TO_HOLD_OUT = 400


class TrainingCorpus(Settings):
    """A corpus to learn from, and how it is used. The corpus's name alone may stand for this."""

    corpus: CorpusReference
    """The corpus to learn from. A parallel one may be stored in either direction."""
    weight: Number | None = Field(None, ge=0.001, le=1000)
    """The corpus's share of each epoch's pairs, relative to the other corpora's weights. Without weights, the corpora
    are simply pooled."""
    tag: Name | None = None
    """A label that marks the corpus's sources for the model, as a reserved token before each. Automatic: the tag that
    the corpus has, if any."""
    reverse: bool = False
    """Whether a multilingual model learns the opposite direction from the corpus, with the sides swapped."""

    @model_validator(mode="wrap")
    @classmethod
    def _accept_name_alone(cls, data: Any, validate: Any) -> Any:
        return validate({"corpus": data} if isinstance(data, str) else data)

    def direction_of(self, stored: LanguagePair) -> LanguagePair:
        """Return the direction in which a multilingual model reads the corpus, given the one in which it is stored."""
        return stored.reversed() if self.reverse else stored


_TrainList = Annotated[list[TrainingCorpus], Field(min_length=1, max_length=100)]
_ValidList = Annotated[list[CorpusReference], Field(min_length=1, max_length=100)]
TrainCorpora = Annotated[CorpusReference | _TrainList, WrapValidator(text_or(Reference, _TrainList))]
ValidCorpora = Annotated[CorpusReference | _ValidList, WrapValidator(text_or(Reference, _ValidList))]


class DataSettings(Settings):
    """What to learn from, and what to validate on."""

    train: TrainCorpora
    """The corpus to learn from, or a list of corpora."""
    valid: ValidCorpora | None = None
    """The corpus that chooses the best checkpoint, or a list with one for each language pair. Without it, some pairs of
    the first training corpus are held out."""
    temperature: Number | None = Field(None, ge=1, le=1000)
    """Weighs each training corpus by its size to the power 1 / temperature, so that the small ones come more often."""
    fields: list[FieldName] | None = Field(None, max_length=7)
    """The source fields that the model reads beside each text, in order. Automatic: those of the base model, or else of
    the first corpus."""
    source_language: Language | None = None
    """The language to translate from. Automatic: that of the base model, or else of the first corpus."""
    target_language: Language | None = None
    """The language to translate into, or that of a language model. Automatic: that of the base model, or else of the
    first corpus."""
    held_out_pairs: Integer | None = Field(None, ge=0, le=100_000)
    """The number of training pairs to hold out for validation when there is no `valid`. With 0, the run validates on
    pairs that it trains on. Automatic: a twentieth, and at most 1,000; none in a tuning on fewer than 400 pairs."""
    tags: list[Name] = Field([], max_length=len(TAGS))
    """All the tags of corpora that the model knows, in the order of their reserved tokens. Automatic: the base model's,
    and then the new ones."""
    cleaning: CleaningSettings = CleaningSettings()

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.valid and self.held_out_pairs:
            raise field_error("Pairs are held out only when there is no 'valid'. Give one of the two.")
        has_weight = [entry.weight is not None for entry in self.train_entries()]
        if any(has_weight) and not all(has_weight):
            raise field_error("Give a weight to every corpus of 'train', or to none.")
        if self.temperature and (any(has_weight) or self.num_train_corpora == 1):
            raise field_error(
                "A temperature sets the weights of several corpora. List those in 'train', without weights."
            )
        if self.fields and len(set(self.fields)) < len(self.fields):
            raise field_error("'fields' names a field twice. Name each once.")
        return self

    @property
    def num_train_corpora(self) -> int:
        """The number of corpora that the job learns from."""
        return len(self.train_entries())

    def train_entries(self) -> list[TrainingCorpus]:
        """Return `train` as a list, even if it is only one name."""
        return [TrainingCorpus(corpus=self.train)] if isinstance(self.train, str) else self.train

    def train_corpora(self) -> dict[str, str]:
        """Return the names of the training corpora, by their paths in the recipe."""
        if isinstance(self.train, str):
            return {"data.train": self.train}
        return {f"data.train.{index}.corpus": entry.corpus for index, entry in enumerate(self.train)}

    def valid_corpora(self) -> dict[str, str]:
        """Return the names of the validation corpora, by their paths in the recipe."""
        if isinstance(self.valid, str):
            return {"data.valid": self.valid}
        return {f"data.valid.{index}": name for index, name in enumerate(self.valid or [])}

    def weights(self, sizes: list[int]) -> list[float]:
        """Return the weight of each training corpus, given their numbers of pairs. Pooled corpora have no weights."""
        if self.temperature:
            return [size ** (1 / self.temperature) for size in sizes]
        return [entry.weight for entry in self.train_entries() if entry.weight]

    def choose_direction(self, first_corpus: LanguagePair, base: LanguagePair | None) -> LanguagePair:
        """Return the job's direction, given the languages of the first corpus and of the model that it starts from.

        The corpus is reversed if the recipe's languages or the base's ask for that. The language tags are those of the
        recipe, or else those of a base that the corpus fits, or else the corpus's.
        """
        orientations = [first_corpus, first_corpus.reversed()]
        if base and not base.fits(first_corpus) and base.fits(first_corpus.reversed()):
            orientations.reverse()
        for orientation in orientations:
            fallbacks = [base, orientation] if base and base.fits(orientation) else [orientation]
            for fallback in fallbacks:
                source = self.source_language or fallback.source
                target = self.target_language or fallback.target
                direction = LanguagePair(source=source, target=target)
                if direction.fits(orientation):
                    return fallback if direction.same_as(fallback) else direction  # in the spelling that exists

        languages = self.model_dump(include={"source_language", "target_language"}, exclude_none=True)
        requested = " and ".join(f"data.{key} is {language}" for key, language in languages.items())
        raise InputError(
            f"{self.train_entries()[0].corpus!r} is {first_corpus}, but {requested}. "
            "Leave that out, or name a corpus of those languages."
        )

    def pairs_to_hold_out(self, sizes: list[int], is_tuning: bool) -> int:
        """Return how many pairs to hold out for validation from each of the corpora that have these sizes.

        Raise `InputError` if that would leave nothing of a corpus.
        """
        smallest_size = min(sizes)
        if self.valid:
            count = 0
        elif self.held_out_pairs is not None:
            count = self.held_out_pairs
        elif is_tuning and max(sizes) < _MIN_TUNING_PAIRS_TO_HOLD_OUT:
            count = 0  # each pair is a correction that must be learned, and so few would measure nothing
        else:
            count = max(1, min(1000, smallest_size // 20))
        if count >= smallest_size:
            raise InputError(
                f"Cannot hold {count:,} of the corpus's {smallest_size:,} pairs out for validation and still train. "
                "Add pairs, or give data.valid."
            )
        return count
