from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch

from tolmach.ml.data.batches.encoded import EncodedCorpus
from tolmach.ml.data.batches.pairs import PairBatch, PairBatches
from tolmach.ml.data.batches.settings import BatchSettings
from tolmach.ml.data.tokenizers.special_ids import BOS, EOS, PAD
from tolmach.ml.training.distributed.process_group import ProcessGroup
from tolmach.ml.training.micro_batches import DataPosition, MicroBatchLoader


@pytest.fixture
def pairs():
    random = np.random.default_rng(0)
    lengths = [(n, n + random.integers(-2, 3)) for n in random.integers(4, 40, 3000)]
    return [tuple([*random.integers(4, 100_000, n).tolist(), EOS] for n in pair) for pair in lengths]


@pytest.fixture
def batches(pairs, tmp_path):
    return PairBatches(EncodedCorpus.write(tmp_path / "encoded", pairs), BatchSettings(batch_tokens=500), seed=1)


def loader(batches, accumulation=1, rank=0, size=1):
    return MicroBatchLoader(batches, accumulation, 1, ProcessGroup(rank, size), torch.device("cpu"))


def contents(step):
    return [batch.labels.tolist() for batch in step.batches], step.seeds, step.end


def test_the_mapped_files_hold_the_plain_lists(pairs, batches):
    assert [batches.corpus[n] for n in range(len(batches.corpus))] == pairs
    assert batches.corpus.lengths.tolist() == [[len(source), len(target)] for source, target in pairs]


def test_a_batch_shifts_its_targets():
    batch = PairBatch.of([([5, EOS], [6, 7, EOS]), ([8, 9, EOS], [EOS])])
    assert batch.source.ids.tolist() == [[5, EOS, PAD], [8, 9, EOS]]
    assert batch.prefix.ids.tolist() == [[BOS, 6, 7], [BOS, PAD, PAD]]
    assert batch.labels.tolist() == [6, 7, EOS, EOS]


def test_each_epoch_has_every_pair_once_in_another_company(pairs, batches):
    first, second = batches.groups(0), batches.groups(1)
    assert sorted(np.concatenate(first)) == sorted(np.concatenate(second)) == list(range(len(pairs)))
    assert not {frozenset(group) for group in first} & {frozenset(group) for group in second}


def test_batches_have_their_size_and_little_padding(batches):
    sides = [(batch.source.ids, batch.prefix.ids) for batch in map(batches.batch, batches.groups(0))]
    real = [int((source != PAD).sum() + (target != PAD).sum()) for source, target in sides]
    assert all(abs(tokens / 2 - 500) < 50 for tokens in real)
    assert sum(real) / sum(source.numel() + target.numel() for source, target in sides) > 0.9


def test_batches_can_be_counted_in_sentences(batches):
    groups = replace(batches, size=BatchSettings(batch_sentences=700)).groups(0)
    assert sorted(map(len, groups)) == [200, 700, 700, 700, 700]


def test_without_shuffling_every_epoch_follows_the_corpus(batches):
    for epoch in range(2):
        assert np.concatenate(replace(batches, shuffle=False).groups(epoch)).tolist() == list(range(3000))


def test_the_stream_goes_on_from_any_position(batches):
    per_epoch = len(batches.groups(0))
    unbroken = list(islice(loader(batches).from_position(DataPosition()), per_epoch + 5))
    assert unbroken[per_epoch - 1].end.epochs_done == 1
    for done in (3, per_epoch, per_epoch + 2):
        assert contents(next(loader(batches).from_position(unbroken[done - 1].end))) == contents(unbroken[done])


def test_ranks_share_an_epoch_without_gaps_or_repeats_and_each_batch_has_its_own_seed(pairs, batches):
    seven = replace(batches, size=BatchSettings(batch_sentences=430))
    shares = [list(islice(loader(seven, 2, rank, 3).from_position(DataPosition()), 2)) for rank in range(3)]
    assert [[len(step.batches) for step in share] for share in shares] == [[2, 1], [2, 0], [2, 0]]
    assert {share[1].end for share in shares} == {DataPosition(0, 7, 1)}
    everything = [step for share in shares for step in share]
    labels = [label for step in everything for batch in step.batches for label in batch.labels.tolist()]
    assert sorted(labels) == sorted(label for _, target in pairs for label in target)
    assert len({seed for step in everything for seed in step.seeds}) == 7


def test_the_batch_that_is_tried_first_is_the_largest(batches):
    by_sentences = replace(batches, size=BatchSettings(batch_sentences=100))
    sizes = [b.source.ids.numel() + b.prefix.ids.numel() for b in map(by_sentences.batch, by_sentences.groups(0))]
    (largest,) = loader(by_sentences).largest()
    assert largest.source.ids.numel() + largest.prefix.ids.numel() == max(sizes) > 3 * min(sizes)
