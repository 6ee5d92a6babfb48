"""Beam search on PyTorch, against enumeration and greedy decoding."""

import itertools
import math
from types import SimpleNamespace

import pytest
import torch

from tests.ml.families.test_transformer import small
from tolmach.ml.data.batches.sequences import SequenceBatch
from tolmach.ml.data.tokenizers.special_ids import BOS, EOS
from tolmach.ml.inference.beam import beam_search
from tolmach.ml.inference.guides import Guide
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.inference.pytorch_engine import PyTorchEngine

WORDS = [4, 5]
BANNED = [n for n in range(30) if n not in {EOS, *WORDS}]
SOURCE = [7, 8, 9, EOS]


def engine_of(model, banned):
    return PyTorchEngine(model, SimpleNamespace(banned_ids=banned, placeholder_ids=()))


def next_log_probs(model, prefix):
    """Without the cache."""
    logits = model.logits(model(SequenceBatch.of([SOURCE]), SequenceBatch.of([[BOS, *prefix]])))[-1].detach()
    logits[BANNED if prefix else [*BANNED, EOS]] = -torch.inf
    return logits.log_softmax(0)


@pytest.mark.parametrize("penalty", ["average", "gnmt", "none"])
def test_a_wide_beam_matches_enumeration(penalty):
    model, options = small(), SearchOptions(beam_size=32, n_best=32, length_penalty=penalty)
    outputs = [[*words, EOS] for length in (1, 2, 3) for words in itertools.product(WORDS, repeat=length)]
    outputs += map(list, itertools.product(WORDS, repeat=4))  # cut at the maximum length

    def score(ids):
        log_prob = sum(next_log_probs(model, ids[:n])[token].item() for n, token in enumerate(ids))
        return log_prob / options.length_divisor(len(ids))

    (hypotheses,) = engine_of(model, BANNED).search([SOURCE], [4], options)
    assert [hypothesis.ids for hypothesis in hypotheses] == sorted(outputs, key=score, reverse=True)
    assert [hypothesis.score for hypothesis in hypotheses] == pytest.approx(
        [score(hypothesis.ids) for hypothesis in hypotheses]
    )


def test_beam_one_is_greedy():
    for _ in range(5):
        model, greedy = small(), []
        while len(greedy) < 8 and EOS not in greedy:
            greedy.append(int(next_log_probs(model, greedy).argmax()))
        assert engine_of(model, BANNED).search([SOURCE], [8], SearchOptions(beam_size=1))[0][0].ids == greedy


@pytest.mark.parametrize("beam_size", [1, 4])
def test_batched_and_single_decoding_agree_each_within_its_own_maximum_length(beam_size):
    engine, options = engine_of(small(), [0, 1, 2]), SearchOptions(beam_size=beam_size, n_best=beam_size)
    sources = [[*torch.randint(4, 30, (n % 7 + 1,)).tolist(), EOS] for n in range(20)]
    max_lengths = [n % 9 + 1 for n in range(20)]
    batched = engine.search(sources, max_lengths, options)
    for source, max_length, together in zip(sources, max_lengths, batched, strict=True):
        (alone,) = engine.search([source], [max_length], options)
        assert [hypothesis.ids for hypothesis in together] == [hypothesis.ids for hypothesis in alone]
        assert [hypothesis.score for hypothesis in together] == pytest.approx(
            [hypothesis.score for hypothesis in alone]
        )
        assert all(
            len(hypothesis.ids) == max_length or (len(hypothesis.ids) < max_length and hypothesis.ids[-1] == EOS)
            for hypothesis in together
        )


class TwoWays:
    """Writes either one 4 with probability 0.6, or five 5s."""

    length = 0

    def step(self, tokens):
        self.length += 1
        probabilities = torch.zeros(30, 30)
        probabilities[:, EOS] = 1
        probabilities[BOS, EOS:6] = torch.tensor([0, 0.6, 0.4])
        if self.length <= 5:
            probabilities[5] = torch.eye(30)[5]
        return probabilities[tokens].log()

    def select(self, sentences, parents):
        pass


@pytest.mark.parametrize(
    ("penalty", "ids", "score"),
    [("none", [4, EOS], math.log(0.6)), ("average", [5] * 5 + [EOS], math.log(0.4) / 6)],
)
def test_the_penalty_decides_between_short_and_long(penalty, ids, score):
    ((best,),) = beam_search(TwoWays(), torch.tensor([9]), SearchOptions(length_penalty=penalty), [0])
    assert (best.ids, best.score) == (ids, pytest.approx(score))


def test_the_gnmt_divisor():
    options = SearchOptions(length_penalty="gnmt", length_penalty_alpha=0.6)
    assert (options.length_divisor(1), options.length_divisor(10)) == (1, pytest.approx(1.732862))


def test_in_a_steered_batch_only_a_source_with_a_placeholder_token_may_get_one():
    placeholder = WORDS[0]
    tokenizer = SimpleNamespace(banned_ids=[*BANNED, placeholder], placeholder_ids=(placeholder,))
    sources, guides = [SOURCE, [placeholder, *SOURCE]], [Guide(forbidden=((29,),))] * 2
    options = SearchOptions(beam_size=16, n_best=16)
    n_best_lists = PyTorchEngine(small(), tokenizer).search(sources, [2, 4], options, guides)
    has_placeholder = [any(placeholder in hypothesis.ids for hypothesis in n_best) for n_best in n_best_lists]
    assert has_placeholder == [False, True]
