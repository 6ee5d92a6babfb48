"""FlowSeq within whole jobs."""

import pytest
import torch

import tolmach
from tests.support import toys
from tests.support.runner import stop_at
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.events import RecipeResolved, Sampled, Saved
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.families.checkpoint import load_network
from tolmach.ml.inference.options import SearchOptions, TokenHypothesis
from tolmach.ml.inference.rescoring import RescoringEngine, TranslationModelRescorer
from tolmach.ml.serving.attention_maps import map_attention
from tolmach.ml.serving.served_checkpoint import ServedCheckpoint
from tolmach.ml.tasks.parsing import parse_recipe, read_recipe
from tolmach.ml.training.checkpoints.checkpoint import TRAINER
from tolmach.ml.translation.options import TextOptions

SENTENCE = "Heute sieht der kleine Hund die alte Katze."
TUNE = {"kind": "tune", "name": "m", "base": "m", "data": {"train": "val", "valid": "test"}}


def recipe(stages, **training):
    return toys.recipe("m", **training) | {"model": toys.FLOWSEQ, "objective": {"variational": stages}}


@pytest.fixture(scope="module")
def learned(runner):
    return runner(recipe({}, max_updates=500, learning_rate=0.01, warmup_updates=20))


@pytest.mark.slow
def test_it_learns_to_translate_and_shows_its_terms_and_reconstructions(learned):
    assert learned.result["best"]["score"] > 60
    stages = read_recipe(learned.checkpoint()).objective.variational
    assert (stages.autoencoder_updates, stages.kl_warmup_updates) == (25, 125)
    kl, weights = learned.curve("train/kl"), learned.curve("train/kl_weight")
    assert (kl[:2], weights[:2], weights[-1]) == ([0, 0], [0, 0], 1)
    terms = [learned.curve(f"diagnostics/{name}")[-1] for name in ("reconstruction", "kl", "length")]
    assert learned.curve("valid/loss")[-1] == pytest.approx(sum(terms))
    assert any(sample.reconstruction == sample.reference for sample in learned.all(Sampled)[-1].samples)


@pytest.mark.slow
def test_it_is_served_with_alternatives_markup_scores_and_maps(learned):
    translator, served = tolmach.load_translator(folder := learned.checkpoint().folder), ServedCheckpoint(folder)
    (plain,), (marked,) = (
        translator.translate(SENTENCE, n_best=3),
        translator.translate(f"<b>{SENTENCE}</b>", format="html"),
    )
    assert (marked["text"], bool(plain["alternatives"])) == (f"<b>{plain['text']}</b>", True)
    served_score, jumbled = served.score(
        [Example(1, SENTENCE, text) for text in (plain["text"], "cat the Today sees dog.")]
    )
    assert served_score.score > jumbled.score + 1
    for target in ("cat", "the cat"):  # one of which fills its canvas
        attention = map_attention(served.pipeline(TextOptions()), SENTENCE, target, TextOptions())
        assert torch.tensor(attention.weights).sum(2).flatten().tolist() == pytest.approx(
            [1] * len(attention.target_tokens), abs=0.01
        )


@pytest.mark.slow
def test_the_judge_chooses_among_all_candidates(learned):
    tokenizer, asked = learned.checkpoint().tokenizer(), []

    class Finds:
        def search(self, sources, bounds, options, guides=()):
            return [
                [
                    TokenHypothesis(tokenizer.encode_target(text), -1)
                    for text in ("a", "the cat", "dog")[: options.n_best]
                ]
            ]

    def judge(pairs):
        asked.extend(pairs)
        return [len(target) for _, target in pairs]

    options = SearchOptions(parallel={"method": "noisy", "judge": "any"})
    engine = RescoringEngine(Finds(), tokenizer, TranslationModelRescorer(judge), "")
    ((best,),) = engine.search([tokenizer.encode("Katze")], [9], options)
    assert (tokenizer.decode(best.ids), asked[0]) == ("the cat", ("Katze", "a"))


@pytest.mark.parametrize("first_stage", [4, 10, 12])
def test_a_run_that_is_stopped_in_either_stage_ends_as_an_unbroken_one(runner, first_stage):
    stages = {"autoencoder_updates": first_stage, "kl_warmup_updates": 9, "num_samples": 2}
    staged = recipe(stages, max_updates=14, num_validations=1, moving_average="simple") | {"data": TUNE["data"]}
    unbroken, stopped = runner(staged), runner(staged, stop_at(10))
    resumed = runner(stopped.all(RecipeResolved)[0].recipe, after=stopped)
    assert resumed.checkpoint().manifest.sha256[TRAINER] == unbroken.checkpoint().manifest.sha256[TRAINER]


def test_the_first_stage_has_no_scores_and_a_run_that_ends_in_it_fails(runner):
    rhythm = {"max_updates": None, "max_epochs": 1, "num_validations": 3, "early_stopping": {"patience": 1}}
    run = runner(recipe({"autoencoder_updates": 99}, **rhythm) | {"data": TUNE["data"]})
    assert [saved.score for saved in run.all(Saved)] == [None, None]
    assert "before the prior had any" in run.events[-1].error


@pytest.mark.slow
def test_further_lengths_are_decoded_only_for_a_sentence_with_a_fault(learned):
    pipeline, asked = ServedCheckpoint(learned.checkpoint().folder).pipeline(options := TextOptions()), []
    search = pipeline.translator.engine.search
    pipeline.translator.engine.search = lambda *arguments: (
        asked.append((len(arguments[0]), arguments[2].n_best)) or search(*arguments)
    )
    pipeline.translate([SENTENCE, "Heute sieht {name} die alte Katze."], options)
    assert asked == [(2, 1), (1, 5)]


@pytest.mark.slow
@pytest.mark.parametrize("new_prior", [False, True])
def test_it_starts_from_another_with_or_without_its_prior(runner, learned, new_prior):
    changes = {"tuning": {"reinitialize": ["prior"]}, "model": {"flow": {"steps": [0, 0]}}} if new_prior else {}
    tuning = TUNE | changes | {"training": {"max_updates": 4, "learning_rate": 1e-20, "num_validations": 1}}
    tuned = runner(tuning, checkpoints={"m": learned.checkpoint().folder}).checkpoint(step=4)
    before, after = (load_network(checkpoint).state_dict() for checkpoint in (learned.checkpoint(), tuned))
    changed = {
        name.split(".")[0] for name in after if name not in before or not torch.allclose(after[name], before[name])
    }
    assert changed == ({"prior"} if new_prior else set())
    assert all(after[name] for name in after if name.endswith("initialized"))
    assert read_recipe(tuned).objective.variational.kl_warmup_updates == new_prior


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("model: {flow: {}}", "has no 'flow'"),
        ("objective: {variational: {}}", "is for the family flowseq"),
        ("training: {selection_metric: bits_per_dim}", "is for images"),
        ("model: {family: flowseq, flow: {latent_width: 6, factors: [4]}}", "does not divide"),
        ("model: {family: flowseq, flow: {factors: [2, 2]}}", "for each level but the last"),
        ("model: {family: flowseq, flow: {coupling_width: 30}}", "divisible by num_heads"),
        ("model: {family: flowseq}\nobjective: {risk: {}}", "Leave it out: objective.risk"),
        ("model: {family: flowseq}\nobjective: {likelihood: entmax}", "Leave it out: objective.likelihood"),
        (
            "model: {family: flowseq}\nobjective: {variational: {autoencoder_updates: 9}}\ntraining: {max_updates: 9}",
            "no update for the prior",
        ),
    ],
)
def test_what_makes_no_sense_is_refused(text, reason):
    with pytest.raises(InputError, match=reason):
        parse_recipe(f"kind: train\nname: m\ndata: {{train: a}}\n{text}".encode())
