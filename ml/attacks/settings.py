"""The settings of the attacks that need no training, of the reuse of an earlier attack, and of hardening."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, WrapValidator, model_validator

from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import AttackReference, CorpusReference, Integer, Number, Settings, by_kind, text_or

LetterNoise = Literal["keyboard_typos", "swapped_letters", "dropped_letters"]
SentenceNoise = Literal["all_capitals", "no_capitals", "lost_accents", "lost_punctuation"]
NoiseKind = Literal[LetterNoise, SentenceNoise]
_NoiseKinds = Annotated[list[NoiseKind], Field(min_length=1, max_length=10)]
_OneOrSeveralKinds = Annotated[NoiseKind | _NoiseKinds, WrapValidator(text_or(NoiseKind, _NoiseKinds))]
Keyboard = Literal["qwerty", "qwertz", "azerty"]
Rate = Annotated[Number, Field(ge=0, le=1)]
Edits = Annotated[Integer, Field(ge=0, le=100)]


class Noise(Settings):
    """The noise of real input: typos, wrong case, and lost accents or punctuation."""

    kind: Literal["noise"] = "noise"
    kinds: list[_OneOrSeveralKinds] = Field(list(get_args(NoiseKind)), min_length=1, max_length=50)
    """The kinds of noise, which the sentences get in turn. An entry that is a list applies several kinds at once."""
    rate: Rate = 0.1
    """The share of the words that get a typo, a swap or a dropped letter. The other kinds change the whole sentence."""
    keyboard: Keyboard | None = None
    """The keyboard on which Latin letters are mistyped. Automatic: from the source language."""

    def combinations(self) -> list[tuple[NoiseKind, ...]]:
        """Return each entry of `kinds` as a tuple of the kinds that it applies at once."""
        return [(entry,) if isinstance(entry, str) else tuple(entry) for entry in self.kinds]


class Candidates(Settings):
    """What may replace a token."""

    neighbours: Literal["close", "all"] = "close"
    """Which of a token's 11 nearest neighbours may replace it: those that are closer than the mean of all such
    distances, or all."""
    typos: Literal["fallback", "always", "never"] = "fallback"
    """When a typo of the token may replace it: only if it has no such neighbour, always, or never."""


class RandomSubstitution(Settings):
    """Replaces tokens at random by their near neighbours."""

    kind: Literal["random"] = "random"
    rate: Rate | None = None
    """The share of the tokens to edit. Automatic, when no other strength is given: 0.15."""
    max_edits: Edits | None = None
    """The number of edits in each sentence, in place of `rate`."""
    propensity: Rate | None = None
    """A strength in place of `rate` and `max_edits`. Each token is edited with this probability, times its number of
    neighbours, divided by 12 times its number of characters."""
    choice: Literal["uniform", "similar_length", "nearest"] = "uniform"
    """How a token's replacement is chosen among its candidates: all alike, with a preference for a similar length, or
    always the nearest."""
    candidates: Candidates = Candidates()

    @model_validator(mode="after")
    def _one_strength(self) -> Self:
        if [self.rate, self.max_edits, self.propensity].count(None) < 2:
            raise field_error("Give only one of 'rate', 'max_edits' and 'propensity'.")
        return self


class GradientSearch(Settings):
    """Makes the edits to which the model's own gradient points."""

    kind: Literal["gradient"] = "gradient"
    max_edits: Edits = 2
    """The number of edits in each sentence."""
    constraint: Literal["neighbours", "unconstrained", "typos"] = "neighbours"
    """What may replace a token: one of its near neighbours, any token, or a typo of it."""
    verify: Integer = Field(16, ge=1, le=256)
    """How many of the most promising edits are tried on the model, to keep the most harmful. 1 trusts the gradient."""
    direction: Literal["raw", "sign", "unit"] = "raw"
    """What is used of each token's gradient: all of it, the signs of its elements, or its direction at length 1."""
    per_distance: bool = False
    """Whether an edit's estimated harm is divided by the distance between the two embeddings."""


class TrainedAttacker(Settings):
    """Attacks with an agent that an earlier job has trained."""

    kind: Literal["trained"]
    job: AttackReference
    """The attack job that has trained the agent."""


class ReplayedAttack(Settings):
    """Attacks with the very sentences that an earlier job has made of the same corpus."""

    kind: Literal["replay"]
    job: AttackReference
    """The attack job that has made the sentences."""


class Suite(Settings):
    """Runs `noise`, `random` and `gradient`, each at several strengths."""

    kind: Literal["suite"] = "suite"
    max_edits: list[Edits] = Field([1, 2, 3], min_length=1, max_length=10)
    """The numbers of edits in each sentence at which `random` and `gradient` are run."""
    rates: list[Rate] = Field([0.1, 0.2, 0.4], min_length=1, max_length=10)
    """The shares of the words at which typos, swaps and dropped letters are run."""
    verify: Integer = Field(8, ge=1, le=256)
    """How many of the most promising edits `gradient` tries on the model, to keep the most harmful."""


# The methods that can perturb any sentence on demand, which is what hardening needs.
TextMethod = Noise | RandomSubstitution | GradientSearch | TrainedAttacker
AnyTextMethod = Annotated[TextMethod, by_kind(*get_args(TextMethod))]


Control = Literal["clean", "random"]


class HardenSettings(Settings):
    """Tunes on perturbed sources, and then reports how much better the model withstands an attack."""

    method: AnyTextMethod = Noise()
    """The attack that perturbs the training sources."""
    weight: Rate = 0.5
    """The share of the loss that is on perturbed sources."""
    min_source_chrf: Number = Field(50, ge=0, le=100)
    """The least chrF, case aside, that a perturbed source must have against its original. One below this may mean
    something else, and is not used."""
    test: CorpusReference | None = None
    """The corpus that the report attacks, if not `data.valid`."""
    attack: AnyTextMethod | None = None
    """The attack that the report uses, if not `method`."""
    controls: list[Control] = Field(["clean"], max_length=2)
    """Further tunings of as many updates, for the report to compare with: on clean data, and on random
    substitutions."""
