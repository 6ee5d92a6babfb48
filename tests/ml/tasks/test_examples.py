"""Every example of a method runs, briefly and on toy corpora, and its model is served."""

from functools import cache

import pytest
import yaml

import tolmach
from tests.support import forms, toys
from tests.support.runner import Runner
from tests.support.service import ROOT
from tolmach.ml.core.events import Sampled
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.serving.engines import open_translator
from tolmach.ml.serving.served_checkpoint import ServedCheckpoint
from tolmach.ml.tasks.table import RECIPE

# By model: its example, a curve that shows its method at work, and what a request to it needs.
TAGS = {"fields": {"tags": "N;PL"}, "target": "tr"}
EXAMPLES = {
    "pronunciation": ("g2p", "diagnostics/support", {}),
    "pronunciation-risk": ("g2p-risk", "train/risk", {}),
    "pronunciation-online": ("g2p-online-distillation", "train/likelihood", {}),
    "pronunciation-student": ("g2p-student", "train/distillation", {}),
    "inflection": ("inflection", "diagnostics/attention_support_tags", TAGS),
    "inflection-transformer": ("inflection-transformer", "train/language", TAGS),
    "both-ways": ("multilingual", "valid/en-de_loss", {"target": "de"}),
    "everyday": ("subwords", "train/nll", {}),
    "captions-recurrent": ("recurrent", "valid/perplexity", {}),
    "captions-risk": ("risk", "train/risk", {}),
    "captions-flowseq": ("flowseq", "train/reconstruction", {}),
    "english": ("language-model", "valid/perplexity", None),
    "german": ("language-model-transformer", "valid/perplexity", None),
}


@pytest.fixture(scope="module")
def run_example(tmp_path_factory, phrasebook):
    runner = Runner(tmp_path_factory.mktemp("examples"))
    sentences = iter(zip(*map(toys.lines, phrasebook["train"]), strict=True))
    for split, size in {"train": 40, "val": 4, "test": 4}.items():
        for name in ("multi30k", "tatoeba"):
            runner.add_corpus(f"{name}-{split}", [next(sentences) for _ in range(size)])
        words = [example.source for example in forms.examples("de", size, split)]
        runner.add_corpus(f"g2p-fr-{split}", [(word, " ".join(word.upper())) for word in words], "ipa", "fr")
        for language in forms.ENDINGS:
            inflections = [example[1:] for example in forms.examples(language, size, split)]
            runner.add_corpus(f"inflection-{language}-{split}", inflections, language, language)

    @cache
    def run(file):
        recipe = yaml.safe_load((ROOT / "examples" / f"{file}.yaml").read_bytes())
        if "training" in recipe:
            recipe["training"] |= {"max_updates": 3, "num_validations": 3 if "online" in file else 1}
        named = RECIPE.validate_python(recipe).named_models().values()
        return runner(recipe, checkpoints={name: run(EXAMPLES[name][0]).checkpoint().folder for name in named})

    return run


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_trains_and_its_model_answers(run_example, name):
    file, curve, request = EXAMPLES[name]
    run = run_example(file)
    assert (run.plan.recipe.name, run.result["skipped_updates"]) == (name, {})
    assert run.curve(curve)[-1] > 0
    if request is None:
        assert ServedCheckpoint(run.checkpoint().folder).score([Example(0, "", "Hund")])[0].log_probability < 0
        return
    assert tolmach.load_translator(run.checkpoint().folder).translate("bake", **request)[0]["text"]
    assert run.all(Sampled)[-1].samples


def test_a_weight_is_tuned_on_the_validation_corpus(run_example):
    plain, reranked = run_example("rerank").result["systems"]
    tried = {trial["weight"]: trial["bleu"] for trial in reranked["rerank"]["tried"]}
    assert tried[reranked["rerank"]["weight"]] == max(tried.values())
    assert (plain["name"], reranked["name"]) == ("captions-recurrent", "captions-recurrent + english")


def test_separate_vocabularies_run_on_both_engines_alike(run_example):
    checkpoint = run_example("subwords").checkpoint()

    def greedy(engine):
        translator = open_translator(checkpoint, engine, "float32")
        return [
            best for (best,) in translator.translate(["Der Hund sieht die Katze.", "Heute"], SearchOptions(beam_size=1))
        ]

    for expected, actual in zip(greedy("pytorch"), greedy("ctranslate2"), strict=True):
        assert (actual.text, actual.score) == (expected.text, pytest.approx(expected.score, abs=1e-3))
