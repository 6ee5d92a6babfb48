"""Whether an imported T5 translates greedily as it does in transformers, in float32 on both engines.

python benchmarks/pretrained.py CHECKPOINT google-t5/t5-small "translate English to German: " test.en
"""

import argparse
import json
from pathlib import Path

import transformers

from tolmach.ml.data.files.input_file import FileLimits
from tolmach.ml.data.files.lines import TextFile, read_lines
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.serving.engines import open_translator

BATCH = 25


def measure(checkpoint: Path, repository: str, prefix: str, sources: Path) -> dict[str, int]:
    """Return how many sources each engine translates exactly as transformers does."""
    texts = sorted(read_lines(TextFile(sources, sources.name), FileLimits()), key=len)
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(repository)
    expected = []
    for start in range(0, len(texts), BATCH):
        inputs = tokenizer([prefix + text for text in texts[start : start + BATCH]], padding=True, return_tensors="pt")
        expected += tokenizer.batch_decode(model.generate(**inputs, max_new_tokens=400), skip_special_tokens=True)
    figures = {"sentences": len(texts)}
    for engine in ("pytorch", "ctranslate2"):
        hypotheses = open_translator(ModelCheckpoint(checkpoint), engine, "float32").translate(
            texts, SearchOptions(beam_size=1)
        )
        figures[f"same_on_{engine}"] = sum(
            best.text == text for (best,), text in zip(hypotheses, expected, strict=True)
        )
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, kind in {"checkpoint": Path, "repository": str, "prefix": str, "sources": Path}.items():
        parser.add_argument(name, type=kind)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))


if __name__ == "__main__":
    main()
