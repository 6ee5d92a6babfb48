"""Training speed of `tiny` on the CPU, as a share of what matrix products alone would allow.

    python benchmarks/training_speed.py DATA/multi30k/raw/train.de.gz DATA/multi30k/raw/train.en.gz

It runs a real job. After every ten updates, in the same process, it times bare float32 matrix products, so
that both figures see the same moods of the machine. The ceiling is the rate of the fastest shape, divided by
the operations that one target token needs in the model's linear layers.
"""

import argparse
import json
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

import torch

from tolmach.ml.checkpoints.folder import Checkpoint
from tolmach.ml.checkpoints.weights import load_model
from tolmach.ml.corpora.importing import import_corpus
from tolmach.ml.corpora.lines import Limits, TextFile
from tolmach.ml.corpora.stored import Corpus, Languages
from tolmach.ml.distributed.team import Team
from tolmach.ml.events import Event, Failed, Measured
from tolmach.ml.jobs.plan import Plan
from tolmach.ml.jobs.running import run_job
from tolmach.ml.recipes.recipe import TrainRecipe

SHAPES = [(1024, 256, 1024), (1024, 1024, 256), (512, 8000, 256), (1024, 1024, 1024)]  # rows, inner, columns


def product_rate(rows: int, inner: int, columns: int, seconds: float = 0.4) -> float:
    left, right, out = torch.randn(rows, inner), torch.randn(inner, columns), torch.empty(rows, columns)
    torch.mm(left, right, out=out)
    count, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        torch.mm(left, right, out=out)
        count += 1
    return 2 * rows * inner * columns * count / elapsed


def operations_per_token(checkpoint: Checkpoint, corpus: Corpus) -> float:
    """Six for each weight that a token meets, forward and back. Padding and attention earn nothing."""
    tokenizer = checkpoint.tokenizer()
    source_tokens = sum(len(tokenizer.encode(example.source)) for example in corpus)
    target_tokens = sum(len(tokenizer.encode(example.target)) for example in corpus)
    total = 0.0
    for name, weight in load_model(checkpoint).named_parameters():
        on_source = name.startswith("encoder.") or ".key_value." in name
        if weight.dim() == 2:
            total += 6 * weight.numel() * (source_tokens / target_tokens if on_source else 1)
    return total


def measure(source: Path, target: Path, updates: int, batch_tokens: int | None, folder: Path) -> dict[str, object]:
    files = TextFile(source, source.name), TextFile(target, target.name)
    corpus, _ = import_corpus(files, Languages(source="source", target="target"), folder / "corpus", Limits())
    recipe = TrainRecipe.model_validate(
        {
            "kind": "train",
            "name": "speed",
            "data": {"train": "corpus"},
            "model": {"preset": "tiny"},
            "training": {"max_updates": updates, "batch_tokens": batch_tokens, "num_validations": 1},
            "resources": {"device": "cpu"},
        }
    )
    speeds: list[float] = []
    rates: list[list[float]] = []  # [rounds, shapes]

    def report(event: Event) -> None:
        if isinstance(event, Failed):
            sys.exit(event.error)
        if isinstance(event, Measured) and (speed := event.values.get("train/tokens_per_second")):
            speeds.append(speed)
            rates.append([product_rate(*shape) for shape in SHAPES])

    run_job(Plan(job_id="speed", recipe=recipe, folder=folder, corpora={"corpus": corpus.folder}), report, Team())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    operations = operations_per_token(Checkpoint(folder / "checkpoints" / f"step-{updates}"), corpus)
    # Work over time on both sides. Medians would hide stalls from the short timings but not from the long ones.
    rate = max(map(statistics.mean, zip(*rates, strict=True)))
    speed = statistics.harmonic_mean(speeds)
    return {
        "threads": torch.get_num_threads(),
        "tokens_per_second": round(speed),
        "tokens_per_second_range": [round(min(speeds)), round(max(speeds))],
        "product_gflops": round(rate / 1e9, 1),
        "mflop_per_token": round(operations / 1e6, 1),
        "ceiling_tokens_per_second": round(rate / operations),
        "share_of_ceiling": round(speed * operations / rate, 3),
        "peak_memory_mb": round(peak / 1e6),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--updates", type=int, default=150)
    parser.add_argument("--batch-tokens", type=int, help="by default, the automatic choice")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(measure(**vars(arguments), folder=Path(folder)), indent=2))


if __name__ == "__main__":
    main()
