"""Translation memories in jobs that run on files, and in the local translator."""

import itertools
import json
import signal
from datetime import UTC, datetime

import pytest
from pydantic import ValidationError

import tolmach
from tests.support import toys
from tolmach.cli.demo.phrasebook import pairs
from tolmach.cli.run_attempt import run_recipe
from tolmach.cli.run_inputs import read_memories
from tolmach.cli.summaries import summary
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.events import Progressed
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.memory import Entry
from tolmach.ml.data.batches.split import Dataset, DatasetSample
from tolmach.ml.data.corpora.corpus import Corpus, Example
from tolmach.ml.data.corpora.screening import Exposure, Screening
from tolmach.ml.tasks.catalog import NamedMemory, StoredEntry
from tolmach.ml.tasks.memories import MemorySnapshot, open_memory_for_test
from tolmach.ml.tasks.table import RECIPE
from tolmach.ml.tasks.translate import run as translate_job
from tolmach.ml.tasks.tune.gains import _within_limits
from tolmach.ml.tasks.tune.replay import _without_corrected_pairs

TEST = pairs(6)
ENTRIES = [Entry(TEST[1][0], "The second."), Entry(TEST[4][0], "The fifth."), Entry("Guten Tag.", "Good day.")]
SETTINGS = {"memory": "ui", "search": {"beam_size": 1}, "resources": {"device": "cpu"}}
EVALUATE = {"kind": "evaluate", "models": ["m"], "data": {"test": "remembered"}, "metrics": ["chrf"]} | SETTINGS
TUNE = {"kind": "tune", "name": "m", "base": "m"}
CATALOGUE = """\
msgid ""
msgstr "Language: en\\n"

msgctxt "door"
msgid "Schloss"
msgstr "lock"

msgctxt "building"
msgid "Schloss"
msgstr "castle"
"""


@pytest.fixture(scope="module")
def model(runner):
    runner.add_corpus("remembered", TEST)
    return runner(toys.brief("m") | {"data": {"train": "val", "held_out_pairs": 2}}).checkpoint().folder


def snapshot_of(folder, entries):
    snapshot = MemorySnapshot(name="ui", folder=folder / "snapshot")
    snapshot.write(entries)
    return snapshot


@pytest.fixture
def plan(model, tmp_path):
    return {"checkpoints": {"m": model}, "memories": {"ui": snapshot_of(tmp_path, ENTRIES)}}


def test_a_snapshot_keeps_any_text_and_is_never_replaced(tmp_path):
    entries = [Entry('a\nb\u2028"c"\r', "\\ ü", "key\x85")]
    snapshot_of(tmp_path, entries)
    assert list(snapshot_of(tmp_path, ENTRIES).read(lambda: None)) == entries
    assert [path.name for path in tmp_path.iterdir()] == ["snapshot"]


def test_an_evaluation_counts_the_memorys_answers_and_warns_of_them(runner, plan):
    run = runner(EVALUATE, **plan)
    (system,) = run.result["systems"]
    assert run.result["memory"] == {"name": "ui", "entries": 3, "test_sources": 2, "hidden": 0}
    assert "2 of the 6 test sentences are in the memory 'ui' (lines: 2, 5)" in system["warnings"][0]
    rows = map(json.loads, (run.plan.folder / "artifacts" / "sentences.jsonl").read_text().splitlines())
    assert [row["outputs"] for row in rows if row["origins"] == ["memory"]] == [["The second."], ["The fifth."]]
    assert "with the memory ui.\n" in summary("evaluate", run.result)
    assert "came from the memory: 2." in summary("evaluate", run.result)


def test_at_a_gate_the_memory_answers_no_test_sentence(runner, plan):
    result = runner(EVALUATE, screening=Screening(exposure=Exposure(), min_sentences=1), **plan).result
    assert result["memory"] == {"name": "ui", "entries": 1, "test_sources": 0, "hidden": 2}
    assert (result["sentences"], result["systems"][0]["from_memory"]) == (6, 0)


@pytest.mark.parametrize(
    ("source", "is_hidden"),
    [
        ("SAVE 3 files!", True),
        ("Save 12 files", True),
        ("Open <i>{path}</i>", True),
        ("The branch could not be pushed to the remote servers.", True),
        ("The branch could not be deleted.", False),
        ("Save all", False),
    ],
)
def test_a_gate_hides_what_gives_a_sentence_away_and_keeps_other_matches(tmp_path, source, is_hidden):
    sources = ["Save 3 files", "Open <b>{name}</b>", "The branch could not be pushed to the remote server."]
    test = [Example(line, text, "x") for line, text in enumerate(sources, 1)]
    opened = open_memory_for_test(snapshot_of(tmp_path, [Entry(source, "y")]), test, True, lambda: None)
    assert (opened.summary.hidden, bool(opened.memory.exact_entries([(source, "")])[0])) == (is_hidden, not is_hidden)


def test_a_resumed_translate_job_counts_the_memorys_pairs_of_all_attempts(runner, plan, monkeypatch):
    monkeypatch.setattr(translate_job, "CHUNK_SIZE", 3)
    recipe = {"kind": "translate", "name": "made", "model": "m", "data": {"text": "remembered"}} | SETTINGS
    stopped = runner(
        recipe, lambda event: isinstance(event, Progressed) and signal.raise_signal(signal.SIGTERM), **plan
    )
    resumed = runner(recipe, earlier_attempts=[stopped.plan.folder], **plan)
    assert ([event.step for event in resumed.all(Progressed)], resumed.result["from_memory"]) == ([6], 2)
    made = {(example.source, example.target) for example in Corpus(resumed.plan.folder / "corpus")}
    assert made >= {entry[:2] for entry in ENTRIES[:2]}


def test_without_a_service_a_memory_is_a_file(runner, model, tmp_path):
    (path := tmp_path / "ui.po").write_text(CATALOGUE)

    def read(name):
        recipe = RECIPE.validate_python(EVALUATE | {"models": [str(model)], "memory": name})
        return list(read_memories(recipe, runner.corpora, tmp_path)[name].read(lambda: None))

    assert read(str(path)) == [Entry("Schloss", "lock", "door"), Entry("Schloss", "castle", "building")]
    (tmp_path / "ui.po.options.yaml").write_text("{source_language: en, target_language: de}")
    with pytest.raises(InputError, match="is en to de, but the translation is de to en"):
        read(str(path))
    with pytest.raises(InputError, match="Found neither"):
        read(str(tmp_path / "missing"))
    (tmp_path / "tune.json").write_text(json.dumps(TUNE | {"data": {"memory": str(path)}}))
    with pytest.raises(InputError, match="Only a service knows what a memory has gained"):
        run_recipe(tmp_path / "tune.json", tmp_path / "out", resume=False, as_json=False)


def test_the_local_translator_takes_a_memory_in_each_form_and_sees_its_changes(model, tmp_path):
    translator = tolmach.load_translator(model)

    def translate(memory, **options):
        (translation,) = translator.translate("Schloss", memory=memory, **options)
        assert translation["origin"] == "memory"
        return translation["text"]

    mapping = {"Schloss": "lock"}
    assert translate(mapping) == "lock"
    mapping["Schloss"] = "palace"
    assert translate(mapping) == "palace"
    (path := tmp_path / "ui.po").write_text(CATALOGUE)
    for memory in ([("Schloss", "lock", "door"), ("Schloss", "castle", "building")], path):
        assert (translate(memory), translate(memory, context="door")) == ("castle", "lock")
    path.write_text(CATALOGUE.replace("castle", "manor"))
    assert translate(path) == "manor"
    for bad in (["ab"], [("Schloss",)], {"Schloss": 1}, {" ": "x"}, {"a" * 10_001: "x"}, 7, tmp_path / "missing"):
        with pytest.raises(tolmach.TolmachError, match=r"'memory'|10,000 characters"):
            translate(bad)


def test_replay_leaves_out_what_a_later_tuning_has_corrected(tmp_path):
    def sample(name, memory_id, *texts):
        examples = [Example(line, *pair) for line, pair in enumerate(texts, 1)]
        corpus = Corpus.write(tmp_path / name, examples, LanguagePair(source="de", target="en"))
        corpus.manifest.memory_id = memory_id
        return DatasetSample(Dataset(name, corpus), examples)

    newest = sample("newest", "1", ("Hund", "hound"))
    older = sample("older", "1", ("Hund", "cur"), ("Katze", "puss"))
    first = sample("first", None, ("hund.", "dog"), ("Katze", "cat"), ("Pferd", "horse"))
    replayed = _without_corrected_pairs([newest, older, first], lambda: None)
    assert [example.target for kept in replayed for example in kept.examples] == ["hound", "puss", "horse"]


@pytest.mark.parametrize(
    ("recipe", "reason"),
    [
        (EVALUATE | {"raw": True}, "no memory"),
        (TUNE | {"data": {"valid": "val"}}, "Give 'train' a corpus"),
        (TUNE | {"data": {"train": "a", "since": "m:1"}}, "Give 'memory'"),
        (TUNE | {"data": {"train": [{"corpus": "a", "weight": 1}], "memory": "ui"}}, "have no weight"),
        (TUNE | {"data": {"memory": "ui", "temperature": 2}}, "weights of several corpora"),
        (TUNE | {"data": {"train": "a"}, "gate": {"metric": "chrf"}}, "Give the gate 'better_on'"),
        (
            {
                "kind": "sweep",
                "name": "m",
                "recipe": TUNE | {"data": {"memory": "ui"}},
                "search": {"model.dropout": {"choices": [0, 0.1]}},
            },
            "A trial cannot tune on a memory",
        ),
    ],
)
def test_a_recipe_that_cannot_work_is_refused(recipe, reason):
    with pytest.raises(ValidationError, match=reason):
        RECIPE.validate_python(recipe)


@pytest.mark.parametrize("text", ["a", "a" * 10_000], ids=["entries", "characters"])
def test_a_tuning_stops_reading_a_memory_at_its_limits(text):
    endless = itertools.repeat(StoredEntry(text, text, datetime.now(UTC), None))
    with pytest.raises(InputError, match="at most 100,000 entries and 30,000,000 characters"):
        _within_limits(endless, NamedMemory("1", "ui", LanguagePair(source="de", target="en"), 10**9))
