import math

import pytest
import torch
from torch import nn

from tolmach.ml.data.batches.sequences import SequenceBatch
from tolmach.ml.data.tokenizers.special_ids import BOS, EOS
from tolmach.ml.families.transformer.network import Transformer
from tolmach.ml.families.transformer.settings import TransformerSettings
from tolmach.ml.nn.attention import Attention

SOURCES = [[5, 6, 7, 8, EOS], [9, EOS], [10, 11, EOS]]
PREFIXES = [[BOS, 12], [BOS, 13, 14, 15], [BOS]]


def small(**settings):
    shape = {"width": 12, "num_heads": 3, "feed_forward_width": 20, "num_encoder_layers": 2, "num_decoder_layers": 2}
    model = Transformer(TransformerSettings(**shape, **settings).filled(), 30).double().eval()
    for parameter in model.parameters():  # or norms and biases would hide behind ones and zeros
        nn.init.normal_(parameter, std=0.4)
    return model


def stock_layer(original, pre_norm):
    """Return PyTorch's own layer, with the weights of one of ours."""
    blocks = [original.self_attention, getattr(original, "cross_attention", None), original.feed_forward]
    kind = nn.TransformerDecoderLayer if blocks[1] else nn.TransformerEncoderLayer
    layer = kind(12, 3, 20, dropout=0, norm_first=pre_norm, batch_first=True)
    for number, residual in enumerate(filter(None, blocks), 1):
        setattr(layer, f"norm{number}", residual.norm)
    layer.linear1, layer.linear2 = original.feed_forward.block.expand, original.feed_forward.block.contract

    def copy(attention, output, *projections):
        attention.in_proj_weight = nn.Parameter(torch.cat([p.weight for p in projections]))
        attention.in_proj_bias = nn.Parameter(torch.cat([p.bias for p in projections]))
        attention.out_proj = output

    copy(layer.self_attn, blocks[0].block.output, blocks[0].block.query_key_value)
    if blocks[1]:
        copy(layer.multihead_attn, blocks[1].block.output, blocks[1].block.query, blocks[1].block.key_value)
    return layer


def plain_states(model, source, prefix):
    """Return the decoder's states for one sentence as the textbook has it, with no padding or packing."""

    def embed(table, ids):
        positions = [
            [(math.cos if i % 2 else math.sin)(p / 10_000 ** (i // 2 * 2 / 12)) for i in range(12)]
            for p in range(len(ids))
        ]
        return (table.weight[ids] * math.sqrt(12) + torch.tensor(positions))[None]

    memory = embed(model.source_embedding, source)
    for layer in model.encoder.layers:
        memory = stock_layer(layer, model.shape.pre_norm)(memory)
    states = embed(model.target_embedding, prefix)
    future = nn.Transformer.generate_square_subsequent_mask(len(prefix), dtype=torch.float64)
    for layer in model.decoder.layers:
        states = stock_layer(layer, model.shape.pre_norm)(states, model.encoder.norm(memory), tgt_mask=future)
    return model.decoder.norm(states)[0]


@pytest.mark.parametrize("tied", [True, False])
@pytest.mark.parametrize("norm", ["pre", "post"])
def test_a_packed_batch_equals_stock_layers_on_single_sentences(norm, tied):
    model = small(norm=norm, tie_embeddings=tied)
    packed = model.logits(model(SequenceBatch.of(SOURCES), SequenceBatch.of(PREFIXES)))
    plain = model.logits(torch.cat([plain_states(model, *pair) for pair in zip(SOURCES, PREFIXES, strict=True)]))
    torch.testing.assert_close(packed, plain)
    tables = [model.source_embedding.weight, model.target_embedding.weight]
    torch.testing.assert_close(*(torch.autograd.grad(logits.sin().sum(), tables) for logits in (packed, plain)))


@pytest.mark.parametrize("norm", ["pre", "post"])
def test_cached_and_full_decoding_agree_as_beams_fork_and_sentences_leave(norm):
    model = small(norm=norm)
    decoding = model.start_decoding(SequenceBatch.of(SOURCES))
    sources, beams = SOURCES, [[[BOS]]] * 3
    for kept in ([0, 1, 2], [0, 1, 2], [0, 2], [1], [0]):
        cached = decoding.step(torch.tensor(beams)[:, :, -1])
        for row, source in enumerate(sources):
            for beam, prefix in enumerate(beams[row]):
                full = model.logits(model(SequenceBatch.of([source]), SequenceBatch.of([prefix])))
                torch.testing.assert_close(cached[row, beam], full[-1])
        parents = torch.randint(len(beams[0]), (len(kept), 3))
        decoding.select(torch.tensor(kept), parents)
        sources = [sources[row] for row in kept]
        beams = [
            [[*beams[row][p], int(torch.randint(4, 30, ()))] for p in ps] for row, ps in zip(kept, parents, strict=True)
        ]


def test_the_fused_attention_of_gpus_equals_the_plain_one(monkeypatch):
    def outputs():
        states = model(SequenceBatch.of(SOURCES), SequenceBatch.of(PREFIXES))
        step = model.start_decoding(SequenceBatch.of(SOURCES)).step(torch.full((3, 1), BOS))
        return states, step, torch.autograd.grad(states.sin().sum(), model.source_embedding.weight)[0].to_dense()

    model = small()
    plain = outputs()
    monkeypatch.setattr(Attention, "mix_unfused", Attention.mix_fused)
    torch.testing.assert_close(outputs(), plain)


def test_source_embeddings_stand_in_for_ids_and_take_a_gradient():
    model, source, prefix = small(), SequenceBatch.of(SOURCES), SequenceBatch.of(PREFIXES)
    shifted = SequenceBatch.of([[n + 10 for n in ids] for ids in SOURCES])
    embeddings = model.source_embedding(shifted.ids).detach().requires_grad_()
    states = model(source, prefix, embeddings)
    torch.testing.assert_close(states, model(shifted, prefix))
    states.sin().sum().backward()
    assert (embeddings.grad.abs().sum(2) == 0).equal(source.padding)


def test_tiny_has_its_size_and_initialisation():
    model = Transformer(TransformerSettings(preset="tiny").filled(), 8000)
    assert sum(parameter.numel() for parameter in model.parameters()) == 7_578_624
    assert model.output_embedding.weight.std().item() == pytest.approx(0.4 / 16, rel=0.01)
    expand = model.encoder.layers[0].feed_forward.block.expand
    assert expand.weight.abs().max().item() == pytest.approx(0.5 * math.sqrt(6 / (256 + 1024)), rel=0.01)


@pytest.mark.parametrize(("preset", "millions"), [("micro", 2.1), ("small", 27.9), ("base", 48.2), ("big", 184.6)])
def test_presets_never_change(preset, millions):
    with torch.device("meta"):
        model = Transformer(TransformerSettings(preset=preset).filled(), 8000)
    assert round(sum(parameter.numel() for parameter in model.parameters()) / 1e6, 1) == millions


@pytest.mark.parametrize("norm", ["pre", "post"])
def test_the_attention_that_is_shown_is_the_one_that_is_used(norm):
    model, used = small(norm=norm), []
    source, prefix = SequenceBatch.of(SOURCES), SequenceBatch.of(PREFIXES)
    shown = model.cross_attention(source, prefix)
    for layer in model.decoder.layers:  # what attention drops from is its weights
        layer.cross_attention.block.dropout.register_forward_hook(lambda _module, _given, weights: used.append(weights))
    model(source, prefix)
    assert torch.equal(shown, torch.stack(used))
