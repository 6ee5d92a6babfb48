"""What a network gets from its base classes if it implements nothing but `forward`."""

import pytest
import torch
from torch.testing import assert_close

from tests.ml.families.networks import Toy
from tolmach.ml.data.batches.sequences import SequenceBatch
from tolmach.ml.data.tokenizers.special_ids import BOS, EOS
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.inference.search import search
from tolmach.ml.nn.network import AutoregressiveNetwork


@pytest.mark.parametrize("gives_embeddings", [False, True])
def test_the_uncached_decoding_finds_what_the_cached_one_does(monkeypatch, gives_embeddings):
    toy, options = Toy(), SearchOptions(beam_size=3, n_best=3)
    sources = [source for source, _ in toy.pairs]
    max_lengths = [2 + n * 5 % 7 for n in range(len(sources))]  # so that sentences leave the batch at different steps
    embeddings = torch.randn(*toy.batch.source.ids.shape, 16).double() if gives_embeddings else None

    @torch.no_grad()
    def hypotheses():
        n_best_lists = search(toy.model, sources, max_lengths, options, toy.tokenizer.banned_ids, embeddings)
        return [hypothesis for n_best in n_best_lists for hypothesis in n_best]

    cached = hypotheses()
    monkeypatch.setattr(type(toy.model), "start_decoding", AutoregressiveNetwork.start_decoding)
    uncached = hypotheses()
    assert [hypothesis.ids for hypothesis in uncached] == [hypothesis.ids for hypothesis in cached]
    assert_close(*([hypothesis.score for hypothesis in side] for side in (uncached, cached)), atol=1e-5, rtol=0)


def test_without_attention_the_two_sides_are_aligned_in_order():
    source = SequenceBatch.of([[7, 8, 9, EOS], [7, EOS]])
    prefix = SequenceBatch.of([[BOS, 7], [BOS, 7, 8, 9]])
    weights = AutoregressiveNetwork.cross_attention(Toy().model, source, prefix)
    assert weights.shape == (1, 2, 1, 4, 4)
    aligned = weights[0, :, 0].argmax(2)
    assert (aligned[0, :2].tolist(), aligned[1].tolist()) == ([0, 2], [0, 0, 1, 1])
