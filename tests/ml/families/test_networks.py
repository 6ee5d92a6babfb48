"""Recurrent models, several encoders, sparse attention and language models."""

import math

import pytest
import torch
from torch.testing import assert_close

from tests.ml.families.networks import RECURRENT, TRANSFORMER, Toy, risk_of
from tolmach.ml.data.batches.pairs import PairBatch
from tolmach.ml.data.tokenizers.special_ids import EOS
from tolmach.ml.families.recurrent.layers import ContextCombination
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.inference.search import search
from tolmach.ml.training.objectives.likelihood import Likelihood
from tolmach.ml.training.objectives.terms import ForwardPass

SPARSE = {"attention_alpha": 1.5}
LANGUAGE_MODELS = {"lstm_lm": RECURRENT | {"family": "recurrent_lm"}, "lm": TRANSFORMER | {"family": "transformer_lm"}}
OF_FIELDS = {
    "lstm_gate": RECURRENT | SPARSE | {"combine": "gate", "gate_alpha": 1.5},
    "gru_concat": RECURRENT | {"combine": "concat", "cell": "gru", "input_feeding": False},
    "gate": TRANSFORMER | SPARSE | {"combine": "gate", "gate_alpha": 2},
    "serial": TRANSFORMER | {"combine": "serial", "norm": "post"},
    "parallel": TRANSFORMER | {"combine": "parallel"},
}
MODELS = {"lstm": RECURRENT | {"num_encoder_layers": 2}, "joined": TRANSFORMER | {"combine": "joined"}}


def toy_of(name):
    if name in LANGUAGE_MODELS:
        return Toy(LANGUAGE_MODELS[name])
    return Toy((MODELS | OF_FIELDS)[name], name != "lstm", {"marking": "embedding"}, likelihood="entmax")


every_model = pytest.mark.parametrize("name", [*MODELS, *OF_FIELDS, *LANGUAGE_MODELS])


@every_model
def test_neither_neighbours_nor_padding_nor_decoding_step_by_step_changes_the_logits(name):
    toy = toy_of(name)
    together = ForwardPass(toy.model, toy.batch).logits
    assert_close(torch.cat([ForwardPass(toy.model, PairBatch.of([pair])).logits for pair in toy.pairs]), together)
    decoding, prefix = toy.model.start_decoding(toy.batch.source), toy.batch.prefix
    steps = torch.cat([decoding.step(tokens) for tokens in prefix.ids.split(1, dim=1)], dim=1)
    assert_close(prefix.layout.pack(steps), together)


@every_model
def test_a_beam_keeps_every_memory_and_language_with_its_sentence(name):
    toy, options = toy_of(name), SearchOptions(beam_size=3, n_best=3, length_penalty="none")
    sources = [source for source, _ in toy.pairs]
    max_lengths = [2 + n * 5 % 7 for n in range(len(sources))]  # so that sentences leave the batch at different steps
    with torch.no_grad():
        n_best_lists = search(toy.model, sources, max_lengths, options, toy.tokenizer.banned_ids)
    pairs = [
        (source, hypothesis.ids) for source, n_best in zip(sources, n_best_lists, strict=True) for hypothesis in n_best
    ]
    assert len(pairs) > len(sources)
    forced = risk_of(toy).log_probabilities(toy.model, pairs).tolist()
    assert [hypothesis.score for n_best in n_best_lists for hypothesis in n_best] == pytest.approx(forced, abs=1e-4)


@pytest.mark.parametrize("name", OF_FIELDS)
def test_attention_sums_to_one_in_each_field_with_none_on_padding(name):
    toy = toy_of(name)
    source, real = toy.batch.source, ~toy.batch.prefix.padding
    weights = toy.model.cross_attention(source, toy.batch.prefix)  # [layers, batch, heads, target, source]
    for number, total in enumerate([1, 1, 0]):
        sums = (weights * (source.field_numbers == number)[:, None, None, :]).sum(4).transpose(1, 2)[:, :, real]
        assert_close(sums, torch.full_like(sums, total))
    on_tokens = weights.permute(0, 2, 1, 3, 4)[:, :, real[:, :, None] & ~source.padding[:, None, :]]
    assert (on_tokens == 0).any() == ("attention_alpha" in OF_FIELDS[name])


def test_the_gates_shares_sum_to_one():
    combination, (states, context) = ContextCombination(8, 2, 1.5).double(), torch.randn(2, 5, 8).double()
    combination.layers[1].load_state_dict(combination.layers[0].state_dict())
    assert_close(combination(states, [context, context]), combination.layers[0](torch.cat([states, context], 1)).tanh())


def test_a_shut_gate_makes_a_step_independent_of_the_second_field():
    combination, (states, first, second, replacement) = ContextCombination(8, 2, 1.5), torch.randn(4, 5, 8)
    assert not combination(states, [first, second]).equal(combination(states, [first, replacement]))
    combination.gate.bias.data = torch.tensor([50.0, -50])
    assert combination(states, [first, second]).equal(combination(states, [first, replacement]))


def test_shut_gates_make_a_transformer_independent_of_the_second_field():
    toy = toy_of("gate")
    batches = [PairBatch.of([([*toy.pairs[0][0][:-2], last, EOS], toy.pairs[0][1])]) for last in toy.pairs[0][1][:2]]
    assert not torch.equal(*(ForwardPass(toy.model, batch).logits for batch in batches))
    for name, weight in toy.model.named_parameters():
        if name.endswith("gate.bias"):
            weight.data = torch.tensor([500.0, -500]).double()
    assert torch.equal(*(ForwardPass(toy.model, batch).logits for batch in batches))


@pytest.mark.parametrize("name", LANGUAGE_MODELS)
def test_a_language_model_sees_only_what_came_before(name):
    toy = toy_of(name)
    (source, target), other_source = toy.pairs[0], toy.pairs[5][0]
    changed = [*target[:2], target[2] + 1, *target[3:]]
    before, after = (
        ForwardPass(toy.model, PairBatch.of([pair])).logits for pair in [(source, target), (other_source, changed)]
    )
    assert (before == after).all(1).tolist() == [True] * 3 + [False] * (len(target) - 3)


def test_even_logits_have_the_perplexity_of_the_vocabulary():
    toy = toy_of("lstm_lm")
    toy.model.decoder.narrowing.weight.data.zero_()
    toy.model.decoder.narrowing.bias.data.zero_()
    loss = Likelihood()(ForwardPass(toy.model, toy.batch)).logged.item() / sum(len(target) for _, target in toy.pairs)
    assert math.exp(loss) == pytest.approx(len(toy.tokenizer.target_pieces))
