"""What only a real GPU can show. `tests/ml/training/test_distributed.py` adds NCCL."""

import pytest
import torch

from tests.ml.training.trainers import PAIRS, UNEQUAL, small_trainer, update, weights
from tests.support import toys
from tests.support.service import Service
from tolmach.ml.core.events import RecipeResolved
from tolmach.ml.data.batches.pairs import PairBatch
from tolmach.ml.inference.cublas import load_cublas
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.serving.engines import open_translator
from tolmach.ml.training.micro_batches import to_device

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")]

ON_GPU = {"resources": {"device": "cuda"}}


def test_an_update_equals_the_cpus():
    on_cpu, on_gpu = small_trainer(), small_trainer(device="cuda")
    for trainer in (on_cpu, on_gpu):
        update(trainer, UNEQUAL)
    torch.testing.assert_close(weights(on_gpu), weights(on_cpu))


@pytest.mark.parametrize("recompute", [False, True])
@pytest.mark.parametrize("precision", ["auto", "bf16", "fp16"])
def test_a_model_learns_in_16_bits(runner, precision, recompute):
    run = runner(toys.recipe("m", precision=precision, activation_checkpointing=recompute) | ON_GPU)
    assert run.result["best"]["score"] > 80
    assert run.all(RecipeResolved)[0].recipe["training"]["precision"] in {"bf16", "fp16"}


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_the_host_waits_once_in_an_update(precision):
    trainer = small_trainer(device="cuda", dtype=torch.float32, dropout=0.1, precision=precision, optimizer="adamw")
    update(trainer, UNEQUAL)
    batches = [to_device(PairBatch.of(pairs), trainer.device) for pairs in UNEQUAL]
    torch.cuda.set_sync_debug_mode("warn")
    try:
        with pytest.warns(UserWarning, match="synchronizing") as caught:
            trainer.update(batches, range(4), 1e-3)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert sum("called a synchronizing" in str(warning.message) for warning in caught) == 1


def test_a_real_lack_of_memory_skips_the_update_and_the_next_is_clean():
    trainer, clean = small_trainer(device="cuda"), small_trainer(device="cuda")
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved() + 2**28  # so that the test leaves the rest of the GPU to others
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.get_device_properties(0).total_memory)
    try:
        huge = [([5] * 1000, [5] * 1000)] * 500
        assert not trainer.fits(to_device(PairBatch.of(huge), trainer.device))
        assert update(trainer, [PAIRS, huge]) == "out_of_memory"
        update(trainer, [PAIRS])
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    update(clean, [PAIRS])
    torch.testing.assert_close(weights(trainer), weights(clean))


@pytest.mark.parametrize("engine", ["ctranslate2", "pytorch"])
def test_float16_on_the_gpu_translates_as_float32_on_the_cpu(runner, phrasebook, engine):
    assert load_cublas()
    checkpoint, texts = runner(toys.recipe("m") | ON_GPU).checkpoint(), toys.lines(phrasebook["test"][0])[:50]
    full, half = open_translator(checkpoint, "pytorch"), open_translator(checkpoint, engine, gpu="0")
    found = list(zip(*(translator.translate(texts, SearchOptions()) for translator in (full, half)), strict=True))
    assert sum(ours.text == theirs.text for (ours,), (theirs,) in found) >= 48
    assert 0 < sum(abs(ours.score - theirs.score) for (ours,), (theirs,) in found) / 50 < 0.02


def test_a_service_finds_its_gpus_trains_on_one_and_serves_on_one(tmp_path, phrasebook):
    with Service(tmp_path / "home") as service:
        service.add_corpora(phrasebook)
        job = service.client.wait(service.client.submit(toys.recipe("m") | {"resources": {}})["id"])
        (gpu,) = service.attempts(job["id"])[0]["nodes"][0]["gpus"]
        assert (job["resolved_recipe"]["resources"]["device"], gpu[:4]) == ("cuda", "GPU-")
    with Service(tmp_path / "home", TOLMACH_SERVING_GPU=gpu) as service:
        assert gpu not in [device["id"] for device in service.client.workers()[0]["gpus"]]
        answer = service.client.translate("m", "Heute sieht der kleine Hund die alte Katze.")
        assert answer["translations"][0]["text"] == "Today the small dog sees the old cat."


@pytest.mark.parametrize("kind", ["noise", "gradient", "actor_critic", "soft_actor_critic"])
def test_a_model_is_attacked(runner, kind):
    model = runner(toys.recipe("m") | ON_GPU).checkpoint().folder
    learning = {"training": {"max_updates": 5}} if "critic" in kind else {}
    recipe = {"kind": "attack", "model": "m", "method": kind, "data": {"train": "train", "test": "val"}}
    result = runner(recipe | learning | ON_GPU, checkpoints={"m": model}).result
    assert result["clean"]["bleu"] > 80
    assert result["training"]["updates"] == 5 if learning else result["attacked"]["bleu"] < result["clean"]["bleu"]
