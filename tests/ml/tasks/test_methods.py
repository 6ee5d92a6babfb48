"""The methods within whole jobs."""

import numpy as np
import pytest
from safetensors.torch import load_file

import tolmach
from tests.ml.training import ranks
from tests.support import forms, toys
from tests.support.runner import stop_at
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.events import Failed, RecipeResolved, Sampled, Saved
from tolmach.ml.families.checkpoint import load_network
from tolmach.ml.serving.export import export
from tolmach.ml.tasks.parsing import read_recipe
from tolmach.ml.tasks.table import RECIPE
from tolmach.ml.tasks.train.data_settings import DataSettings
from tolmach.ml.training.checkpoints.checkpoint import TRAINER
from tolmach.ml.training.objectives.settings import Sparsemax

TUNE = {"kind": "tune", "name": "m", "base": "m", "resources": {"device": "cpu"}}


@pytest.fixture(scope="module")
def inflecting(runner):
    return runner(forms.recipe("m"))


def test_one_model_learns_two_languages_from_two_fields_and_its_export_knows_them(inflecting, tmp_path):
    parts = [inflecting.curve(f"valid/{language}_sequence_accuracy")[-1] for language in ("de", "tr")]
    assert inflecting.result["best"]["score"] == np.mean(parts) > 80
    (sample, *_) = inflecting.all(Sampled)[-1].samples
    assert " | N;" in sample.source
    assert np.sum(sample.attention.weights, axis=2) == pytest.approx(2, abs=0.05)
    export(inflecting.checkpoint(), "m", {}, tmp_path / "m.zip")
    translator = tolmach.load_translator(tmp_path / "m.zip")
    for language in ("de", "tr"):
        (translation,) = translator.translate("moda", fields={"tags": "N;GEN;PL"}, target=language)
        assert translation["text"] == forms.inflected("moda", "GEN;PL", language)


def test_masks_are_of_the_training_targets_and_tuning_adds_a_language_to_them(runner, inflecting):
    def allowed(run):
        masks, tokenizer = load_network(run.checkpoint()).output.allowed, run.checkpoint().tokenizer()
        return masks[:, tokenizer.encode_target("nş")[:-1]].tolist()

    assert allowed(inflecting) == [[True, False], [False, True]]
    runner.add_corpus("dutch", [example[1:] for example in forms.examples("de", 40)], "nl", "nl")
    recipe = TUNE | {"data": {"train": "dutch"}, "training": {"max_updates": 2}}
    tuned = runner(recipe, checkpoints={"m": inflecting.checkpoint().folder})
    assert allowed(tuned) == [[True, False], [False, True], [True, False]]
    assert read_recipe(tuned.checkpoint()).objective.alpha == 1.5


def test_a_tuning_keeps_the_optimizer_of_all_but_the_weights_that_grow_and_the_mapping_under_a_new_weight(runner):
    objective = {"likelihood": "sparsemax", "language": {}}
    base = runner(forms.recipe("m", max_updates=2) | {"multilingual": {}, "objective": objective}).checkpoint()
    recipe = TUNE | {
        "data": {"train": "inflection-fi-train"},
        "objective": {"likelihood": {"weight": 0.5}, "language": {}},
        "training": {"max_updates": 2},
        "tuning": {"keep": ["optimizer"]},
    }
    tuned = runner(recipe, checkpoints={"m": base.folder}).checkpoint(step=2)
    state = load_file(tuned.verified(TRAINER))
    assert state["optimizer/output.language_head.bias/exp_avg"].shape == (3,)
    steps = [state[f"optimizer/{name}/step"] for name in ("output.language_head.bias", "source_embedding.weight")]
    assert steps == [2, 4]
    assert read_recipe(tuned).objective.likelihood == Sparsemax(weight=0.5)


def test_a_model_of_one_pair_that_is_made_multilingual_may_still_write_all_it_knew(runner):
    base = runner(forms.recipe("m", ["de"], max_updates=1) | {"multilingual": None}).checkpoint()
    data = {"train": ["inflection-tr-train", "inflection-de-train"]}
    recipe = TUNE | {"data": data, "multilingual": {}, "training": {"max_updates": 1}}
    allowed = load_network(runner(recipe, checkpoints={"m": base.folder}).checkpoint()).output.allowed
    assert allowed.all(1).tolist() == [False, True]


def test_a_vocabulary_for_each_side_is_lent_only_to_a_model_of_its_target_language(runner):
    lender = runner(toys.brief("m") | {"tokenizer": {"source": "word", "target": "character"}}).checkpoint()
    borrower, models = toys.brief("n") | {"tokenizer": {"reuse": "m"}}, {"m": lender.folder}
    turned = borrower | {"data": borrower["data"] | {"source_language": "en", "target_language": "de"}}
    assert "cannot write de" in runner(turned, checkpoints=models).events[-1].error
    run = runner(borrower | {"model": {"family": "recurrent_lm", "width": 8}}, checkpoints=models)
    assert len(load_network(run.checkpoint()).projection()) == run.result["target_vocabulary_size"]


def test_a_student_gives_its_tags_the_ids_that_its_teacher_knows(runner):
    def tagged(*tags, **data):
        return {"data": {"train": [{"corpus": "val", "tag": tag} for tag in tags], "valid": "val", **data}}

    models = {"m": runner(toys.brief("m") | tagged("a", "b")).checkpoint().folder}
    student = toys.brief("n") | {"tokenizer": {}, "objective": {"distillation": {"teacher": "m"}}}
    assert read_recipe(runner(student | tagged("b"), checkpoints=models).checkpoint()).data.tags == ["a", "b"]
    assert "misread" in runner(student | tagged("b", tags=["b"]), checkpoints=models).events[-1].error


def test_an_automatic_budget_leaves_updates_after_the_risks_warm_up(runner):
    risk = {"schedule": "warmup", "warmup_updates": 10**6}
    run = runner(forms.recipe("m", max_updates=None) | {"objective": {"risk": risk}}, stop_at(10))
    assert read_recipe(run.checkpoint()).training.max_updates > 10**6


def test_a_checkpoint_opens_even_if_its_recipe_would_now_be_refused(inflecting, monkeypatch):
    def refuse(_recipe):
        raise InputError("A newer rule.")

    monkeypatch.setattr("tolmach.ml.tasks.train.recipe.check_conflicts", refuse)
    with pytest.raises(ValueError, match="A newer rule"):
        RECIPE.validate_python(forms.recipe("m"))
    assert read_recipe(inflecting.checkpoint()).name == "m"


def test_a_reference_that_the_mask_rules_out_leaves_the_validation_loss_finite(runner):
    runner.add_corpus("mixed-up", [example[1:] for example in forms.examples("tr", 9)], "de", "de")
    recipe = forms.recipe("m", max_updates=2) | {"objective": {}}
    recipe["data"]["valid"] = "mixed-up"
    assert np.isfinite(runner(recipe).curve("valid/loss")).all()


def test_a_temperature_evens_the_corpora_out():
    shares = [
        DataSettings(train=["a", "b"], temperature=temperature).weights([10_000, 100]) for temperature in (1, 2, 1000)
    ]
    assert [large / small for large, small in shares] == pytest.approx([100, 10, 1], rel=0.01)


@pytest.mark.parametrize("method", ["every term", "bpe dropout"])
def test_a_stopped_run_ends_as_an_unbroken_one(runner, method):
    recipe = {
        "every term": ranks.methods(),
        "bpe dropout": toys.recipe("m", max_updates=14, bpe_dropout=0.3) | {"data": {"train": "val"}},
    }[method]
    unbroken, stopped = runner(recipe), runner(recipe, stop_at(10))
    resumed = runner(stopped.all(RecipeResolved)[0].recipe, after=stopped)
    assert resumed.all(Saved)[-1] == unbroken.all(Saved)[-1]
    assert len({run.checkpoint(step=14).manifest.sha256[TRAINER] for run in (resumed, unbroken)}) == 1
    if method == "every term":
        assert resumed.curve("train/online_distillation")[-1] > 0
    else:
        plain = runner(toys.recipe("m", max_updates=14) | {"data": {"train": "val"}})
        assert unbroken.curve("train/tokens")[-1] > plain.curve("train/tokens")[-1]


def test_the_risk_takes_over_from_the_likelihood_after_its_warm_up(runner):
    risk = {"schedule": "warmup", "warmup_updates": 10, "weight": 0.5, "num_candidates": 2, "cost": "chrf"}
    run = runner(forms.recipe("m", max_updates=12, batch_sentences=4) | {"objective": {"risk": risk}})
    loss, likelihood, risks = (run.curve(f"train/{name}") for name in ("loss", "likelihood", "risk"))
    assert (risks[0], loss) == (0, pytest.approx([likelihood[0], 0.5 * risks[1]]))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"multilingual": None}, "is tr to tr, but the job is de to de"),
        ({"data": {"train": ["inflection-de-train", "train"]}}, "'train' has no field 'tags'"),
        ({"data": {"train": "inflection-de-train"}}, "All the corpora are de to de"),
        ({"data": {"train": "train"}, "multilingual": None}, "are for several source fields"),
        ({"multilingual": {"directions": [{"source": "de", "target": "fi"}]}}, "no corpus translates into fi"),
        (
            {"tokenizer": {}, "objective": {"distillation": {"teacher": "m"}}, "multilingual": {"by": "source"}},
            "tokens name the target",
        ),
        ({"training": {"bpe_dropout": 0.1}}, "needs a side of the level bpe"),
        ({"tokenizer": {"fields": {"case": "word"}}}, "further fields are: tags"),
        (
            {
                "tokenizer": {},
                "objective": {"distillation": {"teacher": "m"}},
                "multilingual": None,
                "data": {"train": "inflection-de-train"},
            },
            "The teacher is for de to de, tr to tr",
        ),
    ],
)
def test_a_recipe_that_does_not_fit_its_data_or_its_teacher_is_refused(runner, inflecting, changes, message):
    outcome = runner(forms.recipe("m") | changes, checkpoints={"m": inflecting.checkpoint().folder}).events[-1]
    assert isinstance(outcome, Failed)
    assert message in outcome.error
