"""Training speed on one GPU in bf16, against a plain `nn.Transformer` loop, with and without `torch.compile`.

    python benchmarks/gpu.py

It needs PyTorch and a clone, and nothing installed from that. The batches are random tokens, in lengths like those
of news. Utilisation counts six operations for each weight that a real token meets, so padding, attention and the
optimiser earn nothing. It is a share of --peak-tflops, or else of the measured rate of a large product.
"""

import argparse
import itertools
import json
import math
import random
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn

# The package's own start would import the client's dependencies.
sys.modules["tolmach"] = ModuleType("tolmach")
sys.modules["tolmach"].__path__ = [str(Path(__file__).parents[1])]

from tolmach.ml.data.batches.sequences import SequenceBatch  # noqa: E402
from tolmach.ml.data.tokenizers.special_ids import PAD  # noqa: E402
from tolmach.ml.families.transformer.network import Transformer  # noqa: E402
from tolmach.ml.families.transformer.size import PRESETS, preset_operations  # noqa: E402
from tolmach.ml.training.objectives.cross_entropy import projected_cross_entropy  # noqa: E402
from tolmach.ml.training.optimization.muon import Muon  # noqa: E402

Batch = tuple[SequenceBatch, SequenceBatch, Tensor]  # source, prefix, and labels that are padded like that
Loss = Callable[[Batch], Tensor]

SMOOTHING = 0.1
RATE = 1e-4
MAX_LENGTH = 128
# A recipe's defaults. The recipes themselves need Pydantic.
USUAL_SETTINGS: dict[str, Any] = {"inner_dropout": None, "norm": "pre", "tie_embeddings": True, "combine": None}
USUAL_SETTINGS |= {"attention_alpha": 1, "gate_alpha": 1}


class BaselineTransformer(nn.Module):
    """A Transformer as most people would write it, on `nn.Transformer`."""

    def __init__(self, shape: Any, vocabulary: int) -> None:
        super().__init__()
        self.embedding, self.positions = nn.Embedding(vocabulary, shape.width), nn.Embedding(MAX_LENGTH, shape.width)
        nn.init.normal_(self.embedding.weight, std=shape.width**-0.5)
        sizes = shape.width, shape.num_heads, shape.num_encoder_layers, shape.num_decoder_layers
        self.body = nn.Transformer(*sizes, shape.feed_forward_width, shape.dropout, batch_first=True, norm_first=True)

    def forward(self, source: Tensor, prefix: Tensor, labels: Tensor) -> Tensor:
        length, scale = prefix.size(1), math.sqrt(self.embedding.embedding_dim)
        states = self.body(
            *(self.embedding(ids) * scale + self.positions.weight[: ids.size(1)] for ids in (source, prefix)),
            tgt_mask=torch.ones(length, length, dtype=torch.bool, device=prefix.device).triu(1),
            tgt_is_causal=True,
            src_key_padding_mask=source == PAD,
            memory_key_padding_mask=source == PAD,
        )
        logits = (states @ self.embedding.weight.T).flatten(0, 1)  # [batch * target, vocabulary]
        return nn.functional.cross_entropy(logits, labels.flatten(), ignore_index=PAD, label_smoothing=SMOOTHING)


def build_baseline(shape: Any, vocabulary: int, compiled: bool) -> tuple[nn.Module, Loss]:
    """Return the baseline model and its loss function."""
    model = BaselineTransformer(shape, vocabulary)
    if compiled:
        model.compile(dynamic=True)
    return model, lambda batch: model(batch[0].ids, batch[1].ids, batch[2])


def build_tolmach(shape: Any, vocabulary: int, compiled: bool) -> tuple[nn.Module, Loss]:
    """Return Tolmach's Transformer and its loss function."""
    model = Transformer(shape, vocabulary)
    if compiled:
        for layer in (*model.get_submodule("encoder.layers").children(), *model.decoder.layers):
            layer.compile(dynamic=True)

    def loss(batch: Batch) -> Tensor:
        source, prefix, labels = batch[0], batch[1], batch[1].layout.pack(batch[2])
        return projected_cross_entropy(model(source, prefix), model.projection(), labels, SMOOTHING)[0] / len(labels)

    return model, loss


def adamw(model: nn.Module) -> torch.optim.Optimizer:
    return torch.optim.AdamW(model.parameters(), RATE, fused=True)


def muon(model: nn.Module) -> torch.optim.Optimizer:
    matrices = [module.weight for module in model.modules() if isinstance(module, nn.Linear)]
    optimizer = Muon(list(model.parameters()), matrices, 0.9, 0.1, torch.bfloat16, lambda _: None)
    optimizer.param_groups[0]["lr"] = RATE
    return optimizer


SYSTEMS = {
    "nn.Transformer": (build_baseline, adamw),
    "Tolmach, AdamW": (build_tolmach, adamw),
    "Tolmach, Muon": (build_tolmach, muon),
}


def make_batches(count: int, tokens: int, vocabulary: int, device: torch.device) -> list[Batch]:
    """Return batches of random sentence pairs, each of similar lengths. All systems get the same ones."""
    generator, batches = random.Random(0), []

    def sentence(length: float) -> list[int]:
        return generator.choices(
            range(1, vocabulary), k=min(max(round(length * generator.uniform(0.8, 1)), 1), MAX_LENGTH)
        )

    for _ in range(count):
        length = min(generator.lognormvariate(3.4, 0.4), MAX_LENGTH)
        sources, targets = ([sentence(length) for _ in range(math.ceil(tokens / length / 0.9))] for _ in range(2))
        prefix = SequenceBatch.of(targets, device)
        batches.append((SequenceBatch.of(sources, device), prefix, prefix.ids))
    return batches


def seconds(work: Callable[[], object], device: torch.device) -> float:
    """Return how long `work` takes, until the device has finished it."""
    synchronize = getattr(torch, device.type).synchronize
    synchronize(device)
    start = time.perf_counter()
    work()
    synchronize(device)
    return time.perf_counter() - start


def product_rate(device: torch.device) -> float:
    """Return the operations a second of one large bf16 matrix product, which stands for the device's peak."""
    size = 8192 if device.type == "cuda" else 256
    matrix = torch.randn(size, size, dtype=torch.bfloat16, device=device)
    return 2 * size**3 / min(seconds(lambda: matrix @ matrix, device) for _ in range(10))


def time_passes(
    model: nn.Module, loss: Loss, optimizer: torch.optim.Optimizer, batches: list[Batch], rounds: int
) -> list[float]:
    """Return the seconds of each of `rounds` passes over the batches, after one that compiles and warms up."""
    device = batches[0][2].device

    def one_pass() -> None:
        for batch in batches:
            with torch.autocast(device.type, torch.bfloat16):
                value = loss(batch)
            value.backward()
            if not math.isfinite(nn.utils.clip_grad_norm_(model.parameters(), 1)):  # the host waits, as in a job
                sys.exit("A gradient is not finite, so the times would mean nothing.")
            optimizer.step()
            optimizer.zero_grad()

    return [seconds(one_pass, device) for _ in range(1 + rounds)][1:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--presets", nargs="+", choices=list(PRESETS), default=["base", "big"])
    parser.add_argument("--modes", nargs="+", choices=["eager", "compiled"], default=["eager", "compiled"])
    parser.add_argument("--device", type=torch.device, default="cuda", help="cpu only tries the mechanics")
    parser.add_argument("--peak-tflops", type=float, help="of dense bf16, from the GPU's data sheet")
    parser.add_argument("--json", type=Path, default=Path("gpu.json"))
    for name, default in {"batch-tokens": 8000, "vocabulary": 32_000, "batches": 20, "rounds": 3}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    arguments = parser.parse_args()
    device = arguments.device
    if device.type == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU. To try the mechanics, add: --device cpu --presets micro --batch-tokens 300")

    batches = make_batches(arguments.batches, arguments.batch_tokens, arguments.vocabulary, device)
    source_tokens = sum(int((~source.padding).sum()) for source, _, _ in batches)
    target_tokens = sum(int((~prefix.padding).sum()) for _, prefix, _ in batches)
    peak = 1e12 * arguments.peak_tflops if arguments.peak_tflops else product_rate(device)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
    rows: list[dict[str, Any]] = []
    results = {"device": name, "torch": torch.__version__, "peak_tflops": peak / 1e12, "rows": rows}
    print(f"{name}, torch {torch.__version__}, a peak of {peak / 1e12:.3g} TFLOP/s\n")
    print("| Preset | System | Mode | Tokens/s | Range | Utilisation |\n|---|---|---|---|---|---|")
    for preset, mode, system in itertools.product(arguments.presets, arguments.modes, SYSTEMS):
        shape = SimpleNamespace(**PRESETS[preset], **USUAL_SETTINGS)
        build, optimizer_for = SYSTEMS[system]
        torch.compiler.reset()
        model, loss = build(shape, arguments.vocabulary, mode == "compiled")
        passes = time_passes(model.to(device), loss, optimizer_for(model), batches, arguments.rounds)
        slowest, speed, fastest = (target_tokens / pick(passes) for pick in (max, statistics.median, min))
        on_source, on_target = preset_operations(preset, arguments.vocabulary)
        share = (on_source * source_tokens + on_target * target_tokens) / statistics.median(passes) / peak
        print(
            f"| {preset} | {system} | {mode} | {speed:,.0f} | {slowest:,.0f} to {fastest:,.0f} | {share:.1%} |",
            flush=True,
        )
        rows.append(
            {
                "preset": preset,
                "system": system,
                "mode": mode,
                "tokens_per_second": speed,
                "utilisation": share,
                "seconds": passes,
            }
        )
        arguments.json.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
