from collections import Counter

import numpy as np
import pytest

from tests.support import toys
from tolmach.cli.demo.phrasebook import pairs
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.events import RecipeResolved
from tolmach.ml.data.batches.pairs import CorpusMixture, PairBatches
from tolmach.ml.data.tokenizers.special_ids import TAGS


def test_weights_are_shares_and_a_large_corpus_is_gone_through_before_it_repeats():
    mix = CorpusMixture([10, 100, 4], [1, 2, 1], seed=1)
    epochs = [mix.members(epoch) for epoch in range(5)]
    assert np.histogram(epochs[3], [0, 10, 110, 114])[0].tolist() == [10, 20, 10]
    seen = Counter(np.concatenate(epochs).tolist())
    assert [{seen[n] for n in corpus} for corpus in (range(10), range(10, 110), range(110, 114))] == [
        {5},
        {1},
        {12, 13},
    ]


def test_weights_that_would_blow_an_epoch_up_are_refused():
    with pytest.raises(InputError, match="Bring them closer"):
        CorpusMixture([1000, 10], [0.001, 1000], seed=1)


@pytest.fixture
def trained_on(runner, monkeypatch):
    """The run of one epoch, and its sources as their first id and their text. A few more are prefetched."""

    def run(train, **data):
        seen, batch = [], PairBatches.batch

        def watched(batches, group, *epoch):
            if batches.size.batch_tokens == 99:
                seen.extend(batches.corpus[n][0] for n in group)
            return batch(batches, group, *epoch)

        recipe = toys.brief("m", max_updates=None, max_epochs=1, batch_tokens=99, max_length=40)
        with monkeypatch.context() as patch:
            patch.setattr(PairBatches, "batch", watched)
            patch.setattr("tolmach.ml.training.learner.ModelLearner.try_largest_batches", lambda _: None)
            done = runner(recipe | {"data": {"train": train, **data}, "validation": {"batch_tokens": 500}})
        tokenizer = done.checkpoint().tokenizer()
        return done, [(ids[0], tokenizer.decode(ids)) for ids in seen]

    return run


def test_a_tag_is_on_exactly_the_lines_of_its_corpus_whichever_way_that_lies(runner, trained_on):
    real = [*pairs(30), ("<tag:0> Hund", "dog")]
    runner.add_corpus("real", real)
    runner.add_corpus("made", [("long " * 99, "lang"), *((f"number {n}", f"Zahl {n}") for n in range(9))], "de", "en")
    run, sources = trained_on(["real", {"corpus": "made", "tag": "synthetic"}], valid="real")
    assert {text for first, text in sources if first == TAGS[0]} == {f"Zahl {n}" for n in range(9)}
    assert {text for first, text in sources if first not in TAGS} == {source for source, _ in real}
    assert (run.result["train_pairs"], run.all(RecipeResolved)[0].recipe["data"]["tags"]) == (40, ["synthetic"])


def test_weights_reach_the_batches_and_pairs_are_held_out_of_the_first_corpus(runner, trained_on):
    runner.add_corpus("own", [(f"eigen {n}", f"own {n}") for n in range(22)])
    _, sources = trained_on([{"corpus": "own", "weight": 2}, {"corpus": "train", "weight": 1}], held_out_pairs=2)
    assert Counter(text.startswith("eigen") for _, text in sources[:30]) == {True: 20, False: 10}
