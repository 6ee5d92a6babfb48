"""The Transformer (Vaswani et al., 2017), with normalisation before or after each block."""

from typing import TYPE_CHECKING

from torch import Tensor, nn

from tolmach.ml.models.attention import KeyValues
from tolmach.ml.models.layers import Shape
from tolmach.ml.models.layout import Sentences
from tolmach.ml.models.network import TranslationNetwork
from tolmach.ml.models.stacks import Decoder, Encoder, Memory
from tolmach.ml.recipes.automatic import resolved

if TYPE_CHECKING:  # a network needs only torch, so that it can be measured on any machine
    from tolmach.ml.recipes.model import ModelSettings


class Transformer(TranslationNetwork):
    def __init__(self, settings: "ModelSettings", vocabulary_size: int, recompute: bool = False) -> None:
        super().__init__()
        self.shape = shape = Shape.of(settings)
        tied = settings.tie_embeddings
        self.source_embedding = nn.Embedding(vocabulary_size, shape.width)
        self.target_embedding = self.source_embedding if tied else nn.Embedding(vocabulary_size, shape.width)
        self.output_embedding = self.source_embedding if tied else nn.Embedding(vocabulary_size, shape.width)
        self.encoder = Encoder(shape, resolved(settings.num_encoder_layers), recompute)
        self.decoder = Decoder(shape, resolved(settings.num_decoder_layers), recompute)
        # About half of the usual sizes, from which a short run gets further.
        for module in self.modules():
            if isinstance(module, nn.Linear):
                nn.init.xavier_uniform_(module.weight, gain=0.5)
                nn.init.zeros_(module.bias)
            elif isinstance(module, nn.Embedding):
                nn.init.normal_(module.weight, std=0.4 * shape.width**-0.5)

    def encode(self, source: Sentences, embeddings: Tensor | None = None) -> Memory:
        return self.decoder.read(self._packed_states(source, embeddings), source)

    def source_states(self, source: Sentences, source_embeddings: Tensor | None = None) -> Tensor:
        return source.layout.unpack(self._packed_states(source, source_embeddings))

    def forward(self, source: Sentences, prefix: Sentences, source_embeddings: Tensor | None = None) -> Tensor:
        """The state after each real token of `prefix`: [target tokens, width].

        They are not projected to logits here, because the loss does that a few rows at a time.
        """
        memory = self.encode(source, source_embeddings)
        states: Tensor = self.decoder(self._look_up(self.target_embedding, prefix.ids), prefix.layout, memory)
        return states

    def cross_attention(self, source: Sentences, prefix: Sentences) -> Tensor:
        return self.decoder.source_weights(self.target_embedding(prefix.ids), prefix.layout, self.encode(source))

    def projection(self) -> Tensor:
        return self.output_embedding.weight

    def source_rows(self) -> Tensor:
        return self.source_embedding.weight

    def target_rows(self) -> Tensor:
        return self.target_embedding.weight

    def logits(self, states: Tensor) -> Tensor:
        return states @ self.output_embedding.weight.T  # [..., vocabulary]

    def start_decoding(self, source: Sentences, source_embeddings: Tensor | None = None) -> "CachedDecoding":
        return CachedDecoding(self, self.encode(source, source_embeddings))

    def _packed_states(self, source: Sentences, embeddings: Tensor | None) -> Tensor:
        if embeddings is None:
            embeddings = self._look_up(self.source_embedding, source.ids)
        states: Tensor = self.encoder(embeddings, source)  # [source tokens, width]
        return states

    def _look_up(self, table: nn.Embedding, ids: Tensor) -> Tensor:
        # A tied matrix gets a dense gradient from the loss anyway. On a CPU, adding a batch's few rows to that
        # is much cheaper than building a second one.
        sparse = table is self.output_embedding and ids.device.type == "cpu"
        return nn.functional.embedding(ids, table.weight, sparse=sparse)


class CachedDecoding:
    """A `search.beam.Decoding` that keeps the keys and values of earlier steps."""

    def __init__(self, model: Transformer, memory: Memory) -> None:
        self._model = model
        self._memory = memory
        self._beams = 1
        # Each layer's past is [sentences * beams, heads, steps, head width], with no steps yet.
        self._pasts = [KeyValues(layer.keys[:, :, :0], layer.values[:, :, :0]) for layer in memory.layers]

    def step(self, tokens: Tensor) -> Tensor:
        embeddings = self._model.target_embedding(tokens)
        return self._model.logits(self._model.decoder.step(embeddings, self._memory, self._pasts))

    def select(self, sentences: Tensor, parents: Tensor) -> None:
        rows = (sentences[:, None] * self._beams + parents).flatten()
        self._pasts = [past.select(rows) for past in self._pasts]
        self._beams = parents.size(1)
        if len(sentences) < len(self._memory.mask):
            self._memory = self._memory.select(sentences)
