"""The `tune` job, on files."""

import pytest

from tests.support import toys
from tests.support.runner import stop_at
from tolmach.cli.demo.phrasebook import pairs
from tolmach.ml.core.events import Measured, RecipeResolved, Saved
from tolmach.ml.families.checkpoint import load_network
from tolmach.ml.tasks.parsing import read_recipe

OLD = {"data": {"train": "val", "valid": "few"}}


@pytest.fixture(scope="module")
def base(runner):
    runner.add_corpus("few", pairs(20))
    runner.add_corpus("shouted", [(source, target.replace(".", "!")) for source, target in pairs(300)])
    runner.add_corpus("backwards", [pair[::-1] for pair in pairs(40)], "de", "en")
    recipe = toys.recipe("base", max_updates=60, num_validations=1, selection_metric="loss", schedule="inverse_sqrt")
    model = toys.MODEL | {"tie_embeddings": False, "norm": "post"}
    return runner(recipe | OLD | {"model": model}).checkpoint()


@pytest.fixture
def tune(runner, base):
    def run(training=None, on_event=None, after=None, **sections):
        settings = {"max_updates": 4, "num_validations": 1, "selection_metric": "loss"} | (training or {})
        recipe = {"kind": "tune", "name": "m", "base": "base", "data": {"train": "shouted"}, "training": settings}
        recipe |= {"checkpoints": {"average_best": False}, "resources": {"device": "cpu"}}
        sections["tuning"] = {"replay": 0} | sections.get("tuning", {})
        return runner(recipe | sections, on_event, after, checkpoints={"base": base.folder})

    return run


def changed(base, checkpoint):
    before = dict(load_network(base).named_parameters())
    return {name for name, weight in load_network(checkpoint).named_parameters() if not weight.equal(before[name])}


def test_tuning_starts_from_the_base_and_scores_it_first(tune, base):
    run = tune({"max_updates": 20}, validation={"decode_after": 99}, model={"dropout": 0.2})
    first, last = run.all(Saved)
    assert (first.step, first.weights_sha256) == (0, base.manifest.sha256["model.safetensors"])
    assert run.result["base"].items() >= {"model": "base", "score": first.score, "won": False}.items()
    assert last.score < first.score
    assert "valid/bleu" in run.all(Measured)[0].values
    assert run.checkpoint().tokenizer().model == base.tokenizer().model
    assert run.checkpoint().config.model.model_dump() == base.config.model.model_dump() | {"dropout": 0.2}


def test_when_tuning_only_does_harm_the_base_wins(tune):
    result = tune({"learning_rate": 3}).result
    assert (result["base"]["won"], result["best"]["step"], result["best"]["score"]) == (
        True,
        0,
        result["base"]["score"],
    )


@pytest.mark.parametrize(
    "frozen",
    [
        ["encoder", "output_embedding"],
        ["decoder.", "source_embedding"],
        ["target_embedding", "decoder.layers.0.feed_forward"],
    ],
)
def test_frozen_weights_stay_the_same_to_the_bit_and_all_others_move(tune, base, frozen):
    run = tune({"weight_decay": 0.5, "moving_average": "simple"}, tuning={"freeze": frozen})
    everything = dict(load_network(base).named_parameters())
    assert changed(base, run.checkpoint()) == {name for name in everything if not name.startswith(tuple(frozen))}


def test_freezing_one_use_of_a_tied_matrix_freezes_all(tune):
    run = tune(model={"tie_embeddings": True}, tuning={"freeze": ["output_embedding"]})
    moved = changed(run.checkpoint(step=0), run.checkpoint())
    assert moved
    assert not [name for name in moved if "embedding" in name]


def test_only_what_is_named_starts_afresh(tune, base):
    run = tune(tuning={"reinitialize": ["decoder.layers.0.cross_attention.block"]})
    assert {name.rsplit(".", 2)[0] for name in changed(base, run.checkpoint(step=0))} == {
        "decoder.layers.0.cross_attention.block"
    }
    assert tune(model={"num_encoder_layers": 2}, tuning={"reinitialize": ["encoder.layers.1"]}).result["updates"] == 4


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        (
            {"model": {"feed_forward_width": 96}},
            "feed_forward.block.expand.weight is [96, 64] here and [128, 64] there",
        ),
        ({"model": {"num_decoder_layers": 2}}, "here and missing there"),
        ({"model": {"num_heads": 5}}, "width is 64 and num_heads is 5"),
        ({"tuning": {"freeze": ["encoder.lay"]}}, "start with source_embedding, target_embedding"),
        (
            {
                "tuning": {
                    "freeze": ["encoder", "decoder", *(f"{side}_embedding" for side in ("source", "target", "output"))]
                }
            },
            "nothing to train",
        ),
        ({"tuning": {"keep": ["optimizer"]}, "training": {"optimizer": "sgd"}}, "the base's is muon"),
    ],
)
def test_what_does_not_fit_is_named(tune, sections, message):
    assert message in tune(**sections).events[-1].error


def test_keeping_everything_goes_on_as_a_longer_run_would(tune, runner, base):
    longer = read_recipe(base).with_values({"training.max_updates": 70}).model_dump()
    unbroken = runner(longer)
    everything = {"keep": ["optimizer", "schedule", "best_score", "data_position"]}
    further = tune({"max_updates": 10}, tuning=everything, **OLD)
    assert further.all(Saved)[-1].weights_sha256 == unbroken.all(Saved)[-1].weights_sha256
    for left_out in ("optimizer", "schedule", "data_position"):
        less = tune(
            {"max_updates": 10}, tuning={"keep": [state for state in everything["keep"] if state != left_out]}, **OLD
        )
        assert less.all(Saved)[-1].weights_sha256 != unbroken.all(Saved)[-1].weights_sha256


@pytest.mark.parametrize(("step", "metric"), [(0, "valid/loss"), (10, "train/loss")])
def test_a_tuning_resumes_exactly(tune, step, metric):
    settings, sections = {"max_updates": 14}, {"tuning": {"freeze": ["encoder"], "keep": ["optimizer"]}}
    stopped = tune(settings, stop_at(step, metric), **sections)
    resumed, unbroken = tune(after=stopped, **stopped.all(RecipeResolved)[0].recipe), tune(settings, **sections)
    assert (resumed.all(Saved), resumed.result["base"]) == (unbroken.all(Saved)[1:], unbroken.result["base"])


def test_a_corpus_is_turned_round_to_suit_the_base_unless_the_recipe_says_otherwise(tune):
    for languages, expected in [({}, "de to en"), ({"source_language": "en"}, "en to de")]:
        run = tune(data={"train": "backwards", "valid": "few"} | languages)
        assert str(run.checkpoint().manifest.languages) == expected
        sample = next(event for event in run.events if event.type == "sampled").samples[0]
        assert ((sample.source, sample.reference) in pairs(20)) == (expected == "de to en")
