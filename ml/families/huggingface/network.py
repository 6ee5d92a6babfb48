"""A Hugging Face encoder-decoder as one of our networks."""

import copy
from collections.abc import Iterator
from typing import Any, cast

import torch
from torch import Tensor, nn

from tolmach.ml.data.batches.sequences import SequenceBatch
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.families.huggingface import architectures
from tolmach.ml.families.huggingface.tokenizer import PretrainedTokenizer
from tolmach.ml.families.settings import LoraSettings
from tolmach.ml.nn.network import AutoregressiveNetwork


class PretrainedNetwork(AutoregressiveNetwork):
    to_theirs: Tensor  # [vocabulary] by our id
    start: Tensor  # [1, tokens] what the decoder reads in place of our BOS

    def __init__(
        self, tokenizer: PretrainedTokenizer, dropout: float | None, recompute: bool, loaded: Any = None
    ) -> None:
        """With random weights, unless the library's own model is given as `loaded`."""
        super().__init__()
        config = copy.deepcopy(tokenizer.config)
        if dropout is not None:
            setattr(config, "dropout_rate" if config.model_type == "t5" else "dropout", dropout)
        whole = loaded or architectures.model_class(config)(config)
        if not loaded and not tokenizer.setup.tied_output:
            whole.lm_head.weight = nn.Parameter(torch.empty_like(whole.lm_head.weight).normal_(std=0.02))
        if recompute:
            whole.activation_checkpointing_enable({"use_reentrant": False})
        self._whole = (whole,)  # in a tuple, so that its parts are known by our names alone
        # The embeddings first, so that they have the names of our own models' and not those within the stacks.
        encoder, decoder = whole.get_encoder(), whole.get_decoder()
        self.source_embedding, self.target_embedding = encoder.embed_tokens, decoder.embed_tokens
        self.output_embedding = whole.lm_head
        self.encoder, self.decoder = encoder, decoder
        # Marian's is a buffer there, which a checkpoint would not hold.
        bias = getattr(whole, "final_logits_bias", None)
        self.output_bias = None if bias is None else nn.Parameter(bias.flatten(), requires_grad=False)
        scaled = config.model_type == "t5" and config.scale_decoder_outputs
        self._scale = config.d_model**-0.5 if scaled else 1.0
        self.fits_float16 = architectures.fits_float16(config)
        start = [config.decoder_start_token_id, *tokenizer.setup.target_prefix]
        self.register_buffer("to_theirs", torch.tensor(tokenizer.to_theirs), persistent=False)
        self.register_buffer("start", torch.tensor([start]), persistent=False)

    def forward(self, source: SequenceBatch, prefix: SequenceBatch, source_embeddings: Tensor | None = None) -> Tensor:
        ids, memory = self._decoder_ids(prefix), self.source_states(source, source_embeddings)
        states = self.decode(ids, memory, ~source.padding, use_cache=False).last_hidden_state  # [batch, length, width]
        states = prefix.layout.pack(states[:, self.start.size(1) - 1 :]) * self._scale
        return states if self.output_bias is None else nn.functional.pad(states, (0, 1), value=1)

    def cross_attention(self, source: SequenceBatch, prefix: SequenceBatch) -> Tensor:
        ids, memory = self._decoder_ids(prefix), self.source_states(source)
        usual = self.decoder.config._attn_implementation
        self._attend_by("eager")  # the fused kernels do not give their weights
        try:
            output = self.decode(ids, memory, ~source.padding, use_cache=False, output_attentions=True)
        finally:
            self._attend_by(usual)
        return torch.stack(output.cross_attentions)[..., self.start.size(1) - 1 :, :]

    def _attend_by(self, implementation: str) -> None:
        for part in (*self._whole, self.decoder):  # T5's stacks have configurations of their own
            part.set_attn_implementation(implementation)

    def projection(self) -> Tensor:
        """A bias is one more column, which meets a constant in the states."""
        weight: Tensor = self.output_embedding.weight
        if self.output_bias is not None:
            weight = torch.cat([weight, self.output_bias[:, None]], dim=1)
        return weight.index_select(0, self.to_theirs)

    def source_embedding_matrix(self) -> Tensor:
        return torch.index_select(self.source_embedding.weight, 0, self.to_theirs)

    def target_embedding_matrix(self) -> Tensor:
        return torch.index_select(self.target_embedding.weight, 0, self.to_theirs)

    def source_states(self, source: SequenceBatch, source_embeddings: Tensor | None = None) -> Tensor:
        if source_embeddings is None:
            given = {"input_ids": self.to_theirs[source.ids]}
        else:  # The library scales only what it looks up: Marian in its encoder, M2M-100 in its embedding.
            scale = getattr(self.encoder, "embed_scale", None) or getattr(self.source_embedding, "embed_scale", 1)
            given = {"inputs_embeds": source_embeddings * scale}
        states: Tensor = self.encoder(**given, attention_mask=~source.padding).last_hidden_state
        return states

    def decode(self, ids: Tensor, memory: Tensor, real: Tensor, **options: Any) -> Any:
        """`real` is True on the source's tokens."""
        return self.decoder(input_ids=ids, encoder_hidden_states=memory, encoder_attention_mask=real, **options)

    def logits(self, states: Tensor) -> Tensor:
        logits: Tensor = self.output_embedding(states * self._scale)
        return (logits if self.output_bias is None else logits + self.output_bias)[..., self.to_theirs]

    def start_decoding(self, source: SequenceBatch, source_embeddings: Tensor | None = None) -> "_Decoding":
        return _Decoding(self, self.source_states(source, source_embeddings), ~source.padding)

    def ctranslate2_spec(self, tokenizer: Tokenizer) -> Any:
        from tolmach.ml.families.huggingface.conversion import specify

        return specify(self, cast(PretrainedTokenizer, tokenizer))

    def as_theirs(self) -> Any:
        (whole,) = self._whole
        if self.output_bias is not None:
            whole.final_logits_bias = self.output_bias.detach()[None]
        return whole

    def add_lora(self, settings: LoraSettings) -> None:
        """To every linear layer of both stacks (Hu et al., 2021). All other weights are frozen."""
        import peft

        stacks = ("encoder.", "decoder.")
        layers = [
            name for name, part in self.named_modules() if isinstance(part, nn.Linear) and name.startswith(stacks)
        ]
        config = peft.LoraConfig(
            r=settings.rank, lora_alpha=settings.alpha, lora_dropout=settings.dropout, target_modules=layers
        )
        peft.inject_adapter_in_model(config, self)
        self.adapted = True

    @torch.no_grad()
    def weights_to_store(self) -> dict[str, Tensor]:
        weights = {name: parameter.detach() for name, parameter in self._without_adapters().items()}
        for name, layer in self._adapted_layers():
            weights[f"{name}.weight"] = weights[f"{name}.weight"] + layer.get_delta_weight("default")
        return weights

    def weights_to_overwrite(self) -> dict[str, Tensor]:
        for _, layer in self._adapted_layers():
            nn.init.zeros_(layer.lora_B["default"].weight)
        return self._without_adapters()

    def _decoder_ids(self, prefix: SequenceBatch) -> Tensor:
        return torch.cat([self.start.expand(len(prefix.ids), -1), self.to_theirs[prefix.ids[:, 1:]]], dim=1)

    def _without_adapters(self) -> dict[str, Tensor]:
        return {name.replace(".base_layer", ""): p for name, p in self.named_parameters() if ".lora_" not in name}

    def _adapted_layers(self) -> Iterator[tuple[str, Any]]:
        return ((name, part) for name, part in self.named_modules() if hasattr(part, "lora_B"))


class _Decoding:
    """A `search.beam.Decoding` on the library's own cache."""

    def __init__(self, network: PretrainedNetwork, memory: Tensor, real: Tensor) -> None:
        self._network, self._memory, self._real = network, memory, real  # [sentences * beams, source, ...]
        self._cache: Any = None
        self._beams = 1

    def step(self, tokens: Tensor) -> Tensor:
        network = self._network
        ids = network.start.expand(len(tokens), -1) if self._cache is None else network.to_theirs[tokens].view(-1, 1)
        output = network.decode(ids, self._memory, self._real, cache=self._cache, use_cache=True)
        self._cache = output.cache
        return network.logits(output.last_hidden_state[:, -1]).view(*tokens.shape, -1)

    def select(self, sentences: Tensor, parents: Tensor) -> None:
        rows = (sentences[:, None] * self._beams + parents).flatten()
        if self._beams == parents.size(1) == 1 and len(rows) == len(self._memory):
            return  # greedy, and nothing has ended
        self._cache.reorder_cache(rows)
        self._memory, self._real, self._beams = self._memory[rows], self._real[rows], parents.size(1)
