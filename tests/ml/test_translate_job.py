import signal

import pytest

from tests.support import toys
from tolmach.cli.demo.phrasebook import pairs
from tolmach.ml.corpora.stored import Corpus
from tolmach.ml.events import Progressed, Resolved, Started, Stopped
from tolmach.ml.jobs import translate as job


@pytest.fixture(scope="module")
def model(runner):
    runner.add_corpus("german", [*((source, "") for source, _ in pairs(24)), ("a " * 2000, "")], target_language="")
    return runner(toys.recipe("m", max_updates=120, num_validations=1)).checkpoint().folder


@pytest.fixture
def translate(runner, model, monkeypatch):
    monkeypatch.setattr(job, "CHUNK", 10)

    def run(text="german", purpose="distillation", on_event=None, **plan):
        recipe = {"kind": "translate", "name": "made", "model": "m", "data": {"text": text}, "purpose": purpose}
        return runner(recipe | {"resources": {"device": "cpu"}}, on_event, checkpoints={"m": model}, **plan)

    return run


def made(run):
    return Corpus(run.plan.folder / "corpus")


def test_a_stopped_job_goes_on_where_it_was_and_makes_the_same_corpus(translate):
    stopped = translate(on_event=lambda event: isinstance(event, Progressed) and signal.raise_signal(signal.SIGTERM))
    resumed, unbroken = translate(earlier_attempts=[stopped.plan.folder]), translate()
    assert (stopped.events[-1], resumed.all(Started)[0].step) == (Stopped(), 10)
    assert [event.step for event in resumed.all(Progressed)] == [20, 25]
    assert list(made(resumed)) == list(made(unbroken))
    assert [example.source for example in made(resumed)] == [source for source, _ in pairs(24)]
    assert (resumed.result["pairs"], resumed.result["dropped"]) == (24, {"too_long": 1})


def test_a_back_translation_is_turned_round_and_brings_its_tag_to_training(translate, runner):
    runner.add_corpus("english first", [pair[::-1] for pair in pairs(24)], "de", "en")
    forth, back = made(translate()), made(translate("english first", "back_translation"))
    assert (list(back), str(back.languages)) == ([example.reversed() for example in forth], "en to de")
    runner.corpora["back"] = back.folder
    for language, tags in [("en", ["back_translation"]), ("de", [])]:
        run = runner(toys.brief("m") | {"data": {"train": ["val", "back"], "source_language": language}})
        assert run.all(Resolved)[0].recipe["data"]["tags"] == tags


def test_monolingual_text_cannot_be_trained_on(runner, model):
    assert "has no translations" in runner(toys.brief("m") | {"data": {"train": ["val", "german"]}}).events[-1].error
