from tests.store.rows import do
from tests.support import toys
from tests.workers.test_parents import sweep
from tolmach.workers.planning import pinned_recipe


def test_a_sweep_reads_the_metric_that_its_trials_have_resolved(stage):
    job_id = stage.add(sweep(trials=1))
    resolved = toys.recipe("m", selection_metric="chrf")
    stage.play(stage.step(job_id)[1][0], "succeeded", [1], resolved_recipe=resolved)
    assert stage.step(job_id)[0].result["metric"] == "chrf"


def test_a_later_trial_is_scored_as_the_first_was_whatever_it_would_choose_itself(stage):
    recipe = toys.recipe("m") | {"data": {"train": "train"}}
    first, second = stage.step(stage.add(sweep(trials=2, recipe=recipe)))[1]
    resolved = toys.recipe("m", selection_metric="bleu") | {"data": {"train": "train", "held_out_pairs": 7}}
    stage.play(first, "succeeded", [1], resolved_recipe=resolved)
    planned = do(stage.store, pinned_recipe, second)
    assert (planned.training.selection_metric, planned.data.held_out_pairs) == ("bleu", 7)
