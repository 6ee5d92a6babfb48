"""A shortlist narrows the tokens that CTranslate2 considers, and changes little else."""

import zipfile

import numpy as np
import pytest
from safetensors.numpy import save_file

from tests.support import toys
from tolmach import load_translator
from tolmach.ml.data.batches.encoded import EncodedCorpus
from tolmach.ml.data.tokenizers import shortlist
from tolmach.ml.data.tokenizers.shortlist import Shortlist
from tolmach.ml.data.tokenizers.special_ids import EOS, LEARNED_PLACEHOLDERS
from tolmach.ml.families.checkpoint import load_network
from tolmach.ml.inference.ctranslate2_engine import CTranslate2Engine
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.serving.engines import open_translator
from tolmach.ml.serving.export import export
from tolmach.ml.training.checkpoints.checkpoint import SHORTLIST


@pytest.fixture(scope="module")
def checkpoint(runner):
    return runner(toys.recipe("m", max_updates=150, num_validations=1) | {"decoding": {"shortlist": True}}).checkpoint()


@pytest.fixture(scope="module")
def texts(phrasebook):
    return toys.lines(phrasebook["test"][0])[:40]


def pairs_of(learned):
    return set(map(tuple, learned.pairs.tolist()))


def test_it_finds_each_tokens_translation_among_its_company(tmp_path, monkeypatch):
    monkeypatch.setattr(shortlist, "COMMON", 2)
    monkeypatch.setattr(shortlist, "PER_TOKEN", 1)
    random, article = np.random.default_rng(0), 9
    sources = [random.choice(range(10, 40), 5, replace=False).tolist() for _ in range(200)]
    pairs = (([*source, EOS], [article, *(token + 50 for token in source[::-1]), EOS]) for source in sources)
    targets = Shortlist.learn(EncodedCorpus.write(tmp_path / "corpus", pairs), 100).by_source(100)
    assert all(targets[token] == {token, token + 50} for token in range(10, 40))
    assert targets[EOS] >= {EOS, article}
    assert targets[99] == {99}


def test_a_shortlisted_model_translates_as_the_plain_one_does(checkpoint, texts):
    plain, listed = (open_translator(checkpoint, engine, "float32") for engine in ("pytorch", "ctranslate2"))
    expected = [hypotheses[0] for hypotheses in plain.translate(texts, SearchOptions())]
    alone = [listed.translate([text], SearchOptions())[0][0] for text in texts]
    assert sum(hypothesis.text == plain_best.text for hypothesis, plain_best in zip(alone, expected, strict=True)) >= 38
    assert sum(best.score for best in alone) > sum(best.score for best in expected) + 0.1  # fewer tokens share the mass


def test_the_search_keeps_to_the_list_and_to_its_bans(checkpoint, texts):
    tokenizer, word = checkpoint.tokenizer(), checkpoint.tokenizer().encode("dog")[0]
    engine = CTranslate2Engine(load_network(checkpoint), tokenizer, "int8", None, Shortlist(np.array([[EOS, word]])))
    banned = set(tokenizer.banned_ids) - set(LEARNED_PLACEHOLDERS)
    for source in (tokenizer.encode(texts[0]), [LEARNED_PLACEHOLDERS[0], EOS], tokenizer.encode("\n\n")):
        (hypotheses,) = engine.search([source], [8], SearchOptions(beam_size=2, n_best=2))
        assert {token for hypothesis in hypotheses for token in hypothesis.ids} <= {word, *source} - banned


def test_an_earlier_batch_changes_no_later_one(checkpoint):
    tokenizer, word = checkpoint.tokenizer(), checkpoint.tokenizer().encode("dog")[0]
    engine = CTranslate2Engine(load_network(checkpoint), tokenizer, "int8", None, Shortlist(np.array([[EOS, word]])))
    before = engine.search([[word, EOS]], [8], SearchOptions(beam_size=1))
    for _ in range(8):  # to reach each of its workers
        engine.search([[LEARNED_PLACEHOLDERS[0], EOS]], [8], SearchOptions(beam_size=1))
        assert engine.search([[word, EOS]], [8], SearchOptions(beam_size=1)) == before


def test_it_travels_with_an_export(checkpoint, texts, tmp_path):
    export(checkpoint, "m", {}, archive := tmp_path / "m.zip")
    assert {SHORTLIST, "ctranslate2/vmap.txt"} <= set(zipfile.ZipFile(archive).namelist())
    assert load_translator(archive).translate(texts) == load_translator(checkpoint.folder).translate(texts)


def test_tuning_adds_to_its_bases_list_and_cannot_begin_one(runner, checkpoint):
    runner.add_corpus("signs", [(f"Hund {n} §", f"dog {n} ¶") for n in range(40)])
    training = {"max_updates": 1, "num_validations": 1, "selection_metric": "loss"}
    recipe = {"kind": "tune", "name": "m", "base": "m", "data": {"train": "signs"}, "training": training}

    def tune(base, **decoding):
        return runner(recipe | {"decoding": decoding, "resources": {"device": "cpu"}}, checkpoints={"m": base.folder})

    assert pairs_of(tune(checkpoint).checkpoint().shortlist()) > pairs_of(checkpoint.shortlist())
    assert (without := tune(checkpoint, shortlist=False).checkpoint()).shortlist() is None
    assert "needs a base that has one" in tune(without, shortlist=True).events[-1].error


@pytest.mark.parametrize("pairs", [np.array([[1, 10]]), np.array([[-1, 0]]), np.array([1, 2]), np.ones((1, 2))])
def test_a_list_that_does_not_fit_the_vocabulary_is_refused(tmp_path, pairs):
    save_file({"pairs": pairs}, tmp_path / "list")
    with pytest.raises(ValueError, match="does not hold pairs of its tokens"):
        Shortlist.load(tmp_path / "list", 10)
