"""What the trainer, the checkpoints and the engines need of a model."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from torch import Tensor, nn

from tolmach.ml.models.layout import Sentences

if TYPE_CHECKING:
    from tolmach.ml.search.beam import Decoding


class Network(nn.Module):
    adapted = False  # whether it trains adapters, which its stored weights have merged in

    def weights_to_store(self) -> dict[str, Tensor]:
        """A tied weight once, under its first name."""
        return {name: parameter.detach() for name, parameter in self.named_parameters()}

    def weights_to_overwrite(self) -> dict[str, nn.Parameter]:
        """By the same names. Once they are overwritten, the model is as the stored weights say."""
        return dict(self.named_parameters())


class TranslationNetwork(Network, ABC):
    """Called with a source and a prefix, it gives the state after each real token of that: [target tokens, width].

    Wherever it takes a source, it also takes `source_embeddings`, [batch, source, width]. They stand in for the
    `source_rows` that the ids name.
    """

    fits_float16 = True

    @abstractmethod
    def projection(self) -> Tensor:
        """[vocabulary, width], from those states to logits."""

    @abstractmethod
    def source_rows(self) -> Tensor:
        """[vocabulary, width], the embeddings before any scaling."""

    @abstractmethod
    def target_rows(self) -> Tensor: ...

    @abstractmethod
    def source_states(self, source: Sentences, source_embeddings: Tensor | None = None) -> Tensor:
        """The encoder's output, [batch, source, width]."""

    @abstractmethod
    def cross_attention(self, source: Sentences, prefix: Sentences) -> Tensor:
        """The decoder's weights on the source after each token of `prefix`: [layers, batch, heads, target, source]."""

    @abstractmethod
    def start_decoding(self, source: Sentences, source_embeddings: Tensor | None = None) -> "Decoding": ...
