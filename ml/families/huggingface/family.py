"""The family `pretrained`: the encoder-decoders that are imported from Hugging Face."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, cast

from pydantic import Field

from tolmach.ml.core.settings import Number
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.families.family import TextFamily
from tolmach.ml.families.huggingface import architectures
from tolmach.ml.families.huggingface.tokenizer import PretrainedTokenizer
from tolmach.ml.families.settings import LoraSettings, TextModelSettings

if TYPE_CHECKING:
    from tolmach.ml.families.huggingface.network import PretrainedNetwork
    from tolmach.ml.nn.encoder_decoder import Sides
    from tolmach.ml.nn.network import TextNetwork

_CTRANSLATE2_USAGE = """\
ctranslate2/ is used as CTranslate2 documents it for this architecture. tokenizer.model is a zip
archive of the Hugging Face tokenizer, and its tolmach.json has the ids that go before each source and each target."""


class PretrainedSettings(TextModelSettings):
    """A model from Hugging Face. Its architecture and sizes are stored with its tokenizer."""

    family: Literal["pretrained"] = "pretrained"
    """The kind of network."""
    dropout: Number | None = Field(None, ge=0, le=0.9)
    """The rate of dropout in tuning. Automatic: as in the model's own configuration."""


class PretrainedFamily(TextFamily[PretrainedSettings]):
    """Marian (OPUS-MT), M2M-100, NLLB and T5 models, which run on the `transformers` library."""

    settings_class = PretrainedSettings
    from_scratch = False
    differentiable = True
    has_adapters = True
    has_fixed_direction = True
    runs_on_ctranslate2 = True
    has_activation_checkpointing = True
    gains_from_bfloat16_on_cpu = False  # each new shape of a batch would need a new kernel

    def create_network(
        self, settings: PretrainedSettings, tokenizer: Tokenizer, sides: "Sides", activation_checkpointing: bool
    ) -> "TextNetwork":
        from tolmach.ml.families.huggingface.network import PretrainedNetwork

        return PretrainedNetwork(_pretrained(tokenizer), settings.dropout, activation_checkpointing)

    def load_tokenizer(self, stored: bytes) -> Tokenizer:
        return PretrainedTokenizer(stored)

    def stored_width(self, settings: PretrainedSettings, tokenizer: Tokenizer) -> int:
        return int(_pretrained(tokenizer).config.d_model)

    def trains_in_float16(self, tokenizer: Tokenizer) -> bool:
        return architectures.fits_float16(_pretrained(tokenizer).config)

    def extend_tokenizer(self, tokenizer: Tokenizer, examples: Iterable[Example]) -> Tokenizer:
        from tolmach.ml.families.huggingface.characters import with_missing_characters

        return with_missing_characters(_pretrained(tokenizer), examples)

    def extend_embeddings(self, network: "TextNetwork", old: Tokenizer, new: Tokenizer) -> None:
        from tolmach.ml.families.huggingface.characters import add_embeddings

        add_embeddings(cast("PretrainedNetwork", network), _pretrained(old), _pretrained(new))

    def add_adapters(self, network: "TextNetwork", settings: LoraSettings) -> None:
        cast("PretrainedNetwork", network).add_lora(settings)

    def ctranslate2_usage(self, tokenizer: Tokenizer, is_multilingual: bool) -> str:
        return _CTRANSLATE2_USAGE


def _pretrained(tokenizer: Tokenizer) -> PretrainedTokenizer:
    """Narrow the type of a tokenizer that `load_tokenizer` has made."""
    return cast(PretrainedTokenizer, tokenizer)


PRETRAINED = PretrainedFamily()
