"""A tuning keeps what its base knew, and says how much."""

import json

import pytest
import torch

from tests.support import toys
from tests.support.runner import stop_at
from tolmach.cli.demo.phrasebook import pairs
from tolmach.ml.core.events import RecipeResolved, Saved
from tolmach.ml.data.batches.encoded import EncodedCorpus
from tolmach.ml.families.checkpoint import load_network
from tolmach.ml.tasks.parsing import read_recipe
from tolmach.ml.tasks.train.preparation import ENCODED
from tolmach.ml.training.checkpoints.checkpoint import MANIFEST, RECIPE, _sha256

OLD, OLD_VALID = pairs(640)[:600], pairs(640)[600:]


def numbers(start, stop):
    """Return pairs of a domain that has nothing in common with the phrasebook."""
    return [(f"Nummer {n} ist {n % 7}", f"{n % 7} is number {n}") for n in range(start, stop)]


@pytest.fixture(scope="module")
def base(runner):
    corpora = {"old": OLD, "old-valid": OLD_VALID, "new": numbers(100, 200), "new-valid": numbers(200, 220)}
    for name, examples in corpora.items():
        runner.add_corpus(name, examples)
    recipe = toys.recipe("base", max_updates=80, num_validations=1)
    return runner(recipe | {"data": {"train": "old", "valid": "old-valid"}}).checkpoint()


@pytest.fixture
def tune(runner, base):
    def run(training=None, at_hand=("old",), start=base, on_event=None, after=None, **sections):
        recipe = {"kind": "tune", "name": "m", "base": "b", "data": {"train": "new", "valid": "new-valid"}}
        recipe |= {"training": {"max_updates": 2, "num_validations": 1, "placeholder_rate": 0} | (training or {})}
        recipe |= {"checkpoints": {"average_best": False}, "resources": {"device": "cpu"}}
        plan = {
            "checkpoints": {"b": start.folder},
            "learned_from": {"b": {name: runner.corpora[name] for name in at_hand}},
            "validated_on": {
                "b": {name: runner.corpora[name] for name in read_recipe(start).data.valid_corpora().values()}
            },
        }
        return runner(recipe | sections, on_event, after, **plan)

    return run


def trained_on(run):
    tokenizer, corpus = run.checkpoint().tokenizer(), EncodedCorpus(run.plan.folder / ENCODED / "train")
    return [tuple(tokenizer.decode(ids) for ids in corpus[n]) for n in range(len(corpus))]


def test_by_default_it_forgets_far_less_and_reports_both_domains(tune, base):
    settings = {"max_updates": 40, "learning_rate": 0.01, "warmup_updates": 5, "selection_metric": "loss"}
    replaying, interpolating, forgetting = (
        run.result["base"] | {"best": run.result["best"]["score"]}
        for run in (tune(settings), tune(settings, at_hand=()), tune(settings, tuning={"replay": 0}))
    )
    assert (replaying["replayed"], replaying["interpolation"]) == ([{"corpus": "old", "pairs": 100}], 0)
    assert (interpolating["replayed"], interpolating["interpolation"]) == ([], 0.5)
    assert (forgetting["replayed"], forgetting["interpolation"]) == ([], 0)

    def lost(result):
        return result["domain"]["after"]["loss"] - result["domain"]["before"]["loss"]

    assert lost(forgetting) > 0.5
    for result in (replaying, interpolating):
        assert lost(result) < lost(forgetting) / 2
        assert result["best"] < result["score"] - 1
    assert (replaying["domain"]["corpora"], replaying["domain"]["pairs"]) == (["old-valid"], 40)
    assert replaying["domain"]["before"] == pytest.approx(base.metadata().metrics, rel=1e-4)


def test_the_base_never_contradicts_a_correction_or_teaches_a_validation_pair(tune, runner):
    corrected = [(source, f"Well, {target}") for source, target in OLD[:30]]
    runner.add_corpus("corrections", [*corrected, OLD_VALID[0]])
    runner.add_corpus("partly-old", OLD[30:40])
    run = tune(data={"train": "corrections", "valid": "partly-old"})
    learned = trained_on(run)
    assert set(learned) == {*corrected, OLD_VALID[0], *OLD[40:]}
    assert (run.result["train_pairs"], run.result["cleaning"]["pairs"]) == (31, 31)
    assert run.result["base"]["domain"]["pairs"] == 39  # the one that it has learned measures nothing


def test_replayed_pairs_over_the_length_limit_are_left_out(tune, runner, base):
    runner.add_corpus("letters", [(letter, letter) for letter in "abcdefgh"])
    data = {"train": "letters", "valid": "new-valid", "cleaning": False}
    tokenizer = base.tokenizer()
    lengths = [max(len(tokenizer.encode(source)), len(tokenizer.encode_target(target))) for source, target in OLD]
    shortest = min(lengths)

    partly = tune({"max_length": shortest}, data=data)
    assert len(trained_on(partly)) == 8 + lengths.count(shortest)
    assert partly.result["base"]["replayed"] == [{"corpus": "old", "pairs": 8}]
    not_at_all = tune({"max_length": shortest - 1}, data=data)
    assert (len(trained_on(not_at_all)), not_at_all.result["base"]["replayed"]) == (8, [])


def test_what_the_recipe_lists_itself_is_not_replayed_again(tune):
    data = {"train": [{"corpus": "new", "weight": 4}, {"corpus": "old", "weight": 1}], "valid": "old-valid"}
    result = tune(data=data).result["base"]
    assert (result["replayed"], result["interpolation"], result["domain"]) == ([], 0, None)


def test_a_corpus_that_only_has_the_name_of_the_bases_does_not_count_as_it(tune):
    assert tune(at_hand=(), data={"train": "old", "valid": "new-valid"}).result["base"]["interpolation"] == 0.5
    run = tune(at_hand=(), tuning={"replayed": ["old"]})
    assert "tuning.replayed names 'old', but the base has learned from no such corpus" in run.events[-1].error


def test_a_model_for_other_languages_is_free_to_forget(tune):
    result = tune(data={"train": "new", "valid": "new-valid", "source_language": "en"}).result["base"]
    assert (result["replayed"], result["interpolation"], result["domain"]) == ([], 0, None)


def test_a_second_tuning_replays_both_earlier_corpora_each_with_its_tag(tune, runner):
    runner.add_corpus("newer", numbers(300, 400))
    first = tune(data={"train": [{"corpus": "new", "tag": "noisy"}], "valid": "new-valid"}).checkpoint()
    second = tune(start=first, at_hand=("new", "old"), data={"train": "newer", "valid": "old-valid"})
    # 100 pairs, shared as the square roots of 100 and 600.
    assert second.result["base"]["replayed"] == [{"corpus": "new", "pairs": 29}, {"corpus": "old", "pairs": 72}]
    corpus = EncodedCorpus(second.plan.folder / ENCODED / "train")
    assert len({corpus[n][0][0] for n in range(100, 200)} & second.checkpoint().tokenizer().special_ids) == 1


def test_a_base_that_held_pairs_out_is_measured_on_those_and_they_stay_unlearned(tune, runner):
    base = runner(toys.brief("base") | {"data": {"train": "old", "held_out_pairs": 10}})
    held_out = [json.loads(line) for line in toys.lines(base.plan.folder / "artifacts" / "validation-3.jsonl")]
    run = tune(start=base.checkpoint())
    assert run.result["base"]["domain"]["before"] == pytest.approx(base.result["best"]["metrics"], rel=1e-4)
    assert set(OLD) - set(trained_on(run)) == {(pair["source"], pair["reference"]) for pair in held_out}


def test_a_multilingual_base_keeps_the_pairs_that_the_tuning_does_not_have(tune, runner):
    data = {"train": ["old", {"corpus": "old", "reverse": True}], "valid": "old-valid"}
    base = runner(toys.brief("base") | {"data": data, "multilingual": {}}).checkpoint()
    run = tune(start=base)
    assert [use.reverse for use in read_recipe(run.checkpoint()).tuning.replayed] == [False, True]
    assert {OLD[0], OLD[0][::-1]} <= {tuple(text.strip() for text in pair) for pair in trained_on(run)}
    assert run.result["base"]["domain"]["pairs"] == 80


def test_an_interpolated_checkpoint_lies_between_the_base_and_the_trained_weights(tune, base):
    free, mixed = (tune(tuning={"replay": 0, "interpolation": share}).checkpoint() for share in (0, 0.25))
    for start, end, between in zip(
        *(load_network(checkpoint).parameters() for checkpoint in (base, free, mixed)), strict=True
    ):
        torch.testing.assert_close(between, 0.25 * start + 0.75 * end)
    assert not next(load_network(free).parameters()).equal(next(load_network(base).parameters()))


@pytest.mark.parametrize(
    ("at_hand", "training"), [(["old"], {}), ([], {}), ([], {"moving_average": {"rate": 0.5, "start_epoch": 2}})]
)
def test_it_resumes_exactly(tune, at_hand, training):
    settings = {"max_updates": 14} | training
    stopped, unbroken = (tune(settings, at_hand, on_event=stop) for stop in (stop_at(10), None))
    resumed = tune(at_hand=at_hand, after=stopped, **stopped.all(RecipeResolved)[0].recipe)
    assert (resumed.all(Saved), resumed.result["base"]) == (unbroken.all(Saved)[1:], unbroken.result["base"])


def store_recipe(checkpoint, recipe):
    (checkpoint.folder / RECIPE).write_text(json.dumps(recipe))
    checkpoint.manifest.sha256[RECIPE] = _sha256(checkpoint.folder / RECIPE)
    (checkpoint.folder / MANIFEST).write_text(checkpoint.manifest.model_dump_json())


def test_a_base_that_was_tuned_before_replay_keeps_what_its_own_base_knew(tune, runner):
    runner.add_corpus("newest", numbers(400, 420))
    first = tune(tuning={"replay": 0})
    store_recipe(first.checkpoint(), first.all(RecipeResolved)[0].recipe | {"tuning": {}})
    second = tune(start=first.checkpoint(), at_hand=("new", "old"), data={"train": "newest"}).result["base"]
    assert (second["replayed"], second["interpolation"]) == ([{"corpus": "new", "pairs": 20}], 0.5)


def test_a_run_whose_recipe_knew_no_replay_goes_on_without(tune):
    settings, sections = {"max_updates": 14}, {"tuning": {"replay": 0}}
    stopped, unbroken = (tune(settings, on_event=stop, **sections) for stop in (stop_at(10), None))
    recipe = stopped.all(RecipeResolved)[0].recipe | {"tuning": {}}
    store_recipe(stopped.checkpoint(), recipe)
    assert tune(after=stopped, **recipe).all(Saved) == unbroken.all(Saved)[1:]


def test_of_a_few_pairs_all_are_learned_and_the_score_is_marked_as_of_those(tune, runner):
    few = numbers(500, 520)
    runner.add_corpus("a-few", few)
    run = tune(data={"train": "a-few"}, tuning={"replay": 0})
    assert trained_on(run) == few
    assert (run.result["valid_pairs"], run.result["learned_valid_pairs"]) == (20, 20)
    assert run.all(RecipeResolved)[0].recipe["data"]["held_out_pairs"] == 0


@pytest.mark.parametrize(
    ("data", "learned"),
    [
        ({"train": "old"}, 0),
        ({"train": "new", "held_out_pairs": 5}, 0),
        ({"train": "new", "valid": "new"}, 100),  # cleaning would leave nothing, and so sets its rule aside
        ({"train": ["new", "new-valid"], "valid": "new-valid", "cleaning": {"enabled": False}}, 20),
    ],
)
def test_validation_pairs_that_were_learned_are_counted(tune, data, learned):
    assert tune(data=data, tuning={"replay": 0}).result["learned_valid_pairs"] == learned


@pytest.mark.parametrize(
    ("name", "examples", "metric"),
    [
        ("sixty", pairs(60), "chrf"),
        ("many-short", [(f"Datei {n}", f"File {n}") for n in range(1000)], "chrf"),
        ("many-long", [(source, f"{target} " * 5) for source, target in pairs(200)], "bleu"),
    ],
)
def test_bleu_chooses_the_checkpoint_only_where_it_has_enough_to_go_on(tune, runner, name, examples, metric):
    runner.add_corpus(name, examples)
    run = tune(data={"train": "new", "valid": name}, tuning={"replay": 0}, decoding={"max_length_ratio": 0.1})
    assert (run.result["best"]["metric"], read_recipe(run.checkpoint()).training.selection_metric) == (metric, metric)
