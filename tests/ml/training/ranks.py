"""What each of two ranks does for `test_distributed` and the GPU tests. One start of torchrun serves them all."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from random import Random
from unittest.mock import patch

import torch

from tests.ml.attacks import victims
from tests.ml.training.trainers import OUT_OF_MEMORY, PAIRS, UNEQUAL, Faulty, small_trainer, update, weights
from tests.support import forms, shapes, toys
from tests.support.servers import free_port
from tests.support.service import ROOT
from tolmach.ml.attacks.agents.actor_critic import ActorCriticTrainer
from tolmach.ml.tasks.plan import Plan
from tolmach.ml.tasks.runner import run_job
from tolmach.ml.tasks.train import run as train
from tolmach.ml.tasks.train.run import make_objective
from tolmach.ml.training.devices import choose_device
from tolmach.ml.training.distributed.process_group import ProcessGroup
from tolmach.ml.training.optimization import muon

NORMALIZATIONS = ["tokens", "sentences", "sentence_means", "none"]
FAULTS = [(fault, last) for fault in [*OUT_OF_MEMORY, "nan"] for last in (False, True)]


def job(device="cpu", **training):
    """200 pairs in 7 batches, and as many to validate on."""
    sizes = {"max_updates": None, "max_epochs": 3, "batch_tokens": None, "batch_sentences": 30}
    recipe = toys.recipe("m", **sizes | training) | {"data": {"train": "val", "valid": "test"}}
    return recipe | {"resources": {"device": device}}


def hardening(device="cpu", **training):
    sizes = {"max_updates": 2, "batch_sentences": 10, "num_validations": 1, "selection_metric": "loss"}
    sections = {"data": {"train": "val", "held_out_pairs": 4}, "training": sizes | training}
    harden = {"method": {"kind": "gradient", "max_edits": 1}, "test": "test"}
    return {"kind": "tune", "name": "m", "base": "m", "harden": harden, "resources": {"device": device}} | sections


def methods(device="cpu", **training):
    """Every term at once. The rate is so high that validations often fall below the best."""
    budget = {"max_updates": None, "max_epochs": 2, "batch_sentences": 6, "num_validations": 7, "warmup_updates": 1}
    objective = {
        "likelihood": "entmax",
        "online_distillation": {"warmup_epochs": 0},
        "risk": {"schedule": "mix", "num_candidates": 2},
        "language": {},
    }
    recipe = forms.recipe("m", **budget | {"selection_metric": "loss", "learning_rate": 0.3} | training)
    sections = {"objective": objective, "multilingual": {"mask_training": True}, "resources": {"device": device}}
    recipe["data"]["train"] = recipe["data"]["valid"]  # 7 batches
    return recipe | sections | {"validation": {"decode_after": 99, "diagnostics": False}}


def flowseq(device="cpu", **training):
    """Through both stages."""
    recipe = job(device, **{"max_epochs": 1, "selection_metric": "loss", "num_validations": 1} | training)
    return recipe | {"model": toys.FLOWSEQ, "objective": {"variational": {"autoencoder_updates": 2}}}


def wolf(device="cpu", **training):
    return shapes.recipe("m", max_updates=3, **training) | {"resources": {"device": device}}


def attacker(process_group, device):
    """Each rank plays its own sentences. What it has earned, and its weights afterwards."""
    method = victims.recipe({"kind": "actor_critic", "width": 4}).method
    world = victims.environment(victims.Toy(victims.network().to(device), lambda text: 1 / len(text)), method)
    trainer, random = ActorCriticTrainer(method, world, process_group), Random(process_group.rank)
    trainer.train_discriminator(world.sample(8, random), random)
    reward = trainer.train_agent(world.sample(8, random), 1, random)["reward"]
    return reward, [
        {name: t.cpu() for name, t in part.state_dict().items()} for part in trainer.stateful_parts.values()
    ]


def start(runner, folder, device="cpu"):
    """What the two ranks have found, each by scenario."""
    torch.save(runner.corpora, folder / "corpora.pt")
    place = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    command = [sys.executable, "-m", "tests.support.torchrun", *place, "-m", __name__, folder, device]
    subprocess.run(command, cwd=ROOT, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, check=True)
    return [torch.load(folder / f"{rank}.pt", weights_only=False) for rank in range(2)]


def updates(process_group, device):
    for normalization in NORMALIZATIONS:
        trainer = small_trainer(process_group, device, normalization=normalization)
        yield normalization, (update(trainer, UNEQUAL[process_group.rank :: 2]), weights(trainer))

    trainer = small_trainer(process_group, device)
    yield "idle", (update(trainer, [PAIRS] if process_group.rank else []), weights(trainer))

    trainer, sent = small_trainer(process_group, device), []
    with patch("torch.distributed.all_reduce", wraps=torch.distributed.all_reduce) as all_reduce:
        for groups in (UNEQUAL[:1], UNEQUAL):
            all_reduce.reset_mock()
            update(trainer, groups)
            sent.append(all_reduce.call_count)
    yield "messages", sent

    trainer, exact = small_trainer(replace(process_group, local_size=1), device, optimizer="muon"), muon.orthogonalized
    with patch.object(muon, "orthogonalized", lambda matrices: exact(matrices) * (1 + 1e-3 * process_group.rank)):
        yield "machines", (update(trainer, UNEQUAL[process_group.rank :: 2], 1e-3), weights(trainer))

    for fault, last in FAULTS:
        trainer = small_trainer(process_group, device)
        trainer.objective.faults = ((None, fault) if last else (fault,)) if process_group.rank else ()
        skip = update(trainer, UNEQUAL[process_group.rank :: 2])
        yield (fault, last), (skip, update(trainer, UNEQUAL[process_group.rank :: 2]), weights(trainer))


def jobs(process_group, device, folder):
    corpora = torch.load(folder / "corpora.pt", weights_only=False)

    def run(name, recipe, faults=(), **more):
        events = []

        def objective(*arguments):
            return (
                Faulty(make_objective(*arguments), faults * process_group.rank)
                if faults
                else make_objective(*arguments)
            )

        with patch.object(train, "make_objective", objective):
            run_job(
                Plan(job_id=name, recipe=recipe, folder=folder / name, corpora=corpora, **more),
                events.append,
                process_group,
            )
        return name, events

    with patch.object(ProcessGroup, "leave"):
        yield run("odd", job(device))
        yield "base", (base := folder / "odd" / "checkpoints" / "step-12")
        yield run("hardened", hardening(device), checkpoints={"m": base})
        yield run("methods", methods(device))
        yield run("flowseq", flowseq(device))
        yield run("wolf", wolf(device))
        yield run("full_once", job(device), (None, None, None, "backward_middle"))
        yield run("full_always", job(device, accumulation=2), (None, None, *["backward_middle"] * 99))
        yield run("too_large", job(device), ("forward",))
        flat = {"learning_rate": 1e-30, "num_validations": None, "validate_every": 2, "max_epochs": 50}
        yield run("flat", job(device, **flat, early_stopping={"patience": 3}))


if __name__ == "__main__":
    folder, process_group = Path(sys.argv[1]), ProcessGroup.join()
    results = dict(
        [*updates(process_group, choose_device(sys.argv[2], process_group)), *jobs(process_group, sys.argv[2], folder)]
    )
    results["attacker"] = attacker(process_group, choose_device(sys.argv[2], process_group))
    torch.save(results, folder / f"{process_group.rank}.pt")
    process_group.leave()
