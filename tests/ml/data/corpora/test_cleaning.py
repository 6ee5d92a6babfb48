import json

import pytest

from tests.support import toys
from tolmach.cli.demo.phrasebook import pairs
from tolmach.cli.summaries import summary
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora.cleaning import DropReason, find_pairs_to_drop
from tolmach.ml.data.corpora.cleaning_settings import CleaningSettings
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.tasks.table import RECIPE
from tolmach.ml.tasks.tune.inheritance import inherit

GOOD, (HELD,) = pairs(31)[:30], pairs(31)[30:]
DIRT = {
    "duplicates": GOOD[0],
    "too_long": ("lang " * 300, "long"),
    "length_ratio": ("Ja.", "Yes, and here a whole further paragraph has slipped into the very same line."),
    "untranslated": ("Click here to go on.", "Click here to go on."),
    "overlap": (HELD[0].upper().rstrip("."), "The very same sentence in other words."),
}


def dropped_by(rows, source="de", target="en", valid=(HELD,), **settings):
    examples, valid = ([Example(n, *pair) for n, pair in enumerate(texts)] for texts in (rows, valid))
    result = find_pairs_to_drop(
        "c", examples, LanguagePair(source=source, target=target), valid, CleaningSettings(**settings)
    )
    return [DropReason(reason).rule for reason in result.reasons if reason], result.warnings


def test_a_recipe_cleans_by_default_and_reports_counts_and_examples(runner):
    runner.add_corpus("dirty", [*GOOD, *DIRT.values(), GOOD[0]])
    runner.add_corpus("held", [HELD])
    recipe = toys.brief("m", max_updates=1) | {"data": {"train": "dirty", "valid": "held"}}
    run = runner(recipe)
    report = run.result["cleaning"]
    assert (report["pairs"], report["kept"], run.result["train_pairs"], report["warnings"]) == (36, 30, 30, [])
    dropped = {
        rule: (entry["dropped"], [e["line"] for e in entry["examples"]]) for rule, entry in report["rules"].items()
    }
    assert dropped == {rule: (1, [line]) for line, rule in enumerate(DIRT, 31)} | {"duplicates": (2, [31, 36])}
    assert report["rules"]["length_ratio"]["examples"][0]["target"] == DIRT["length_ratio"][1]
    assert json.loads((run.plan.folder / "artifacts" / "cleaning.json").read_bytes()) == report
    assert "kept 30 of 36 pairs (dropped: 2 duplicates, 1 too long" in summary("train", run.result)

    report = runner(recipe | {"data": recipe["data"] | {"cleaning": False}}).result["cleaning"]
    assert (report["kept"], report["rules"]["too_long"]["examples"][0]["line"]) == (35, 32)
    forced = {"train": "held", "valid": "held", "cleaning": {"max_share": 1}}
    assert "leaves no pair of 'held' (rules: overlap)" in runner(recipe | {"data": forced}).events[-1].error


def test_a_tuning_that_keeps_its_place_in_the_data_cleans_as_its_base_did():
    base = RECIPE.validate_python(toys.brief("m") | {"data": {"train": "train", "cleaning": False}})
    for keep, enabled in ([], True), (["data_position"], False):
        tune = {"kind": "tune", "name": "m", "base": "m", "data": {"train": "train"}, "tuning": {"keep": keep}}
        inherited = inherit(RECIPE.validate_python(tune), base.checkpoint_config(), base)
        assert inherited.data.cleaning.enabled == enabled


def test_a_held_out_pair_is_not_learned_from_its_duplicate(runner):
    runner.add_corpus("doubled", GOOD * 2)
    data = {"train": "doubled", "held_out_pairs": 1}
    report = runner(toys.brief("m", max_updates=1) | {"data": data}).result["cleaning"]
    assert (report["kept"], report["rules"]["overlap"]["dropped"]) == (29, 1)


@pytest.mark.parametrize("rule", [rule for rule in DIRT if rule != "too_long"])
def test_each_rule_can_be_turned_off(rule):
    assert dropped_by([*GOOD, DIRT[rule]]) == ([rule], [])
    assert dropped_by([*GOOD, DIRT[rule]], **{rule: False}) == ([], [])


def test_a_rule_that_would_drop_most_of_a_corpus_is_set_aside_with_a_warning():
    copying = [(source, source) for source, _ in GOOD]
    dropped, (warning,) = dropped_by(copying)
    assert (dropped, "`untranslated` would drop 30 of 30" in warning) == ([], True)
    assert dropped_by(GOOD, valid=GOOD)[0] == []
    assert dropped_by(copying, max_share=1) == (["untranslated"] * 30, [])


def test_copies_are_right_in_spelling_correction_and_inflection():
    typos = [(target.replace("e", "a", 1), target) for _, target in GOOD]
    assert dropped_by([*typos, DIRT["untranslated"]], "de", "en")[0] == []
    assert dropped_by([*GOOD, DIRT["untranslated"]], "lemma", "form")[0] == []
    assert dropped_by([*GOOD, DIRT["untranslated"]], "en-US", "en-GB")[0] == []


def test_single_words_may_stay_the_same_or_grow():
    forms = [("Lehrer", "Lehrer"), ("olla", "emme olisi olleet"), ("Haus", "Häuser"), ("12 500", "12 500")]
    assert dropped_by([*forms, *((f"ev{n}", f"evlerimizden{n}") for n in range(5))]) == ([], [])


def test_lengths_are_measured_against_the_corpus_itself():
    spelled = [(source, "  ".join(source) * 2) for source, _ in GOOD]
    assert dropped_by(spelled) == ([], [])
    assert dropped_by([*spelled, ("Ein ganz anderer Satz, der hier leider keine Laute hat.", "a b")])[0] == [
        "length_ratio"
    ]
