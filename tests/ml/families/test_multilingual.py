"""Each language's mask, and the language loss."""

import pytest
import torch
from torch.testing import assert_close

from tests.ml.families.networks import Toy
from tolmach.ml.data.batches.pairs import PairBatch
from tolmach.ml.data.tokenizers.special_ids import TAGS
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.inference.search import search
from tolmach.ml.training.objectives.language import LanguageLoss
from tolmach.ml.training.objectives.likelihood import Likelihood, Smoothing
from tolmach.ml.training.objectives.terms import ForwardPass, WeightedSum


def outputs(toy, **options):
    """Return the set of tokens that a search writes in each language."""
    sources = [source for source, _ in toy.pairs]
    with torch.no_grad():
        n_best_lists = search(toy.model, sources, [9] * len(sources), SearchOptions(n_best=4, **options), [])
    return [
        {token for n_best in n_best_lists[n : n + 3] for hypothesis in n_best for token in hypothesis.ids}
        for n in (0, 3, 6)
    ]


@pytest.mark.parametrize("likelihood", ["cross_entropy", "entmax"])
@pytest.mark.parametrize("options", [{}, {"temperature": 2, "seed": 1}], ids=["beam", "draws"])
def test_a_masked_token_has_no_probability_and_is_never_written(likelihood, options):
    toy, unmasked = (Toy(multilingual={"mask_decoding": masked}, likelihood=likelihood) for masked in (True, False))
    before = outputs(toy, **options)
    assert before == outputs(unmasked, **options)
    toy.model.output.allowed[1, list(before[1])] = False
    after = outputs(toy, **options)
    assert (after[0], after[1] & before[1], after[2]) == (before[0], set(), before[2])
    shares = toy.model.output.forced(ForwardPass(toy.model, toy.batch).logits, toy.batch.source, toy.batch.prefix).exp()
    assert not shares[toy.batch.prefix.sentence_indices // 3 == 1][:, list(before[1])].any()
    assert_close(shares.sum(1), torch.ones(len(shares)).double())


def test_in_training_a_full_mask_changes_nothing_and_a_masked_token_gets_no_gradient():
    toy, likelihood = Toy(multilingual={}), Likelihood(smoothing=Smoothing(0.1))
    assert_close(
        *(
            toy.gradient(WeightedSum(toy.model, likelihood, language_masking=masked)(toy.batch).total)
            for masked in (0, 1)
        )
    )
    toy.model.output.allowed[:, 10] = False
    forward = ForwardPass(toy.model, toy.batch, language_masking=True)
    assert not torch.autograd.grad(likelihood(forward).minimised, forward.logits)[0][:, 10].any()


def test_a_language_loss_of_weight_zero_leaves_the_gradient_as_it_was():
    toy = Toy(multilingual={}, language={})
    plain, weightless, weighted = (
        toy.gradient(WeightedSum(toy.model, Likelihood(), terms)(toy.batch).total)
        for terms in ([], *([LanguageLoss(toy.model.output.language_head, weight)] for weight in (0, 0.1)))
    )
    assert (plain.equal(weightless), plain.equal(weighted)) == (True, False)


def test_every_language_has_a_loss_of_its_own_and_padding_adds_none():
    toy = Toy(multilingual={}, language={})
    term = LanguageLoss(toy.model.output.language_head, 1)
    alone = [term(ForwardPass(toy.model, PairBatch.of([pair]))).logged for pair in toy.pairs]
    assert min(alone) > 0
    assert_close(term(ForwardPass(toy.model, toy.batch)).logged, sum(alone))
    tagged = PairBatch.of([([TAGS[0]] * (n % 2) + source, target) for n, (source, target) in enumerate(toy.pairs)])
    assert tagged.source.languages.tolist() == [0, 0, 0, 1, 1, 1, 2, 2, 2]
