"""Translate a test set with one checkpoint on each engine, at beam 5, and compare them with PyTorch.

python benchmarks/engines.py CHECKPOINT SOURCES REFERENCES
"""

import argparse
import json
import time
from pathlib import Path

from sacrebleu import corpus_bleu

from tolmach.ml.data.files.input_file import FileLimits
from tolmach.ml.data.files.lines import TextFile, read_lines
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.serving.engines import open_translator


def measure(checkpoint: Path, sources: Path, references: Path) -> dict[str, object]:
    """Return each engine's speed, its BLEU, and how many of its outputs equal PyTorch's."""
    texts, reference_texts = (
        list(read_lines(TextFile(path, path.name), FileLimits())) for path in (sources, references)
    )
    translators = {
        "pytorch": open_translator(ModelCheckpoint(checkpoint), "pytorch"),
        "ctranslate2 float32": open_translator(ModelCheckpoint(checkpoint), "ctranslate2", "float32"),
        "ctranslate2 int8": open_translator(ModelCheckpoint(checkpoint), "ctranslate2", "int8"),
    }
    outputs: dict[str, list[str]] = {}
    figures: dict[str, object] = {}
    for name, translator in translators.items():
        start = time.perf_counter()
        outputs[name] = [hypotheses[0].text for hypotheses in translator.translate(texts, SearchOptions())]
        figures[name] = {
            "sentences_per_second": round(len(texts) / (time.perf_counter() - start)),
            "bleu": round(corpus_bleu(outputs[name], [reference_texts]).score, 2),
            "same_as_pytorch": sum(
                output == pytorch_output
                for output, pytorch_output in zip(outputs[name], outputs["pytorch"], strict=True)
            ),
        }
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("checkpoint", "sources", "references"):
        parser.add_argument(name, type=Path)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))


if __name__ == "__main__":
    main()
