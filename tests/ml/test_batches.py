from itertools import islice

import numpy as np
import pytest
import torch

from tolmach.ml.text.encoded import EncodedCorpus
from tolmach.ml.text.symbols import BOS, EOS, PAD
from tolmach.ml.training.batches import PairBatch, PairBatches, Position


@pytest.fixture
def pairs():
    random = np.random.default_rng(0)
    lengths = [(n, n + random.integers(-2, 3)) for n in random.integers(4, 40, 3000)]
    return [tuple([*random.integers(4, 100_000, n).tolist(), EOS] for n in pair) for pair in lengths]


@pytest.fixture
def batches(pairs, tmp_path):
    return PairBatches(EncodedCorpus.write(tmp_path / "encoded", pairs), 500, seed=1, device=torch.device("cpu"))


def test_the_mapped_files_hold_the_plain_lists(pairs, batches):
    assert [batches.corpus[n] for n in range(len(batches.corpus))] == pairs
    assert batches.corpus.lengths().tolist() == [[len(source), len(target)] for source, target in pairs]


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


def test_the_stream_goes_on_from_any_position(batches):
    per_epoch = len(batches.groups(0))
    unbroken = list(islice(batches.from_position(Position()), per_epoch + 5))
    assert unbroken[per_epoch - 1][1].epochs_done == 1
    for done in (3, per_epoch, per_epoch + 2):
        batch, position = next(batches.from_position(unbroken[done - 1][1]))
        assert (batch.labels.tolist(), position) == (unbroken[done][0].labels.tolist(), unbroken[done][1])
