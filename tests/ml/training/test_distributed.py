"""Two real processes on gloo, against one."""

import pytest
import torch

from tests.ml.training import ranks
from tests.ml.training.trainers import PAIRS, UNEQUAL, small_trainer, update, weights
from tests.support.runner import Run
from tolmach.ml.core.events import Failed, Measured, Saved


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    if request.param == "cuda" and torch.cuda.device_count() < 2:
        pytest.skip("NCCL needs two GPUs")
    return request.param


@pytest.fixture(scope="module")
def both(runner, tmp_path_factory, device):
    return ranks.start(runner, tmp_path_factory.mktemp("ranks"), device)


def alone(groups, **settings):
    trainer = small_trainer(**settings)
    return update(trainer, groups), weights(trainer)


def assert_same(actual, expected):
    (statistics, actual_weights), (expected_statistics, expected_weights) = actual, expected
    assert (statistics.count, statistics.sums) == (
        expected_statistics.count,
        pytest.approx(expected_statistics.sums, rel=1e-12),
    )
    assert statistics.gradient_norm == pytest.approx(expected_statistics.gradient_norm, rel=1e-12)
    torch.testing.assert_close(actual_weights, expected_weights, rtol=0, atol=1e-12)


@pytest.mark.parametrize("normalization", ranks.NORMALIZATIONS)
def test_one_batch_accumulation_and_two_processes_make_the_same_update(both, normalization):
    whole = alone([PAIRS], normalization=normalization)
    assert (whole[1] - weights(small_trainer())).abs().max() > 1e-3
    for in_parts in (alone(UNEQUAL, normalization=normalization), *(rank[normalization] for rank in both)):
        assert_same(in_parts, whole)


def test_a_process_without_a_batch_adds_nothing(both):
    for rank in both:
        assert_same(rank["idle"], alone([PAIRS]))


def test_machines_that_round_muons_steps_differently_keep_the_same_weights(both):
    (_, first), (_, second) = (rank["machines"] for rank in both)
    assert first.equal(second)
    assert not first.equal(weights(small_trainer()))


def test_four_batches_send_no_more_than_one(both):
    assert both[0]["messages"] == [3, 3]  # two buckets and the statistics


@pytest.mark.parametrize(("fault", "last"), ranks.FAULTS)
def test_a_fault_on_one_rank_skips_the_update_on_both_and_the_next_is_clean(both, fault, last):
    for skip, *after in (rank[fault, last] for rank in both):
        assert skip == ("not_finite" if fault == "nan" else "out_of_memory")
        assert_same(after, alone([PAIRS]))


def test_a_job_with_an_odd_number_of_batches_equals_one_that_accumulates(both, runner, device):
    shared, accumulated = Run(None, both[0]["odd"]), runner(ranks.job(device, accumulation=2))
    assert (shared.result["updates"], shared.result["epochs"], both[1]["odd"]) == (12, 3, [])
    shared_scores, accumulated_scores = (
        [m.values for m in run.all(Measured) if "valid/loss" in m.values] for run in (shared, accumulated)
    )
    if device == "cpu":  # with dropout, and so with each validation pair counted once
        assert shared.all(Saved) == accumulated.all(Saved)
        assert shared_scores == accumulated_scores
    assert shared_scores[-1]["valid/loss"] == pytest.approx(accumulated_scores[-1]["valid/loss"], rel=0.01)


def test_a_job_finishes_when_a_rank_runs_out_of_memory_in_its_backward_pass(both):
    result = Run(None, both[0]["full_once"]).result
    assert (result["updates"], result["epochs"], result["skipped_updates"]) == (11, 3, {"out_of_memory": 1})


@pytest.mark.parametrize(
    ("scenario", "message"), [("full_always", "5 times in a row"), ("too_large", "largest batch does not fit")]
)
def test_both_ranks_fail_with_advice_when_one_lacks_memory(both, scenario, message):
    for rank in both:
        assert isinstance(verdict := rank[scenario][-1], Failed)
        assert message in verdict.error
        assert "training.accumulation" in verdict.error


def test_a_flat_metric_stops_both_ranks_after_exactly_the_patience(both):
    run = Run(None, both[0]["flat"])
    assert (run.result["stop_reason"], [saved.step for saved in run.all(Saved)]) == ("early_stopping", [2, 4, 6, 8])


def test_two_ranks_harden_as_one_that_accumulates(both, runner, device):
    shared = Run(None, both[0]["hardened"])
    accumulated = runner(ranks.hardening(device, accumulation=2), checkpoints={"m": both[0]["base"]})
    assert shared.result["best"]["score"] == pytest.approx(accumulated.result["best"]["score"], rel=0.01)
    assert device != "cpu" or shared.all(Saved) == accumulated.all(Saved)


def test_two_ranks_train_on_every_term_as_one_that_accumulates(both, runner, device):
    shared = Run(None, both[0]["methods"])
    accumulated = runner(ranks.methods(device, accumulation=2))
    assert max(shared.curve("train/online_distillation")) > 0 < max(shared.curve("train/risk"))
    assert device != "cpu" or shared.all(Saved) == accumulated.all(Saved)


@pytest.mark.parametrize("family", ["flowseq", "wolf"])
def test_two_ranks_initialise_and_train_a_flow_as_one_that_accumulates(both, runner, device, family):
    shared, accumulated = Run(None, both[0][family]), runner(getattr(ranks, family)(device, accumulation=2))
    assert shared.curve("train/kl")[-1] == pytest.approx(accumulated.curve("train/kl")[-1], rel=0.01)
    assert device != "cpu" or shared.all(Saved) == accumulated.all(Saved)


def test_two_ranks_play_different_episodes_and_keep_one_attacker(both):
    (first_reward, first), (second_reward, second) = (rank["attacker"] for rank in both)
    assert first_reward != second_reward
    torch.testing.assert_close(first, second, rtol=0, atol=0)
