"""The ways to attack a model that need no training, and the reuse of an earlier attack."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, WrapValidator, model_validator

from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import AttackReference, CorpusReference, Integer, Number, Settings, by_kind, text_or

LetterNoise = Literal["keyboard_typos", "swapped_letters", "dropped_letters"]
NoiseKind = Literal[LetterNoise, "all_capitals", "no_capitals", "lost_accents", "lost_punctuation"]
_Together = Annotated[list[NoiseKind], Field(min_length=1, max_length=10)]
NoiseTurn = Annotated[NoiseKind | _Together, WrapValidator(text_or(NoiseKind, _Together))]
Keyboard = Literal["qwerty", "qwertz", "azerty"]
Rate = Annotated[Number, Field(ge=0, le=1)]
Edits = Annotated[Integer, Field(ge=0, le=100)]


class Noise(Settings):
    """What real input suffers."""

    kind: Literal["noise"] = "noise"
    kinds: list[NoiseTurn] = Field(list(get_args(NoiseKind)), min_length=1, max_length=50)
    """The sentences take these in turn. A list among them is several kinds at once."""
    rate: Rate = 0.1
    """Share of the words that get a typo, a swap or a dropped letter. The other kinds take the whole sentence."""
    keyboard: Keyboard | None = None
    """For Latin letters. Automatic: from the source language."""

    def turns(self) -> list[tuple[NoiseKind, ...]]:
        return [(turn,) if isinstance(turn, str) else tuple(turn) for turn in self.kinds]


class Candidates(Settings):
    """What may stand in for a token."""

    neighbours: Literal["close", "all"] = "close"
    """Of its 11 nearest: those closer than the mean of all such distances, or all."""
    typos: Literal["fallback", "always", "never"] = "fallback"
    """Whether a typo of it is a candidate when there is no other, always, or never."""


class RandomSubstitution(Settings):
    """Tokens replaced at random by their near neighbours."""

    kind: Literal["random"] = "random"
    rate: Rate | None = None
    """Share of the tokens to edit. Automatic, when no strength is given: 0.15."""
    max_edits: Edits | None = None
    """Edits in each sentence, in place of `rate`."""
    propensity: Rate | None = None
    """In place of both: a token is edited with this probability times its candidates / (12 times its characters)."""
    choice: Literal["uniform", "similar_length", "nearest"] = "uniform"
    """Among a token's candidates."""
    candidates: Candidates = Candidates()

    @model_validator(mode="after")
    def _one_strength(self) -> Self:
        if [self.rate, self.max_edits, self.propensity].count(None) < 2:
            raise field_error("Give only one of 'rate', 'max_edits' and 'propensity'.")
        return self


class GradientSearch(Settings):
    """The edits that the model's own gradient points to."""

    kind: Literal["gradient"] = "gradient"
    max_edits: Edits = 2
    """Edits in each sentence."""
    constraint: Literal["neighbours", "unconstrained", "typos"] = "neighbours"
    """What a token may become."""
    verify: Integer = Field(16, ge=1, le=256)
    """How many of the most promising edits are tried on the model, to take the best. 1 trusts the gradient."""
    direction: Literal["raw", "sign", "unit"] = "raw"
    """What is used of each token's gradient."""
    per_distance: bool = False
    """Whether an edit's promise is divided by the distance between the two embeddings."""


class TrainedAttacker(Settings):
    """An attacker that an earlier job has trained."""

    kind: Literal["trained"]
    job: AttackReference
    """The attack that trained it."""


class ReplayedAttack(Settings):
    """The very sentences that an earlier job made of the same corpus."""

    kind: Literal["replay"]
    job: AttackReference
    """The attack that made them."""


class Suite(Settings):
    """The three methods that need no training, each at several strengths."""

    kind: Literal["suite"] = "suite"
    max_edits: list[Edits] = Field([1, 2, 3], min_length=1, max_length=10)
    """The strengths of `random` and `gradient`."""
    rates: list[Rate] = Field([0.1, 0.2, 0.4], min_length=1, max_length=10)
    """The strengths of the three kinds of `noise` that have a rate."""
    verify: Integer = Field(8, ge=1, le=256)
    """Of `gradient`."""


# Those that turn any sentence into another at once.
TextMethod = Noise | RandomSubstitution | GradientSearch | TrainedAttacker
AnyTextMethod = Annotated[TextMethod, by_kind(*get_args(TextMethod))]


def named_attack_jobs(method: object, path: str) -> dict[str, str]:
    """For `named_attacks`, of the method at that path."""
    return {f"{path}.job": method.job} if isinstance(method, TrainedAttacker | ReplayedAttack) else {}


Control = Literal["clean", "random"]


class HardenSettings(Settings):
    method: AnyTextMethod = Noise()
    """What perturbs the training sources."""
    weight: Rate = 0.5
    """The share of the loss that is on perturbed sources."""
    min_source_chrf: Number = Field(50, ge=0, le=100)
    """A copy that is less like its source, case aside, may mean something else, and is not used."""
    test: CorpusReference | None = None
    """The corpus of the report, if not `data.valid`."""
    attack: AnyTextMethod | None = None
    """The report's attack, if not `method`."""
    controls: list[Control] = Field(["clean"], max_length=2)
    """Other tunings of as many updates for the report: on clean data, and on random substitutions."""
