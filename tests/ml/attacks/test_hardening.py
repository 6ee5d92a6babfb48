import pytest
import torch

from tests.ml.attacks.victims import EXAMPLES, network, subwords
from tests.ml.training.trainers import cross_entropy
from tests.support.runner import stop_at
from tolmach.ml.attacks.hardening import Hardening
from tolmach.ml.attacks.noise import NoisePerturber
from tolmach.ml.attacks.perturbation import Perturbed
from tolmach.ml.attacks.settings import HardenSettings, Noise
from tolmach.ml.core.events import Measured, RecipeResolved, Sampled, Saved
from tolmach.ml.data.batches.pairs import PairBatch
from tolmach.ml.data.tokenizers.special_ids import TAGS
from tolmach.ml.tasks.plan import EarlierJob
from tolmach.ml.training.checkpoints.checkpoint import WEIGHTS

encode = subwords().tokenizer.encode
PAIRS = [([TAGS[0]] * (example.line % 2) + encode(example.source), encode(example.target)) for example in EXAMPLES]
CAPITALS = NoisePerturber(Noise(kinds=["all_capitals"]), subwords().tokenizer, "de")


def objective(perturber, max_length=256, **settings):
    plain = cross_entropy(network().requires_grad_(), 0.1)
    return Hardening(plain, perturber, subwords().tokenizer, HardenSettings(**settings), max_length)


def gradient(hardening, model):
    model.zero_grad()
    hardening(PairBatch.of(PAIRS[:8])).total.backward()
    return torch.cat([parameter.grad.to_dense().flatten() for parameter in model.parameters()])


def test_without_weight_or_without_change_the_gradient_is_that_of_plain_tuning():
    def unchanged(examples, seed):
        return [Perturbed(example.source, 0) for example in examples]

    for hardening, same in [
        (objective(CAPITALS, weight=0), True),
        (objective(unchanged, weight=1), True),
        (objective(CAPITALS), False),
    ]:
        assert (
            gradient(hardening, hardening.plain.model).equal(gradient(hardening.plain, hardening.plain.model)) == same
        )


def test_a_share_of_the_sources_changes_and_tags_and_references_stay():
    perturbed_pairs = objective(CAPITALS, weight=0.3).perturb(PAIRS, 1)
    assert [target for _, target in perturbed_pairs] == [target for _, target in PAIRS]
    changed = [n for n in range(len(PAIRS)) if perturbed_pairs[n] != PAIRS[n]]
    assert len(changed) / len(PAIRS) == pytest.approx(0.3, abs=0.06)
    for n in changed:
        assert perturbed_pairs[n][0] == [TAGS[0]] * ((n + 1) % 2) + encode(EXAMPLES[n].source.upper())


def test_a_copy_that_is_too_unlike_its_source_or_too_long_is_not_used():
    def unlike(examples, seed):
        return [Perturbed("Katze", 5) for _ in examples]

    assert objective(unlike, weight=1).perturb(PAIRS, 1) == objective(CAPITALS, 20, weight=1).perturb(PAIRS, 1) == PAIRS
    assert objective(unlike, weight=1, min_source_chrf=0).perturb(PAIRS, 1) != PAIRS


def test_the_search_computes_in_full_precision_whatever_training_does():
    seen = []

    def watching(examples, seed):
        seen.append(torch.is_autocast_enabled("cpu"))
        return CAPITALS(examples, seed)

    with torch.autocast("cpu", torch.bfloat16):
        objective(watching, weight=1).perturb(PAIRS[:4], 1)
    assert seen == [False]


@pytest.fixture
def harden(runner, victim):
    def run(method, on_event=None, after=None, plan=None, updates=12, **fields):
        training = {"max_updates": updates, "num_validations": 1, "learning_rate": 0.004, "warmup_updates": 5}
        recipe = {"kind": "tune", "name": "m", "base": "m", "data": {"train": "train", "valid": "twenty"}}
        recipe |= {"training": training, "harden": {"method": method}} | fields
        return runner(recipe, on_event, after, checkpoints={"m": victim.folder}, **plan or {})

    return run


def test_it_wins_back_what_noise_takes_and_selects_on_both_scores(harden, victim):
    run = harden({"kind": "noise", "kinds": ["no_capitals"]}, updates=100)
    before, after = (event.values for event in run.all(Measured) if "valid/bleu" in event.values)
    assert after["valid/attacked_bleu"] > before["valid/attacked_bleu"] + 30
    assert after["valid/clean_bleu"] >= before["valid/clean_bleu"] - 1
    assert run.result["base"]["score"] == (before["valid/clean_chrf"] + before["valid/attacked_chrf"]) / 2
    assert victim.verified(WEIGHTS)


def test_no_validation_sentence_is_trained_on_clean_or_perturbed(harden, victim, monkeypatch):
    learned, perturb = set(), Hardening.perturb

    def watched(self, pairs, seed):
        perturbed_pairs = perturb(self, pairs, seed)
        learned.update(victim.tokenizer().decode(target) for _, target in perturbed_pairs)
        return perturbed_pairs

    monkeypatch.setattr(Hardening, "perturb", watched)
    sections = {"data": {"train": "twenty", "held_out_pairs": 5}, "training": {"max_epochs": 1, "num_validations": 1}}
    run = harden(None, **sections, harden={"weight": 1, "test": "val"})
    validated = {sample.reference for sample in run.all(Sampled)[0].samples}
    assert (len(learned), len(validated), learned & validated) == (15, 5, set())


def test_hardening_by_gradients_resumes_exactly(harden):
    method = {"kind": "gradient", "max_edits": 1}
    unbroken, stopped = harden(method), harden(method, stop_at(10))
    recipe = stopped.all(RecipeResolved)[0].recipe
    assert (recipe["harden"]["method"]["verify"], recipe["harden"]["attack"]["verify"]) == (1, 16)
    assert harden(None, after=stopped, **recipe).all(Saved) == unbroken.all(Saved)[1:]


@pytest.mark.parametrize("kind", ["actor_critic", "soft_actor_critic"])
def test_a_trained_attacker_hardens_if_it_makes_text(harden, runner, victim, kind):
    method = {"kind": kind, "width": 4, "beam_size": 1, "discriminator": {"max_steps": 1}}
    recipe = {"kind": "attack", "model": "m", "method": method, "data": {"train": "val", "test": "twenty"}}
    agent = runner(recipe | {"training": {"max_updates": 1, "batch_sentences": 2}}, checkpoints={"m": victim.folder})
    earlier = EarlierJob(artifacts=agent.plan.folder, checkpoint=agent.checkpoint().folder)
    run = harden({"kind": "trained", "job": "old"}, plan={"jobs": {"old": earlier}}, updates=2)
    assert run.result["hardened"] if kind == "actor_critic" else "makes no text" in run.events[-1].error
