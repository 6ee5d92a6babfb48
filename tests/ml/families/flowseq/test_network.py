"""FlowSeq's parts, in float64 and with random weights."""

import math
from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from tests.ml.families.flow_checks import assert_is_a_flow, randomized
from tolmach.ml.data.batches.pairs import PairBatch
from tolmach.ml.data.batches.sequences import SequenceBatch
from tolmach.ml.data.tokenizers.special_ids import EOS, PAD
from tolmach.ml.families.flowseq.canvas import Canvas, fill_with_eos
from tolmach.ml.families.flowseq.network import FlowSeq
from tolmach.ml.families.flowseq.objective import StagedElbo, lay_out_batch, negative_elbo
from tolmach.ml.families.flowseq.prior import SqueezePairs
from tolmach.ml.families.flowseq.search import search_in_parallel
from tolmach.ml.families.flowseq.settings import FlowSeqSettings
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.inference.sampling import random_stream
from tolmach.ml.nn.flows.coupling import Coupling, FeatureSplit
from tolmach.ml.nn.flows.flow import Chain
from tolmach.ml.nn.flows.initialization import uninitialized
from tolmach.ml.nn.flows.linear import ActNorm, InvertibleLinear
from tolmach.ml.training.objectives.settings import VariationalSettings

SOURCES = [[11, 12, 13, 14, EOS], [15, EOS], [16, 17, 18, EOS]]
TARGETS = [[21, 22, 23, EOS], [24, 25, 26, 27, 28, EOS], [29, EOS]]
BATCH = PairBatch.of(list(zip(SOURCES, TARGETS, strict=True)))


def fresh(**flow):
    sizes = {"width": 16, "num_heads": 2, "feed_forward_width": 16, "num_encoder_layers": 1, "num_decoder_layers": 1}
    flow = {"latent_width": 4, "coupling_width": 8, "steps": [1, 0], "length_range": 6} | flow
    return FlowSeq(FlowSeqSettings(family="flowseq", dropout=0, flow=flow, **sizes).filled(), 40).double().eval()


def network(**flow):
    return randomized(fresh(**flow))


def canvas_of(model, lengths, sources=SOURCES):
    canvas = Canvas.of(torch.tensor(lengths), model.encode(SequenceBatch.of(sources[: len(lengths)])))
    return canvas, torch.randn(sum(lengths), model.latent_width, dtype=torch.float64)


def search(model, sources=SOURCES, **options):
    with torch.no_grad():
        return search_in_parallel(model, sources, [99] * len(sources), SearchOptions(**options), [PAD])


def test_targets_are_filled_with_the_end_up_to_the_unit_and_padded_after_that():
    targets = SequenceBatch.of([[7, 8, 9, 10, EOS], [7, EOS], [7, 8, 9, 10, 11, EOS], [EOS]]).ids
    expected = [[7, 8, 9, 10], [7, EOS, EOS, EOS], [7, 8, 9, 10, 11, EOS, EOS, EOS], [EOS] * 4]
    assert fill_with_eos(targets, 4).tolist() == SequenceBatch.of(expected).ids.tolist()


def test_the_posteriors_density_is_the_normal_one_summed_over_real_positions():
    model = network()
    canvas, tokens = lay_out_batch(model, BATCH)
    posterior = model.posterior.heads(model.posterior_states(tokens, canvas))
    drawn, density = posterior.sample(canvas)
    each = torch.distributions.Normal(posterior.mean, (posterior.log_variance / 2).exp()).log_prob(drawn)
    assert_close(density, torch.stack([densities.sum() for densities in each.split([4, 6, 2])]))


def test_no_term_depends_on_a_pairs_neighbours_and_their_padding():
    model = network()

    def terms(members):
        canvas, tokens = lay_out_batch(model, PairBatch.of([(SOURCES[n], TARGETS[n]) for n in members]))
        noise = model.draw_noise([random_stream([n], 0) for n in members], canvas.lengths.tolist(), 1)
        return model.importance_weights(tokens, canvas, noise)[0], model.length.loss(canvas.source, canvas.lengths)

    assert_close(terms([0, 1, 2]), tuple(map(torch.cat, zip(*(terms([n]) for n in range(3)), strict=True))))


def test_token_dropout_zeroes_whole_vectors_in_training_alone():
    posterior, ones = network().posterior, torch.ones(2000, 16)
    assert_close(posterior.drop_tokens(ones), ones)
    rows, counts = posterior.train().drop_tokens(ones).unique(dim=0, return_counts=True)
    assert rows.tolist() == [[0] * 16, [1.25] * 16]
    assert counts[0] == pytest.approx(400, abs=60)


def test_the_first_token_depends_on_the_last_latent_vector():
    canvas, latents = canvas_of(model := network(), [4])
    (gradient,) = torch.autograd.grad(model.logits(model.decoder(latents.requires_grad_(), canvas))[0, 5], latents)
    assert gradient[-1].abs().min() > 0


LAYERS = {
    "actnorm": lambda pair: [ActNorm(4)],
    "heads in blocks": lambda pair: [InvertibleLinear(4, 2)],
    "interleaved heads": lambda pair: [InvertibleLinear(4, 2, interleaved=True)],
    "halves": lambda pair: pair(FeatureSplit.halves(4)),
    "even and odd features": lambda pair: pair(FeatureSplit.alternating(4)),
    "even and odd positions": lambda pair: [SqueezePairs(Chain(pair(FeatureSplit.halves(8))))],
}


@pytest.mark.parametrize("name", LAYERS)
def test_each_layer_is_a_flow(name):
    canvas, latents = canvas_of(model := network(coupling_width=16), [4, 2])
    assert_is_a_flow(randomized(Chain(LAYERS[name](model.prior.couplings.pair))), latents, canvas, [4, 2])


@pytest.mark.parametrize("flow", [{"steps": [1, 0, 1], "factors": [4, 2]}, {"coupling": "additive"}])
def test_the_prior_is_a_flow(flow):
    canvas, latents = canvas_of(model := network(**flow), [4, 4])
    assert_is_a_flow(model.prior, latents, canvas, [4, 4])


@pytest.mark.parametrize(("interleaved", "mixed"), [(False, [0, 1]), (True, [0, 2])])
def test_a_head_has_the_features_of_its_layout(interleaved, mixed):
    canvas, _ = canvas_of(network(), [2])
    moved, _ = InvertibleLinear(4, 2, interleaved)(torch.eye(4)[:2], canvas)
    assert moved[0].nonzero().flatten().tolist() == mixed


def test_a_new_coupling_scales_by_the_sigmoid_of_two():
    canvas, latents = canvas_of(model := fresh(coupling_width=16), [2])
    coupling = next(module for module in model.prior.modules() if isinstance(module, Coupling))
    assert_close(
        coupling(latents, canvas)[0], latents * latents.new_tensor([1, 1, 0.880797, 0.880797]), atol=1e-6, rtol=0
    )


def test_squeezing_joins_neighbours_is_undone_and_refuses_an_odd_length():
    pairs, rows = SqueezePairs(Chain([])), torch.arange(12).view(4, 3)
    assert pairs.squeeze(rows)[1].tolist() == [6, 7, 8, 9, 10, 11]
    assert_close(pairs.unsqueeze(pairs.squeeze(rows)), rows)
    canvas, latents = canvas_of(model := network(), [3, 1])
    with pytest.raises(ValueError, match="odd length"):
        model.prior(latents, canvas)


def test_a_sample_comes_with_its_own_density_which_depends_on_the_source():
    canvas, noise = canvas_of(model := network(), [4, 2])
    latents, density = model.prior.sample(noise, canvas)
    assert_close(density, model.prior.log_density(latents, canvas))
    with_other_sources = replace(canvas, source=model.encode(SequenceBatch.of(SOURCES[1:])))
    assert not torch.isclose(density, model.prior.log_density(latents, with_other_sources)).any()


@pytest.mark.parametrize("head", ["classes", "mixture"])
def test_lengths_are_positive_multiples_whose_probabilities_sum_to_one(head):
    model = network(length_head=head, steps=[0, 0, 0])
    encoded = model.encode(SequenceBatch.of([[EOS], *SOURCES]))
    lengths, log_probabilities = model.length(encoded)
    assert log_probabilities.logsumexp(1).tolist() == pytest.approx([0] * 4, abs=1e-9)
    assert (log_probabilities > -math.inf).tolist() == ((lengths > 0) & (lengths % 4 == 0)).tolist()
    far, nearest = (model.length.loss(encoded, torch.tensor(lengths), 0.1) for lengths in ([400] * 4, [4, 8, 8, 8]))
    assert far.isfinite().all()
    assert_close(far, nearest)
    assert len(search(model, [[EOS]], n_best=5)[0]) == 1


def staged(model):
    settings = VariationalSettings(autoencoder_updates=2, kl_warmup_updates=4)
    return StagedElbo(model, settings, 0.1, lambda: BATCH)


def test_the_first_stage_trains_no_flow_and_the_second_sets_it_from_data():
    objective, heads = staged(model := fresh()), model.posterior.heads
    canvas, tokens = lay_out_batch(model, BATCH)
    assert objective.enter_stage(1)
    deviation, mean = torch.std_mean(heads.mean(model.posterior_states(tokens, canvas)), dim=0, correction=0)
    assert deviation.tolist() + mean.tolist() == pytest.approx([0.05] * 4 + [0] * 4)
    objective.on_update_start(1)
    objective(BATCH).total.backward()
    without = {".".join(name.split(".")[:3]) for name, parameter in model.named_parameters() if parameter.grad is None}
    assert {name for name in without if not name.startswith("prior")} == {"posterior.heads.log_variance"}
    assert all(parameter.grad is None for parameter in model.prior.parameters())

    outputs, trained = [], heads.mean.length.shift.data.add_(1).clone()
    for layer in (actnorms := [module for module in model.prior.modules() if isinstance(module, ActNorm)]):
        layer.register_forward_hook(lambda _, __, moved: outputs.append(moved[0]))
    assert (objective.enter_stage(2), objective.enter_stage(3), uninitialized(model)) == (False, True, [])
    assert len(outputs) == len(actnorms) > 5
    for deviation, mean in (torch.std_mean(output, dim=0, correction=0) for output in outputs):
        assert_close((deviation, mean), (torch.ones_like(mean), torch.zeros_like(mean)))
    assert_close(heads.mean.length.shift.data, trained)


def test_the_weight_of_the_kl_rises_from_the_second_stages_start():
    objective, weights = staged(network()), []
    for update in range(1, 8):
        objective.on_update_start(update)
        weights.append((loss := objective(BATCH)).terms["kl_weight"].item() / loss.count)
    assert weights == [0, 0, 0.25, 0.5, 0.75, 1, 1]


def test_under_an_identity_flow_the_sampled_kl_approaches_the_analytic_one():
    model = network()
    model.prior = Chain([])
    model.posterior.heads.log_variance.length.shift.data.fill_(-1)
    canvas, tokens = lay_out_batch(model, BATCH)
    exact = model.posterior.heads(model.posterior_states(tokens, canvas)).divergence_from_normal(canvas).sum()
    with torch.no_grad():
        assert negative_elbo(model, BATCH, num_samples=300).terms["kl"].item() == pytest.approx(exact.item(), rel=0.05)


@pytest.mark.parametrize(
    "options", [{}, {"parallel": {"method": "importance_weighted"}}, {"temperature": 1, "seed": 3}]
)
def test_a_search_is_the_same_each_time_and_in_any_batch(options):
    together = search(model := network(), **options)
    for source, (batched,) in zip(SOURCES, together, strict=True):
        ((alone,),) = search(model, [source], **options)
        assert (alone.ids, alone.score) == (batched.ids, pytest.approx(batched.score))


@pytest.mark.parametrize("method", [{"method": "importance_weighted"}, {"method": "noisy", "judge": "any"}])
def test_with_one_candidate_every_method_is_argmax(method):
    model = network()
    results = [search(model), search(model, parallel=method | {"num_lengths": 1})]
    assert [n_best[0].ids for n_best in results[0]] == [n_best[0].ids for n_best in results[1]]


def test_importance_weighting_ranks_by_the_estimate_for_each_position_and_starts_without_noise():
    model, parallel = network(), {"method": "importance_weighted", "num_lengths": 3, "num_draws": 3}
    (hypotheses,) = search(model, SOURCES[:1], parallel=parallel, temperature=2, n_best=9, length_penalty="none")
    ranks = [hypothesis.score / (len(hypothesis.ids) // 2 * 2) for hypothesis in hypotheses]
    assert ranks == sorted(ranks, reverse=True)
    assert search(model, SOURCES[:1])[0][0].ids in [hypothesis.ids for hypothesis in hypotheses]
    assert len(hypotheses) > 3


def test_the_estimate_is_the_mean_weight_which_is_above_the_bound():
    model = network()
    canvas, tokens = lay_out_batch(model, BATCH)
    first, second = ([random_stream(source, 0) for source in SOURCES] for _ in range(2))
    weights = model.importance_weights(tokens, canvas, model.draw_noise(first, [4, 6, 2], 5))
    estimates = weights.new_tensor(model.estimate_log_probabilities(canvas.source, TARGETS, second, 5))
    estimates += model.length.loss(canvas.source, torch.tensor([4, 6, 2]))
    assert_close(estimates, weights.exp().mean(0).log())
    assert (estimates > weights.mean(0)).all()


def test_the_number_of_calls_does_not_depend_on_the_length():
    model, calls, counts = network(), [], []
    for module in model.modules():
        module.register_forward_hook(lambda *_: calls.append(1))
    for source in ([11, EOS], [11] * 40 + [EOS]):
        calls.clear()
        search(model, [source], parallel={"method": "importance_weighted"})
        counts.append(len(calls))
    assert counts[0] == counts[1] > 0


def test_repeats_are_removed_only_on_request():
    model = network()
    model.logits = lambda states: torch.nn.functional.one_hot(torch.tensor([9] * len(states)), 40).double()
    plain, removed = (
        search(model, [[11] * 20], parallel={"remove_repeats": remove})[0][0].ids for remove in (False, True)
    )
    assert (plain[:3], removed) == ([9, 9, 9], [9, EOS])
