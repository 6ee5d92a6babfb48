"""A Hugging Face encoder-decoder behind Tolmach's interface of a network.

Batches and logits are in Tolmach's ids, and the library's model works in its own. `PretrainedTokenizer` says how the
two differ.
"""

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
    """The encoder, decoder and embeddings of a `transformers` model, under the names that our own networks use."""

    library_ids: Tensor  # [vocabulary], the library's id for each of ours
    start_ids: Tensor  # [1, tokens], what the decoder reads in place of our BOS

    def __init__(
        self,
        tokenizer: PretrainedTokenizer,
        dropout: float | None,
        activation_checkpointing: bool,
        loaded_model: Any = None,
    ) -> None:
        """The weights are random, unless the library's model is given as `loaded_model`."""
        super().__init__()
        config = copy.deepcopy(tokenizer.config)
        if dropout is not None:
            setattr(config, "dropout_rate" if config.model_type == "t5" else "dropout", dropout)
        model = loaded_model or architectures.model_class(config)(config)
        if not loaded_model and not tokenizer.setup.tied_output:
            model.lm_head.weight = nn.Parameter(torch.empty_like(model.lm_head.weight).normal_(std=0.02))
        if activation_checkpointing:
            model.activation_checkpointing_enable({"use_reentrant": False})
        self._unregistered_model = (model,)  # in a tuple, so that its weights are known by our names alone

        # The embeddings come first, so that a tied weight is stored under our name for it, and not under a stack's.
        encoder, decoder = model.get_encoder(), model.get_decoder()
        self.source_embedding = encoder.embed_tokens
        self.target_embedding = decoder.embed_tokens
        self.output_embedding = model.lm_head
        self.encoder = encoder
        self.decoder = decoder
        # Marian's bias is a buffer in the library, which a checkpoint would not hold.
        bias = getattr(model, "final_logits_bias", None)
        self.output_bias = None if bias is None else nn.Parameter(bias.flatten(), requires_grad=False)

        scales_output = config.model_type == "t5" and config.scale_decoder_outputs
        self._output_scale = config.d_model**-0.5 if scales_output else 1.0
        self.fits_float16 = architectures.fits_float16(config)
        start_ids = [config.decoder_start_token_id, *tokenizer.setup.target_prefix]
        self.register_buffer("library_ids", torch.tensor(tokenizer.library_ids), persistent=False)
        self.register_buffer("start_ids", torch.tensor([start_ids]), persistent=False)

    def forward(self, source: SequenceBatch, prefix: SequenceBatch, source_embeddings: Tensor | None = None) -> Tensor:
        memory = self.source_states(source, source_embeddings)
        output = self.run_decoder(self._decoder_ids(prefix), memory, ~source.padding, use_cache=False)
        # The last of the start ids stands where our BOS does.
        states = output.last_hidden_state[:, self.start_ids.size(1) - 1 :]  # [batch, target, width]
        return self.output_states(prefix.layout.pack(states))

    def output_states(self, states: Tensor) -> Tensor:
        """Return the library's decoder states, [..., width], in the form that `projection` turns into logits."""
        states = states * self._output_scale
        return states if self.output_bias is None else nn.functional.pad(states, (0, 1), value=1)

    def projection(self) -> Tensor:
        """Return the output matrix. A bias is one more column of it, which meets a 1 that `forward` appends."""
        weight: Tensor = self.output_embedding.weight
        if self.output_bias is not None:
            weight = torch.cat([weight, self.output_bias[:, None]], dim=1)
        return weight.index_select(0, self.library_ids)

    def source_embedding_matrix(self) -> Tensor:
        return torch.index_select(self.source_embedding.weight, 0, self.library_ids)

    def target_embedding_matrix(self) -> Tensor:
        return torch.index_select(self.target_embedding.weight, 0, self.library_ids)

    def source_states(self, source: SequenceBatch, source_embeddings: Tensor | None = None) -> Tensor:
        if source_embeddings is None:
            inputs = {"input_ids": self.library_ids[source.ids]}
        else:  # the library scales only what it looks up: Marian in its encoder, and M2M-100 in its embedding
            scale = getattr(self.encoder, "embed_scale", None) or getattr(self.source_embedding, "embed_scale", 1)
            inputs = {"inputs_embeds": source_embeddings * scale}
        states: Tensor = self.encoder(**inputs, attention_mask=~source.padding).last_hidden_state
        return states

    def cross_attention(self, source: SequenceBatch, prefix: SequenceBatch) -> Tensor:
        ids, memory = self._decoder_ids(prefix), self.source_states(source)
        usual_implementation = self.decoder.config._attn_implementation
        self._set_attention_implementation("eager")  # the fused kernels do not give their weights
        try:
            output = self.run_decoder(ids, memory, ~source.padding, use_cache=False, output_attentions=True)
        finally:
            self._set_attention_implementation(usual_implementation)
        return torch.stack(output.cross_attentions)[..., self.start_ids.size(1) - 1 :, :]

    def start_decoding(self, source: SequenceBatch, source_embeddings: Tensor | None = None) -> "_LibraryDecoding":
        return _LibraryDecoding(self, self.source_states(source, source_embeddings), ~source.padding)

    def run_decoder(self, ids: Tensor, memory: Tensor, source_mask: Tensor, **options: Any) -> Any:
        """Return the output of the library's decoder for ids of its own. `source_mask` is True on real tokens."""
        return self.decoder(input_ids=ids, encoder_hidden_states=memory, encoder_attention_mask=source_mask, **options)

    def logits(self, states: Tensor) -> Tensor:
        """Project states of the library's decoder to logits in the order of our ids."""
        logits: Tensor = self.output_embedding(states * self._output_scale)
        if self.output_bias is not None:
            logits = logits + self.output_bias
        return logits[..., self.library_ids]

    def library_model(self) -> Any:
        """Return the library's own model, which shares its weights with this network."""
        (model,) = self._unregistered_model
        if self.output_bias is not None:
            model.final_logits_bias = self.output_bias.detach()[None]
        return model

    def ctranslate2_spec(self, tokenizer: Tokenizer) -> Any:
        from tolmach.ml.families.huggingface.conversion import pretrained_spec

        return pretrained_spec(self.library_model(), cast(PretrainedTokenizer, tokenizer))

    def add_lora(self, settings: LoraSettings) -> None:
        """Add an adapter to every linear layer of both stacks, and freeze all other weights (Hu et al., 2021)."""
        import peft

        layer_names = [
            name
            for name, module in self.named_modules()
            if isinstance(module, nn.Linear) and name.startswith(("encoder.", "decoder."))
        ]
        config = peft.LoraConfig(
            r=settings.rank, lora_alpha=settings.alpha, lora_dropout=settings.dropout, target_modules=layer_names
        )
        peft.inject_adapter_in_model(config, self)
        self.adapted = True

    @torch.no_grad()
    def weights_to_store(self) -> dict[str, Tensor]:
        """Return the weights with any adapters merged in, so that they load into a network without adapters."""
        weights = {name: parameter.detach() for name, parameter in self._parameters_without_adapters().items()}
        for name, layer in self._adapted_layers():
            weights[f"{name}.weight"] = weights[f"{name}.weight"] + layer.get_delta_weight("default")
        return weights

    def weights_to_overwrite(self) -> dict[str, Tensor]:
        """Zero any adapters, which the stored weights have merged in, and return the other parameters."""
        for _, layer in self._adapted_layers():
            nn.init.zeros_(layer.lora_B["default"].weight)
        return self._parameters_without_adapters()

    def _decoder_ids(self, prefix: SequenceBatch) -> Tensor:
        """Return the prefix in the library's ids, with the start ids in place of BOS."""
        start_ids = self.start_ids.expand(len(prefix.ids), -1)
        return torch.cat([start_ids, self.library_ids[prefix.ids[:, 1:]]], dim=1)

    def _set_attention_implementation(self, implementation: str) -> None:
        for module in (*self._unregistered_model, self.decoder):  # T5's stacks have configurations of their own
            module.set_attn_implementation(implementation)

    def _parameters_without_adapters(self) -> dict[str, Tensor]:
        """Return the parameters that are not an adapter's, under the names that they had before any was added."""
        return {
            name.replace(".base_layer", ""): parameter
            for name, parameter in self.named_parameters()
            if ".lora_" not in name
        }

    def _adapted_layers(self) -> Iterator[tuple[str, Any]]:
        return ((name, module) for name, module in self.named_modules() if hasattr(module, "lora_B"))


class _LibraryDecoding:
    """A `Decoding` that uses the library's own cache of keys and values."""

    def __init__(self, network: PretrainedNetwork, memory: Tensor, source_mask: Tensor) -> None:
        self._network = network
        self._memory = memory  # [sentences * beams, source, width]
        self._source_mask = source_mask  # [sentences * beams, source], True on real tokens
        self._cache: Any = None
        self._num_beams = 1

    def step(self, tokens: Tensor) -> Tensor:
        network = self._network
        is_first_step = self._cache is None
        ids = network.start_ids.expand(len(tokens), -1) if is_first_step else network.library_ids[tokens].view(-1, 1)
        output = network.run_decoder(ids, self._memory, self._source_mask, cache=self._cache, use_cache=True)
        self._cache = output.cache
        states = output.last_hidden_state[:, -1].unflatten(0, tokens.shape)  # [sentences, beams, width]
        self.states = network.output_states(states)
        return network.logits(states)

    def select(self, sentences: Tensor, parents: Tensor) -> None:
        rows = (sentences[:, None] * self._num_beams + parents).flatten()
        if self._num_beams == parents.size(1) == 1 and len(rows) == len(self._memory):
            return  # the search is greedy, and no sentence has ended
        self._cache.reorder_cache(rows)
        self._memory = self._memory[rows]
        self._source_mask = self._source_mask[rows]
        self._num_beams = parents.size(1)
