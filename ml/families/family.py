"""What a model family gives to the rest of Tolmach: its settings, its network, its size and its capabilities.

Code outside a family's folder asks for a capability or calls a method, and never looks at the family's name. The
defaults here describe a plain autoregressive translation model that runs on PyTorch. Nothing here loads torch, so a
family imports its network inside the method that needs it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar, get_args

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.signature import Modality
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.images.shape import ImageShape
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.families.settings import ImageModelSettings, LoraSettings, ModelSettings, TextModelSettings
from tolmach.ml.families.table import text_family_names
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.training.objectives.settings import ObjectiveSettings
from tolmach.ml.training.settings import TrainingSettings

if TYPE_CHECKING:
    from tolmach.ml.data.batches.encoded import EncodedCorpus
    from tolmach.ml.data.batches.pairs import PairBatch
    from tolmach.ml.families.images.network import ImageNetwork
    from tolmach.ml.nn.encoder_decoder import Sides
    from tolmach.ml.nn.network import TextNetwork
    from tolmach.ml.training.objectives.objective import Objective
    from tolmach.ml.training.validation.pairs import PairValidator

SettingsT = TypeVar("SettingsT", bound=ModelSettings)
TextSettingsT = TypeVar("TextSettingsT", bound=TextModelSettings)
ImageSettingsT = TypeVar("ImageSettingsT", bound=ImageModelSettings)

_CTRANSLATE2_EXAMPLE = """import ctranslate2, sentencepiece

pieces = sentencepiece.SentencePieceProcessor("tokenizer.model")
source = [*pieces.encode("...", out_type=str), "</s>"]
(result,) = ctranslate2.Translator("ctranslate2").translate_batch([source], beam_size=5)
pieces.decode(result.hypotheses[0])"""


class Family(ABC, Generic[SettingsT]):
    """A kind of network, with all that depends on which kind it is."""

    settings_class: type[SettingsT]
    """The `model` section of a recipe for this family."""
    modality: ClassVar[Modality]
    """What its models read."""
    from_scratch = True
    """Whether a `train` job can make one. If not, models are imported, and know data that Tolmach has never seen."""
    variational = False
    """Whether it trains on an evidence lower bound, and so takes the settings of `objective.variational`."""

    @property
    def name(self) -> str:
        """The name under which the family is in the table."""
        (name,) = get_args(self.settings_class.model_fields["family"].annotation)
        return str(name)

    def count_parameters(self, settings: SettingsT) -> int:
        """Return a lower bound on the number of parameters, without building the network or knowing a vocabulary.

        A job is refused if no worker has the memory for so many. The default of 0 refuses none.
        """
        return 0


class TextFamily(Family[TextSettingsT]):
    """A family of translation models or of language models."""

    modality = "text"

    translates = True
    """Whether its models read a source. Those of the other families are language models."""
    autoregressive = True
    """Whether it writes one token after another. If not, its network is a `ParallelNetwork`."""
    differentiable = False
    """Whether a translation's loss has a gradient with respect to the source's embeddings, as most attacks need."""
    has_attention = True
    """Whether its attention over the source aligns a translation with it."""
    has_adapters = False
    """Whether it can be tuned with LoRA."""
    has_fixed_direction = False
    """Whether a model is bound to the language pair for which it was imported."""
    runs_on_ctranslate2 = False
    """Whether its network has a `ctranslate2_spec`. Every family runs on PyTorch."""
    has_activation_checkpointing = False
    """Whether its network can save memory by computing layers again in the backward pass."""
    trains_in_float16_on_cpu = True
    """Whether PyTorch has CPU kernels in float16 for all its layers."""
    gains_from_bfloat16_on_cpu = True
    """Whether a CPU with bfloat16 instructions trains it faster in that type than in float32."""

    # Building and loading

    @abstractmethod
    def create_network(
        self, settings: TextSettingsT, tokenizer: Tokenizer, sides: "Sides", activation_checkpointing: bool
    ) -> "TextNetwork":
        """Return a network of these settings with random weights."""

    def load_tokenizer(self, stored: bytes) -> Tokenizer:
        """Return the tokenizer that a checkpoint of this family has stored as these bytes."""
        return Tokenizer(stored)

    # Size

    def stored_width(self, settings: TextSettingsT, tokenizer: Tokenizer) -> int | None:
        """Return the width of the network's states if the tokenizer stores it in place of the settings."""
        return None

    def operations_per_token(self, settings: TextSettingsT, vocabulary_size: int) -> float:
        """Return about how many floating point operations it takes to train on one token of each side.

        The usual count is six for each weight that a token meets: two in the forward pass and four in the backward.
        """
        return 6 * (self.count_parameters(settings) + settings.nominal_width * vocabulary_size)

    # Training

    def trains_in_float16(self, tokenizer: Tokenizer) -> bool:
        """Return whether the activations of the model with this tokenizer stay within the range of float16."""
        return True

    def resolve_objective(
        self, objective: ObjectiveSettings, expected_updates: int, reinitialized: Sequence[str] | None
    ) -> ObjectiveSettings:
        """Return a recipe's `objective` with the family's own automatic choices made.

        `reinitialized` names the weights that start afresh in a tuning. It is None in a run from scratch.
        """
        return objective

    def create_objective(
        self, network: "TextNetwork", objective: ObjectiveSettings, training: TrainingSettings, corpus: "EncodedCorpus"
    ) -> "Objective[PairBatch] | None":
        """Return the family's own objective, or None if it trains on the usual weighted sum of loss terms."""
        return None

    def validator_factory(self, objective: ObjectiveSettings) -> "Callable[..., PairValidator]":
        """Return what makes the validator of one corpus, from the arguments of `PairValidator`."""
        from tolmach.ml.training.validation.pairs import PairValidator

        return PairValidator

    # Tuning

    def extend_tokenizer(self, tokenizer: Tokenizer, examples: Iterable[Example]) -> Tokenizer:
        """Return the base's tokenizer with any tokens added that a tuning on these examples needs."""
        return tokenizer

    def extend_embeddings(self, network: "TextNetwork", old: Tokenizer, new: Tokenizer) -> None:
        """Give the base's network embeddings for the tokens that `extend_tokenizer` has added."""

    def add_adapters(self, network: "TextNetwork", settings: LoraSettings) -> None:
        """Add LoRA adapters to the network and freeze its other weights. Only called if `has_adapters`."""
        raise NotImplementedError

    # Serving

    def check_search(self, options: SearchOptions) -> None:
        """Raise `InputError` unless a model of this family can search with these options."""
        if options.parallel and self.autoregressive:
            parallel_families = text_family_names(lambda family: not family.autoregressive)
            raise InputError(
                f"'parallel' is for the family {parallel_families}, and this model is of {self.name}. Leave it out."
            )

    def ctranslate2_usage(self, tokenizer: Tokenizer, is_multilingual: bool) -> str | None:
        """Return how to use an export's CTranslate2 model without Tolmach, or None if there is no simple way."""
        is_one_sentencepiece_model = bool(tokenizer.placeholder_ids)
        return _CTRANSLATE2_EXAMPLE if is_one_sentencepiece_model and not is_multilingual else None


class ImageFamily(Family[ImageSettingsT]):
    """A family of density models of images."""

    modality = "image"

    needs_float32 = False
    """Whether its input has finer steps than half precision can hold."""

    @abstractmethod
    def create_network(self, settings: ImageSettingsT, shape: ImageShape, num_labels: int) -> "ImageNetwork":
        """Return a network of these settings with random weights, for images of this shape."""
