"""The interfaces through which the trainer, the checkpoints and the engines use a network of any family."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, Protocol

import torch
from torch import Tensor, nn

from tolmach.ml.data.batches.sequences import BatchLayout, SequenceBatch
from tolmach.ml.data.tokenizers.special_ids import BOS, PAD
from tolmach.ml.nn.mapping import log_probabilities
from tolmach.ml.nn.packing import PackedLinear, pack_linear_layers

if TYPE_CHECKING:  # a network needs only torch, so that it can be measured on any machine
    from tolmach.ml.data.tokenizers.tokenizer import IdPair, Tokenizer


class Network(nn.Module):
    """A module whose weights a checkpoint can hold."""

    adapted = False  # whether it trains adapters, which are merged into the weights that it stores

    @property
    def device(self) -> torch.device:
        """The device that its weights are on."""
        return next(self.parameters()).device

    def count_bytes(self) -> int:
        """Return the memory that its weights and buffers take. Tied ones count once."""
        storages = (tensor.untyped_storage() for tensor in chain(self.parameters(), self.buffers()))
        packed_bytes = sum(module.bytes for module in self.modules() if isinstance(module, PackedLinear))
        return sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values()) + packed_bytes

    def pack(self, dtype: torch.dtype) -> None:
        """Make it search faster on a CPU, with its products in this type. It can then neither train nor be stored."""
        pack_linear_layers(self, dtype)

    def weights_to_store(self) -> dict[str, Tensor]:
        """Return the tensors for a checkpoint by name. A tied weight is there once, under its first name."""
        return {name: weight.detach() for name, weight in self.weights_to_overwrite().items()}

    def weights_to_overwrite(self) -> dict[str, Tensor]:
        """Return the parameters and buffers into which a checkpoint's tensors are copied, under the same names."""
        persistent = self.state_dict().keys()
        buffers = {name: buffer for name, buffer in self.named_buffers() if name in persistent}
        return dict(self.named_parameters()) | buffers


class OutputMapping(nn.Module):
    """How a network's logits become probabilities: by softmax or entmax, and with which tokens banned."""

    allowed: Tensor | None  # [languages, vocabulary], True for the tokens of each language's training targets

    def __init__(self) -> None:
        super().__init__()
        self.alpha: float = 1  # of entmax, which at 1 is softmax
        self.masks_decoding = False
        self.language_head: nn.Linear | None = None  # which only the language loss uses
        self.register_buffer("allowed", None)

    def banned_mask(self, source: SequenceBatch) -> Tensor | None:
        """Return a mask of [batch, vocabulary] that is True for the tokens that each sentence's language lacks.

        A model of one language pair has no such mask.
        """
        return None if self.allowed is None else ~self.allowed[source.languages]

    def banned_mask_in_decoding(self, source: SequenceBatch) -> Tensor | None:
        """Return `banned_mask` if the model decodes under it, and otherwise None."""
        return self.banned_mask(source) if self.masks_decoding else None

    def forced(self, logits: Tensor, source: SequenceBatch, prefix: SequenceBatch) -> Tensor:
        """Return the log-probabilities that a search would see if it were forced along `prefix`.

        They and the logits are [target tokens, vocabulary].
        """
        banned_mask = self.banned_mask_in_decoding(source)
        if banned_mask is not None:
            logits = logits.masked_fill(banned_mask[prefix.sentence_indices], -torch.inf)
        return log_probabilities(logits, self.alpha)


class TextNetwork(Network, ABC):
    """The network of a translation model, or of a language model, which is one that reads nothing of its source.

    Wherever it takes a source, it also takes `source_embeddings`, [batch, source, width]. They stand in for the rows
    of `source_embedding_matrix` that the source's ids name.
    """

    fits_float16 = True  # whether it can be served in that type

    def __init__(self) -> None:
        super().__init__()
        self.output = OutputMapping()

    @abstractmethod
    def projection(self) -> Tensor:
        """Return the matrix that turns the decoder's states into logits: [vocabulary, width]."""

    @abstractmethod
    def source_embedding_matrix(self) -> Tensor:
        """Return the source's embeddings before any scaling: [vocabulary, width]."""

    @abstractmethod
    def target_embedding_matrix(self) -> Tensor:
        """Return the target's embeddings before any scaling: [vocabulary, width]."""

    @abstractmethod
    def pair_attention(self, pairs: "Sequence[IdPair]") -> Tensor:
        """Return the attention of each target token over its source: [layers, batch, heads, target, source]."""

    @abstractmethod
    def pair_log_probabilities(self, pairs: "Sequence[IdPair]") -> list[float]:
        """Return the log-probability of each whole target given its source, or -inf if the model rules it out."""

    def source_states(self, source: SequenceBatch, source_embeddings: Tensor | None = None) -> Tensor:
        """Return the encoder's output, [batch, source, width]. By default that is the embeddings themselves."""
        return self.source_embedding_matrix()[source.ids] if source_embeddings is None else source_embeddings

    def ctranslate2_spec(self, tokenizer: "Tokenizer") -> Any:
        """Return the network as CTranslate2's model specification. Only for a family that runs on that engine."""
        raise NotImplementedError

    def make_multilingual(self, num_languages: int, masks_decoding: bool, has_language_head: bool) -> None:
        """Give the output a mask of tokens for each language, which at first allows all of them."""
        vocabulary_size, width = self.projection().shape
        self.output.allowed = torch.ones(num_languages, vocabulary_size, dtype=torch.bool)
        self.output.masks_decoding = masks_decoding
        if has_language_head:
            self.output.language_head = nn.Linear(width, num_languages)


class Decoding(Protocol):
    """The state of a network that is writing a batch of sentences. It starts with one beam for each sentence."""

    states: Tensor  # of the last step, [sentences, beams, width], as the network's `forward` would give them

    def step(self, tokens: Tensor) -> Tensor:
        """Read each beam's last token, [sentences, beams], and return logits, [sentences, beams, vocabulary]."""

    def select(self, sentences: Tensor, parents: Tensor) -> None:
        """Keep only these sentences, [kept], whose new beams continue the old beams `parents`, [kept, beams]."""


class AutoregressiveNetwork(TextNetwork, ABC):
    """A network that writes one token after another."""

    @abstractmethod
    def forward(self, source: SequenceBatch, prefix: SequenceBatch, source_embeddings: Tensor | None = None) -> Tensor:
        """Return the decoder's state after each real token of `prefix`: [target tokens, width].

        The states are not projected to logits here, because the loss does that a few rows at a time.
        """

    def start_decoding(self, source: SequenceBatch, source_embeddings: Tensor | None = None) -> Decoding:
        """Return the state from which a search begins. By default it caches nothing, which is right but slow."""
        return _UncachedDecoding(self, source, source_embeddings)

    def cross_attention(self, source: SequenceBatch, prefix: SequenceBatch) -> Tensor:
        """Return the attention over the source after each token of `prefix`: [layers, batch, heads, target, source].

        The weights sum to 1 within each field that has an encoder of its own. The default, for a network without
        attention, aligns the two sides in order along the diagonal.
        """
        source_lengths = (~source.padding).sum(1, keepdim=True)  # [batch, 1]
        prefix_lengths = (~prefix.padding).sum(1, keepdim=True)
        steps = torch.arange(prefix.layout.length, device=prefix.ids.device)
        aligned = (steps * source_lengths // prefix_lengths).minimum(source_lengths - 1)  # [batch, target]
        return nn.functional.one_hot(aligned, source.layout.length).float()[None, :, None]

    def pair_attention(self, pairs: "Sequence[IdPair]") -> Tensor:
        return self.cross_attention(*self.source_and_prefix(pairs))

    def pair_log_probabilities(self, pairs: "Sequence[IdPair]") -> list[float]:
        source, prefix = self.source_and_prefix(pairs)
        labels = torch.tensor([token for _, target in pairs for token in target], device=self.device)
        logits = self(source, prefix) @ self.projection().T  # [target tokens, vocabulary]
        by_token = self.output.forced(logits, source, prefix).gather(1, labels[:, None])
        by_pair = by_token.split([len(target) for _, target in pairs])
        return [token_scores.sum().item() for token_scores in by_pair]

    def source_and_prefix(self, pairs: "Sequence[IdPair]") -> tuple[SequenceBatch, SequenceBatch]:
        """Return what `forward` takes to be led along each pair's target."""
        source = SequenceBatch.of([source_ids for source_ids, _ in pairs], self.device)
        prefix = SequenceBatch.of([[BOS, *target_ids[:-1]] for _, target_ids in pairs], self.device)
        return source, prefix


class _UncachedDecoding:
    """A `Decoding` that runs the network on each beam's whole prefix at every step."""

    def __init__(self, network: AutoregressiveNetwork, source: SequenceBatch, source_embeddings: Tensor | None) -> None:
        self._network = network
        self._source_ids = source.ids
        self._source_embeddings = source_embeddings
        self._sentences = torch.arange(len(source.ids), device=source.ids.device)  # those still being written
        self._prefixes = source.ids.new_zeros(len(source.ids), 1, 0)  # [sentences, beams, steps]

    def step(self, tokens: Tensor) -> Tensor:
        self._prefixes = torch.cat([self._prefixes, tokens[:, :, None]], dim=2)
        num_sentences, num_beams, length = self._prefixes.shape
        rows = self._sentences.repeat_interleave(num_beams)
        source_ids = self._source_ids[rows]
        real_positions = source_ids.flatten().ne(PAD).nonzero().squeeze(1)
        source = SequenceBatch(source_ids, BatchLayout(len(rows), source_ids.size(1), real_positions))
        prefix = SequenceBatch(self._prefixes.flatten(0, 1), BatchLayout(len(rows), length))
        embeddings = None if self._source_embeddings is None else self._source_embeddings[rows]
        states: Tensor = self._network(source, prefix, embeddings).view(num_sentences, num_beams, length, -1)
        self.states = states[:, :, -1]
        return self.states @ self._network.projection().T

    def select(self, sentences: Tensor, parents: Tensor) -> None:
        self._sentences = self._sentences[sentences]
        self._prefixes = self._prefixes[sentences[:, None], parents]


def autoregressive(network: TextNetwork) -> AutoregressiveNetwork:
    """Narrow the type of a network whose family is known to be autoregressive."""
    assert isinstance(network, AutoregressiveNetwork)
    return network
