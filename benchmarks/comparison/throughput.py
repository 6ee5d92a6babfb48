"""Training tokens a second, with one model, one size of batch and one optimiser for all."""

import sys
from collections import defaultdict
from statistics import harmonic_mean

from comparison import ceiling, ours
from comparison.bench import Bench, Findings, Row, ratios
from comparison.datasets import captions
from comparison.peers.eole import Eole
from comparison.peers.joeynmt import JoeyNMT
from comparison.peers.marian import Marian
from comparison.peers.trainer import PeerTrainer, Setup
from tolmach.ml.families.checkpoint import ModelCheckpoint

_UPDATES = 40  # of which the first ten warm up
_PEERS: dict[type[PeerTrainer], float] = {Marian: 1.2, Eole: 1.3, JoeyNMT: 3.5}  # with the lead to reach


def measure(bench: Bench) -> Findings:
    """Train the same model briefly with each system, and compare their speeds and their peak memory."""
    dataset, setup = captions(bench.data), Setup()
    training = {"max_updates": _UPDATES, "batch_tokens": setup.batch_tokens, "precision": "fp32", "optimizer": "adamw"}
    sections = {"model": {"preset": "tiny"}, "training": training | {"num_validations": 1}}
    speeds, memory = defaultdict[str, list[float]](list), defaultdict[str, list[float]](list)
    for _ in range(bench.rounds):
        before = ceiling.product_rates()
        run = ours.train(dataset, sections, bench.workshop / "runs" / "throughput")
        speeds["Tolmach"].append(harmonic_mean(run.curve("train/tokens_per_second")[1:]))
        memory["Tolmach"].append(run.finished.peak_megabytes)
        after = ceiling.product_rates()
        operations = ceiling.operations_per_token(ModelCheckpoint(run.folder / "best"), dataset)
        for name, first, second in zip(("the ceiling of torch.mm", "the ceiling"), before, after, strict=True):
            speeds[name].append((first + second) / 2 / operations)
        for peer_class in _PEERS:
            peer = peer_class(dataset, setup, bench.workshop)
            finished = peer.train(_UPDATES)
            speeds[peer_class.name].append(harmonic_mean(peer.speeds(finished)))
            memory[peer_class.name].append(finished.peak_megabytes)

    def against(name: str) -> list[float]:
        return ratios(speeds["Tolmach"], speeds[name])

    if max(against("the ceiling")) > 1:
        sys.exit("Training was faster than its ceiling, so that was measured badly. Is something else running?")
    leanest = [min(peaks) for peaks in zip(*(memory[peer_class.name] for peer_class in _PEERS), strict=True)]
    return Findings(
        [
            *(Row(f"Tokens/s, {name}", values) for name, values in speeds.items()),
            *(Row(f"Times {peer_class.name}'s", against(peer_class.name), lead) for peer_class, lead in _PEERS.items()),
            Row("Share of the ceiling", against("the ceiling"), 0.8, 0.9),
            Row("Share of the ceiling of torch.mm", against("the ceiling of torch.mm")),
            *(Row(f"Peak MB, {name}", values) for name, values in memory.items()),
            Row("Share of the leanest peer's memory", ratios(memory["Tolmach"], leanest), 1, lower_is_better=True),
        ],
        {"operations_per_token": operations},
    )
