"""The mappings, their losses and label smoothing."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from tests.ml.families.networks import Toy
from tolmach.ml.data.tokenizers.special_ids import PAD
from tolmach.ml.nn.mapping import log_probabilities, probabilities
from tolmach.ml.training.objectives.fenchel_young import loss_on_labels
from tolmach.ml.training.objectives.likelihood import Likelihood, Smoothing
from tolmach.ml.training.objectives.terms import ForwardPass

Z = torch.tensor([[-2, 0, 0.5]], dtype=torch.float64)
LABELS = torch.tensor([1, 4, 2, 6])
ALPHAS = [1, 1.25, 1.5, 2, 3]


def logits(size=7):
    return (2 * torch.randn(len(LABELS), size, dtype=torch.float64)).requires_grad_()


def one_hot(size=7):
    return torch.nn.functional.one_hot(LABELS, size).double()


def gradient(losses, scores):
    return torch.autograd.grad(losses.sum(), scores)[0]


@pytest.mark.parametrize(
    ("alpha", "shares", "loss"), [(2, [0, 0.25, 0.75], 0.0625), (1.5, [0, 0.326007, 0.673993], 0.184371)]
)
def test_the_worked_example(alpha, shares, loss):
    assert probabilities(Z, alpha)[0].tolist() == pytest.approx(shares, abs=1e-6)
    assert loss_on_labels(Z, torch.tensor([2]), alpha).item() == pytest.approx(loss, abs=1e-6)
    assert log_probabilities(Z, alpha)[0, 0] == -torch.inf


@pytest.mark.parametrize("alpha", ALPHAS)
def test_shares_sum_to_one_and_ignore_a_shift(alpha):
    shares = probabilities(scores := logits(), alpha)
    assert_close(shares.sum(1), torch.ones(4).double())
    assert_close(probabilities(scores + 17, alpha), shares)


@pytest.mark.parametrize("alpha", [1.5, 2])
@pytest.mark.parametrize("spread", [1, 1e-4], ids=["narrow support", "wider than what is sorted at first"])
def test_sorting_and_bisection_agree(alpha, spread):
    scores = logits(3000) * spread
    assert_close(probabilities(scores, alpha), probabilities(scores, alpha + 1e-10), atol=1e-7, rtol=0)


@pytest.mark.parametrize("alpha", ALPHAS)
def test_the_gradient_is_the_shares_less_the_label_and_finite_differences_agree(alpha):
    scores = logits()
    assert_close(gradient(loss_on_labels(scores, LABELS, alpha), scores), probabilities(scores, alpha) - one_hot())
    assert torch.autograd.gradcheck(lambda inputs: loss_on_labels(inputs, LABELS, alpha), scores, atol=1e-4)


@given(st.sampled_from([1.25, 1.5, 2]), st.lists(st.floats(-5, 5), min_size=1, max_size=6), st.floats(-3, 3))
def test_the_loss_is_zero_from_the_margin_on_and_positive_below_it(alpha, wrong_logits, beyond):
    scores = torch.tensor([[max(wrong_logits) + 1 / (alpha - 1) + beyond, *wrong_logits]], dtype=torch.float64)
    loss = loss_on_labels(scores, torch.tensor([0]), alpha).item()
    assert loss >= -1e-12
    assert loss < 1e-12 if beyond >= 0 else loss > 1e-9 or beyond > -0.2


@pytest.mark.parametrize("alpha", ALPHAS)
def test_barred_tokens_are_as_if_they_were_not_there(alpha):
    scores, banned_mask = logits(9), (torch.arange(9) >= 7).expand(4, 9)
    losses = loss_on_labels(scores, LABELS, alpha, banned_mask)
    assert_close(losses, loss_on_labels(scores[:, :7], LABELS, alpha))
    assert not gradient(losses, scores)[:, 7:].any()


@pytest.mark.parametrize("alpha", [1, 1.5, 2])
@pytest.mark.parametrize("counts", [[5, 1, 1, 1, 1, 1, 1], [9, 60, 20, 0, 3, 1, 1]], ids=["uniform", "unigram"])
@pytest.mark.parametrize("allowed", [7, 6])
def test_the_smoothed_gradient_is_the_shares_less_the_smoothed_target(alpha, counts, allowed):
    scores, spread = logits(), torch.tensor(counts).double()
    banned_mask = (torch.arange(7) == 3).expand(4, 7) if allowed == 6 else None
    smoothing = Smoothing(0.1, None if counts[1] == 1 else spread.clone())
    losses = loss_on_labels(scores, LABELS, alpha, banned_mask) + smoothing.extra_loss(scores, LABELS, banned_mask)
    spread[[PAD] if banned_mask is None else [PAD, 3]] = 0
    shares = probabilities(scores if banned_mask is None else scores.masked_fill(banned_mask, -torch.inf), alpha)
    assert_close(gradient(losses, scores), shares - 0.9 * one_hot() - 0.1 * spread / spread.sum())


def test_szegedys_is_a_divergence_with_the_gradient_of_a_little_more_fenchel_young():
    scores = logits()
    szegedy = loss_on_labels(scores, LABELS, 1) + Smoothing(0.1, szegedy=True).extra_loss(scores, LABELS)
    target = (0.9 * one_hot() + 0.1 / 5 * (1 - one_hot())).index_fill(1, torch.tensor(PAD), 0)
    assert_close(szegedy, torch.nn.functional.kl_div(scores.log_softmax(1), target, reduction="none").sum(1))
    fenchel_young = loss_on_labels(scores, LABELS, 1) + Smoothing(0.1 * 6 / 5).extra_loss(scores, LABELS)
    assert_close(gradient(szegedy, scores), gradient(fenchel_young, scores))


@pytest.mark.parametrize("alpha", [1, 1.5])
def test_no_smoothing_is_the_base_loss_and_the_two_distributions_differ(alpha):
    toy = Toy()
    forward = ForwardPass(toy.model, toy.batch)
    size = forward.logits.size(1)
    none, uniform, even, unigram = (
        Likelihood(alpha, Smoothing(amount, spread))(forward)
        for amount, spread in [
            (0, None),
            (0.1, None),
            (0.1, torch.ones(size)),
            (0.1, toy.batch.labels.bincount(minlength=size)),
        ]
    )
    assert_close(none.logged, loss_on_labels(forward.logits, toy.batch.labels, alpha).sum())
    assert_close(uniform.logged, even.logged)  # for softmax, the fused loss against the general one
    assert abs(uniform.logged - unigram.logged) > 0.01
    assert_close(*(next(iter(value.extras.values())) for value in (none, unigram)))


@pytest.mark.parametrize("alpha", [1, 1.25, 1.5, 2])
@pytest.mark.parametrize("mapping", [probabilities, log_probabilities])
def test_a_row_that_has_overflowed_is_nan_and_spares_the_others(mapping, alpha):
    rows = torch.tensor([[0, 1, -torch.inf], [0, torch.inf, 1], [torch.nan, 0, 1], [-torch.inf] * 3])
    mapped = mapping(rows, alpha)
    assert mapped[1:].isnan().all()
    assert_close(mapped[:1], mapping(rows[:1], alpha))
