"""Nearest-neighbour steering, on numbers that can be worked by hand and with real networks."""

import math

import pytest
import torch
from torch.testing import assert_close

from tests.ml.families.test_networks import MODELS, toy_of
from tolmach.ml.data.batches.sequences import SequenceBatch
from tolmach.ml.data.tokenizers.special_ids import BOS
from tolmach.ml.inference import neighbours
from tolmach.ml.inference.guides import Guide, GuidingPair
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.inference.pytorch_engine import PyTorchEngine


def test_the_mixture_is_the_weighted_sum_of_the_two_distributions():
    model = torch.tensor([0.1, 0.2, 0.3, 0.4])
    near, further = neighbours.REACH / 2, neighbours.REACH / 2 + neighbours.TEMPERATURE * math.log(2)
    tokens, distances = torch.tensor([[[1, 2, 1]]]), torch.tensor([[[near, further, further]]])  # shares 2 : 1 : 1
    weight = neighbours.MAX_WEIGHT / 2
    mixed = neighbours.mix_in(model.log()[None, None], tokens, distances).softmax(2)
    assert_close(mixed[0, 0], (1 - weight) * model + weight * torch.tensor([0, 0.75, 0.25, 0]))


def test_neighbours_beyond_the_reach_change_nothing():
    log_probs = torch.tensor([[[0.5, 0.5, 0]]]).log()
    distances = torch.tensor([[[neighbours.REACH, 2]]])
    assert_close(neighbours.mix_in(log_probs.clone(), torch.tensor([[[2, 0]]]), distances), log_probs)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("options", [SearchOptions(beam_size=1), SearchOptions(top_k=1)], ids=["search", "sampling"])
def test_an_untrained_network_follows_each_sentences_own_pair_in_any_batch(name, options):
    toy = toy_of(name)
    engine = PyTorchEngine(toy.model.eval(), toy.tokenizer)
    sources, targets = zip(*toy.pairs, strict=True)
    guides = [Guide((GuidingPair(tuple(source), tuple(target), 1),)) for source, target in toy.pairs]
    guides[0] = Guide()
    max_lengths = [len(target) + 3 for target in targets]

    plain = [best.ids for (best,) in engine.search(list(sources), max_lengths, options)]
    steered = [best.ids for (best,) in engine.search(list(sources), max_lengths, options, guides)]
    assert plain[1:] != list(targets[1:])
    assert steered == [plain[0], *targets[1:]]
    assert engine.cache_bytes() > 0
    assert engine.search([sources[1]], max_lengths[1:2], options, guides[1:2])[0][0].ids == targets[1]


def test_keys_are_further_away_for_a_sentence_that_has_no_close_pair():
    toy = toy_of("joined")
    (source, target), *_ = toy.pairs
    encoder = neighbours.KeyEncoder(toy.model.eval(), toy.tokenizer)
    similarities = [1, neighbours.CLOSE_SIMILARITY, neighbours.CLOSE_SIMILARITY - 0.25]
    with torch.no_grad():
        pairs = [[GuidingPair(tuple(source), tuple(target), similarity)] for similarity in similarities]
        decoding = toy.model.start_decoding(SequenceBatch.of([source] * 3))
        logits = decoding.step(torch.full((3, 1), BOS))
        tokens, distances = neighbours.Datastores(pairs, encoder).nearest(decoding.states, logits)
    assert tokens[:, 0, 0].tolist() == [target[0]] * 3
    assert distances[:, 0, 0].tolist() == pytest.approx([0, 0, neighbours.DISSIMILARITY_COST / 4], abs=0.01)
