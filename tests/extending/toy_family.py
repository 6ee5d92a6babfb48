"""A toy model family: one GRU reads the source, and its last state starts another that writes the target."""

from typing import Literal

from pydantic import Field

from tolmach.ml.families.family import TextFamily
from tolmach.ml.families.settings import TextModelSettings


class Seq2SeqSettings(TextModelSettings):
    """An encoder-decoder without attention."""

    family: Literal["seq2seq"]
    state_size: int = Field(64, ge=8, le=1024)
    """The size of the embeddings and of both GRUs' states."""


class Seq2SeqFamily(TextFamily[Seq2SeqSettings]):
    settings_class = Seq2SeqSettings
    has_attention = False

    def create_network(self, settings, tokenizer, sides, activation_checkpointing):
        # A real family keeps its network in a second module. Either way, torch is not loaded until now.
        import torch
        from torch import nn

        from tolmach.ml.nn.encoder_decoder import EncoderDecoder
        from tolmach.ml.nn.network import AutoregressiveNetwork

        class Seq2Seq(EncoderDecoder, AutoregressiveNetwork):
            def __init__(self, width):
                super().__init__(len(tokenizer), width, tie_embeddings=True, sides=sides)
                self.encoder = nn.GRU(width, width, batch_first=True)
                self.decoder = nn.GRU(2 * width, width, batch_first=True)

            def forward(self, source, prefix, source_embeddings=None):
                source_states, _ = self.encoder(self.source_embedding(source.ids))  # [batch, source, width]
                last_positions = (~source.padding).sum(1) - 1
                summary = source_states[torch.arange(len(source.ids)), last_positions]  # [batch, width]
                embedded = self.target_embedding(prefix.ids)  # [batch, target, width]
                inputs = torch.cat([embedded, summary[:, None].expand_as(embedded)], dim=2)
                states, _ = self.decoder(inputs, summary[None])
                return prefix.layout.pack(states)  # [target tokens, width]

        return Seq2Seq(settings.state_size)


SEQ2SEQ = Seq2SeqFamily()
