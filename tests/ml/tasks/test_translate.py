"""The `translate` job, on files."""

import json
import signal
from functools import partial

import pytest

import tolmach
from tests.support import toys
from tolmach.cli.demo.phrasebook import pairs
from tolmach.ml.core.events import Progressed, RecipeResolved, Started, Stopped
from tolmach.ml.data.corpora.corpus import Corpus
from tolmach.ml.tasks.plan import StoredGlossary
from tolmach.ml.tasks.translate import run as job


@pytest.fixture(scope="module")
def model(runner):
    runner.add_corpus("german", [*((source, "") for source, _ in pairs(24)), ("a < " * 1000, "")], target_language="")
    return runner(toys.recipe("m", max_updates=120, num_validations=1)).checkpoint().folder


@pytest.fixture
def translate(runner, model, monkeypatch):
    monkeypatch.setattr(job, "CHUNK_SIZE", 10)

    def run(text="german", purpose="distillation", on_event=None, settings=None, **plan):
        recipe = {"kind": "translate", "name": "made", "model": "m", "data": {"text": text}, "purpose": purpose}
        return runner(
            recipe | {"resources": {"device": "cpu"}} | (settings or {}), on_event, checkpoints={"m": model}, **plan
        )

    return run


def made(run):
    return Corpus(run.plan.folder / "corpus")


@pytest.mark.parametrize(("settings", "cause"), [({"raw": True}, "too_long"), ({"format": "xml"}, "refused")])
def test_a_stopped_job_goes_on_where_it_was_and_makes_the_same_corpus(translate, settings, cause):
    translate = partial(translate, settings=settings)
    stopped = translate(on_event=lambda event: isinstance(event, Progressed) and signal.raise_signal(signal.SIGTERM))
    resumed, unbroken = translate(earlier_attempts=[stopped.plan.folder]), translate()
    assert (stopped.events[-1], resumed.all(Started)[0].step) == (Stopped(), 10)
    assert [event.step for event in resumed.all(Progressed)] == [20, 25]
    assert list(made(resumed)) == list(made(unbroken))
    assert [example.source for example in made(resumed)] == [source for source, _ in pairs(24)]
    assert (resumed.result["pairs"], resumed.result["dropped"]) == (24, {cause: 1})


def test_the_pairs_are_what_a_request_gets(translate, runner, model):
    sentences = [source for source, _ in pairs(12)]
    segments = [f"{first} {second} %s" for first, second in zip(sentences[::2], sentences[1::2], strict=True)]
    runner.add_corpus("segments", [(segment, "") for segment in segments], target_language="")
    table = {"languages": ["en", "de"], "multilingual": True, "rows": [[["hound", "Hund"], []]]}
    glossaries = {"pets": StoredGlossary(name="pets", tables=[table])}
    run = translate("segments", settings={"glossary": "pets"}, glossaries=glossaries)
    served = tolmach.load_translator(model).translate(segments, glossary={"Hund": "hound"})
    assert [example.target for example in made(run)] == [translation["text"] for translation in served]
    placed = sum(example.target.count("hound") for example in made(run))
    assert placed + run.result["warning_counts"].get("term_missing", 0) == " ".join(segments).count("Hund") > 0
    assert run.result["raw"] is False


def test_a_job_that_the_last_release_began_is_finished_raw(translate, tmp_path):
    part = tmp_path / "parts" / "0+10"
    part.mkdir(parents=True)
    (part / "outputs.json").write_text(json.dumps([None, ["cut", False], [" ", True], *[["kept", True]] * 7]))
    run = translate(earlier_attempts=[tmp_path])
    assert (run.result["raw"], run.result["dropped"]) == (True, {"too_long": 2, "cut_short": 1, "blank": 1})
    assert [example.target for example in made(run)][:7] == ["kept"] * 7
    assert list(made(run))[7:] == list(made(translate(settings={"raw": True})))[10:]


def test_a_copy_of_the_source_is_dropped_and_other_warnings_are_counted(translate, runner, tmp_path):
    runner.add_corpus("two-lines", [(source, "") for source, _ in pairs(2)], target_language="")
    part = tmp_path / "parts" / "0+10-served"
    part.mkdir(parents=True)
    (part / "outputs.json").write_text(json.dumps([["copy", True, "untranslated"], ["kept", True, "cut_in_parts"]]))
    result = translate("two-lines", earlier_attempts=[tmp_path]).result
    assert (result["dropped"], result["warning_counts"]) == ({"untranslated": 1}, {"cut_in_parts": 1})


def test_a_back_translation_is_turned_round_and_brings_its_tag_to_training(translate, runner):
    runner.add_corpus("english first", [pair[::-1] for pair in pairs(24)], "de", "en")
    forth, back = made(translate(settings={"format": "xml"})), made(translate("english first", "back_translation"))
    assert (list(back), str(back.languages)) == ([example.reversed() for example in forth], "en to de")
    runner.corpora["back"] = back.folder
    for language, tags in [("en", ["back_translation"]), ("de", [])]:
        run = runner(toys.brief("m") | {"data": {"train": ["val", "back"], "source_language": language}})
        assert run.all(RecipeResolved)[0].recipe["data"]["tags"] == tags


def test_monolingual_text_cannot_be_trained_on(runner, model):
    assert "has no translations" in runner(toys.brief("m") | {"data": {"train": ["val", "german"]}}).events[-1].error
