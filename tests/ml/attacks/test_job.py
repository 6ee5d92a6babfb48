"""Whole `attack` jobs on a small trained model."""

import hashlib
import json

import pytest
import torch
from sacrebleu import corpus_bleu

import tolmach
from tests.support import toys
from tests.support.runner import stop_at
from tolmach.cli.demo.phrasebook import pairs
from tolmach.cli.summaries import summary
from tolmach.ml.attacks.victim import Victim
from tolmach.ml.core.events import Failed, Measured, Progressed, RecipeResolved, Saved, Stopped
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.serving.engines import open_translator
from tolmach.ml.tasks.plan import EarlierJob
from tolmach.ml.training.checkpoints.checkpoint import MANIFEST, PROGRESS, WEIGHTS

SMALL = {"width": 8, "beam_size": 1, "discriminator": {"every": 5, "max_steps": 2}}
AGENTS = {
    "actor_critic": SMALL | {"kind": "actor_critic", "learning_rate": 0.05, "edit_cost": 0, "entropy_weight": 0},
    "soft_actor_critic": SMALL
    | {"kind": "soft_actor_critic", "replay_batch": 8, "replays": 1, "perturbed_starts": True},
}
LEARNING = {"data": {"train": "val", "test": "twenty"}, "training": {"max_updates": 12, "batch_sentences": 4}}


@pytest.fixture(scope="module")
def attack(runner, victim):
    def run(method, on_event=None, after=None, earlier=None, against=victim, learned=True, **fields):
        recipe = {"kind": "attack", "model": "m", "method": method, "data": {"test": "twenty"}} | fields
        corpora = {"train": runner.corpora["train"]} if learned else {}
        plan = {"checkpoints": {"m": against.folder}, "learned_from": {"m": corpora}}
        if earlier:
            agent = earlier.checkpoint().folder if earlier.all(Saved) else None
            plan["jobs"] = {"old": EarlierJob(artifacts=examples_of(earlier).parent, checkpoint=agent)}
        return runner(recipe, on_event, after, **plan)

    return run


@pytest.fixture(scope="module")
def agents(attack):
    return {kind: attack(method, **LEARNING) for kind, method in AGENTS.items()}


def examples_of(run):
    return run.plan.folder / "artifacts" / "examples.jsonl"


def rows(run):
    return [json.loads(line) for line in toys.lines(examples_of(run))]


def test_the_gradient_does_more_harm_than_chance_and_its_examples_can_be_reproduced(attack, victim):
    gradient, random = (attack({"kind": kind, "max_edits": 1}) for kind in ("gradient", "random"))
    clean, lowest, by_chance = (
        r["bleu"] for r in (random.result["clean"], *(r.result["attacked"] for r in (gradient, random)))
    )
    assert clean > by_chance > lowest + 5
    assert gradient.result["edit_rate"] == random.result["edit_rate"]
    assert [run.result["queries_per_sentence"] for run in (gradient, random)] == [18, 1]
    assert [(row["source"], row["reference"]) for row in rows(gradient)] == pairs(4020)[4000:]
    translator = open_translator(victim, "ctranslate2")  # which also checks that the weights are as they were
    for row in rows(gradient):
        outputs = [best.text for (best,) in translator.translate([row["source"], row["perturbed"]], SearchOptions())]
        assert outputs == [row["clean_output"], row["attacked_output"]]

    replayed = attack({"kind": "replay", "job": "old"}, earlier=gradient).result
    assert [replayed[name] for name in ("attacked", "edit_rate")] == [
        gradient.result[name] for name in ("attacked", "edit_rate")
    ]
    mismatched = attack({"kind": "replay", "job": "old"}, earlier=gradient, data={"test": "test"})
    assert "on other sentences" in mismatched.events[-1].error


def test_noise_reports_each_kind_and_mixes_them_in_its_headline(attack):
    run = attack({"kind": "noise", "kinds": [["no_capitals", "lost_punctuation"], "lost_punctuation"]})
    assert [row["perturbed"] for row in rows(run)[:2]] == [
        rows(run)[0]["source"][:-1].lower(),
        rows(run)[1]["source"][:-1],
    ]
    assert list(run.result["by_kind"]) == ["no_capitals+lost_punctuation", "lost_punctuation"]
    lower, bare = (figures["attacked"]["bleu"] for figures in run.result["by_kind"].values())
    assert lower < run.result["attacked"]["bleu"] < bare
    assert run.all(Progressed)[-1].fraction == 1


def test_noise_is_scored_as_served_too_and_a_search_stays_raw(attack, runner, victim):
    sentences = pairs(4020)[4000:]
    segments = [(f"{a} {b}", f"{x} {y}") for (a, x), (b, y) in zip(sentences[::2], sentences[1::2], strict=True)]
    runner.add_corpus("two-sentences", segments)
    run = attack({"kind": "noise", "kinds": ["keyboard_typos", "lost_accents"]}, data={"test": "two-sentences"})
    served, translator = run.result["served"], tolmach.load_translator(victim.folder)
    for side, source in {"clean": "source", "attacked": "perturbed"}.items():
        outputs = [translation["text"] for translation in translator.translate([row[source] for row in rows(run)])]
        assert outputs == [row[f"served_{side}_output"] for row in rows(run)]
        assert served[side]["bleu"] == pytest.approx(corpus_bleu(outputs, [[target for _, target in segments]]).score)
    assert served["clean"]["bleu"] > run.result["clean"]["bleu"] + 10
    assert served["corpus_decrease"]["bleu"] == 1 - served["attacked"]["bleu"] / served["clean"]["bleu"]
    assert [figures["served"]["clean"] for figures in run.result["by_kind"].values()] == [served["clean"]] * 2
    scores = f"{served['clean']['bleu']:.1f} to {served['attacked']['bleu']:.1f}"
    assert f"As served, BLEU went from {scores}" in summary("attack", run.result)

    searched = attack({"kind": "gradient", "max_edits": 1, "verify": 1})
    assert (searched.result["served"], rows(searched)[0]["served_attacked_output"]) == (None, None)
    assert "SERVED" not in summary("attack", searched.result)


def test_a_served_translation_that_follows_its_source_into_capitals_has_lost_nothing(attack):
    run = attack({"kind": "noise", "kinds": ["all_capitals"]})
    assert [row["served_attacked_output"] for row in rows(run)] == [
        row["served_clean_output"].upper() for row in rows(run)
    ]
    assert run.result["served"]["attacked"] == run.result["served"]["clean"]
    assert run.result["corpus_decrease"]["bleu"] > 0.9


def test_a_suite_has_a_curve_for_each_method_and_the_worst_case_of_each_sentence(attack):
    run = attack({"kind": "suite", "max_edits": [2, 1], "rates": [0.1, 0.6], "verify": 2}, search={"beam_size": 1})
    curve = run.result["curve"]
    assert [point["method"] for point in curve] == ["noise"] * 2 + ["random"] * 2 + ["gradient"] * 2
    for weak, strong in zip(curve[::2], curve[1::2], strict=True):
        assert (
            weak["source_chrf"] > strong["source_chrf"],
            weak["relative_decrease"] < strong["relative_decrease"],
        ) == (True, True)
    assert [bool(figures["served"]) for figures in (*curve, run.result)] == [True] * 2 + [False] * 5
    assert "SERVED BLEU" in summary("attack", run.result)
    assert run.result["success_rate"] >= max(point["success_rate"] for point in curve)
    assert (len(run.result["by_kind"]), run.all(Progressed)[-1].fraction) == (4, 1)


def test_a_sentence_that_is_too_long_or_was_trained_on_is_reported(attack, runner):
    runner.add_corpus("awkward", [pairs(1)[0], ("Hund " * 2000, "dog"), ("猫", "cat")])
    run = attack({"kind": "gradient", "verify": 1}, data={"test": "awkward"})
    assert [row["edits"] for row in rows(run)] == [2, 0, 0]
    assert ["1 of the 3" in run.result["warnings"][0], "too long" in run.result["warnings"][1]] == [True, True]


def test_shifts_of_zero_give_the_translations_of_the_ids(victim):
    opened = Victim.open(victim, SearchOptions(length_penalty="none"), torch.device("cpu"), lambda: None)
    texts = [source for source, _ in pairs(5)]
    zeros = [torch.zeros(len(victim.tokenizer().encode(text)), 64) for text in texts]
    assert opened.translator.engine.name == "pytorch"
    assert (
        opened.translate_shifted(texts, zeros)
        == opened.translate(texts)
        != opened.translate_shifted(texts, [z.normal_() for z in zeros])
    )


@pytest.mark.parametrize("kind", AGENTS)
def test_an_agent_reports_its_curves_and_resumes_exactly(attack, agents, kind):
    unbroken, stopped = agents[kind], attack(AGENTS[kind], stop_at(10, "train/reward"), **LEARNING)
    names = {name for event in unbroken.all(Measured) for name in event.values}
    assert {"train/reward", "train/edit_rate", "train/entropy", "discriminator/accuracy"} <= names
    assert (stopped.events[-1], [saved.step for saved in stopped.all(Saved)]) == (Stopped(), [10])
    resumed = attack(after=stopped, **stopped.all(RecipeResolved)[0].recipe)
    assert (resumed.all(Saved), rows(resumed)) == (unbroken.all(Saved), rows(unbroken))
    assert unbroken.all(Saved)[-1].best

    again = attack(after=unbroken, **unbroken.all(RecipeResolved)[0].recipe)  # as if it had been lost during its test
    assert (again.all(Saved), rows(again)) == ([], rows(unbroken))


def test_an_agent_resumes_from_a_progress_that_does_not_say_when_it_was_saved(attack):
    """Release 0.1.0 wrote such a progress. The resumed run must not take its checkpoint for due again."""
    learning = LEARNING | {"training": LEARNING["training"] | {"max_updates": 16, "checkpoint_every": 10}}
    method = AGENTS["actor_critic"]
    unbroken, stopped = attack(method, **learning), attack(method, stop_at(10, "train/reward"), **learning)
    folder = stopped.checkpoint(step=10).folder
    progress, manifest = (json.loads((folder / name).read_bytes()) for name in (PROGRESS, MANIFEST))
    del progress["saved"]
    (folder / PROGRESS).write_text(json.dumps(progress))
    manifest["sha256"][PROGRESS] = hashlib.sha256((folder / PROGRESS).read_bytes()).hexdigest()
    (folder / MANIFEST).write_text(json.dumps(manifest))
    assert attack(method, after=stopped, **learning).all(Saved) == unbroken.all(Saved)[1:]


@pytest.mark.parametrize(("kind", "space"), [("actor_critic", "text"), ("soft_actor_critic", "embedding")])
def test_a_trained_agent_is_reused_and_stands_beside_a_baseline_of_the_same_strength(attack, agents, kind, space):
    result, reused = (
        agents[kind].result,
        attack({"kind": "trained", "job": "old"}, earlier=agents[kind], learned=False),
    )
    assert (rows(reused), result["space"]) == (rows(agents[kind]), space)
    assert 0 < result["edit_rate"] == pytest.approx(result["baseline"]["edit_rate"], abs=0.05)
    assert result["baseline"]["method"] == {"text": "random", "embedding": "random_vectors"}[space]


def test_an_agent_is_refused_where_it_cannot_work(attack, agents, runner):
    trained, attacker = {"kind": "trained", "job": "old"}, agents["actor_critic"]
    stranger = runner(toys.brief("stranger") | {"data": {"train": "twenty"}}).checkpoint()
    for run, message in [
        (attack(trained, earlier=attacker, against=stranger), "another vocabulary"),
        (attack("noise", against=attacker.checkpoint()), "holds an attack's agent"),
        (attack({"kind": "replay", "job": "old"}, earlier=agents["soft_actor_critic"]), "no text to replay"),
        (attack(AGENTS["actor_critic"], data={"train": "twenty", "test": "val"}), "no sentence to learn on"),
    ]:
        assert isinstance(run.events[-1], Failed)
        assert message in run.events[-1].error
    assert attacker.checkpoint().verified(WEIGHTS)


def test_a_family_without_gradients_is_told_what_works_on_it(attack, victim, monkeypatch):
    monkeypatch.setattr(type(victim.family), "differentiable", False)
    assert "These can attack it: noise, random, actor_critic" in attack("gradient").events[-1].error
    assert attack({"kind": "random", "rate": 0}).result["relative_decrease"] == 0
