"""Teaching hints to a model from Hugging Face, which has no reserved tokens."""

import pytest

from tests.support import hinted
from tolmach.ml.serving.engines import open_translator


@pytest.fixture
def teach(runner, tmp_path):
    from tests.ml.families.huggingface import hub_models

    def run(family, hint, updates, lora=None):
        hub_models.save(getattr(hub_models, family), tmp_path / family)
        languages = {"source_language": "de", "target_language": "en"}
        base = runner({"kind": "import", "name": "b", "folder": family} | languages, import_folder=tmp_path)
        runner.add_corpus(f"only-{hint}", hinted.pairs(hint))
        recipe = {"kind": "tune", "name": "m", "base": "b", "hints": [hint], "resources": {"device": "cpu"}}
        recipe["data"] = {"train": f"only-{hint}", "held_out_pairs": 4, "cleaning": {"enabled": False}}
        recipe["training"] = {"max_updates": updates, "num_validations": 1, "selection_metric": "loss"}
        recipe["training"] |= {"learning_rate": 0.01, "batch_tokens": 400}
        recipe["tuning"] = {"lora": lora, "interpolation": 0}
        return runner(recipe, checkpoints={"b": base.checkpoint().folder}).checkpoint(step=updates)

    return run


def assert_learned(checkpoint, hint):
    assert checkpoint.config.hints == [hint]
    for engine in ("pytorch", "ctranslate2"):
        translator = open_translator(checkpoint, engine, "float32")
        assert hinted.accuracy(translator, hint, [hint]) > 0.6  # chance is 1 in 16
        assert hinted.accuracy(translator, hint, []) < 0.3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "hint", "lora"), [("marian", "terms", {"rank": 16}), ("m2m", "matches", None), ("t5", "terms", None)]
)
def test_an_imported_model_learns_a_hint(teach, family, hint, lora):
    assert_learned(teach(family, hint, 600, lora), hint)
