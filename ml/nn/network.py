"""What the trainer, the checkpoints and the engines need of a model."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from torch import Tensor, nn

from tolmach.ml.data.batches.sequences import SequenceBatch
from tolmach.ml.nn.output import Output

if TYPE_CHECKING:
    from tolmach.ml.inference.beam import Decoding


class Network(nn.Module):
    adapted = False  # whether it trains adapters, which its stored weights have merged in

    def weights_to_store(self) -> dict[str, Tensor]:
        """A tied weight once, under its first name."""
        return {name: weight.detach() for name, weight in self.weights_to_overwrite().items()}

    def weights_to_overwrite(self) -> dict[str, Tensor]:
        """By the same names. Once they are overwritten, the model is as the stored weights say."""
        lasting = self.state_dict().keys()
        return dict(self.named_parameters()) | {name: own for name, own in self.named_buffers() if name in lasting}


class TextNetwork(Network, ABC):
    """Wherever it takes a source, it also takes `source_embeddings`, [batch, source, width]. They stand in for the
    `source_embedding_matrix` that the ids name. A language model is one that reads nothing of its source.
    """

    fits_float16 = True

    def __init__(self) -> None:
        super().__init__()
        self.output = Output()

    @abstractmethod
    def projection(self) -> Tensor:
        """[vocabulary, width], from the decoder's states to logits."""

    @abstractmethod
    def source_embedding_matrix(self) -> Tensor:
        """[vocabulary, width], the embeddings before any scaling."""

    @abstractmethod
    def target_embedding_matrix(self) -> Tensor: ...

    @abstractmethod
    def source_states(self, source: SequenceBatch, source_embeddings: Tensor | None = None) -> Tensor:
        """The encoder's output, [batch, source, width]."""


class TranslationNetwork(TextNetwork, ABC):
    """It writes one token after another.

    Called with a source and a prefix, it gives the state after each real token of that: [target tokens, width].
    """

    @abstractmethod
    def cross_attention(self, source: SequenceBatch, prefix: SequenceBatch) -> Tensor:
        """The decoder's weights on the source after each token of `prefix`: [layers, batch, heads, target, source].

        They sum to 1 within each field that has an encoder of its own.
        """

    @abstractmethod
    def start_decoding(self, source: SequenceBatch, source_embeddings: Tensor | None = None) -> "Decoding": ...


def autoregressive(network: TextNetwork) -> TranslationNetwork:
    """Where the recipe's rules have kept the other kind out."""
    assert isinstance(network, TranslationNetwork)
    return network
