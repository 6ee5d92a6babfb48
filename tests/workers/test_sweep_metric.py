from tests.support import toys
from tests.workers.test_parents import sweep


def test_a_sweep_reads_the_metric_that_its_trials_have_resolved(stage):
    job_id = stage.add(sweep(trials=1))
    resolved = toys.recipe("m", selection_metric="chrf")
    stage.play(stage.step(job_id)[1][0], "succeeded", [1], resolved_recipe=resolved)
    assert stage.step(job_id)[0].result["metric"] == "chrf"
