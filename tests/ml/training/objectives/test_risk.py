import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from tests.ml.families.networks import RECURRENT, TRANSFORMER, Toy, risk_of
from tolmach.ml.data.tokenizers.special_ids import BOS, EOS
from tolmach.ml.training.objectives import risk
from tolmach.ml.training.objectives.likelihood import Likelihood
from tolmach.ml.training.objectives.risk import expected_costs
from tolmach.ml.training.objectives.terms import ForwardPass, WeightedSum


@given(st.lists(st.tuples(st.floats(-30, 0), st.floats(0, 100)), min_size=1, max_size=8), st.floats(0.005, 2))
def test_the_risk_lies_among_the_costs_and_has_the_known_gradient(candidates, sharpness):
    log_probs, costs = torch.tensor([[*candidates, (-torch.inf, 1e3)]], dtype=torch.float64).unbind(2)
    expected_cost = expected_costs(log_probs.requires_grad_(), costs, sharpness)
    assert costs[0, :-1].min() - 1e-9 <= expected_cost <= costs[0, :-1].max() + 1e-9
    (gradient,) = torch.autograd.grad(expected_cost, log_probs)
    assert_close(gradient, sharpness * (sharpness * log_probs).softmax(1) * (costs - expected_cost))
    (of_equals,) = torch.autograd.grad(expected_costs(log_probs, torch.full_like(costs, 7), sharpness), log_probs)
    assert of_equals.abs().max() < 1e-12


@pytest.mark.parametrize("candidates", ["sample", "beam"])
@pytest.mark.parametrize("likelihood", ["cross_entropy", "entmax"])
@pytest.mark.parametrize("model", [TRANSFORMER, RECURRENT], ids=["transformer", "recurrent"])
def test_a_candidates_forced_score_is_that_of_its_search(candidates, likelihood, model, monkeypatch):
    toy, searched, search = Toy(model, fields=True, multilingual={}, likelihood=likelihood), [], risk.search
    toy.model.output.allowed[1, -3:] = False
    monkeypatch.setattr(risk, "search", lambda *arguments: searched.extend(search(*arguments)) or searched)
    term, sources = risk_of(toy, candidates=candidates), [source for source, _ in toy.pairs]
    by_source = term.candidates(toy.model, sources)
    assert max(map(len, by_source)) > 1
    for source, translations, results in zip(sources, by_source, searched, strict=True):
        scores = {tuple(result.ids): result.score for result in results}
        assert list(map(tuple, translations)) == list(scores)
        assert all(EOS not in ids[:-1] for ids in translations)
        forced = term.log_probabilities(toy.model, [(source, ids) for ids in translations])
        assert forced.tolist() == pytest.approx(list(scores.values()), abs=1e-4)


def test_with_fixed_candidates_the_joint_gradient_is_the_sum_of_both():
    toy = Toy()
    term = risk_of(toy, weight=0.3, sharpness=0.1)  # its draws follow from the seed
    of_risk = toy.gradient(term(ForwardPass(toy.model, toy.batch)).minimised)
    plain, joint = (
        toy.gradient(WeightedSum(toy.model, Likelihood(), auxiliary)(toy.batch).total) for auxiliary in ([], [term])
    )
    assert of_risk.abs().max() > 1e-3
    assert_close(joint, plain + 0.3 * of_risk)


def test_descending_on_the_risk_lowers_the_cost_of_fresh_draws():
    toy, risks = Toy(RECURRENT), []
    term, optimizer = risk_of(toy, sharpness=0.1), torch.optim.SGD(toy.model.parameters(), 0.05)
    for step in range(30):
        torch.manual_seed(step)
        optimizer.zero_grad()
        (value := term(ForwardPass(toy.model, toy.batch))).minimised.backward()
        optimizer.step()
        risks.append(value.logged.item())
    assert sum(risks[-5:]) < 0.9 * sum(risks[:5])


def weights(term, updates):
    """Of the likelihood and of the risk."""
    return [term.on_update_start(update) or (term.likelihood_factor, term.weight) for update in updates]


def test_the_schedules():
    toy = Toy()
    assert weights(risk_of(toy, weight=0.5), [1, 9]) == [(1, 0.5)] * 2
    assert weights(risk_of(toy, schedule="warmup", warmup_updates=2), [1, 2, 3]) == [(1, 0), (1, 0), (0, 1)]
    drawn = weights(risk_of(toy, schedule="mix", probability=0.2), range(1, 1001))
    assert (set(drawn), drawn.count((0, 1))) == ({(0, 1), (1, 0)}, pytest.approx(200, abs=40))
    assert weights(risk_of(toy, schedule="mix", probability=0.2), range(501, 1001)) == drawn[500:]


def test_the_costs():
    toy = Toy()
    target, *outputs = map(toy.tokenizer.encode_target, ["bak", "bak", "bikl", "mo"])
    assert risk_of(toy).costs(target, [*outputs, outputs[0][:-1]]) == [0, 2, 3, 0]
    assert risk_of(toy, cost="bleu").costs(target, outputs) == pytest.approx([0, 100, 100])
    same, near, far = risk_of(toy, cost="chrf").costs(target, outputs)
    assert 0 == same < near < far == 100


def test_a_candidate_may_end_after_any_token_but_not_at_once():
    toy = Toy()
    source, token = toy.pairs[0][0], toy.pairs[0][1][0]
    risk = risk_of(toy)
    risk._banned_ids = [banned for banned in risk._banned_ids if banned != BOS]  # as with a model from Hugging Face
    log_probs = risk.log_probabilities(toy.model, [(source, [token, BOS, EOS]), (source, [EOS])])
    assert log_probs.isfinite().tolist() == [True, False]
