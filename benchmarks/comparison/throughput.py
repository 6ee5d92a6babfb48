"""Training tokens a second, with one model, one size of batch and one optimiser for all."""

import sys
from collections import defaultdict
from statistics import harmonic_mean

from comparison import ceiling, ours
from comparison.bench import Bench, Findings, Row, ratios
from comparison.peers.eole import Eole
from comparison.peers.joeynmt import JoeyNMT
from comparison.peers.marian import Marian
from comparison.peers.trainer import PeerTrainer, Setup
from comparison.tasks import captions
from tolmach.ml.training.checkpoints.checkpoint import Checkpoint

_UPDATES = 40  # of which the first ten warm up
_PEERS: dict[type[PeerTrainer], float] = {Marian: 1.2, Eole: 1.3, JoeyNMT: 3.5}  # with the lead to reach


def measure(bench: Bench) -> Findings:
    task, setup = captions(bench.data), Setup()
    training = {"max_updates": _UPDATES, "batch_tokens": setup.batch_tokens, "precision": "fp32", "optimizer": "adamw"}
    sections = {"model": {"preset": "tiny"}, "training": training | {"num_validations": 1}}
    speeds, memory = defaultdict[str, list[float]](list), defaultdict[str, list[float]](list)
    for _ in range(bench.rounds):
        before = ceiling.product_rates()
        run = ours.train(task, sections, bench.workshop / "runs" / "throughput")
        speeds["Tolmach"].append(harmonic_mean(run.curve("train/tokens_per_second")[1:]))
        memory["Tolmach"].append(run.finished.peak_megabytes)
        after, operations = ceiling.product_rates(), ceiling.operations_per_token(Checkpoint(run.folder / "best"), task)
        for name, first, second in zip(("the ceiling of torch.mm", "the ceiling"), before, after, strict=True):
            speeds[name].append((first + second) / 2 / operations)
        for kind in _PEERS:
            finished = (peer := kind(task, setup, bench.workshop)).train(_UPDATES)
            speeds[kind.name].append(harmonic_mean(peer.speeds(finished)))
            memory[kind.name].append(finished.peak_megabytes)

    def against(name: str) -> list[float]:
        return ratios(speeds["Tolmach"], speeds[name])

    if max(against("the ceiling")) > 1:
        sys.exit("Training was faster than its ceiling, so that was measured badly. Is something else running?")
    leanest = [min(peaks) for peaks in zip(*(memory[kind.name] for kind in _PEERS), strict=True)]
    return Findings(
        [
            *(Row(f"Tokens/s, {name}", values) for name, values in speeds.items()),
            *(Row(f"Times {kind.name}'s", against(kind.name), lead) for kind, lead in _PEERS.items()),
            Row("Share of the ceiling", against("the ceiling"), 0.8, 0.9),
            Row("Share of the ceiling of torch.mm", against("the ceiling of torch.mm")),
            *(Row(f"Peak MB, {name}", values) for name, values in memory.items()),
            Row("Share of the leanest peer's memory", ratios(memory["Tolmach"], leanest), 1, lower_is_better=True),
        ],
        {"operations_per_token": operations},
    )
