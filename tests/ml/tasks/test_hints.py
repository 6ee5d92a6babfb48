"""Teaching hints in `train` and `tune` jobs."""

import json
import zipfile

import pytest

from tests.support import hinted, toys
from tests.support.runner import stop_at
from tolmach import load_translator
from tolmach.cli.demo.phrasebook import pairs
from tolmach.ml.core.events import RecipeResolved, Saved
from tolmach.ml.data.batches.pairs import PairBatches
from tolmach.ml.data.corpora.corpus import Corpus, Example
from tolmach.ml.data.tokenizers.hints import HINTS, RESERVED_MARKERS, each_hint, split_hints
from tolmach.ml.families.config import TextModelConfig
from tolmach.ml.serving.engines import open_translator
from tolmach.ml.serving.export import export
from tolmach.ml.tasks.train import hints as preparation
from tolmach.ml.tasks.train.result import TrainResult

ALL = list(HINTS)
SMALL = {"data": {"train": "val", "valid": "hints-few"}}
UNCLEANED = {"cleaning": {"enabled": False}}


@pytest.fixture(scope="module")
def base(runner):
    runner.add_corpus("hints-few", pairs(10))
    return runner(toys.brief("base", max_updates=30) | SMALL).checkpoint()


@pytest.fixture(scope="module")
def taught(runner, base):
    return tune(runner, base, hints=["context", "terms", "matches"], **SMALL)


def tune(runner, base, training=None, **sections):
    settings = {"max_updates": 3, "num_validations": 1, "selection_metric": "loss"} | (training or {})
    recipe = {"kind": "tune", "name": "m", "base": "base", "training": settings, "tuning": {"replay": 0}}
    recipe |= {"checkpoints": {"average_best": False}, "resources": {"device": "cpu"}}
    return runner(recipe | sections, checkpoints={"base": base.folder})


@pytest.fixture
def shown(runner, monkeypatch):
    """Run a recipe, and return the hints that each training source has shown in 12 epochs, as sets of texts."""
    built = []
    groups = PairBatches.groups
    monkeypatch.setattr(PairBatches, "groups", lambda batches, epoch: built.append(batches) or groups(batches, epoch))

    def run(**sections):
        job = runner(toys.brief("m", max_updates=1) | sections)
        batches, tokenizer = built[0], job.checkpoint().tokenizer()
        by_source = {}
        for index in range(len(batches.corpus)):
            for epoch in range(12):
                source, hint_ids = split_hints(batches.pair(index, epoch)[0])
                texts = by_source.setdefault(tokenizer.decode(source), {marker: set() for marker in HINTS})
                for hint in each_hint(hint_ids):
                    name = next(name for name in HINTS if RESERVED_MARKERS[name] == hint[0])
                    texts[name].add(tokenizer.decode(hint))
        return job, batches, by_source

    return run


@pytest.mark.parametrize("hint", HINTS)
def test_a_model_learns_what_only_the_hint_can_tell_and_both_engines_show_it(runner, hint):
    runner.add_corpus(f"only-{hint}", hinted.pairs(hint))
    recipe = toys.recipe("m", max_updates=150, warmup_updates=20, num_validations=1, selection_metric="loss")
    recipe |= {"data": {"train": f"only-{hint}"} | UNCLEANED, "decoding": {"shortlist": True}}
    checkpoint = runner(recipe | {"hints": [hint], "model": toys.MODEL | {"dropout": 0}}).checkpoint()
    assert checkpoint.config.hints == [hint]
    for engine in ("pytorch", "ctranslate2"):
        translator = open_translator(checkpoint, engine)
        assert hinted.accuracy(translator, hint, checkpoint.config.hints) > 0.85
        assert hinted.accuracy(translator, hint, []) < 0.3
    if hint == "context":  # which reaches the model in no other way, while a memory and a glossary also steer it
        for german, english in [("Katze", "cat"), ("Pferd", "horse")]:
            context = f"Hund sieht Koch ruft {german}"
            (translation,) = load_translator(checkpoint.folder).translate("Frau sucht Kind Vogel Hund", context=context)
            assert translation["text"].lower() == english


def test_each_pair_gets_its_own_hints_and_never_its_own_translation(runner, shown, base):
    lines = {
        1: ("Der Hund sieht die Katze.", "The dog sees the cat."),
        2: ("der Hund sieht die Katze", "the hound sees the cat"),
        3: ("Der Hund sieht die Ziege.", "The dog sees the goat."),
        4: ("Viel zu lang " * 40, "Much too long"),
        5: ("Kinder", "children"),
        7: ("Pferde", "horses"),
        8: ("Vögel", "birds"),
    }
    examples = [Example(line, *pair) for line, pair in lines.items()]
    folder = runner.corpora["val"].parent / "lines"
    runner.corpora["lines"] = Corpus.write(folder, examples, base.manifest.languages, count_lines=lambda: 8).folder
    data = {"train": "lines", "valid": "hints-few"} | UNCLEANED
    job, _, by_source = shown(hints=ALL, data=data, training=toys.brief("m", max_length=64)["training"])

    first, variant, other, _, children, horses, birds = (by_source.get(source) for source, _ in lines.values())
    assert first["matches"] == variant["matches"] == {"The dog sees the goat."}
    assert other["matches"] == {"The dog sees the cat."}
    assert children == {"matches": set(), "terms": {"child"}, "context": set()}  # its neighbour was too long
    assert (first["context"], horses["context"], birds["context"]) == (set(), set(), {"Pferde"})
    assert job.result["hinted_pairs"] == {"matches": 3, "terms": 6, "context": 3}


def test_hints_stay_within_the_length_and_count_in_a_batch(shown, base):
    _, batches, _ = shown(hints=ALL, training=toys.brief("m", max_length=24)["training"], **SMALL)
    by_epoch = [[batches.batch(group, epoch).pairs() for group in batches.groups(epoch)] for epoch in (0, 1)]
    sources = [[source for batch in epoch for source, _ in batch] for epoch in by_epoch]
    assert max(map(len, sources[0])) == 24
    assert sorted(sources[0]) != sorted(sources[1])
    assert 0.25 < sum(not split_hints(source)[1] for source in sources[0]) / len(sources[0]) < 0.6
    tokens = [sum(len(source) + len(target) for source, target in batch) / 2 for batch in by_epoch[0]]
    assert tokens == pytest.approx([300] * len(tokens), rel=0.12)


def test_matches_are_sought_in_a_bounded_sample_which_has_all_of_a_small_corpus(runner, shown, base, monkeypatch):
    monkeypatch.setattr(preparation, "MAX_SAMPLED_PAIRS", 60)
    monkeypatch.setattr(preparation, "_RUN_LENGTH", 10)
    twins = hinted.pairs("matches", 10)
    runner.add_corpus("twins", twins)
    data = {"train": ["val", "twins"], "valid": "hints-few"} | UNCLEANED
    job, _, by_source = shown(hints=["matches"], data=data)
    assert 20 < job.result["hinted_pairs"]["matches"] <= 60
    assert all(by_source[source]["matches"] == {target} for source, target in twins)


def test_a_match_is_of_the_same_direction(shown, base):
    train = ["val", {"corpus": "val", "reverse": True}]
    _, _, by_source = shown(hints=["matches"], multilingual={}, data={"train": train, "valid": "hints-few"})
    english = {target for _, target in pairs(4400)}
    matches = [(source, match) for source, texts in by_source.items() for match in texts["matches"]]
    assert len(matches) > 200
    assert all((source in english) != (match in english) for source, match in matches)


def test_a_run_with_hints_placeholders_and_bpe_dropout_resumes_exactly(runner, base):
    recipe = toys.recipe("m", max_updates=20, num_validations=1, placeholder_rate=0.5, bpe_dropout=0.1)
    recipe |= SMALL | {"hints": ALL}
    unbroken, stopped = runner(recipe), runner(recipe, stop_at(10))
    resumed = runner(stopped.all(RecipeResolved)[0].recipe, after=stopped)
    assert resumed.all(Saved) == [saved for saved in unbroken.all(Saved) if saved.step > 10]
    assert unbroken.result["epochs"] > 1


def test_a_base_is_scored_and_kept_without_the_hints_that_it_has_not_learned(runner, base, taught):
    plain = tune(runner, base, **SMALL)
    assert taught.result["base"]["score"] == plain.result["base"]["score"]
    assert (taught.checkpoint(step=0).config.hints, taught.checkpoint(step=3).config.hints) == ([], ALL)
    assert (plain.checkpoint().config.hints, "hinted_pairs" in plain.result) == ([], False)
    assert taught.checkpoint().tokenizer().model == base.tokenizer().model


def test_a_tuning_inherits_hints_unless_it_names_its_own(runner, taught):
    model = taught.checkpoint(step=3)
    runner.add_corpus("one", [("Hund", "dog")])  # which has no match and no context
    inherited = tune(runner, model, data={"train": "one"})
    assert (inherited.checkpoint(step=0).config.hints, inherited.checkpoint(step=3).config.hints) == (ALL, ALL)
    assert tune(runner, model, hints=[], data={"train": "one"}).checkpoint().config.hints == []
    refused = tune(runner, model, hints=["terms"], tuning={"keep": ["data_position"]}, **SMALL)
    assert "Other hints than the base's" in refused.events[-1].error


def test_a_hint_that_no_pair_has_is_not_learned(runner, base):
    runner.add_corpus("unlike", [("Hund", "dog"), ("Katze", "cat")])
    run = tune(runner, base, hints=["matches", "terms"], data={"train": "unlike"})
    assert run.checkpoint(step=3).config.hints == ["terms"]
    assert "has not taught them: matches." in TrainResult.model_validate(run.result).summary()


def test_a_hardening_attacks_the_sentence_and_keeps_its_hints(runner, taught, monkeypatch):
    from tolmach.ml.attacks.hardening import Hardening

    seen = []
    perturb = Hardening.perturb

    def recording(hardening, clean, seed):
        attacked = perturb(hardening, clean, seed)
        seen.extend((split_hints(old), split_hints(new)) for (old, _), (new, _) in zip(clean, attacked, strict=True))
        return attacked

    monkeypatch.setattr(Hardening, "perturb", recording)
    assert tune(runner, taught.checkpoint(step=3), harden={"method": {"kind": "noise"}}, **SMALL).result["hardened"]
    assert all(old_hints == new_hints for (_, old_hints), (_, new_hints) in seen)
    assert any(old != new and hints for (old, hints), (new, _) in seen)


def test_an_export_keeps_the_hints_and_an_older_config_has_none(taught, tmp_path):
    export(taught.checkpoint(step=3), "m", {}, tmp_path / "m.zip")
    config = json.loads(zipfile.ZipFile(tmp_path / "m.zip").read("config.json"))
    assert config.pop("hints") == ALL
    assert TextModelConfig.model_validate(config).hints == []


def test_hints_are_refused_where_a_teacher_or_the_vocabulary_cannot_read_them(runner, base):
    recipe = toys.brief("m") | SMALL | {"hints": ["terms"]}
    student = runner(recipe | {"objective": {"distillation": {"teacher": "t"}}}, checkpoints={"t": base.folder})
    assert "has not learned these hints: terms" in student.events[-1].error
    words = runner(recipe | {"tokenizer": {"source": "word", "target": "word", "joint": False}})
    assert "cannot spell" in words.events[-1].error
