"""A checkpoint's `config.json`: all that is needed to build its network and to serve it.

The fields here are a stored format. Add one only with a default, and rename none. An imported config is untrusted
input, so each field has the bounds that it has in a recipe.
"""

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SerializeAsAny, field_validator

from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import FieldName, Name
from tolmach.ml.data.batches.settings import MultilingualSettings
from tolmach.ml.data.images.shape import MAX_LABELS, ImageLabel, ImageShape
from tolmach.ml.data.tokenizers.hints import Hints
from tolmach.ml.data.tokenizers.special_ids import TAGS
from tolmach.ml.families.settings import DecodingSettings, ImageModelSettings, TextModelSettings
from tolmach.ml.families.table import get_family, get_image_family, get_text_family
from tolmach.ml.training.objectives.settings import Alpha

if TYPE_CHECKING:
    from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
    from tolmach.ml.families.family import ImageFamily, TextFamily
    from tolmach.ml.families.images.network import ImageNetwork
    from tolmach.ml.nn.network import TextNetwork


def _as_settings_of_family(value: object) -> object:
    return get_family(value["family"]).settings_class.model_validate(value) if isinstance(value, dict) else value


class TextModelConfig(BaseModel):
    """The description of a translation model or a language model."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    model: Annotated[SerializeAsAny[TextModelSettings], BeforeValidator(_as_settings_of_family)]
    output_alpha: Alpha = 1  # of the entmax that maps logits to probabilities; 1 is softmax
    multilingual: MultilingualSettings | None = None
    has_language_head: bool = False  # which only the language loss of a multilingual model uses
    fields: list[FieldName] = Field([], max_length=7)  # that it reads beside a source's text
    tags: list[Name] = Field([], max_length=len(TAGS))  # of corpora, in the order of their reserved tokens
    decoding: DecodingSettings = DecodingSettings()
    learned_placeholders: bool = False  # whether training has taught it to copy the reserved placeholder tokens
    hardened: bool = False  # whether it was trained, and validated, on attacked sources too
    hints: Hints = []  # that training has taught it to read after a source

    @field_validator("fields")
    @classmethod
    def _fields_are_distinct(cls, names: list[str]) -> list[str]:
        if len(set(names)) < len(names):
            raise field_error("A field is named twice.")
        return names

    @property
    def family(self) -> "TextFamily[Any]":
        """The family that builds and loads this model."""
        return get_text_family(self.model.family)

    @property
    def is_sparse(self) -> bool:
        """Whether entmax takes the place of softmax anywhere in the model."""
        return self.output_alpha > 1 or self.model.is_sparse

    @property
    def has_language_embeddings(self) -> bool:
        """Whether a vector for the language is added at every position."""
        return self.multilingual is not None and self.multilingual.marking == "embedding"

    @property
    def runs_on_ctranslate2(self) -> bool:
        """Whether CTranslate2 has every layer that the model uses."""
        masks_decoding = self.multilingual is not None and self.multilingual.mask_decoding
        has_special_layers = self.is_sparse or bool(self.fields) or masks_decoding or self.has_language_embeddings
        return self.family.runs_on_ctranslate2 and not has_special_layers

    def build_network(self, tokenizer: "Tokenizer", activation_checkpointing: bool = False) -> "TextNetwork":
        """Return the network with random weights."""
        from tolmach.ml.nn.encoder_decoder import Sides

        sides = Sides(
            target_size=None if tokenizer.joint else len(tokenizer.target_pieces),
            num_encoders=self.model.num_encoders(len(tokenizer.field_names)) if self.family.translates else 0,
            language_embeddings=self.has_language_embeddings,
        )
        network = self.family.create_network(self.model, tokenizer, sides, activation_checkpointing)
        network.output.alpha = self.output_alpha
        if self.multilingual:
            num_languages = len(self.multilingual.labels())
            network.make_multilingual(num_languages, self.multilingual.mask_decoding, self.has_language_head)
        return network


class ImageModelConfig(BaseModel):
    """The description of a model of images."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    model: Annotated[SerializeAsAny[ImageModelSettings], BeforeValidator(_as_settings_of_family)]
    shape: ImageShape
    # In the order of their numbers. There are none unless the model reads labels.
    labels: list[ImageLabel] = Field([], max_length=MAX_LABELS)

    @property
    def family(self) -> "ImageFamily[Any]":
        """The family that builds and loads this model."""
        return get_image_family(self.model.family)

    @property
    def runs_on_ctranslate2(self) -> bool:
        """Whether CTranslate2 can serve the model, which it can for no model of images."""
        return False

    def build_network(self) -> "ImageNetwork":
        """Return the network with random weights."""
        return self.family.create_network(self.model, self.shape, len(self.labels))


ModelConfig = TextModelConfig | ImageModelConfig
