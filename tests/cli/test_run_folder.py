"""Which recipes may resume the run in a folder."""

import json

import pytest

from tolmach.cli.run_folder import RECORD, BaseCorpora, RunFolder
from tolmach.ml.core.errors import InputError
from tolmach.ml.tasks.table import RECIPE

# What release 0.1.0 recorded for a tuning without a `model` section, whatever the family of its base.
RECORDED_MODEL_SECTION = {
    "family": "transformer", "preset": None, "num_encoder_layers": None, "num_decoder_layers": None, "width": None,
    "num_heads": None, "feed_forward_width": None, "dropout": None, "inner_dropout": None, "norm": "pre",
    "tie_embeddings": True, "cell": "lstm", "embedding_width": None, "input_feeding": True, "attention_alpha": 1.0,
    "combine": None, "gate_alpha": 1.0, "flow": None,
}  # fmt: skip
TUNING = {"kind": "tune", "name": "m", "base": "b", "data": {"train": "c"}}


@pytest.fixture
def resume(tmp_path):
    recorded = RECIPE.validate_python(TUNING).model_dump(mode="json") | {"model": RECORDED_MODEL_SECTION}
    (tmp_path / RECORD).write_text(json.dumps({"id": "earlier", "recipe": recorded, "corpora_sha256": []}))
    folder = RunFolder(tmp_path, resume=True)
    folder.imported.mkdir()
    return lambda recipe: folder.plan(RECIPE.validate_python(recipe), {}, BaseCorpora(), {}, {})


def test_a_tuning_that_release_0_1_0_has_recorded_resumes(resume):
    plan = resume(TUNING)
    assert (plan.job_id, plan.recipe.model.family) == ("earlier", None)


@pytest.mark.parametrize("changes", [{"norm": "post"}, {"tie_embeddings": False}, {"dropout": 0}])
def test_a_tuning_with_other_changes_to_the_model_does_not_resume_it(resume, changes):
    with pytest.raises(InputError, match="has another recipe"):
        resume(TUNING | {"model": changes})
